"""Thumbnails of the best hits, the most confident mistakes and the longest misses."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import pandas as pd

from actloc.errors import UserError
from actloc.labels.columns import BOX
from actloc.report.strips import Lane, lane
from actloc.video.frames import fit, read_frame
from actloc.video.timeline import Timeline

EACH = {"hit": 8, "mistake": 8, "missed": 4}
PIXELS = 360 * 270
JPEG_QUALITY = 75


@dataclass(frozen=True)
class Example:
    row: Any  # of the outcomes
    seconds: float
    size: tuple[int, int]  # of the video, which the boxes are in
    picture: str  # a data URI; empty if the video cannot be read
    true_boxes: list[list[float]]
    own_boxes: list[list[float]]
    labelled_there: list[str]  # the classes that are labelled at that time
    lane: Lane


def choose(outcomes: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """From different videos, with the classes taking turns."""
    rows = outcomes[outcomes.outcome == outcome]
    rank = {"hit": rows.score * rows.iou, "mistake": rows.score, "missed": rows["last"] - rows["first"]}[
        outcome
    ]
    rows = rows.assign(rank=-rank).sort_values("rank", kind="stable").drop_duplicates("video")
    rows = rows.assign(turn=rows.groupby("label").cumcount()).sort_values(["turn", "rank"])
    return rows[: EACH[outcome]].sort_values("rank", kind="stable")


def examples(
    outcomes: pd.DataFrame,
    truth: pd.DataFrame,
    tubes: pd.DataFrame,
    timelines: Mapping[str, Timeline],
    paths: Mapping[str, str],
) -> dict[str, list[Example]]:
    return {
        outcome: [
            _example(
                row,
                timelines[row.video],
                paths[row.video],
                outcomes[outcomes.video == row.video],
                truth,
                tubes,
            )
            for row in choose(outcomes, outcome).itertuples()
        ]
        for outcome in EACH
    }


def _example(
    row: Any, timeline: Timeline, path: str, outcomes: pd.DataFrame, truth: pd.DataFrame, tubes: pd.DataFrame
) -> Example:
    first, last = (0, len(timeline) - 1) if pd.isna(row.first) else (row.first, row.last)
    boxed = truth[(truth.video == row.video) & truth.x1.notna() & truth.frame.between(first, last)]
    # Where it can, the picture is of a frame that has a labelled box, best of this class.
    frames = boxed.frame[boxed.label == row.label].tolist() or boxed.frame.tolist() or [(first + last) // 2]
    frame = int(min(frames, key=lambda frame: abs(2 * frame - first - last)))
    own = boxed if row.labelled else tubes[(tubes.video == row.video) & (tubes.frame == frame)]
    own = own[(own.label == row.label) & (own.instance == row.instance)]
    there = outcomes[outcomes.labelled & ~(outcomes["first"] > last) & ~(outcomes["last"] < first)]
    return Example(
        row=row,
        seconds=float(timeline.times[frame]),
        size=(timeline.width, timeline.height),
        picture=_picture(Path(path), timeline, frame),
        true_boxes=boxed.loc[boxed.frame == frame, BOX].to_numpy().tolist(),
        own_boxes=own.loc[own.frame == frame, BOX].to_numpy().tolist(),
        labelled_there=sorted(set(there.label)),
        lane=lane(list(outcomes[outcomes.label == row.label].itertuples()), timeline),
    )


def _picture(path: Path, timeline: Timeline, frame: int) -> str:
    try:
        image = read_frame(path, fit(timeline.width, timeline.height, PIXELS), timeline, frame)
    except UserError as error:
        print(f"No thumbnail: {error}")
        return ""
    _, jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return "data:image/jpeg;base64," + b64encode(jpeg).decode()
