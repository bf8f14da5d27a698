from functools import partial

import numpy as np
import pandas as pd
import pytest

from actloc import boxes, config
from actloc.evaluation.video_map import evaluate
from actloc.labels.table import complete, read_table
from actloc.localization import cutting
from actloc.localization.growing import Paths
from actloc.training.model import Model
from actloc.tubes import CONFIDENT
from scenes import seen_of, still

SETTINGS = config.load({}).settings("demo").localization


def find(seen, scores, threshold=None, **learnt):
    scores = np.reshape(scores, (len(seen.tracklets), -1)) if len(scores) else scores
    model = Model(list(range(scores.shape[1])), *[None] * 4, **learnt)
    draw = partial(model.drawn, seen, box_scale=1)
    return cutting.find_tubes(seen, scores, np.ones_like(scores), model.rules(threshold), draw, SETTINGS)


def spans(found):
    return list(zip(found.labels, found.tubes.start, found.tubes.end, strict=True))


def test_a_tube_crosses_a_shallow_dip_and_a_blip_is_no_event():
    row = np.array([0, 0, 1, 1, 1, 0.2, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0])
    found = find(seen_of([still(0, 159, 0)]), row)
    assert spans(found) == [(0, 16, 71), (0, 120, 127)]
    assert found.scores[0] > CONFIDENT > found.scores[1]


@pytest.mark.parametrize("scale", [0.2, 1, 5])
def test_tubes_end_at_their_class_share_whatever_the_scale(scale):
    row = scale * np.array([0.5] * 6 + [1] * 8 + [0.5] * 6)
    seen = seen_of([still(0, 159, 0)])
    assert spans(find(seen, row)) == [(0, 0, 159)]
    assert spans(find(seen, row, shares=np.array([0.7])))[0] == (0, 48, 111)
    assert spans(find(seen, row, threshold=0.3 * scale, shares=np.array([0.7]))) == [(0, 0, 159)]


def test_what_a_tube_leaves_at_its_ends_is_no_event():
    row = np.array([0.7] * 6 + [1.5] * 8 + [0.7] * 6)
    seen, learnt = seen_of([still(0, 159, 0)]), {"shares": np.array([0.7]), "durations": np.ones(1)}
    assert (find(seen, row, **learnt).scores >= CONFIDENT).sum() == 1
    assert list(find(seen, row * (row < 1), **learnt).scores >= CONFIDENT) == [True, True]


def test_a_tube_goes_on_where_its_track_breaks_but_not_to_a_stranger_or_over_a_cut():
    def broken(x, **more):
        seen = seen_of([still(0, 61, 0), still(66, 159, x)], **more)
        return find(seen, np.ones(len(seen.tracklets)))

    whole = broken(10)
    assert spans(whole) == [(0, 0, 159)] and list(whole.tracks) == [1]
    assert list(whole.tubes.boxes[61:67, 0]) == [0, 2, 4, 6, 8, 10]
    assert sorted(spans(broken(100))) == sorted(spans(broken(10, cuts=[64]))) == [(0, 0, 61), (0, 66, 159)]


def test_two_subjects_who_touch_and_act_at_once_keep_their_own_tubes():
    seen = seen_of([still(0, 159, 0), still(0, 159, 35)])
    acting = np.where(seen.tracklets.track == 0, seen.tracklets.end < 80, seen.tracklets.start >= 48)
    assert sorted(spans(find(seen, acting.astype(float)))) == [(0, 0, 79), (0, 48, 159)]


def test_a_cut_inside_a_time_unit_costs_neither_tube_a_frame():
    seen = seen_of([still(0, 64, 0), still(65, 159, 0)], cuts=[65])
    assert sorted(spans(find(seen, np.ones(len(seen.tracklets))))) == [(0, 0, 64), (0, 65, 159)]


