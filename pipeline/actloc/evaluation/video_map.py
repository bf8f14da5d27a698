"""Video mAP, or the strongest measure that the labels allow in its place."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.evaluation import frame_map, precision
from actloc.evaluation.comparison import Comparison, compare

SWEEP = [percent / 100 for percent in range(50, 100, 5)]
PARTIAL = (
    "Detections in unmarked time do not count as false positives. Those on a marked instance or in a video "
    "declared empty still do. AP and precision may be higher than complete labels would give."
)
PARTIAL_WITHOUT_TIMES = (
    "The test labels have no starts and ends, so each video's list of classes is taken to be complete."
)


def evaluate(
    truth: pd.DataFrame,
    detections: pd.DataFrame,
    ious: Iterable[float] = (0.2, 0.5, 0.75),
    partial: bool = False,
    confident: float | None = None,
) -> dict[str, Any]:
    """Score detections against the truth. Both are label tables in frames.

    With `confident`, it also gives the precision and recall of the detections that score at least that.
    """
    ious = list(ious)
    if not all(0 < iou <= 1 for iou in ious):
        raise UserError(f"An IoU threshold is above 0 and at most 1, unlike {', '.join(map(str, ious))}.")
    compared = compare(truth, detections, partial)
    scores = _average_precisions(compared, ious) | {"metric": compared.metric}
    scores["labels"] = "partial" if partial else "complete"
    if partial:
        scores["labels_note"] = PARTIAL if compared.marks else PARTIAL_WITHOUT_TIMES
    if confident is not None:
        by_class = {precision.key(iou): _events(compared, iou, confident) for iou in ious}
        scores["events"] = {"min_score": confident, "by_class": by_class}
    return scores | compared.record


def _average_precisions(compared: Comparison, ious: list[float]) -> dict[str, Any]:
    truth, found, classes = compared.truth, compared.found, compared.classes
    frame_ap = {}
    if compared.tubes is not None:
        by_number = frame_map.frame_ap(compared, compared.tubes)
        frame_ap[precision.key(frame_map.IOU)] = {classes[n]: aps[0] for n, aps in by_number.items()}
    by_number = precision.by_class(
        found.facts.class_number.to_numpy(),
        found.facts.score.to_numpy(),
        [compared.verdicts(iou) for iou in ious + SWEEP],
        np.bincount(truth.facts.class_number, ~truth.facts.ignore),
    )
    ap = {
        precision.key(iou): {classes[n]: aps[i] for n, aps in by_number.items()} for i, iou in enumerate(ious)
    }
    ap["0.5:0.95"] = {classes[n]: float(np.mean(aps[len(ious) :])) for n, aps in by_number.items()}
    return {"map": _means(ap), "ap": ap, "frame_map": _means(frame_ap), "frame_ap": frame_ap}


def _means(ap: dict[str, dict[str, float]]) -> dict[str, float]:
    return {iou: float(np.mean(list(by_class.values()))) for iou, by_class in ap.items()}


def _events(compared: Comparison, iou: float, confident: float) -> dict[str, dict[str, Any]]:
    truth, found = compared.truth.facts, compared.found.facts
    hit, counted = compared.verdicts(iou)
    sure = found.score >= confident
    tallies = [
        np.bincount(rows.class_number, minlength=len(compared.classes)).tolist()
        for rows in (truth[~truth.ignore], found[sure & hit], found[sure & counted])
    ]
    return {
        label: {
            "instances": instances,
            "hits": hits,
            "false_positives": judged - hits,
            "precision": hits / judged if judged else None,
            "recall": hits / instances,
        }
        for label, instances, hits, judged in zip(compared.classes, *tallies, strict=True)
    }
