"""How much of the truth the tracks could yield at best: the ceiling of everything after them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from actloc import boxes
from actloc.evaluation.precision import key, reaches
from actloc.evaluation.spans import Spans
from actloc.labels import instances
from actloc.overlap import Keyframes
from actloc.tubes import Tubes


def coverage(
    truth: pd.DataFrame, tracks: Mapping[str, Tubes], ious: Iterable[float] = (0.2, 0.5)
) -> dict[str, Any]:
    """The share of the boxed, unambiguous instances that some stretch of some track covers."""
    spans = Spans.of(truth, "true labels")
    spans = spans.select(spans.facts.boxed & ~spans.facts.ignore)
    facts, best = spans.facts, np.zeros(len(spans.facts))
    for video, numbers in facts.groupby("video").indices.items():
        own = tracks[video]
        best[numbers] = [_best_iou(spans.keyframes, number, own) for number in numbers]
    covered = {iou: pd.Series(reaches(best, iou)) for iou in ious if len(facts)}
    return {
        "recall": {key(iou): float(hit.mean()) for iou, hit in covered.items()},
        "by_class": {key(iou): hit.groupby(facts.label).mean().to_dict() for iou, hit in covered.items()},
        "instances": len(facts),
        "uncovered": instances.names(facts[~covered[min(covered)]]) if covered else [],
    }


def _best_iou(truth: Keyframes, number: int, tracks: Tubes) -> float:
    rows = slice(*np.searchsorted(truth.owners, [number, number + 1]))
    frames, true_boxes = truth.frames[rows], truth.boxes[rows]
    start, end = truth.start[number], truth.end[number]
    offsets, best = tracks.offsets - tracks.start, 0.0
    for track in np.flatnonzero((tracks.start <= end) & (tracks.end >= start)):
        # A stretch gains nothing by reaching beyond the instance.
        first, last = max(start, tracks.start[track]), min(end, tracks.end[track])
        shared = (first <= frames) & (frames <= last)
        ious = boxes.iou(true_boxes[shared], tracks.boxes[offsets[track] + frames[shared]])
        if ious.max(initial=0) > best:
            best = max(best, _best_stretch(frames[shared], ious, first, last) / (end - start + 1))
    return best


def _best_stretch(frames: np.ndarray, ious: np.ndarray, first: int, last: int) -> float:
    """The most that length times mean IoU can be. Stopping just short of a bad keyframe may pay."""
    if len(frames) == last - first + 1:
        return float(ious.sum())
    starts, ends = np.append(first, frames[:-1] + 1), np.append(frames[1:] - 1, last)
    counts = np.arange(1, len(frames) + 1)
    return max(
        float(((ends[i:] - starts[i] + 1) * np.cumsum(ious[i:]) / counts[: len(frames) - i]).max())
        for i in range(len(frames))
    )
