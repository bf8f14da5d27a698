"""Each test video's timeline: a lane per class, with the labels above and the detections below."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from actloc.report.words import clock
from actloc.video.timeline import Timeline

STEPS = 1000  # across a lane. Bars of a kind that touch at this grain are drawn as one.
THINNEST = 4
# These keep the page to about 5 MB. The videos share the lanes evenly.
MOST_VIDEOS, MOST_LANES = 5000, 15_000
MOST_NOTES = 6  # in a lane's tooltip
LABELS_AT, DETECTIONS_AT = 0, 6  # from the top of a lane
# In the order of drawing.
TOPS = dict.fromkeys(["unscored", "missed", "found"], LABELS_AT)
TOPS |= dict.fromkeys(["faint", "unjudged", "mistake", "hit"], DETECTIONS_AT)
HIDDEN_BY = {"missed": "found", "mistake": "hit"}


@dataclass(frozen=True)
class Lane:
    label: str
    paths: list[tuple[str, str]]  # a CSS class and an SVG outline
    notes: list[str]


@dataclass(frozen=True)
class Strip:
    video: str
    seconds: float
    tally: Counter[str]
    lanes: list[Lane]
    lanes_left_out: int


def strips(outcomes: pd.DataFrame, timelines: Mapping[str, Timeline]) -> list[Strip]:
    """Those with the most misses and mistakes first."""
    errors = Counter(outcomes.video[outcomes.outcome.isin(["missed", "mistake"])])
    videos = sorted(timelines, key=lambda video: (-errors[video], video))[:MOST_VIDEOS]
    outcomes = outcomes[outcomes.video.isin(videos)]
    by_video: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in outcomes.sort_values(["labelled", "score"], ascending=False, kind="stable").itertuples():
        by_video[row.video][row.label].append(row)
    most, drawn = MOST_LANES // len(videos), []
    for video in videos:
        timeline, classes = timelines[video], list(by_video[video].values())
        tally = Counter(row.outcome for rows in classes for row in rows)
        lanes = [lane(rows, timeline) for rows in classes[:most]]
        drawn.append(Strip(video, timeline.duration, tally, lanes, len(classes) - len(lanes)))
    return drawn


def lane(rows: list[Any], timeline: Timeline) -> Lane:
    """`rows` are the outcomes of one class in one video."""
    bars: dict[tuple[str, bool], list[tuple[int, int]]] = defaultdict(list)
    notes: list[str] = []
    for row in rows:
        start, end = 0.0, timeline.duration
        if not pd.isna(row.first):
            start, end = timeline.times[int(row.first)], timeline.times[int(row.last)] + 1 / timeline.rate
        left = min(round(STEPS * start / timeline.duration), STEPS - THINNEST)
        right = max(round(STEPS * end / timeline.duration), left + THINNEST)
        bars[row.outcome, row.vague].append((left, right))
        if len(notes) < MOST_NOTES:
            what = "labelled" if row.labelled else f"score {row.score:.2f}"
            notes.append(f"{clock(start)} to {clock(end)}: {what}, {row.outcome}")
    kinds = sorted(bars, key=lambda kind: list(TOPS).index(kind[0]))
    paths = [(name + " vague" * vague, _outline(bars[name, vague], TOPS[name], 5)) for name, vague in kinds]
    # Where one subject is right and another wrong at the same time, the error shows as a stripe.
    for error, success in HIDDEN_BY.items():
        if (error, False) in bars and (success, False) in bars:
            paths.append((error, _outline(bars[error, False], TOPS[error] + 3, 2)))
    more = [f"and {len(rows) - len(notes)} more"] if len(rows) > len(notes) else []
    return Lane(rows[0].label, paths, notes + more)


def _outline(spans: list[tuple[int, int]], top: int, height: int) -> str:
    merged: list[list[int]] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], right)
        else:
            merged.append([left, right])
    return "".join(f"M{left} {top}H{right}v{height}H{left}z" for left, right in merged)
