"""Matching detections with the truth, and average precision, whether of tubes, intervals or boxes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actloc.overlap import BOXES_AT_ONCE, runs_of
from actloc.tubes import ranges

Verdicts = tuple[np.ndarray, np.ndarray]  # for each detection, its hits, and what of it counts at all


def reaches(iou: np.ndarray, threshold: float) -> np.ndarray:
    """An IoU of exactly one half counts at 0.5, however it was rounded on the way."""
    return iou >= threshold - 1e-9


def key(threshold: float) -> str:
    return f"{threshold:g}"


@dataclass(frozen=True)
class Matches:
    truth: np.ndarray  # for each detection, the truth that it overlaps most; -1 if there is none
    iou: np.ndarray
    judged: np.ndarray  # whether the labels can show it to be wrong, if it reaches no truth


def match(
    places: np.ndarray,
    truth_places: np.ndarray,
    ambiguous: np.ndarray,
    overlap: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Matches:
    """Compare each detection with the truth in the same place, by `overlap(truths, detections)`."""
    order = np.lexsort([ambiguous, truth_places])  # of two equal overlaps, the unambiguous one is taken
    first = np.searchsorted(truth_places[order], places)
    counts = np.searchsorted(truth_places[order], places, side="right") - first
    best = Matches(np.full(len(places), -1), np.zeros(len(places)), np.ones(len(places), bool))
    contested = np.flatnonzero(counts)
    for some in map(contested.take, runs_of(counts[contested], BOXES_AT_ONCE)):
        detections, truths = some.repeat(counts[some]), order[ranges(first[some], counts[some])]
        ious = overlap(truths, detections)
        begins = np.cumsum(counts[some]) - counts[some]
        tops = np.flatnonzero(ious == np.maximum.reduceat(ious, begins).repeat(counts[some]))
        winners = tops[np.searchsorted(tops, begins)]
        best.truth[some], best.iou[some] = truths[winners], ious[winners]
    return best


def verdicts(matches: Matches, scores: np.ndarray, ambiguous: np.ndarray, threshold: float) -> Verdicts:
    """Of the detections that reach one truth, the best is the hit; of equals, the first."""
    near = np.flatnonzero(reaches(matches.iou, threshold) & (matches.truth >= 0))
    near = near[np.argsort(-scores[near], kind="stable")]
    counted, hit = matches.judged.copy(), np.zeros(len(scores), bool)
    counted[near] = ~ambiguous[matches.truth[near]]
    hit[near[np.unique(matches.truth[near], return_index=True)[1]]] = True
    return hit & counted, counted


def by_class(
    labels: np.ndarray, scores: np.ndarray, judgements: list[Verdicts], positives: np.ndarray
) -> dict[int, list[float]]:
    """All-point AP under each of the judgements, for each class number that has positives."""
    order = np.lexsort((-scores, labels))
    members = np.split(order, np.searchsorted(labels[order], np.arange(1, len(positives))))
    return {
        label: [_area(scores[own], hit[own], counted[own]) / count for hit, counted in judgements]
        for label, (own, count) in enumerate(zip(members, positives.tolist(), strict=True))
        if count
    }


def _area(scores: np.ndarray, hit: np.ndarray, counted: np.ndarray) -> float:
    """Under the curve of precision against hits. Detections of equal score are accepted together."""
    last_of_score = np.flatnonzero(np.diff(scores, append=-np.inf))
    hits = np.cumsum(hit)[last_of_score]
    precision = hits / np.maximum(np.cumsum(counted)[last_of_score], 1)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(np.diff(hits, prepend=0) @ best_from_here)
