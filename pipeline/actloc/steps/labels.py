"""Write {level}/labels.csv, which is all of the labels that training sees."""

from actloc.labels.levels import reduce
from actloc.labels.table import read_table, write_table
from actloc.steps import Machine, caches
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    truth = read_table(job.folder / "truth.csv")
    training = truth[truth["split"] == "train"]
    timelines = caches.ByVideo(training["video"].unique(), lambda video: caches.timeline(job, video))
    level = job.part.partition("@")[0]
    write_table(
        job.folder / job.part / "labels.csv", reduce(training, level, timelines, job.settings["seed"])
    )
