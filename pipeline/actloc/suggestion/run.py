"""From a model in a results folder to a table of what to label next."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from actloc import boxes, config, store
from actloc.constraints.claims import claim
from actloc.constraints.doubt import doubtful
from actloc.constraints.instances import Instance, instances_by_video
from actloc.errors import UserError
from actloc.files import atomic
from actloc.labels.spreadsheet import guard
from actloc.labels.table import read_table
from actloc.steps import caches
from actloc.steps.constraints import scene_from, settings_of
from actloc.steps.localize import scores_of
from actloc.suggestion.candidates import Candidate, Scored
from actloc.suggestion.ranking import Suggestion, rank
from actloc.training.model import Model
from actloc.workflow.jobs import Job
from actloc.workflow.receipts import DAMAGED

COLUMNS = ["video", "label", "at", "add", "why", "likely_box"]
UNSURE_WHO, UNSURE_WHEN = 0.2, 0.5  # from here on, a doubt is worth a word


def suggest(path: Path, count: int) -> pd.DataFrame:
    with store.read(path, "model") as file:
        model, settings = Model.load(file), json.loads(file.attrs["settings"])
    job = _job_beside(path, settings)
    labels = read_table(job.labels)
    if set(labels["label"]) - {""} != set(model.classes):
        raise UserError(f"{path}: was not trained on the labels.csv beside it. Run the workflow again.")
    found = candidates(job, model, instances_by_video(labels, model.classes))
    return _table(islice(rank(found), count), model.classes)


def candidates(job: Job, model: Model, instances: dict[str, list[Instance]]) -> list[Candidate]:
    settings, wants_boxes = settings_of(job), job.settings["subjects"] != config.WHOLE_FRAME
    found, labels = [], list(range(len(model.classes)))
    for video in filter(instances.get, instances):
        seen = caches.seen(job, video)
        scene = scene_from(job, seen.timeline, seen.tracks, seen.tracklets)
        scored = Scored(video, scene, seen.features, scores_of(job, model, seen))
        claims = [claim(one, scene, settings.moment, settings.match_iou) for one in instances[video]]
        found += scored.of_instances(claims, wants_boxes)
        if job.settings.get("labels") == "partial":  # the first release did not record it
            nothing = np.zeros((len(seen.features), len(labels) + 1), bool)
            found += scored.of_unmarked(doubtful(claims, nothing, scene, labels, partial=True), wants_boxes)
    return found


def as_text(table: pd.DataFrame) -> str:
    lines = [COLUMNS[:-1], *table[COLUMNS[:-1]].astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def write(path: Path, table: pd.DataFrame) -> None:
    try:
        with atomic(path) as partial:
            guard(table).to_csv(partial, index=False, lineterminator="\n", encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: cannot be written ({error.strerror})") from error


def _job_beside(path: Path, settings: dict[str, object]) -> Job:
    """The job that trained a model, wherever its results folder now is."""
    level = path.absolute().parent
    # As a job's dataset, an absolute path takes the place of results/{dataset}.
    job = Job("solve", 0, str(level.parent), level.name, settings)
    try:
        job.labels.stat()
        return replace(job, moved=Job.read(job.request).moved)
    except DAMAGED as error:
        raise UserError(
            f"{path}: its training labels and caches are not beside it, or are damaged. Name the model where "
            "the workflow wrote it, as in results/videos/as_labelled/model.h5, or run the workflow again."
        ) from error


def _table(suggestions: Iterable[Suggestion], classes: list[str]) -> pd.DataFrame:
    rows = []
    for suggestion in suggestions:
        one = suggestion.candidate
        box = " ".join(f"{name}={value:.0f}" for name, value in zip(boxes.COLUMNS, one.box, strict=True))
        rows.append((one.video, classes[one.label], round(one.time, 1), one.needs, _why(suggestion), box))
    return pd.DataFrame(rows, columns=COLUMNS)


def _why(suggestion: Suggestion) -> str:
    one, alike = suggestion.candidate, suggestion.alike
    doubts = " and ".join(["who"] * (one.who >= UNSURE_WHO) + ["when"] * (one.when >= UNSURE_WHEN))
    reasons = [f"unsure {doubts}"] * bool(doubts) + [f"like {alike} more"] * bool(alike)
    return "; ".join(reasons) or "keeps the classes even"
