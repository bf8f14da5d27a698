"""Which detections partial labels can show to be wrong. Any other may be an occurrence that nobody marked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from actloc.evaluation.spans import Spans
from actloc.overlap import in_group, keyframe_iou, meeting, temporal_iou
from actloc.tubes import Tubes

SAME_SUBJECT = 0.2  # mean IoU of the boxes


@dataclass(frozen=True)
class Marks:
    truth: Spans  # the unambiguous instances
    empty: np.ndarray  # by video: declared to show none of the actions
    together: np.ndarray  # by pair of different classes: somewhere, one subject is marked as doing both

    @classmethod
    def of(cls, truth: Spans, empty: np.ndarray, labelled: Spans, classes: list[str], boxed: bool) -> Self:
        """`labelled` holds the training videos too: they also show which actions go together."""
        labelled = labelled.select(labelled.facts["boxed" if boxed else "timed"])
        labelled = labelled.select(labelled.facts.label.isin(classes))
        one, other, first, last = _meetings(labelled, labelled, labelled.tubes() if boxed else None)
        much = 2 * (last - first + 1) >= _lengths(labelled)[one]
        labels = pd.Index(classes).get_indexer(labelled.facts.label)
        together = np.zeros((len(classes), len(classes)), bool)
        together[labels[one[much]], labels[other[much]]] = True
        together = (together | together.T) & ~np.eye(len(classes), dtype=bool)
        return cls(truth.select(~truth.facts.ignore), empty, together)

    def judge(self, found: Spans, tubes: Tubes | None) -> np.ndarray:
        """Whether each detection is in an empty video, lies on marked time, or swallows a marked instance."""
        one, other, first, last = _meetings(self.truth, found, tubes)
        marked = self.truth.facts.class_number.to_numpy()[one]
        claimed = found.facts.class_number.to_numpy()[other]
        rival = ~self.together[marked, claimed]
        on_marks = _frames_covered(other[rival], first[rival], last[rival], len(found.facts))
        judged = self.empty[found.facts.video_number.to_numpy()] | (2 * on_marks >= _lengths(found))
        judged[other[(marked == claimed) & (2 * (last - first + 1) >= _lengths(self.truth)[one])]] = True
        return np.asarray(judged)


def _lengths(spans: Spans) -> np.ndarray:
    return np.asarray(spans.keyframes.end - spans.keyframes.start + 1)


def _meetings(truth: Spans, found: Spans, tubes: Tubes | None) -> tuple[np.ndarray, ...]:
    """The pairs that share frames (and, given `tubes`, a subject), and the first and last shared frame."""
    known, guessed = truth.keyframes, found.keyframes
    videos = pd.factorize(pd.concat([truth.facts.video, found.facts.video]))[0]
    ours, theirs = np.split(videos, [len(known.start)])
    one, other = meeting(*truth.edges(ours), *found.edges(theirs))
    if tubes is not None:
        in_time = temporal_iou(known.start[one], known.end[one], guessed.start[other], guessed.end[other])
        same = keyframe_iou(known, tubes, one, other) >= SAME_SUBJECT * in_time
        one, other = one[same], other[same]
    first = np.maximum(known.start[one], guessed.start[other])
    return one, other, first, np.minimum(known.end[one], guessed.end[other])


def _frames_covered(owners: np.ndarray, first: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
    """The size of the union of each owner's spans."""
    order = np.lexsort((first, owners))
    first, last = in_group(owners, first)[order], in_group(owners, last)[order]
    reached = np.maximum.accumulate(np.append(-1, last))[:-1]
    return np.bincount(owners[order], np.maximum(last - np.maximum(first - 1, reached), 0), count)
