"""Setting detections against the truth, by the strongest measure that the labels allow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError, name_some
from actloc.evaluation import precision
from actloc.evaluation.partial import Marks
from actloc.evaluation.spans import Spans
from actloc.labels import instances
from actloc.labels.cells import label_key
from actloc.labels.compact import subset
from actloc.overlap import keyframe_iou, meeting, survivors, temporal_iou
from actloc.tubes import Tubes
from actloc.video.catalog import candidates

# Strongest first, with the fact that an instance needs to take part.
METRICS = {"video_map": "boxed", "temporal_map": "timed", "video_level_ap": None}
SAME_EVENT = 0.2  # temporal IoU


@dataclass(frozen=True)
class Comparison:
    """What is scored. The facts of both sides carry `video_number`, `class_number` and `place`."""

    metric: str
    classes: list[str]
    truth: Spans
    found: Spans
    tubes: Tubes | None  # of the detections, if boxes are compared
    marks: Marks | None  # if unmarked time is not judged
    matches: precision.Matches
    record: dict[str, Any]  # how much was scored, and what was not

    def verdicts(self, iou: float) -> precision.Verdicts:
        scores, ambiguous = self.found.facts.score.to_numpy(), self.truth.facts.ignore.to_numpy()
        return precision.verdicts(self.matches, scores, ambiguous, iou)


def compare(truth: pd.DataFrame, detections: pd.DataFrame, partial: bool = False) -> Comparison:
    """Both are label tables in frames."""
    found, test = _detections(detections, truth), truth
    if not truth.split.isin([""]).all():
        test = subset(truth, truth.video.isin(truth.video[truth.split == "test"].unique()))
    known = Spans.of(test, "true labels")
    del test
    test_videos = set(known.facts.video)
    known = known.select(known.facts.label != "")
    if known.facts.ignore.all():
        raise UserError("There is nothing to score against: no test video has an unambiguous action.")

    metric, left_out = _choose_metric(_with_lone_boxes_untimed(known.facts, found.facts), found.facts)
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
    empty = ~pd.Index(videos).isin(known.facts.video)
    known = _numbered(known.select(known.facts.label.isin(classes)), videos, classes)
    found = _numbered(found.select(in_videos & in_classes), videos, classes)
    if metric == "video_level_ap":
        known, found = _first_of_place(known, known.facts.ignore), _first_of_place(found, -found.facts.score)
    elif metric == "temporal_map" and found.facts.boxed.all():
        found = _one_per_event(found)

    tubes = found.tubes() if metric == "video_map" else None
    matches, marks = _match(metric, known, found, tubes), None
    if partial and metric != "video_level_ap":
        marks = Marks.of(known, empty, Spans.of(truth, "true labels"), classes, boxed=tubes is not None)
        matches = replace(matches, judged=marks.judge(found, tubes))
        counts["detections_in_unmarked_time"] = int((~matches.judged).sum())
    return Comparison(metric, classes, known, found, tubes, marks, matches, {"counts": counts} | skipped)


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


def _with_lone_boxes_untimed(truth: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Truth that is mostly one box an instance marks moments. Only single boxes could match it as tubes."""
    if truth.lone[truth.boxed].mean() > 0.5 and not found.lone.mean() > 0.5:
        return truth.assign(timed=truth.timed & ~truth.lone, boxed=truth.boxed & ~truth.lone)
    return truth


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


def _first_of_place(spans: Spans, rank: pd.Series) -> Spans:
    return spans.select(rank.groupby(spans.facts.place).rank(method="first") == 1)


def _match(metric: str, truth: Spans, found: Spans, tubes: Tubes | None) -> precision.Matches:
    known, guessed, ambiguous = truth.keyframes, found.keyframes, truth.facts.ignore.to_numpy()
    places, true_places = found.facts.place.to_numpy(), truth.facts.place.to_numpy()
    if metric == "video_level_ap":
        return precision.match(places, true_places, ambiguous, lambda one, _: np.ones(len(one)))
    # A long video has thousands of each in one place, of which few meet.
    one, other = meeting(*truth.edges(true_places), *found.edges(places))
    if tubes is None:
        ious = temporal_iou(known.start[one], known.end[one], guessed.start[other], guessed.end[other])
    else:
        ious = keyframe_iou(known, tubes, one, other)
    best = precision.match(np.arange(len(places)), other, ambiguous[one], lambda pairs, _: ious[pairs])
    return replace(best, truth=np.append(one, -1)[best.truth])
