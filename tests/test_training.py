from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np
import pytest

from actloc import config
from actloc.features.tracklets import Tracklets
from actloc.solver import Bag, Constraints
from actloc.tracking.tracks import Tracks
from actloc.training.prior import prominence
from actloc.training.train import train
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

SETTINGS = config.load({}).settings("demo")


def fit(videos, constraints):
    with TemporaryFile() as scratch:
        return train(["a", "b"], constraints, videos.__getitem__, SETTINGS.solver, 0, scratch)


def make_videos(gate, shift=0.0):
    """The scene tells the class. Even rows are the actor, who also differs a little from the bystander."""
    random, videos = np.random.default_rng(0), {}
    for number in range(30):
        features = random.normal(size=(20, 12)) + 5
        features[:, number % 2] += 6
        features[::2, 2 + number % 2] += shift
        videos[str(number)] = features.astype(np.float16), np.tile(gate, 10)
    return videos


def test_video_labels_find_the_class_and_prominence_the_actor():
    videos = make_videos([1, 0.15])
    allowed = [np.tile([number % 2 == 0, number % 2 == 1, True], (20, 1)) for number in range(20)]
    model, solution = fit(
        videos, [Constraints(allowed[n], [Bag(n % 2, range(20))], str(n)) for n in range(20)]
    )
    assert solution.converged
    for number in range(20, 30):
        scores = model.scores(*videos[str(number)])
        assert np.median(scores[::2, number % 2]) == pytest.approx(1, abs=0.35)
        assert np.median(scores[1::2, number % 2]) < 0.3 > np.median(scores[:, 1 - number % 2])


def test_boxes_overrule_a_prior_that_prefers_the_bystander():
    videos = make_videos([0.15, 1], shift=6)
    forced = [np.eye(3, dtype=bool)[np.tile([number % 2, 2], 10)] for number in range(20)]
    model, solution = fit(videos, [Constraints(forced[n], [], str(n)) for n in range(20)])
    scores = model.scores(*videos["21"])[:, 1]
    assert np.median(scores[::2]) > 0.5 > 0.3 > np.median(scores[1::2])
    # The stored weights, on raw features, are the solver's own classifier.
    fitted = np.concatenate([model.scores(*videos[str(n)]) for n in range(20)]) * model.typical
    assert fitted.mean(axis=0) == pytest.approx(solution.assignments[:, :2].mean(axis=0), abs=1e-4)


def test_a_rare_action_still_scores_about_one():
    random = np.random.default_rng(0)
    features, acting = random.normal(size=(4000, 12)), np.arange(4000) % 200 == 0
    features[acting, 0] += 4
    forced = Constraints(np.eye(3, dtype=bool)[np.where(acting, 0, 2)], [], "v")
    model, _ = fit({"v": (features, np.ones(4000))}, [forced])
    assert model.typical[0] < 0.1
    assert model.scores(features, np.ones(4000))[acting].mean(axis=0) == pytest.approx([1, 0], abs=1e-3)


def test_prominence_favours_the_large_confident_central_and_moving_at_each_moment():
    timeline = Timeline(np.arange(16) / 25, 25, 300, 200, 0, np.empty(0, int))
    corners = [[100, 50, 200, 150], [125, 75, 175, 125], [0, 0, 100, 100], [100, 50, 200, 150]]
    lengths = [8, 16, 8, 8]
    tubes = Tubes.stack([0] * 4, [np.tile(box, (n, 1)) for box, n in zip(corners, lengths, strict=True)])
    tracks = Tracks(tubes, np.repeat([1, 1, 1, 0.5], lengths), np.zeros(40))
    weights = prominence(tracks, Tracklets.cut(tubes, timeline.units(0.32)), timeline, SETTINGS.prior)
    assert list(weights == 1) == [True, False, False, False, True]
    assert weights.min() > SETTINGS.prior.floor
    lively = replace(tracks, activity=np.repeat([0, 1, 0, 0], lengths))
    weights = prominence(lively, Tracklets.cut(tubes, timeline.units(0.32)), timeline, SETTINGS.prior)
    assert list(weights == 1) == [False, True, False, False, True]
