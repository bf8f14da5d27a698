"""Spatio-temporal IoU: the IoU of two spans of frames, times the mean IoU of the boxes where they meet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from actloc import boxes
from actloc.errors import UserError
from actloc.tubes import Tubes, ranges

BOXES_AT_ONCE = 1 << 14
MOST_PAIRS = 50_000_000  # a crowd of 50, with an action every 8 s for 8 hours, has 18 million


@dataclass(frozen=True)
class Keyframes:
    """Tubes from `start` to `end` with a box on only some frames. Rows are sorted by owner, then frame."""

    start: np.ndarray
    end: np.ndarray
    owners: np.ndarray
    frames: np.ndarray
    boxes: np.ndarray

    @cached_property
    def _keys(self) -> np.ndarray:
        return in_group(self.owners, self.frames)

    def between(self, tube: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each of these tubes from `start` on, and its number of rows until `end`."""
        first = np.searchsorted(self._keys, in_group(tube, start))
        return first, np.searchsorted(self._keys, in_group(tube, end), side="right") - first


def in_group(groups: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The frames on one axis, along which the numbered groups (videos, say) lie end to end."""
    return np.asarray((groups.astype(np.int64, copy=False) << 25) + frames)  # more than any video has


def meeting(
    start: np.ndarray, end: np.ndarray, start2: np.ndarray, end2: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a first and a second span that share a frame, sorted. One starts inside the other."""
    earlier = _starting_inside(start, end, start2, 0)
    later = _starting_inside(start2 + 1, end2, start, len(earlier[0]))
    one, other = np.append(earlier[0], later[1]), np.append(earlier[1], later[0])
    order = np.lexsort((other, one))
    return one[order], other[order]


def _starting_inside(
    first: np.ndarray, last: np.ndarray, starts: np.ndarray, so_far: int
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(starts)
    lowest = np.searchsorted(starts[order], first)
    one, other = _pairs(lowest, (np.searchsorted(starts[order], last, "right") - lowest).clip(0), so_far)
    return one, order[other]


def _pairs(first: np.ndarray, counts: np.ndarray, so_far: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each i with the `counts[i]` numbers from `first[i]` on."""
    if (total := so_far + counts.sum()) > MOST_PAIRS:
        raise UserError(
            f"{total:,} pairs of stretches overlap in time, and the limit is {MOST_PAIRS:,}. "
            "Leave out duplicates, or the faintest detections."
        )
    return np.repeat(np.arange(len(first)), counts), ranges(first, counts)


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
    totals, counts = summed_iou(truth, tubes, first, second)
    in_time = temporal_iou(truth.start[first], truth.end[first], tubes.start[second], tubes.end[second])
    return in_time * totals / np.maximum(counts, 1)


def summed_iou(
    truth: Keyframes, tubes: Tubes, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For the same pairs, the sum of their boxes' IoUs over the keyframes that they share, and how many."""
    lowest, counts = truth.between(first, tubes.start[second], tubes.end[second])
    row_of_frame_0 = tubes.rows(second, np.zeros_like(second))
    totals = np.zeros(len(first))
    for pairs in runs_of(counts, BOXES_AT_ONCE):
        pair, rows = _pairs(lowest[pairs], counts[pairs])
        found = tubes.boxes.take(row_of_frame_0[pairs][pair] + truth.frames[rows], axis=0)
        totals[pairs] = np.bincount(pair, boxes.iou(truth.boxes.take(rows, axis=0), found), len(pairs))
    return totals, counts


def runs_of(counts: np.ndarray, total: int) -> list[np.ndarray]:
    """The positions of `counts`, in runs whose counts come to about `total`."""
    return np.split(np.arange(len(counts)), np.flatnonzero(np.diff(np.cumsum(counts) // total)) + 1)


def survivors(
    groups: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    overlap: Callable[[np.ndarray, np.ndarray], np.ndarray],
    most: float,
) -> np.ndarray:
    """Greedy non-maximum suppression within each group, of spans that are ranked best first."""
    # In order of group and start, a span can only meet those that follow it until its end.
    start, end = in_group(groups, start), in_group(groups, end)
    order = np.argsort(start, kind="stable")
    following = np.arange(1, len(order) + 1)
    pairs = _pairs(following, np.searchsorted(start[order], end[order], "right") - following)
    better, worse = np.sort(order[np.array(pairs)], axis=0)
    clash = overlap(better, worse) > most
    alive = np.ones(len(order), bool)
    for winner, loser in sorted(zip(better[clash], worse[clash], strict=True)):
        alive[loser] &= not alive[winner]
    return alive
