"""What a classifier is told about a tracklet: how it looks, and how it moves now, before and after."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actloc import boxes
from actloc.features.seen import Seen
from actloc.training.sheet import chunks

SLOW = 0.02  # box sizes a second; less is noise
AROUND = 1.0  # seconds before and after
USUAL = 2.5  # seconds either way, over which a subject's usual motion is taken
# How far apart two tracklets typically are by each part, against 1 for how they look.
FLOW, POSTURE, TOWER = 0.8, 0.6, 0.5
# When only the subject is judged: the tokens in a box also show a little of what is beside it.
OWN_LOOKS = 0.5
NOW_BEFORE_AFTER_UNUSUAL = np.array([0.4, 0.4, 0.4, 0.5])
# Footage from one fixed camera hardly varies in some columns. Standardising by that would make a little shake
# or other light look like another world. These are the lower end of what varied footage shows.
LEAST_TOKEN, LEAST_FLOW = 0.5, 0.45
LEAST_POSTURE = [0.3, 0.3, 0.08, 0.08, 0.08, 0.1, 0.15, 0.4, 0.3, 0.3, 0.3, 0.3, 0.3]


class Scales(NamedTuple):
    """By column of the descriptions."""

    spread: np.ndarray  # the standard deviation that it is to be given
    own: np.ndarray  # the same, to tell the subjects of one frame apart
    least: np.ndarray  # the least that it is taken to have


def describe(seen: Seen, motion: bool) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of tracklets, and a row for each tracklet."""
    looks = [seen.features] if seen.tower is None else [seen.features, seen.tower]
    now = np.hstack([np.log(seen.motion + SLOW), _posture(seen)], dtype=np.float32) if motion else None
    near, far = (max(round(seconds / seen.unit), 1) for seconds in (AROUND, USUAL))
    for rows in chunks(len(seen.tracklets)):
        parts = [values[rows] for values in looks]
        if now is not None:
            before, after, usual = (
                seen.tracklets.mean_along(now, *reach, rows=rows)
                for reach in [(-near, -1), (1, near), (-far, far)]
            )
            parts += [now[rows], before, after, now[rows] - usual]
        yield rows, np.hstack(parts, dtype=np.float32)


def column_scales(seen: Seen, motion: bool) -> Scales:
    looks, flow, posture = seen.features.shape[1], seen.motion.shape[1], len(LEAST_POSTURE)
    spread, least = _shared(1, looks), np.full(looks, LEAST_TOKEN if seen.scene.stop else 0.0)
    if seen.tower is not None:
        width = seen.tower.shape[1]
        spread, least = np.append(spread, _shared(TOWER, width)), np.append(least, np.zeros(width))
    if motion:
        moving = np.outer(NOW_BEFORE_AFTER_UNUSUAL, np.append(_shared(FLOW, flow), _shared(POSTURE, posture)))
        least_moving = np.outer([1, 1, 1, 0.4], np.append(np.full(flow, LEAST_FLOW), LEAST_POSTURE))
        spread, least = np.append(spread, moving), np.append(least, least_moving)
    own = np.append(OWN_LOOKS * spread[:looks], spread[looks:])
    own[seen.scene] = 0
    return Scales(spread, own, least)


def _shared(total: float, columns: int) -> np.ndarray:
    return np.full(columns, total / np.sqrt(max(columns, 1)))


def _posture(seen: Seen) -> np.ndarray:
    """The box's shape and place, and how fast its edges move. A mirror image gives the same."""
    timeline, tracks, box = seen.timeline, seen.tracks, seen.boxes
    width, height = (boxes.sizes(box) + 1).T
    x, y = (boxes.centres(box) / [timeline.width, timeline.height]).T
    seconds = timeline.times[seen.tracklets.end] - timeline.times[seen.tracklets.start]
    moved = (tracks.tubes.boxes[seen.last] - tracks.tubes.boxes[seen.first]).T
    left, top, right, bottom = moved / np.sqrt(width * height) / np.maximum(seconds, 1 / timeline.rate)
    speeds = np.array([top, bottom, bottom - top, right - left, np.abs(left + right)])
    columns = [
        *(np.log(height / width), np.log(height / timeline.height), y, np.abs(x - 0.5)),
        *(box[:, 1] / timeline.height, (box[:, 3] / timeline.height) ** 8),  # near 1: the legs are cut off
        *(seen.by_tracklet(tracks.scores), np.log(seen.by_tracklet(tracks.activity) + 0.1)),
        *(np.sign(speeds) * np.sqrt(np.abs(speeds))),
    ]
    return np.stack(columns, axis=1)
