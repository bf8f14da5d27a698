"""Growing tubes from the peaks of a class's scores, along a track and over to the next where it breaks."""

import numpy as np
from numba import njit

from actloc.features.seen import Seen

USUAL_SHARE = 0.4  # of its level, where a tube ends, unless labels tell better
# As shares of the level at which a tube began:
DIP = 0.15  # the summed shortfall that it can cross
NOTHING = 0.05  # a score that it cannot cross at all
SWITCH = 0.2  # how much better another track must be to take over
TOUCHING = 0.1  # the IoU of the two boxes there
SAME_SUBJECT = 0.4  # IoU
ALONGSIDE = 0.8  # of the level: someone else who already scores so is another instance
CELLS_AT_ONCE = 2**18


class Paths:
    """The ways through one video's tracklets. It holds no features."""

    def __init__(self, seen: Seen, smoothing: float) -> None:
        self.tracklets, self.shot, self.boxes = seen.tracklets, seen.shot, seen.boxes.astype(np.float32)
        self.unit, self.reach, times = seen.unit, int(smoothing / seen.unit / 2), seen.timeline.times
        self.seconds = times[self.tracklets.end] - times[self.tracklets.start] + 1 / seen.timeline.rate
        # A step is a unit that has frames, so that steps follow each other at any frame rate.
        units, self.step = np.unique(self.tracklets.unit, return_inverse=True)
        self.bounds = np.searchsorted(self.step, np.arange(len(units) + 1))
        self.beside = self.tracklets.further(np.array([-1, 1]))
        self.longest_gap = int((self.tracklets.end - self.tracklets.start).max(initial=0)) + 1

    def simultaneous(self, rows: np.ndarray) -> bool:
        return bool(self.step[rows[0]] == self.step[rows[-1]])

    def smooth(self, scores: np.ndarray) -> np.ndarray:
        return self._mean(scores, self.reach)

    def level(self, scores: np.ndarray) -> np.ndarray:
        """How high the scores run around each tracklet."""
        return self._mean(self.smooth(scores), 2 * self.reach + 1)

    def _mean(self, scores: np.ndarray, reach: int) -> np.ndarray:
        means = np.empty(scores.shape, np.result_type(scores, np.float32))
        step = CELLS_AT_ONCE // (scores[:1].size or 1) + 1
        for start in range(0, len(scores), step):
            rows = slice(start, start + step)
            means[rows] = self.tracklets.mean_along(scores, -reach, reach, tapered=True, rows=rows)
        return means

    def grow(
        self,
        scores: np.ndarray,
        level: np.ndarray,
        seeds: np.ndarray,
        thresholds: np.ndarray,
        overlap: float = SAME_SUBJECT,
    ) -> tuple[np.ndarray, np.ndarray]:
        """One class's tubes: their tracklets, tube after tube and in order of time, and how many each has.

        Seeds are taken highest level first, each with its own threshold. A tube takes its tracklets from
        later ones, and those whose boxes overlap them by more than `overlap`.
        """
        cut, order = self.tracklets, np.flatnonzero(seeds & (scores > NOTHING * level) & (level > 0))
        order = order[np.argsort(-level[order], kind="stable")]
        values = np.array([scores, self.smooth(scores), level, thresholds], np.float64)
        places = np.array([cut.track, self.step, self.shot, cut.start, cut.end, *self.beside], np.int64)
        return _grow(order, values, places, self.bounds, self.boxes, self.longest_gap, float(overlap))


@njit(cache=True)
def _grow(
    seeds: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    boxes: np.ndarray,
    longest_gap: int,
    overlap: float,
) -> tuple[np.ndarray, np.ndarray]:
    raw, smooth, level, threshold = values[0], values[1], values[2], values[3]
    track, step, shot, start, end = places[0], places[1], places[2], places[3], places[4]
    taken, rows = np.zeros(len(raw), np.bool_), np.empty(len(raw), np.int64)
    lengths, count = np.zeros(len(seeds), np.int64), 0
    for tube, seed in enumerate(seeds):
        if taken[seed]:
            continue
        first, rows[count] = count, seed
        count += 1
        for direction in (-1, 1):
            here, tried, gain, most = seed, count, 0.0, 0.0
            while 0 <= step[here] + direction < len(bounds) - 1:
                best, merit = -1, -np.inf
                for row in range(bounds[step[here] + direction], bounds[step[here] + direction + 1]):
                    own = track[row] == track[here]
                    gap = max(start[row] - end[here], start[here] - end[row])
                    near = shot[row] == shot[here] and gap <= longest_gap
                    if taken[row] or raw[row] <= NOTHING * level[seed]:
                        continue
                    if not own:
                        fit, beside = _iou(boxes, row, here), places[5 if direction > 0 else 6, row]
                        other = beside != row and raw[beside] > ALONGSIDE * level[seed] and fit <= overlap
                        if other or not (near and smooth[row] > threshold[seed] and fit > TOUCHING):
                            continue
                    offer = smooth[row] - (0 if own else SWITCH * level[seed])
                    if offer > merit:
                        best, merit = row, offer
                if best < 0:
                    break
                here, rows[tried] = best, best
                tried += 1
                gain += smooth[here] - threshold[seed]
                if gain > most:
                    most, count = gain, tried
                if gain < most - DIP * level[seed]:
                    break
        rows[first:count].sort()
        lengths[tube] = count - first
        for mine in rows[first:count]:
            for row in range(bounds[step[mine]], bounds[step[mine] + 1]):
                taken[row] |= row == mine or (shot[row] == shot[mine] and _iou(boxes, row, mine) > overlap)
    return rows[:count], lengths[lengths > 0]


@njit(cache=True)
def _iou(boxes: np.ndarray, one: int, other: int) -> float:
    a, b = boxes[one], boxes[other]
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared + 1e-9)
