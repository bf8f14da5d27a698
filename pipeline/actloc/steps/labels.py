"""Write {level}/labels.csv, which is all of the labels that training sees, and notes in labels.json."""

from actloc.files import write_json
from actloc.labels.calibration import held_out_videos
from actloc.labels.compact import subset
from actloc.labels.levels import check_supplied, reduce
from actloc.labels.table import read_table, side, write_table
from actloc.steps import Machine, caches, notes
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    training = side(read_table(job.folder / "truth.csv"), "train")
    set_aside: set[str] = set()
    if job.settings["localization"]["calibration"] == "held_out":
        set_aside = held_out_videos(training, job.settings["seed"])
        training = subset(training, ~training["video"].isin(set_aside))
    timelines = caches.ByVideo(training["video"].unique(), lambda video: caches.timeline(job, video))
    level = job.part.partition("@")[0]
    noted = {
        "training instances labelled more weakly than the level": check_supplied(training, level),
        "training videos held out to choose thresholds": sorted(set_aside),
    }
    write_table(
        job.folder / job.part / "labels.csv", reduce(training, level, timelines, job.settings["seed"])
    )
    write_json(job.folder / job.part / "labels.json", notes.report(job, noted))
