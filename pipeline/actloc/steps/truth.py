"""Write truth.csv, the annotations in frames and pixels, and truth.json, which says how it was made."""

from actloc.files import write_json
from actloc.labels.align import align
from actloc.labels.table import write_table
from actloc.steps import Machine, caches, notes
from actloc.video.timeline import Timeline
from actloc.workflow import receipts
from actloc.workflow.inventory import open_dataset
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    failures = receipts.failures_in(job.after)
    dataset = open_dataset(job.settings, without=failures)
    if not dataset.paths:
        raise receipts.refusal(failures)
    damage = {}

    def timeline(video: str) -> Timeline:
        found = caches.timeline(job, video)
        damage[video] = found.damage
        return found

    table, mended = align(dataset, caches.ByVideo(dataset.paths, timeline))
    summary = dict(dataset.summary)
    skipped = {"missing videos": summary.pop("missing_videos"), **summary.pop("repairs"), **dataset.notes}
    skipped |= mended | {"damaged videos": [f"{video}: {how}" for video, how in damage.items() if how]}
    write_table(job.folder / "truth.csv", table)
    record = {
        "annotations": summary,
        "skipped": notes.report(job, {cause.replace("_", " "): names for cause, names in skipped.items()}),
        "test_videos": sorted(table["video"][table["split"] == "test"].unique()),
    }
    write_json(job.folder / "truth.json", record)
