"""Video mAP, or the strongest measure that the labels allow in its place."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError, name_some
from actloc.evaluation import frame_map, precision
from actloc.evaluation.spans import Spans
from actloc.labels import instances
from actloc.labels.cells import label_key
from actloc.overlap import keyframe_iou, survivors, temporal_iou
from actloc.video.catalog import candidates

# Strongest first, with the fact that an instance needs to take part.
METRICS = {"video_map": "boxed", "temporal_map": "timed", "video_level_ap": None}
SAME_EVENT = 0.2  # temporal IoU
SWEEP = [percent / 100 for percent in range(50, 100, 5)]


def evaluate(
    truth: pd.DataFrame, detections: pd.DataFrame, ious: Iterable[float] = (0.2, 0.5, 0.75)
) -> dict[str, Any]:
    """Score detections against the truth. Both are label tables in frames."""
    ious = list(ious)
    if not all(0 < iou <= 1 for iou in ious):
        raise UserError(f"An IoU threshold is above 0 and at most 1, unlike {', '.join(map(str, ious))}.")
    found = _detections(detections, truth)
    if not truth.split.isin([""]).all():
        truth = truth[truth.video.isin(truth.video[truth.split.isin(["test"])].unique())]
    known = Spans.of(truth, "true labels")
    test_videos = set(known.facts.video)
    known = known.select(known.facts.label != "")
    if known.facts.ignore.all():
        raise UserError("There is nothing to score against: no test video has an unambiguous action.")

    metric, left_out = _choose_metric(known.facts, found.facts)
    videos = sorted(test_videos - set(left_out))
    known = known.select(~known.facts.video.isin(left_out))
    classes = sorted(known.facts.label[~known.facts.ignore].unique())
    in_videos, in_classes = found.facts.video.isin(videos), found.facts.label.isin(classes)
    counts = {
        "videos": len(videos),
        "instances": int((~known.facts.ignore).sum()),
        "ambiguous_instances": int(known.facts.ignore.sum()),
        "detections": int((in_videos & in_classes).sum()),
        "detections_in_other_videos": int((~in_videos).sum()),
        "detections_of_other_classes": int((in_videos & ~in_classes).sum()),
    }
    skipped = {
        "videos_left_out": left_out,
        "other_videos": sorted(set(found.facts.video) - test_videos),
        "other_classes": sorted(set(found.facts.label) - set(classes)),
    }
    known = _numbered(known.select(known.facts.label.isin(classes)), videos, classes)
    found = _numbered(found.select(in_videos & in_classes), videos, classes)
    if metric == "temporal_map" and found.facts.boxed.all():
        found = _one_per_event(found)
    return _scores(metric, known, found, classes, ious) | {"metric": metric, "counts": counts} | skipped


def _detections(table: pd.DataFrame, truth: pd.DataFrame) -> Spans:
    """The detections, with videos and labels spelt as the truth spells them."""
    found = Spans.of(table, "detections")
    found = found.select(found.facts.label != "")
    facts = found.facts
    if unscored := instances.names(facts[facts.score.isna()]):
        raise UserError(f"Every detection needs a score, and these have none: {name_some(unscored)}.")

    ours, theirs = set(facts.video), set(truth.video.unique())
    # Either side may give a file name or a base name where the other gives the id.
    forward, backward = candidates(ours - theirs, theirs - ours), candidates(theirs - ours, ours - theirs)
    videos = {name: meant[0] for name, meant in forward.items() if len(meant) == 1}
    videos |= {meant[0]: name for name, meant in backward.items() if len(meant) == 1}
    labels = {label_key(label): label for label in truth.label.unique()}
    facts = facts.assign(
        video=pd.array([videos.get(name, name) for name in facts.video], "str"),
        label=pd.array([labels.get(label_key(label), label) for label in facts.label], "str"),
    )
    if ours and theirs and not facts.video.isin(theirs).any():
        raise UserError(
            f"The detections and the truth have no video in common: the detections name "
            f"{name_some(sorted(ours), 3)}, and the truth {name_some(sorted(theirs), 3)}."
        )
    return replace(found, facts=facts)


def _choose_metric(truth: pd.DataFrame, found: pd.DataFrame) -> tuple[str, list[str]]:
    """The strongest that suits the detections and half the videos with actions, and the other videos."""
    for metric, need in METRICS.items():
        if need is None:
            break
        supported = truth.groupby("video")[need].all()
        scorable = ~truth.ignore & truth.video.map(supported)
        if supported.mean() < 0.5 or not scorable.any() or (len(found) and not found[need].any()):
            continue
        if lacking := instances.names(found[~found[need]]):
            what = "boxes" if need == "boxed" else "exact bounds"
            raise UserError(f"Some detections have {what} and these have none: {name_some(lacking)}.")
        return metric, list(supported.index[~supported])
    return metric, []


def _numbered(spans: Spans, videos: list[str], classes: list[str]) -> Spans:
    """Only what shares a `place`, that is a video and a class, is ever compared."""
    video = pd.Index(videos).get_indexer(spans.facts.video)
    label = pd.Index(classes).get_indexer(spans.facts.label)
    facts = spans.facts.assign(video_number=video, class_number=label, place=video * len(classes) + label)
    return replace(spans, facts=facts)


def _one_per_event(found: Spans) -> Spans:
    """Truth without boxes cannot say who acts, so the tubes of several subjects at one time count as one."""
    start, end = found.keyframes.start, found.keyframes.end
    ranked = np.lexsort((end, start, -found.facts.score.to_numpy()))
    start, end, kept = start[ranked], end[ranked], np.zeros(len(ranked), bool)

    def overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return temporal_iou(start[one], end[one], start[other], end[other])

    kept[ranked] = survivors(found.facts.place.to_numpy()[ranked], start, end, overlap, SAME_EVENT)
    return found.select(pd.Series(kept))


def _scores(metric: str, truth: Spans, found: Spans, classes: list[str], ious: list[float]) -> dict[str, Any]:
    known, guessed = truth.keyframes, found.keyframes
    truths, detections = truth.facts, found.facts
    frame_ap = {}
    if metric == "video_map":
        tubes = found.tubes()
        by_number = frame_map.frame_ap(truth, found, tubes)
        frame_ap[precision.key(frame_map.IOU)] = {classes[n]: aps[0] for n, aps in by_number.items()}
    elif metric == "video_level_ap":
        truths = truths.sort_values("ignore").drop_duplicates("place")
        detections = detections.sort_values("score").drop_duplicates("place", keep="last")

    def overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        if metric == "video_map":
            return keyframe_iou(known, tubes, one, other)
        if metric == "temporal_map":
            return temporal_iou(known.start[one], known.end[one], guessed.start[other], guessed.end[other])
        return np.ones(len(one))

    ambiguous = truths.ignore.to_numpy()
    matches = precision.match(detections.place.to_numpy(), truths.place.to_numpy(), ambiguous, overlap)
    by_number = precision.by_class(
        detections.class_number.to_numpy(),
        detections.score.to_numpy(),
        matches,
        truths.class_number.to_numpy(),
        ambiguous,
        ious + SWEEP,
    )
    ap = {
        precision.key(iou): {classes[n]: aps[i] for n, aps in by_number.items()} for i, iou in enumerate(ious)
    }
    ap["0.5:0.95"] = {classes[n]: float(np.mean(aps[len(ious) :])) for n, aps in by_number.items()}
    return {"map": _means(ap), "ap": ap, "frame_map": _means(frame_ap), "frame_ap": frame_ap}


def _means(ap: dict[str, dict[str, float]]) -> dict[str, float]:
    return {iou: float(np.mean(list(by_class.values()))) for iou, by_class in ap.items()}
