"""Write report.html."""

import json

import pandas as pd

from actloc import store
from actloc.files import atomic, read_json
from actloc.labels.table import read_table
from actloc.report import effort
from actloc.report.levels import OWN
from actloc.report.page import Level, Results, Tested, render
from actloc.steps import Machine, caches
from actloc.steps.evaluate import skipped_in_training
from actloc.workflow.jobs import Job
from actloc.workflow.two_stream import COMPARISON


def run(job: Job, machine: Machine) -> None:
    record, inventory = (
        read_json(job.folder / "truth.json"),
        read_json(job.folder / "jobs" / "inventory.json"),
    )
    test_videos = record["test_videos"]
    levels = {name: _level(job, name, scored=bool(test_videos)) for name in job.settings["levels"]}
    truth = read_table(job.folder / "truth.csv")
    training = truth.loc[truth.split == "train", ["video", "label"]].drop_duplicates()
    results = Results(
        dataset=job.dataset,
        synthetic=job.settings["format"] == "demo",
        partial=job.settings["labels"] == "partial",
        classes=len(set(training.label.unique()) - {""}),
        levels=levels,
        refusals=inventory["refusals"],
        skipped=levels[OWN].scores.get("skipped")
        or record["skipped"] | skipped_in_training(job.folder / OWN),
        training_videos=training.video.nunique(),
        training_seconds=sum(caches.timeline(job, video).duration for video in training.video.unique()),
        unused_files=record["annotations"]["other_files"],
        comparison=read_json(job.folder / COMPARISON) if job.settings.get("recognition") else None,
    )
    tested = None
    if test_videos:
        timelines = caches.ByVideo(test_videos, lambda video: caches.timeline(job, video))
        tested = Tested(truth, read_table(job.folder / OWN / "tubes.csv"), timelines, inventory["videos"])
    with atomic(job.folder / "report.html") as partial:
        partial.write_text(render(results, tested), "utf-8")


def _level(job: Job, name: str, scored: bool) -> Level:
    folder = job.folder / name
    with store.read(folder / "model.h5", "model") as file:
        solver = json.loads(file.attrs["solver"])
        history = pd.DataFrame(file["history"][:], columns=list(file["history"].attrs["columns"]))
    scores = read_json(folder / "map.json") if scored else {}
    return Level(name, effort.clicks(read_table(folder / "labels.csv")), solver, history, scores)
