"""How a class's box sits around its subject, learnt from labelled boxes without looking at pixels."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from actloc import boxes
from actloc.constraints.instances import Instance
from actloc.tracking.tracks import Tracks
from actloc.tubes import ranges
from actloc.video.timeline import Timeline

SMOOTHINGS = (0.3, 1.5)  # seconds either way: people draw steadier boxes than a tracker does
CUES = 7 + 4 * len(SMOOTHINGS)
MATCH = 0.15  # the least IoU of a track with the box that it learns from
BOXES_AN_INSTANCE = 16
SHARED, OWN = 1.0, 4.0  # regularization of what all classes have in common, and of a class's own part
OUTLIER = 0.1  # errors beyond this count by their size, not their square
FURTHEST = 1.5  # in box sizes, or as the logarithm of a stretch


class Match(NamedTuple):
    """An instance's boxes, against those of the tracks."""

    label: np.ndarray
    weight: np.ndarray
    cues: np.ndarray
    wanted: np.ndarray  # see `reshaped`


def cues(tracks: Tracks, timeline: Timeline) -> Callable[[np.ndarray], np.ndarray]:
    """From rows of the tracks' boxes, to (rows, CUES)."""
    tubes, frame = tracks.tubes, np.array([timeline.width, timeline.height])
    place = np.hstack([boxes.centres(tubes.boxes), np.log(boxes.sizes(tubes.boxes) + 2)])
    summed, bounds = np.zeros((len(place) + 1, 4)), np.append(tubes.offsets, len(place))
    np.cumsum(place, axis=0, dtype=float, out=summed[1:])

    def of(rows: np.ndarray) -> np.ndarray:
        (centre, size), after = np.hsplit(place[rows], 2), np.searchsorted(bounds, rows, "right")
        signs = [np.ones(len(rows)), tracks.scores[rows] - 0.7, 0.3 * np.log(tracks.activity[rows] + 0.5)]
        columns = [np.stack(signs, axis=1), size - np.log(frame.prod()) / 2 + 1.2, centre / frame - 0.5]
        for seconds in SMOOTHINGS:
            reach = round(seconds * timeline.rate)
            low, high = (
                np.maximum(rows - reach, bounds[after - 1]),
                np.minimum(rows + reach + 1, bounds[after]),
            )
            steadier = (summed[high] - summed[low]) / (high - low)[:, None] - place[rows]
            columns += [steadier[:, :2] / np.exp(size.mean(axis=1, keepdims=True)), steadier[:, 2:]]
        return np.hstack(columns)

    return of


def reshaped(loose: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """`changes` is (boxes, 4): the shift in box sizes, and the logarithm of each side's stretch."""
    size, changes = boxes.sizes(loose), np.clip(changes, -FURTHEST, FURTHEST)
    centre = boxes.centres(loose) + changes[:, :2] * np.sqrt(size.prod(axis=1, keepdims=True))
    half = size * np.exp(changes[:, 2:]) / 2
    return np.hstack([centre - half, centre + half])


def learn_shape(found: Iterable[Match], classes: int) -> np.ndarray:
    """(classes, CUES, 4): cues @ this are the changes to a track's box, after `box_scale`."""
    if not (columns := list(zip(*found, strict=True))):
        return np.zeros((classes, CUES, 4))
    label, weight, given, wanted = map(np.concatenate, columns)
    shared = _robust_ridge(given, wanted, weight, SHARED)
    left = wanted - given @ shared
    own = (label == number for number in range(classes))
    shapes = shared + np.array([_robust_ridge(given[rows], left[rows], weight[rows], OWN) for rows in own])
    # A class without boxes takes only what several others agree on.
    boxed = np.isin(np.arange(classes), label)
    shapes[~boxed] = np.median([*shapes[boxed], *np.zeros((2, CUES, 4))], axis=0)
    return np.asarray(shapes)


def matches(
    instances: list[Instance], tracks: Tracks, timeline: Timeline, box_scale: float
) -> Iterator[Match]:
    tubes, cues_of = tracks.tubes, cues(tracks, timeline)
    loose, by_frame = boxes.enlarge(tubes.boxes, box_scale), np.argsort(tubes.frames, kind="stable")
    frames = tubes.frames[by_frame]
    for instance in instances:
        drawn = np.flatnonzero(~instance.is_point & (boxes.area(instance.marks) > 0))
        if instance.ambiguous or not len(drawn):
            continue
        drawn = drawn[:: -(-len(drawn) // BOXES_AN_INSTANCE)]
        first, after = (np.searchsorted(frames, instance.marked[drawn], side) for side in ("left", "right"))
        rows, mark = by_frame[ranges(first, after - first)], np.repeat(drawn, after - first)
        fit = boxes.iou(boxes.clip(loose[rows], timeline.width, timeline.height), instance.marks[mark])
        best = np.lexsort((-fit, mark))
        best = best[(np.diff(mark[best], prepend=-1) > 0) & (fit[best] > MATCH)]
        box, truth = loose[rows[best]], instance.marks[mark[best]]
        shift = (boxes.centres(truth) - boxes.centres(box)) / np.sqrt(boxes.area(box))[:, None]
        wanted = np.hstack([shift, np.log(boxes.sizes(truth) / boxes.sizes(box))])
        # An instance's boxes are much alike, so many count for little more than one.
        weight = np.full(len(box), len(drawn) ** -0.5)
        yield Match(np.full(len(box), instance.label), weight, cues_of(rows[best]), wanted)


def _robust_ridge(
    given: np.ndarray, wanted: np.ndarray, weight: np.ndarray, regularization: float
) -> np.ndarray:
    fitted = np.zeros((CUES, 4))
    for column, target in enumerate(wanted.T):
        trusted = weight
        for _ in range(3):
            weighted = given.T * trusted
            fitted[:, column] = np.linalg.solve(
                weighted @ given + regularization * np.eye(CUES), weighted @ target
            )
            trusted = weight / np.maximum(np.abs(target - given @ fitted[:, column]) / OUTLIER, 1)
    return fitted
