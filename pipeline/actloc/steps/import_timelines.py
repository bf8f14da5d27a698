"""Write timelines/{video}.h5 from a list of videos."""

from pathlib import Path

from actloc.imported.table import fingerprint, row_hashes
from actloc.imported.timelines import read_list, timeline_of
from actloc.steps import Machine
from actloc.steps.shard import run_shard
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    listed = read_list(Path(job.settings["videos"]))
    hashes = row_hashes(listed)
    run_shard(
        job,
        machine,
        lambda _: lambda video, _, file: timeline_of(listed.loc[video]).save(file),
        imported=lambda video: fingerprint(hashes[[listed.index.get_loc(video)]]),
    )
