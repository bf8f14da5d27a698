"""What a model doubts, and the order in which to label it."""

import numpy as np
import pandas as pd
import pytest

from actloc.constraints.claims import claim
from actloc.constraints.instances import instances_by_video
from actloc.labels.table import complete
from actloc.suggestion.candidates import Candidate, Scored
from actloc.suggestion.ranking import doubt, rank
from test_constraints import LEFT, UNITS, make_scene


def candidate(name, look, label=0, who=0.5, needs="a box"):
    return Candidate(name, label, needs, 0, np.zeros(4), who, 0, np.array(look, float))


def order(candidates):
    return [one.candidate.video for one in rank(candidates)]


def test_a_large_group_comes_first_and_then_another_group():
    looks = {"a": [1, 0, 0], "b": [1, 0, 0], "c": [1, 0, 0], "d": [0, 1, 0], "e": [0, 1, 0], "f": [0, 0, 1]}
    found = [candidate(name, look, who=0.6 if name == "b" else 0.5) for name, look in looks.items()]
    assert order(found)[:3] == ["b", "d", "f"]
    assert [one.alike for one in rank(found)] == [2, 1, 0, 0, 0, 0]
    found[0] = candidate("a", looks["a"], needs="")
    assert order(found) == ["d", "f", "b", "c", "e"]


def test_classes_take_turns_by_their_size():
    looks = np.random.default_rng(0).normal(size=(9, 4))
    found = [candidate(str(index), look, label=index // 6) for index, look in enumerate(looks)]
    assert [one.candidate.label for one in rank(found)] == [0, 1, 0, 0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_the_heap_gives_the_plain_greedy_order(seed):
    random = np.random.default_rng(seed)
    looks = random.normal(size=(30, 5))
    found = [candidate(index, look, who=random.random()) for index, look in enumerate(looks)]
    looks = (looks - looks.mean(axis=0)) / looks.std(axis=0)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    covered, expected = np.zeros(30), []
    for _ in range(30):
        gains = [doubt(one) * np.maximum(looks @ looks[one.video] - covered, 0).sum() for one in found]
        expected.append(max(set(range(30)) - set(expected), key=gains.__getitem__))
        covered = np.maximum(covered, looks @ looks[expected[-1]])
    assert order(found) == expected


def seen(left, right):
    return Scored("v", make_scene(), np.ones((2 * UNITS, 1)), np.column_stack([left, right]).reshape(-1, 1))


def read(view, row, wants_boxes=True):
    (instance,) = instances_by_video(complete(pd.DataFrame([{"video": "v", "label": "a", **row}])), ["a"])[
        "v"
    ]
    return view.of_instances([claim(instance, view.scene, 2, 0.3)], wants_boxes)


def test_doubt_is_about_who_when_two_score_and_about_when_if_scores_are_middling():
    clear, none = (np.arange(UNITS) == 5) * 1.0, np.zeros(UNITS)
    (sure,), (who,), (when,) = (
        read(seen(*scores), {}) for scores in [(clear, none), (clear, clear), (none, 0.5 + clear / 2)]
    )
    assert np.allclose(
        [(one.who, one.when) for one in (sure, who, when)], [(0, 0), (0.5, 0), (0, 12 / 13)], atol=1e-4
    )
    assert (when.time, when.box[0], sure.box[0]) == (43 / 25, 110, 10)


def test_only_what_an_instance_lacks_is_asked_for():
    view, bounds, box = seen(*np.ones((2, UNITS))), {"start_frame": 0, "end_frame": 30}, {"frame": 9, **LEFT}
    needs = [read(view, row)[0].needs for row in ({}, bounds, box, bounds | box)]
    assert needs == ["start and end, and a box", "a box", "start and end", ""]
    assert read(view, bounds, wants_boxes=False)[0].needs == ""
    assert read(view, {"ignore": 1}) == []


def test_unmarked_stretches_that_score_are_offered_one_by_one():
    scores = np.array([1, 1, 0, 0.9, 0.6, 0, 0, 0, 0, 0, 0.7, 0.8, 0])
    doubtful = (make_scene().tracklets.unit > 1)[:, None]
    assert [one.time for one in seen(scores, 0 * scores).of_unmarked(doubtful, True)] == [27 / 25, 91 / 25]


def test_a_long_videos_features_are_averaged_in_parts(monkeypatch):
    monkeypatch.setattr("actloc.suggestion.candidates.READ_WHOLE", 5)
    random = np.random.default_rng(0)
    features, scores = random.random((2 * UNITS, 3)), random.uniform(0.1, 1, (2 * UNITS, 1))
    (found,) = read(Scored("v", make_scene(), features, scores), {})
    assert np.allclose(found.look, np.average(features, axis=0, weights=scores[:, 0] ** 2))
