"""Frame AP: every box of a tube is a detection of its own, with the tube's score."""

from dataclasses import replace

import numpy as np

from actloc import boxes
from actloc.evaluation import precision
from actloc.evaluation.comparison import Comparison
from actloc.evaluation.partial import SAME_SUBJECT
from actloc.labels.compact import batches
from actloc.overlap import in_group
from actloc.tubes import Tubes

IOU = 0.5
PLACES = ["video_number", "class_number", "place"]


def frame_ap(compared: Comparison, tubes: Tubes) -> dict[int, list[float]]:
    """AP by class number. Each picture is judged by itself, so a batch of them is in memory at a time."""
    truth, found, known = compared.truth.facts, compared.found.facts, compared.truth.keyframes
    owners, sparse = tubes.owners, compared.truth.sparse
    pictures = in_group(found.video_number.to_numpy()[owners], tubes.frames)
    annotated = in_group(truth.video_number.to_numpy()[known.owners], known.frames)
    order = np.argsort(annotated, kind="stable")
    starts, ends = map(np.sort, compared.truth.edges(truth.place.to_numpy()))

    def verdicts(rows: np.ndarray, true_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ours, theirs = (
            found[PLACES].take(owners[rows]),
            truth[[*PLACES, "ignore"]].take(known.owners[true_rows]),
        )
        places = in_group(ours.place.to_numpy(), rows - tubes.rows(owners[rows], np.zeros_like(rows)))
        true_places = in_group(theirs.place.to_numpy(), known.frames[true_rows])
        ambiguous, drawn, true_boxes = theirs.ignore.to_numpy(), tubes.boxes[rows], known.boxes[true_rows]

        def overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return boxes.iou(true_boxes.take(one, axis=0), drawn.take(other, axis=0))

        matches = precision.match(places, true_places, ambiguous, overlap)
        judged = matches.judged
        if marks := compared.marks:
            nearest = precision.match(pictures[rows], annotated[true_rows], ambiguous, overlap)
            judged = nearest.iou >= SAME_SUBJECT
            own, subject = ours.class_number.to_numpy()[judged], nearest.truth[judged]
            judged[judged] = (
                ~ambiguous[subject] & ~marks.together[own, theirs.class_number.to_numpy()[subject]]
            )
            judged |= marks.empty[ours.video_number]
        if sparse.any():
            # A miss proves nothing on a frame where an instance of that class goes on without a box.
            with_box = np.sort(true_places)
            judged = judged & (_spanning(places, starts, ends) <= _spanning(places, with_box, with_box))
        if sparse.mean() > 0.5:
            judged = judged & np.isin(pictures[rows], annotated[true_rows])
        return precision.verdicts(replace(matches, judged=judged), scores[owners[rows]], ambiguous, IOU)

    scores, tallies = found.score.to_numpy(), np.zeros((2, len(found)), np.int64)
    for rows in filter(len, batches(pictures)):
        first, end = np.searchsorted(annotated, pictures[rows[[0, -1]]] + [0, 1], sorter=order)
        for tally, which in zip(tallies, verdicts(rows, order[first:end]), strict=True):
            np.add.at(tally, owners[rows[which]], 1)
    positives = np.bincount(truth.class_number, compared.truth.box_counts * ~truth.ignore)
    return precision.by_class(found.class_number.to_numpy(), scores, [(tallies[0], tallies[1])], positives)


def _spanning(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """In how many spans each value lies. Their starts and ends are sorted."""
    return np.searchsorted(starts, values, side="right") - np.searchsorted(ends, values)
