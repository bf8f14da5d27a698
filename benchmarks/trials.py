"""Training and scoring on the caches of a dataset that the workflow has run, without Snakemake.

Importing this keeps each video's caches in memory once they are read.
"""

import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from actloc import config
from actloc.config_file import read_config
from actloc.constraints.builder import build
from actloc.constraints.instances import instances_by_video
from actloc.evaluation.video_map import evaluate
from actloc.labels.levels import reduce
from actloc.labels.table import complete, read_table, write_table
from actloc.localization.cutting import Found
from actloc.steps import caches
from actloc.steps.constraints import scene_of, settings_of
from actloc.steps.localize import find
from actloc.steps.solve import learn
from actloc.training.model import Model
from actloc.workflow.jobs import Job

FOLDS = 4
# Clips cut from one recording must share a fold: UCF101 names its groups, and HMDB51 its sources.
RECORDING = re.compile(r"_g(\d+)_c\d+$|/(.*)_[a-z]_[a-z]{2}_np\d")


def _remembering(read: Callable[[Job, str], Any]) -> Callable[[Job, str], Any]:
    kept: dict[tuple[str, str, str], Any] = {}

    def remembered(job: Job, video: str) -> Any:
        if (key := (job.dataset, str(job.moved), video)) not in kept:
            kept[key] = read(job, video)
        return kept[key]

    return remembered


for reader in ("timeline", "tracks", "tracklets", "seen"):
    setattr(caches, reader, _remembering(getattr(caches, reader)))


def fold_of(video: str) -> int:
    found = RECORDING.search(video)
    if found and found[1]:
        return int(found[1]) % FOLDS
    return zlib.crc32((found[2] if found else video).encode()) % FOLDS


def job_for(dataset: str, change: str = "{}") -> Job:
    """`change` is YAML to lay over the dataset's settings."""
    settings = config.load(read_config(Path(__file__).with_name("config.yaml"))).settings(dataset)
    changed = config.Settings(**config.overlay(settings.model_dump(), yaml.safe_load(change)))
    return Job("solve", 0, dataset, "", changed.model_dump())


def truth_of(job: Job, split: str) -> pd.DataFrame:
    truth = read_table(job.folder / "truth.csv")
    return truth[truth["split"] == split].astype(dict.fromkeys(["video", "label", "instance"], str))


def labels_at(job: Job, truth: pd.DataFrame, level: str, seed: int | None = None) -> pd.DataFrame:
    timelines = {video: caches.timeline(job, video) for video in truth["video"].unique()}
    return reduce(truth, level, timelines, job.settings["seed"] if seed is None else seed)


def train(job: Job, labels: pd.DataFrame, videos: Collection[str] | None = None) -> Model:
    """On some videos, by default all. One without rows is unmarked time, which a table has no way to say."""
    classes = sorted(set(labels["label"]) - {""})
    videos = sorted(labels["video"].unique() if videos is None else videos)
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        job = replace(job, part=Path(folder).name)
        write_table(job.labels, labels[labels["video"].isin(videos)])
        marked = instances_by_video(read_table(job.labels), classes)
        partial = [
            video for video in videos if marked.get(video, True) and job.settings["labels"] == "partial"
        ]
        instances = {video: marked.get(video, []) for video in videos}
        scenes = {video: scene_of(job, video) for video in videos}
        return learn(job, classes, build(instances, scenes, classes, settings_of(job), partial)[0])[0]


def held_out_models(
    job: Job, rows: pd.DataFrame, level: str, taught: pd.DataFrame | None = None
) -> dict[str, Model]:
    """For each video of `rows`, a model of the other folds of `taught`, by default of `rows`."""
    labels = labels_at(job, rows if taught is None else taught, level)
    videos = labels["video"].unique()
    models = [train(job, labels, [one for one in videos if fold_of(one) != fold]) for fold in range(FOLDS)]
    return {video: models[fold_of(video)] for video in rows["video"].unique()}


def detections(models: dict[str, Model], finder: Callable[[Model, str], Found]) -> pd.DataFrame:
    tables = (finder(model, video).as_table(video, model.classes) for video, model in models.items())
    return complete(pd.concat(tables, ignore_index=True))


def judge(truth: pd.DataFrame, found: pd.DataFrame) -> dict[str, Any]:
    return evaluate(truth.assign(split="test"), found, (0.2, 0.5))


def mean_ap(job: Job, truth: pd.DataFrame, models: dict[str, Model]) -> np.ndarray:
    """In percent, at IoU 0.2 and 0.5."""
    scores = judge(truth, detections(models, lambda model, video: find(job, model, video)))["map"]
    return 100 * np.array([scores["0.2"], scores["0.5"]])


def print_row(title: str, cells: Iterable[Any]) -> None:
    """A row of a Markdown table. A cell is one result of `mean_ap`, or several for a mean and deviation."""

    def text(runs: np.ndarray) -> str:
        spreads = [f" ± {one.std(ddof=1):.1f}" if len(runs) > 1 else "" for one in runs.T]
        return " / ".join(f"{one.mean():.1f}{spread}" for one, spread in zip(runs.T, spreads, strict=True))

    print("|", " | ".join([title, *(text(np.atleast_2d(cell)) for cell in cells)]), "|", flush=True)
