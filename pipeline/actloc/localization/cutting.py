"""From a video's scores to its tubes, each with a confidence that means the same for any class and model."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit
from scipy.special import expit

from actloc import config
from actloc.boxes import COLUMNS
from actloc.features.seen import Seen
from actloc.labels.spreadsheet import guarded
from actloc.localization.growing import Paths
from actloc.tubes import Tubes, ranges

HEADER = "video,label,instance,frame,x1,y1,x2,y2,score\n"
FAINTEST = 0.05  # the level from which a tube is grown
BEST_SECONDS = 4.0  # a tube is judged by its best so many
FRAGMENT = 0.25  # of its class's duration: a tube this short keeps half its strength
RIVALRY = 4.0  # how quickly it loses strength as another class scores as high
EVEN_ODDS, STEEPNESS = 0.4, 3.0  # a tube of this strength is right half the time
NEAR = 3  # tracklets: a stronger tube this close on the track casts doubt on a weaker one
FAINT = 0.2  # the score under which a video keeps only MOST_FAINT tubes of a class, and one more a minute
MOST_FAINT = 5

Draw = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from rows of the tracks' boxes and labels, to boxes


@dataclass(frozen=True)
class Found:
    """One video's tubes, best first."""

    tubes: Tubes
    labels: np.ndarray
    scores: np.ndarray
    tracks: np.ndarray  # the track that each follows for longest

    def as_table(self, video: str, classes: list[str]) -> pd.DataFrame:
        tube = self.tubes.owners
        return pd.DataFrame(self.tubes.boxes, columns=COLUMNS).assign(
            video=video,
            label=np.array(classes)[self.labels[tube]],
            instance=tube,
            frame=self.tubes.frames,
            score=self.scores[tube],
        )

    def as_csv(self, video: str, classes: list[str], guard: Callable[[str], str] = guarded) -> str:
        """Rows of a label table under HEADER. One format call a tube is several times as fast as pandas."""
        numbers = np.column_stack([self.tubes.frames, self.tubes.boxes])
        text = []
        for tube, rows in enumerate(np.split(numbers, self.tubes.offsets)[1:]):
            names = [guard(name).replace("%", "%%") for name in (video, classes[self.labels[tube]])]
            line = io.StringIO()
            cells = [*names, tube, "%d", *["%.1f"] * 4, f"{self.scores[tube]:.6g}"]
            csv.writer(line, lineterminator="\n").writerow(cells)
            text.append(line.getvalue() * len(rows) % tuple(rows.ravel().tolist()))
        return "".join(text)


@dataclass(frozen=True)
class Rules:
    """What a model knows about its classes' tubes."""

    shares: np.ndarray  # a tube ends under this share of its own level,
    ceilings: np.ndarray  # or under this score if that is lower
    durations: np.ndarray  # seconds, typically
    reliability: np.ndarray  # under 1 for a class that training could hardly tell from the rest
    layers: np.ndarray  # only the classes of one layer are rivals


def find_tubes(
    seen: Seen,
    scores: np.ndarray,
    familiarity: np.ndarray,
    rules: Rules,
    draw: Draw,
    settings: config.Localization,
) -> Found:
    """`scores` and `familiarity` are (tracklets, classes)."""
    paths = Paths(seen, settings.smoothing)
    beside = seen.tracklets.further(np.arange(-NEAR, NEAR + 1))
    tubes: list[tuple[float, int, np.ndarray]] = []
    for label in np.flatnonzero(scores.max(axis=0, initial=0) > FAINTEST).tolist():
        own = np.ascontiguousarray(scores[:, label])
        level = paths.level(own)
        if level.max() <= FAINTEST:
            continue
        ends = np.minimum(rules.shares[label] * level, rules.ceilings[label])
        rows, lengths = paths.grow(own, level, level > FAINTEST, ends, settings.nms)
        if not len(rows):
            continue
        first = np.cumsum(lengths) - lengths
        last = first + lengths - 1
        rivals = (rules.layers == rules.layers[label]) & (np.arange(len(rules.layers)) != label)
        lead = _leads(scores, rows, lengths, label, rivals)
        times = seen.timeline.times
        seconds = times[seen.tracklets.end[rows[last]]] - times[seen.tracklets.start[rows[first]]]
        seconds += 1 / seen.timeline.rate
        count = max(round(BEST_SECONDS / seen.unit), 1)
        best = mean_of_best(paths.smooth(own)[rows, None], np.zeros_like(first), first, last, count)
        strength = (
            np.maximum(best, 0)
            * (expit(RIVALRY * lead) * rules.reliability[label])
            * (seconds / (seconds + FRAGMENT * rules.durations[label]))
            * (np.add.reduceat(familiarity[rows, label], first, dtype=float) / lengths)
        )
        strength *= _against_neighbours(strength, rows, lengths, beside)
        confidence = strength**STEEPNESS / (strength**STEEPNESS + EVEN_ODDS**STEEPNESS)
        keep = (confidence >= FAINT).sum() + MOST_FAINT + int(seen.timeline.duration / 60)
        ranked = np.argsort(-confidence, kind="stable")[:keep]
        tubes += [(confidence[tube], label, rows[first[tube] : last[tube] + 1].copy()) for tube in ranked]
    tubes.sort(key=lambda tube: -tube[0])
    return _with_boxes(seen, tubes, draw)


