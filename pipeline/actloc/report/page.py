"""Gathering a dataset's results into the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from actloc import __version__
from actloc.evaluation.comparison import compare
from actloc.labels.names import strong_share
from actloc.report import charts, effort, words
from actloc.report.charts import Axis, Chart, Series
from actloc.report.examples import examples
from actloc.report.learning import learning_charts
from actloc.report.levels import OWN, mixing_curve
from actloc.report.outcomes import outcomes
from actloc.report.strips import strips
from actloc.video.timeline import Timeline

MOST_POINTS = 200  # of a level's convergence


@dataclass(frozen=True)
class Level:
    name: str
    clicks: int
    solver: dict[str, Any]
    history: pd.DataFrame  # `steps` and `gap`
    scores: dict[str, Any]  # its map.json; empty without test videos

    @property
    def mixed(self) -> bool:
        return self.name.startswith("mix-")

    @property
    def short_name(self) -> str:
        return f"mix, {strong_share(self.name):.0%} strong" if self.mixed else self.name


@dataclass(frozen=True)
class Results:
    dataset: str
    synthetic: bool
    partial: bool
    classes: int
    levels: dict[str, Level]
    refusals: dict[str, str]
    skipped: dict[str, Any]
    training_videos: int
    training_seconds: float
    unused_files: int  # in the video folder
    comparison: dict[str, Any] | None = None  # recognition/comparison.json


@dataclass(frozen=True)
class Tested:
    """The test videos, and what the user's own level found in them."""

    truth: pd.DataFrame  # with the training rows
    tubes: pd.DataFrame
    timelines: Mapping[str, Timeline]
    paths: Mapping[str, str]


def render(results: Results, tested: Tested | None) -> str:
    seconds = {
        name: effort.seconds(level.clicks, results.training_seconds) for name, level in results.levels.items()
    }
    return (
        _environment()
        .get_template("page.html")
        .render(
            **vars(results),
            own=results.levels[OWN],
            seconds=seconds,
            convergence=_convergence(results),
            **(_scored(results, tested, seconds) if tested else {}),
        )
    )


def render_recognition(dataset: str, comparison: dict[str, Any]) -> str:
    """The section on pretraining as a page of its own, which needs no detector to have run."""
    return _environment().get_template("recognition.html").render(dataset=dataset, comparison=comparison)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("actloc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=words.percent, clock=words.clock, duration=words.duration, counted=words.counted
    )
    environment.globals.update(
        charts=charts, effort=effort, learning_charts=learning_charts, version=__version__
    )
    return environment


def _scored(results: Results, tested: Tested, seconds: dict[str, float]) -> dict[str, Any]:
    events = results.levels[OWN].scores["events"]
    iou = min(events["by_class"], key=float)
    maps = {name: level.scores["map"][iou] for name, level in results.levels.items()}
    plain = sorted(
        (name for name, level in results.levels.items() if not level.mixed), key=seconds.__getitem__
    )
    curve = mixing_curve(results.levels)
    compared = compare(tested.truth, tested.tubes, results.partial)
    rows = outcomes(tested.truth, tested.tubes, compared, float(iou), events["min_score"])

    y = charts.percent_axis(
        "mAP, %" if compared.metric == "video_level_ap" else f"mAP at IoU {iou}, %", maps.values()
    )
    time = charts.time_axis("estimated labelling time, log scale", [seconds[name] for name in plain])
    share = Axis("training videos with strong labels, %", {tick: str(tick) for tick in range(0, 101, 20)})
    mixed = [(percent, maps[name]) for percent, name in curve.items()]
    return {
        "iou": iou,
        "plain": plain,
        "curve": curve,
        "effort_chart": charts.chart(time, y, [Series(n, [(seconds[n], maps[n])], n == OWN) for n in plain]),
        "mixing_chart": curve and charts.chart(share, y, [Series("", mixed)]),
        "examples": examples(rows, tested.truth, tested.tubes, tested.timelines, tested.paths),
        "strips": strips(rows, tested.timelines),
        "test_videos": len(tested.timelines),
    }


def _convergence(results: Results) -> Chart | None:
    """A log scale has no place for the start, or for a gap of 0."""
    series = []
    for name, level in results.levels.items():
        points = level.history[["steps", "gap"]].to_numpy()
        points = points[(points > 0).all(axis=1)]
        if len(points) and not level.mixed:
            some = np.unique(np.geomspace(1, len(points), MOST_POINTS).round().astype(int)) - 1
            series.append(Series(name, points[some].tolist(), name == OWN))
    if not series:
        return None
    steps, gaps = zip(*(point for one in series for point in one.points), strict=True)
    return charts.chart(
        charts.power_axis("steps, log scale", steps), charts.power_axis("duality gap", gaps), series
    )