def test_confidence_falls_with_the_score_and_with_a_rival_but_not_with_the_number_of_classes():
    seen = seen_of([still(0, 159, 0)])

    def confidence(*scores, **learnt):
        found = find(seen, np.tile(np.array(scores, float), (20, 1)), **learnt)
        return found.scores[found.labels == 0].item()

    assert 1 > confidence(1) > 0.8 > CONFIDENT > confidence(0.3) > 0
    assert confidence(1, *[0] * 200) == confidence(1) == confidence(1, 1, layers=np.arange(2))
    assert confidence(1, 1.3) < CONFIDENT


@pytest.mark.parametrize(("score", "kept"), [(0.1, cutting.MOST_FAINT), (1, 20), (0.01, 0)])
def test_faint_tubes_are_limited_and_strong_ones_never(score, kept):
    seen = seen_of([still(0, 159, 60 * number) for number in range(20)])
    found = find(seen, score * (1 + seen.tracklets.track / 100))
    assert list(found.tracks) == list(range(19, 19 - kept, -1))


def test_no_tracks_give_no_tubes():
    assert find(seen_of([]), np.empty((0, 2))).as_csv("v", ["a", "b"]) == ""


@pytest.mark.parametrize("rate", [2, 25, 60])
@pytest.mark.parametrize("seed", range(4))
def test_perfect_scores_on_perfect_tracks_give_full_marks(tmp_path, seed, rate):
    random = np.random.default_rng(seed)
    seen = seen_of([still(*np.sort(random.integers(160, size=2)), 100 * x) for x in range(4)], rate=rate)
    cut, video, classes = seen.tracklets, '=a,"b" 5%d', ["a", "b, c"]
    labels, rows = random.choice([0, 1, 2], len(cut), p=[0.7, 0.15, 0.15]), []
    for track in range(4):
        own = np.flatnonzero(cut.track == track)
        for run in np.split(own, np.flatnonzero(np.diff(labels[own])) + 1):
            frames = range(cut.start[run[0]], cut.end[run[-1]] + 1) if labels[run[0]] < 2 else []
            rows += [(video, classes[labels[run[0]]], run[0], frame, *seen.boxes[run[0]]) for frame in frames]
    found = find(seen, np.eye(3)[labels, :2], durations=np.zeros(2))
    (tmp_path / "tubes.csv").write_text(cutting.HEADER + found.as_csv(video, classes))
    truth = pd.DataFrame(rows, columns=cutting.HEADER.split(",")[:-1])
    truth = truth.join(truth.groupby("instance").frame.agg(start_frame="min", end_frame="max"), on="instance")
    assert evaluate(complete(truth), read_table(tmp_path / "tubes.csv"))["map"]["0.5:0.95"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_tubes_are_unbroken_and_keep_off_the_boxes_of_better_ones(seed):
    random = np.random.default_rng(seed)
    seen = seen_of([still(*np.sort(random.integers(160, size=2)), random.uniform(0, 60)) for _ in range(8)])
    paths, scores = Paths(seen, 1.0), random.uniform(0, 0.8, len(seen.tracklets))
    level = paths.level(scores)
    rows, lengths = paths.grow(scores, level, level > 0, 0.6 * level)
    assert len(lengths) > 1 and len(set(rows)) == len(rows) < len(scores)
    assert all((np.diff(paths.step[tube]) == 1).all() for tube in np.split(rows, np.cumsum(lengths)[:-1]))
    overlaps = boxes.iou(seen.boxes[rows, None], seen.boxes[rows]) * (
        paths.step[rows, None] == paths.step[rows]
    )
    assert np.triu(overlaps, 1).max() <= 0.4


def test_means_along_tracks_are_those_of_the_obvious_loop():
    cut = seen_of([still(0, 159, 0), still(30, 70, 100), still(50, 52, 200)]).tracklets
    values = np.random.default_rng(0).normal(size=(len(cut), 2))
    for row, mean in enumerate(cut.mean_along(values, -3, 1)):
        own = list(np.flatnonzero(cut.track == cut.track[row]))
        near = [own[min(max(own.index(row) + offset, 0), len(own) - 1)] for offset in range(-3, 2)]
        assert mean == pytest.approx(values[near].mean(axis=0), abs=1e-6)
