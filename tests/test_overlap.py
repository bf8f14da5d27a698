import numpy as np
import pytest

from actloc import boxes, overlap
from actloc.errors import UserError
from actloc.overlap import Keyframes, keyframe_iou, tube_iou
from actloc.tubes import Tubes

SQUARE, HALF = [0.0, 0, 10, 10], [0.0, 0, 10, 5]


def test_time_and_space_multiply():
    tubes = Tubes.stack([0, 5, 20], [np.tile(SQUARE, (10, 1)), np.tile(HALF, (10, 1)), np.array([SQUARE])])
    ious = tube_iou(tubes, np.array([0, 1, 0, 2]), np.array([1, 0, 2, 2]))
    assert ious == pytest.approx([5 / 15 / 2, 5 / 15 / 2, 0, 1])


def test_no_tubes():
    assert tube_iou(Tubes.stack([], []), np.array([], int), np.array([], int)).shape == (0,)


def test_only_keyframes_in_the_shared_time_count():
    truth = Keyframes(*map(np.array, ([0], [19], [0, 0], [2, 15], [HALF, SQUARE])))
    tubes = Tubes.stack([0, 10, 3], [np.tile(SQUARE, (length, 1)) for length in (20, 10, 12)])
    assert keyframe_iou(truth, tubes, np.zeros(3, int), np.arange(3)) == pytest.approx([0.75, 0.5, 0])


def test_agrees_with_a_loop_across_batches(monkeypatch):
    monkeypatch.setattr(overlap, "BOXES_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    starts = rng.integers(20, size=12)
    runs = [rng.normal([10, 10, 30, 30], 4, (rng.integers(1, 20), 4)) for _ in starts]
    by_frame = [dict(enumerate(run, start)) for start, run in zip(starts, runs, strict=True)]
    expected = [
        sum(boxes.iou(a[frame], b[frame]) for frame in a.keys() & b.keys()) / len(a | b)
        for a in by_frame
        for b in by_frame
    ]
    assert tube_iou(Tubes.stack(starts, runs), *np.divmod(np.arange(144), 12)) == pytest.approx(expected)


def test_the_limit_on_pairs_counts_them_whichever_begins_first(monkeypatch):
    monkeypatch.setattr(overlap, "MOST_PAIRS", 3)
    with pytest.raises(UserError, match="4 pairs"):
        overlap.meeting(*np.array([[1, 1], [9, 9], [0, 2], [9, 9]]))
