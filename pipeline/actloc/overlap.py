"""Spatio-temporal IoU: the IoU of two spans of frames, times the mean IoU of the boxes where they meet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actloc import boxes
from actloc.tubes import Tubes, ranges

BOXES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Keyframes:
    """Tubes from `start` to `end` with a box on only some frames. Rows are sorted by owner, then frame."""

    start: np.ndarray
    end: np.ndarray
    owners: np.ndarray
    frames: np.ndarray
    boxes: np.ndarray


def temporal_iou(start: np.ndarray, end: np.ndarray, start2: np.ndarray, end2: np.ndarray) -> np.ndarray:
    """Of spans of frames that include their ends."""
    shared = np.maximum(np.minimum(end, end2) - np.maximum(start, start2) + 1, 0)
    return np.asarray(shared / (np.maximum(end, end2) - np.minimum(start, start2) + 1))


def tube_iou(tubes: Tubes, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The IoU of tube `first[i]` with tube `second[i]`, for each i."""
    every_frame = Keyframes(tubes.start, tubes.end, tubes.owners, tubes.frames, tubes.boxes)
    return keyframe_iou(every_frame, tubes, first, second)


def keyframe_iou(truth: Keyframes, tubes: Tubes, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The IoU of `truth[first[i]]` with `tubes[second[i]]`, with boxes compared on the keyframes alone."""
    start, end = tubes.start[second], tubes.end[second]
    stride = max(truth.end.max(initial=0), end.max(initial=0)) + 1
    keys = truth.owners * stride + truth.frames
    lowest = np.searchsorted(keys, first * stride + start)
    counts = np.searchsorted(keys, first * stride + end, side="right") - lowest
    row_of_frame_0 = tubes.rows(second, np.zeros_like(start))

    totals = np.zeros(len(first))
    batch = np.cumsum(counts) // BOXES_AT_ONCE
    for pairs in np.split(np.arange(len(first)), np.flatnonzero(np.diff(batch)) + 1):
        rows = ranges(lowest[pairs], counts[pairs])
        pair = np.repeat(np.arange(len(pairs)), counts[pairs])
        ious = boxes.iou(truth.boxes[rows], tubes.boxes[row_of_frame_0[pairs][pair] + truth.frames[rows]])
        totals[pairs] = np.bincount(pair, ious, len(pairs))
    return temporal_iou(truth.start[first], truth.end[first], start, end) * totals / np.maximum(counts, 1)


def survivors(
    groups: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    overlap: Callable[[np.ndarray, np.ndarray], np.ndarray],
    most: float,
) -> np.ndarray:
    """Greedy non-maximum suppression within each group, of spans that are ranked best first."""
    # In order of group and start, a span can only meet those that follow it until its end.
    shift = groups * (end.max(initial=0) + 1)
    order = np.argsort(shift + start, kind="stable")
    following = np.arange(1, len(order) + 1)
    counts = np.searchsorted((shift + start)[order], (shift + end)[order], "right") - following
    better, worse = np.sort([np.repeat(order, counts), order[ranges(following, counts)]], axis=0)
    clash = overlap(better, worse) > most
    alive = np.ones(len(order), bool)
    for winner, loser in sorted(zip(better[clash], worse[clash], strict=True)):
        alive[loser] &= not alive[winner]
    return alive
