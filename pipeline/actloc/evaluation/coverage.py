"""How much of the truth the tracks could yield at best: the ceiling of everything after them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from actloc import boxes
from actloc.evaluation.precision import key, reaches
from actloc.evaluation.spans import Spans
from actloc.labels import instances
from actloc.overlap import Keyframes, meeting, summed_iou
from actloc.tubes import Tubes

MOST_EDGES = 500  # places where a stretch may begin or end: every pair of them is tried


def coverage(
    truth: pd.DataFrame, tracks: Mapping[str, Tubes], ious: Iterable[float] = (0.2, 0.5)
) -> dict[str, Any]:
    """The share of the boxed, unambiguous instances that some stretch of some track covers."""
    spans = Spans.of(truth, "true labels")
    spans = spans.select(spans.facts.boxed & ~spans.facts.ignore)
    facts, best = spans.facts, np.zeros(len(spans.facts))
    for video, numbers in facts.groupby("video").indices.items():
        best[numbers] = _best_ious(spans.keyframes, numbers, tracks[video])
    covered = {iou: pd.Series(reaches(best, iou)) for iou in ious if len(facts)}
    return {
        "recall": {key(iou): float(hit.mean()) for iou, hit in covered.items()},
        "by_class": {key(iou): hit.groupby(facts.label).mean().to_dict() for iou, hit in covered.items()},
        "instances": len(facts),
        "uncovered": instances.names(facts[~covered[min(covered)]]) if covered else [],
    }


def _best_ious(truth: Keyframes, numbers: np.ndarray, tracks: Tubes) -> np.ndarray:
    start, end = truth.start[numbers], truth.end[numbers]
    one, track = meeting(start, end, tracks.start, tracks.end)
    # A stretch gains nothing by reaching beyond the instance.
    first, last = np.maximum(start[one], tracks.start[track]), np.minimum(end[one], tracks.end[track])
    totals, counts = summed_iou(truth, tracks, numbers[one], track)
    # With a box on every frame the whole stretch is the best one. Between keyframes, a part may be.
    lowest, _ = truth.between(numbers[one], first, last)
    for pair in np.flatnonzero((counts <= last - first) & (totals > 0)):
        rows = slice(lowest[pair], lowest[pair] + counts[pair])
        ious = boxes.iou(truth.boxes[rows], tracks.boxes[tracks.rows(track[pair], truth.frames[rows])])
        totals[pair] = _best_stretch(truth.frames[rows], ious, first[pair], last[pair])
    best = np.zeros(len(numbers))
    np.maximum.at(best, one, totals)
    return best / (end - start + 1)


def _best_stretch(frames: np.ndarray, ious: np.ndarray, first: int, last: int) -> float:
    """The most that length times mean IoU can be. Stopping just short of a bad keyframe may pay."""
    edges = np.linspace(0, len(frames), min(len(frames), MOST_EDGES) + 1).round().astype(np.int64)
    starts, ends = np.append(first, frames + 1)[edges], np.append(frames - 1, last)[edges]
    sums = np.append(0, np.cumsum(ious, dtype=float))[edges]
    i, j = np.triu_indices(len(edges), 1)
    return float(((ends[j] - starts[i] + 1) * (sums[j] - sums[i]) / (edges[j] - edges[i])).max())
