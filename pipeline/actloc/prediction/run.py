"""From a model and some videos to tables of events, and overlays."""

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from actloc import config, store
from actloc.errors import UserError, VideosFailed, name_some
from actloc.labels.spreadsheet import as_text
from actloc.localization.cutting import HEADER, Found
from actloc.overlay import movie
from actloc.overlay.marks import Marks
from actloc.prediction import tables
from actloc.prediction.folder import Output, claim
from actloc.prediction.inputs import gather, printable
from actloc.prediction.stages import job_for, look_at
from actloc.prediction.trained import load_trained
from actloc.progress import Progress, say
from actloc.steps import Machine, caches, usable_cores
from actloc.steps.localize import find
from actloc.steps.shard import each_video
from actloc.training.model import Model
from actloc.tubes import CONFIDENT
from actloc.video import images, threads
from actloc.workflow.jobs import Job

Location = str | os.PathLike[str]
TABLES = ("events.csv", "summary.csv", "problems.csv", "tubes.csv")


@dataclass(frozen=True)
class Prediction:
    """What the tables of these names hold."""

    events: pd.DataFrame
    summary: pd.DataFrame
    problems: pd.DataFrame


def predict(
    model: Location,
    videos: Location | Iterable[Location],
    out: Location | None = None,
    *,
    overlay: bool = False,
    min_score: float = CONFIDENT,
    cores: int | None = None,
    device: str = "auto",
    backbone: str | None = None,
    max_tracks: int | None = None,
) -> Prediction:
    """Find a model's actions in video files, folders of videos, or folders of numbered images.

    Without `out`, nothing is kept on disk. A broken video raises nothing: it is named on standard error and
    in `problems`. Any other mistake raises `actloc.UserError`.
    """
    if overlay and out is None:
        raise UserError("overlays need a folder: give `out`")
    machine = _machine(cores, device)
    trained = load_trained(Path(model), backbone)
    if max_tracks is not None:
        trained = trained.following(max_tracks)
    paths, problems = gather(map(Path, [videos] if isinstance(videos, str | os.PathLike) else videos))
    if not paths:
        raise UserError("\n".join(problems.values()) or "no videos were given")
    _mention_assumed_rates(paths)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        output = stack.enter_context(claim(folder))
        _check_nothing_is_lost(output, paths, overlay)
        problems |= look_at(paths, trained, folder, machine)
        read = {video: path for video, path in paths.items() if video not in problems}
        job = job_for("localize", trained, folder, read)
        events, summary = _find_events(job, trained.model, min_score, output)
        damage = summary[summary.problem != ""].drop_duplicates("video")
        for video, fault in zip(damage.video, damage.problem, strict=True):
            problems[video] = f"{paths[video]}: only part of it was read: {fault}"
        _write(output, "events.csv", events)
        _write(output, "summary.csv", summary)
        if overlay:
            problems |= _draw(job, trained.model, min_score, output, machine)
        rows = [(video, printable(problem)) for video, problem in sorted(problems.items())]
        prediction = Prediction(events, summary, pd.DataFrame(rows, columns=tables.PROBLEMS))
        _write(output, "problems.csv", prediction.problems)
    for _, problem in rows:
        say(problem)
    return prediction


def _machine(cores: int | None, device: str) -> Machine:
    if cores is not None and cores < 1:
        raise UserError(f"cores is {cores}, and must be 1 or more")
    if not re.fullmatch(config.DEVICE, device):
        raise UserError(f"the device is '{device}', and must be auto, cpu, cuda, or one card as in cuda:1")
    return Machine(cores or usable_cores(), device)


def _mention_assumed_rates(paths: dict[str, Path]) -> None:
    if assumed := [video for video, path in paths.items() if path.is_dir() and not images.rate_file(path)]:
        say(
            f"{name_some(assumed, 3)}: the images are taken to be {images.DEFAULT_RATE:g} a second. "
            f"For another rate, write it in a file {images.RATE_FILE} beside them."
        )


def _check_nothing_is_lost(output: Output, paths: dict[str, Path], overlay: bool) -> None:
    for name in TABLES:
        output.check_free(name)
    inputs = {path.resolve() for path in paths.values()}
    for target in map(output.overlay, paths if overlay else []):
        movie.check_free(target)
        if target.resolve() in inputs:
            raise UserError(f"{target}: is one of the videos, and would be replaced. Give another --out.")


def _find_events(
    job: Job, model: Model, min_score: float, output: Output
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Writes tubes.csv on the way, so that only one video's boxes are in memory."""
    events, summary = [], []
    with output.table("tubes.csv") as tubes:
        tubes.write(HEADER)
        for video in job.videos:
            found, timeline = find(job, model, video), caches.timeline(job, video)
            tubes.write(found.as_csv(video, model.classes, as_text))
            events.append(tables.events_of(video, found, _chosen(found, min_score), model.classes, timeline))
            summary += tables.summary_of(video, events[-1], model.classes, timeline)
    every = pd.concat(events, ignore_index=True) if events else pd.DataFrame(columns=tables.EVENTS)
    return every, pd.DataFrame(summary, columns=tables.SUMMARY)


def _chosen(found: Found, min_score: float) -> np.ndarray:
    return np.flatnonzero(found.scores >= min_score)


def _write(output: Output, name: str, table: pd.DataFrame) -> None:
    text = {column: table[column].map(as_text) for column in ("video", "label", "problem") if column in table}
    with output.table(name) as file:
        table.assign(**text).to_csv(file, index=False, lineterminator="\n")


def _draw(job: Job, model: Model, min_score: float, output: Output, machine: Machine) -> dict[str, str]:
    """Returns why an overlay failed, for each that did."""

    def draw(video: str) -> None:
        found = find(job, model, video)
        chosen = _chosen(found, min_score)
        marks = Marks(
            found.tubes.cut(chosen, found.tubes.start[chosen], found.tubes.end[chosen]),
            [model.classes[label] for label in found.labels[chosen]],
            [f"{score:.2f}" for score in found.scores[chosen]],
            found.labels[chosen],
        )
        source, stamp = Path(job.videos[video]), str(store.stamp_of(job.cache("timelines", video)))
        timeline = caches.timeline(job, video)
        movie.write_overlay(output.overlay(video), source, timeline, marks, stamp, threads.available())

    sizes = {video: len(caches.timeline(job, video)) for video in job.videos}
    try:
        each_video(draw, Progress("overlay", sizes), machine.threads)
    except VideosFailed as error:
        return error.failures
    return {}