@njit(cache=True, fastmath=True)
def _leads(
    scores: np.ndarray, rows: np.ndarray, lengths: np.ndarray, label: int, rivals: np.ndarray
) -> np.ndarray:
    """Each tube's mean score, less its best rival's if above 0. Compiled, as each class meets every other."""
    leads, sums, first = np.empty(len(lengths)), np.empty(scores.shape[1]), 0
    for tube, length in enumerate(lengths):
        sums[:], best = 0, 0.0
        for row in rows[first : first + length]:
            for other, score in enumerate(scores[row]):
                sums[other] += score
        for other in range(len(sums)):
            best = max(best, sums[other] * rivals[other])
        leads[tube], first = (sums[label] - best) / length, first + length
    return leads


def _against_neighbours(
    strength: np.ndarray, rows: np.ndarray, lengths: np.ndarray, beside: np.ndarray
) -> np.ndarray:
    """What a stronger tube leaves at its ends is no event of its own. A true repeat is about as strong."""
    held, last = np.zeros(beside.shape[1]), np.cumsum(lengths) - 1
    held[rows] = np.repeat(strength, lengths)
    ends = held[beside[:, rows[[last - lengths + 1, last]]]]
    return np.asarray(strength / (ends.max(axis=(0, 1)) + 1e-12))


def _with_boxes(seen: Seen, tubes: list[tuple[float, int, np.ndarray]], draw: Draw) -> Found:
    """Where a tube changes tracks, the frames between them get boxes in between."""
    cut, none = seen.tracklets, np.empty(0, np.int64)
    scores, labels = (
        np.array([tube[at] for tube in tubes], kind) for at, kind in enumerate([float, np.int64])
    )
    rows = np.concatenate([none, *(tube[2] for tube in tubes)])
    owners = np.repeat(np.arange(len(tubes)), [len(tube[2]) for tube in tubes]).astype(np.int64)
    lengths = (cut.end - cut.start + 1)[rows]
    drawn = draw(ranges(seen.first[rows], lengths), np.repeat(labels[owners], lengths))

    start, end = (
        np.array([edge[tube[2][at]] for tube in tubes], np.int64)
        for edge, at in [(cut.start, 0), (cut.end, -1)]
    )
    whole = Tubes(start, end, np.zeros(((end - start + 1).sum(), 4), np.float32))
    given = ranges(whole.rows(owners, cut.start[rows]), lengths)
    for side in range(4 if tubes else 0):
        whole.boxes[:, side] = np.interp(np.arange(len(whole.boxes)), given, drawn[:, side])
    tracks = np.array([np.bincount(cut.track[tube[2]]).argmax() for tube in tubes], np.int64)
    return Found(whole, labels, scores, tracks)


def mean_of_best(
    scores: np.ndarray, labels: np.ndarray, first: np.ndarray, last: np.ndarray, count: int
) -> np.ndarray:
    lengths = last - first + 1
    run, rows = np.repeat(np.arange(len(first)), lengths), ranges(first, lengths)
    values = scores[rows, labels[run]]
    falling = values[np.lexsort((-values, run))]
    best = rows - first[run] < count
    return np.asarray(np.bincount(run[best], falling[best], len(first)) / np.minimum(lengths, count))
