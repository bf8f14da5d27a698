from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import gettempdir

import h5py
import numpy as np
import pytest

from actloc import boxes, config
from actloc.constraints.builder import build
from actloc.constraints.instances import Instance
from actloc.constraints.scene import Scene
from actloc.errors import UserError
from actloc.features import stored_rows
from actloc.localization import growing
from actloc.localization.cutting import find_tubes
from actloc.solver import Ridge, ridge
from actloc.tracking import movers
from actloc.training import sheet, subjects
from actloc.training.crossfit import FOLDS, CrossFit
from actloc.training.examples import gather
from actloc.training.kernel import SHARPNESS, fit_kernel
from actloc.training.model import Model
from actloc.training.prior import prominence
from actloc.training.shape import learn_shape, matches
from actloc.training.sheet import Sheet
from actloc.training.train import train
from actloc.tubes import CONFIDENT
from scenes import seen_of, still

SETTINGS = config.load({"training": {"landmarks": 200}}).settings("demo")
ACTOR, BYSTANDER = still(0, 159, 900, 200), still(0, 159, 100, 80)
NONE = np.empty(0, int)


def instance(label, bounds=None, moment=None, box=None):
    moments = NONE if moment is None else np.array([moment])
    marks = np.empty((0, 4)) if box is None else np.array([box])
    marked = moments[: len(marks)]
    return Instance(
        label, bounds, bounds is not None, False, moments, marked, marks, np.zeros(len(marks), bool)
    )


def video(seed, label, acts=(0, 159), who=0, setting=1.0, act=0.0, **more):
    """Columns 0-7 are the scene, which tells the class; `who` differs in a later column while acting."""

    def features(cut):
        random = np.random.default_rng(seed)
        values = random.normal(0, 0.2, (len(cut), 16)) + random.normal(0, 0.1, 16)
        values[:, label] += setting
        values[(cut.track == who) & (cut.start >= acts[0]) & (cut.end <= acts[1]), 8 + label] += act
        return values

    last = more.get("frames", 160) - 1
    tracks = [still(0, last, 900, 200), still(0, last, 100, 80)]
    return seen_of(tracks, features, scene=slice(0, 8), **more)


def fit(labelled, classes=2, directions=None, **changes):
    """`labelled` is a list of a video and its instances."""
    values = config.overlay(SETTINGS.model_dump(include=set(config.Learning.model_fields)), changes)
    settings, names = config.Learning(**values), list("abc"[:classes])
    seen, instances = ({str(number): pair[at] for number, pair in enumerate(labelled)} for at in (0, 1))
    scenes = {
        name: Scene(one.timeline, one.timeline.units(0.32), one.tracks.tubes, one.tracklets)
        for name, one in seen.items()
    }
    layers, _ = build(instances, scenes, names, SETTINGS.constraints)
    examples = gather(seen.values(), sum(map(len, layers[0].videos)), settings, Path(gettempdir()))
    return train(names, layers, examples, directions, settings)[0]


def sheet_of(values):
    stored = Sheet(Path(gettempdir()), *values.shape)
    stored[:] = values
    return stored


def scores(model, seen):
    return model.scores(seen, prominence(seen, SETTINGS.prior))


def events(model, seen):
    draw, familiarity = partial(model.drawn, seen, box_scale=1), model.familiarity(seen)
    found = find_tubes(seen, scores(model, seen), familiarity, model.rules(None), draw, SETTINGS.localization)
    every = zip(found.labels, found.tracks, found.tubes.start, found.tubes.end, strict=True)
    return sorted(event for event, score in zip(every, found.scores, strict=True) if score >= CONFIDENT)


@pytest.mark.parametrize(("classes", "each"), [(1, 5), (2, 1), (2, 5), (3, 5)])
def test_video_labels_find_the_class_and_prominence_the_actor(classes, each):
    model = fit([(video(n, n % classes), [instance(n % classes)]) for n in range(classes * each)], classes)
    for label in range(classes):
        assert events(model, video(100 + label, label)) == [(label, 0, 0, 159)]


def test_footage_of_something_else_gives_no_event():
    labelled = [(video(n, 0), [instance(0)]) for n in range(5)]
    elsewhere = video(100, 5, setting=4)
    assert events(fit(labelled, 1), elsewhere) == []
    assert events(fit(labelled, 1, training={"familiarity": False, "landmarks": 0}), elsewhere) != []


def test_a_box_overrules_a_prior_that_prefers_the_bystander():
    box = BYSTANDER[1][0]
    model = fit([(video(n, n % 2, who=1, act=2), [instance(n % 2, (0, 159), 50, box)]) for n in range(12)])
    assert events(model, video(100, 1, who=1, act=2)) == [(1, 1, 0, 159)]


def test_the_subject_who_moves_overrules_a_more_prominent_bystander():
    def filmed(seed):
        seen, random = video(seed, 0, setting=0), np.random.default_rng(seed)
        during = (seen.tracklets.start >= 48) & (seen.tracklets.end < 112)
        motion = random.gamma(4, 0.05, (40, 67))
        motion[during & (seen.tracklets.track == 1), :8] += 1
        features = seen.features + during[:, None] * np.eye(16)[0]  # the scene shows it to both
        return replace(seen, features=features, motion=motion)

    model = fit([(filmed(n), [instance(0, (48, 111))]) for n in range(16)], 1)
    assert events(model, filmed(100)) == [(0, 1, 48, 111)]


@pytest.mark.parametrize(
    ("marks", "boxed"), [({}, 0), ({}, 2), ({"bounds": (48, 111)}, 0), ({"moment": 80}, 0)], ids=str
)
def test_a_small_action_goes_to_who_does_it_and_not_to_a_bystander_or_the_hand(marks, boxed):
    """Track 0 is the most prominent and never acts. Track 2 is a hand of track 1, and moves far more."""

    def filmed(seed, acts):
        random = np.random.default_rng(seed)
        hand = [still(48, 111, 440, 30)] * acts
        seen = seen_of([still(0, 159, 900, 130), still(0, 159, 400, 100), *hand], scene=slice(8, 16))
        cut = seen.tracklets
        during = acts & (cut.start >= 48) & (cut.end < 112)
        features, motion = random.normal(0, 0.3, (len(cut), 16)), random.gamma(4, 0.05, (len(cut), 67))
        features[during, 8:12] += 2  # the frame shows it to everyone
        features[during & (cut.track > 0), :4] += 2
        motion[during & (cut.track == 2), :64] += 2
        tracks = replace(seen.tracks, scores=np.where(seen.tracks.tubes.owners == 2, movers.SCORE, 0.9))
        return replace(seen, tracks=tracks, features=features, motion=motion)

    labels = [instance(0, (48, 111), 80, [400, 0, 450, 100])] * boxed + [instance(0, **marks)] * 8
    model = fit([(filmed(n, n % 2 > 0), [labels[n // 2]] * (n % 2)) for n in range(16)], 1)
    [(_, track, start, end)] = events(model, filmed(100, True))
    assert track == 1 and abs(start - 48) <= 8 >= abs(end - 111)
    assert events(model, filmed(101, False)) == []


def test_working_in_small_parts_changes_nothing(monkeypatch, tmp_path):
    def result(seen):
        labelled = [
            (video(n, n % 2, (40, 99), n % 3 // 2, act=2), [instance(n % 2, None, 70)]) for n in range(8)
        ]
        model = fit(labelled, directions=np.eye(8, 2))
        return scores(model, seen), model.familiarity(seen), events(model, seen)

    seen = video(100, 1, (40, 99), act=2)
    whole = result(seen)
    for module, name in [(sheet, "ROWS"), (subjects, "ROWS"), (growing, "CELLS")]:
        monkeypatch.setattr(module, f"{name}_AT_ONCE", 13)
    monkeypatch.setattr(ridge, "CHUNK_VALUES", 13 * 201)
    monkeypatch.setattr(stored_rows, "READ_WHOLE", 13)
    with h5py.File(tmp_path / "features.h5", "w") as file:
        features = stored_rows.rows_of(file.create_dataset("features", data=seen.features))
    parts = result(replace(seen, features=features))
    assert np.allclose(parts[:2], whole[:2], atol=0.01) and parts[2] == whole[2] != []


def test_training_that_the_disk_cannot_hold_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"1,000,000,000,000 tracklets needs at least 4000000.0 GB"):
        Sheet(tmp_path, 10**12, 1000)


@pytest.mark.parametrize("kind", ["bounds", "click"])
def test_a_short_class_is_cut_short_and_a_long_one_long(kind):
    random, labelled = np.random.default_rng(0), []
    for number in range(80):
        first = 8 * random.integers(1, 15)
        acts = (0, 159) if number % 2 else (first, first + 31)
        marked = (
            instance(number % 2, acts)
            if kind == "bounds"
            else instance(number % 2, None, random.integers(*acts))
        )
        labelled.append((video(number, number % 2, acts, act=1), [marked]))
    model = fit(labelled)
    [(_, _, start, end)] = events(model, video(100, 0, (64, 95), act=1))
    assert abs(start - 64) <= 8 >= abs(end - 95)
    assert events(model, video(101, 1, act=1)) == [(1, 0, 0, 159)]
    assert model.durations[1] > 2 * model.durations[0]


def test_video_labels_find_a_rare_action_in_long_videos():
    def long(seed, label, first):
        return video(seed, label, (first, first + 79), setting=0, act=3, frames=1600)

    model = fit([(long(n, n % 2, 80 * n), [instance(n % 2)]) for n in range(16)])
    [(label, track, start, end)] = events(model, long(100, 1, 800))
    assert (label, track) == (1, 0) and abs(start - 800) <= 8 >= abs(end - 879)


def test_names_help_when_they_mean_something_and_cost_nothing_when_not():
    def noisy(seed, label):
        seen = video(seed, label)
        return replace(
            seen, features=seen.features + np.random.default_rng(seed).normal(size=16) * (np.arange(16) > 1)
        )

    labelled = [(noisy(n, n % 2), [instance(n % 2)]) for n in range(8)]
    unseen = [noisy(100 + n, n % 2) for n in range(40)]

    def right(directions):
        model = fit(labelled, directions=directions)
        return np.mean([scores(model, seen).mean(axis=0).argmax() == n % 2 for n, seen in enumerate(unseen)])

    meant, without = np.eye(8, 2, dtype=np.float32), right(None)
    assert right(meant) >= 0.95 and without < 0.9
    assert right(meant[:, ::-1]) == without
    assert right(np.ones((8, 2), np.float32)) >= without - 0.05


def test_the_kernel_learns_what_no_line_separates():
    def crossed(seed):
        signs = np.array([seed % 2, seed // 2 % 2]) * 2 - 1
        noise = np.random.default_rng(seed).normal(0, 0.1, (40, 2))
        return seen_of([ACTOR, BYSTANDER], lambda _: signs + noise), int(signs.prod() > 0)

    labelled = [(seen, [instance(label, (0, 159))]) for seen, label in map(crossed, range(16))]
    curved, straight = fit(labelled), fit(labelled, training={"landmarks": 0})
    for seen, label in map(crossed, range(100, 104)):
        assert events(curved, seen) == [(label, 0, 0, 159)]
        assert abs(np.diff(scores(straight, seen)[0])) < 0.3


def test_with_every_point_a_landmark_the_features_give_the_kernel():
    points = np.random.default_rng(0).normal(3, [1, 100, 0.01, 0], (60, 4)).astype(np.float32)
    kernel, _, whitener = fit_kernel(sheet_of(points), np.ones(4), np.zeros(4), np.ones(60), 60, 0)
    unit = (points[:, :3] - points[:, :3].mean(axis=0)) / points[:, :3].std(axis=0) / np.sqrt(3)
    mapped = kernel.similarities(points) @ whitener
    products = mapped @ mapped.T
    exact = np.exp(-SHARPNESS * np.square(unit[:, None] - unit).sum(axis=2))
    assert products / products[0, 0] == pytest.approx(exact, abs=2e-3)


def test_held_out_scores_are_those_of_a_ridge_fitted_without_the_fold():
    random = np.random.default_rng(0)
    matrix, targets = random.normal(1, 1, (5000, 6)).astype(np.float32), random.random((5000, 2))
    fold = random.integers(FOLDS, size=5000)
    parts = CrossFit(sheet_of(matrix), fold, 0.1).predict(sheet_of(targets + matrix[:, :2]))
    held_out = np.concatenate([scores for _, scores in parts])
    for number in range(FOLDS):
        weights, bias = Ridge(matrix[fold != number], 0.1).fit((targets + matrix[:, :2])[fold != number])
        assert held_out[fold == number] == pytest.approx(matrix[fold == number] @ weights + bias, abs=1e-3)


def test_each_class_learns_its_own_box_from_one_box_an_instance():
    def drawn(box, label):
        return box + (box[3] * np.array([-0.2, 0, 0.2, 0]) if label else 0)

    def labelled(number):
        seen = seen_of([still(0, 159, 100 + 10 * number, 60 + number), still(0, 159, 1500)])
        boxed = instance(number % 2, None, 9, drawn(seen.boxes[0], number % 2))
        return next(matches([boxed], seen.tracks, seen.timeline, 1))

    model, seen = (
        Model(["a", "b"], *[None] * 4, shape=learn_shape(map(labelled, range(80)), 2)),
        seen_of([still(0, 9, 500)]),
    )
    wanted = np.array([drawn(seen.boxes[0], label) for label in (0, 1)])
    assert boxes.iou(model.drawn(seen, np.zeros(2, int), np.arange(2), 1), wanted).min() > 0.9


def test_a_model_comes_back_whole_and_one_of_the_first_format_scores_as_it_did(tmp_path):
    model = fit([(video(n, n % 2), [instance(n % 2)]) for n in range(8)], directions=np.eye(8, 2))
    seen = video(100, 0)
    with h5py.File(tmp_path / "model.h5", "w") as file:
        model.save(file)
        assert (scores(Model.load(file), seen) == scores(model, seen)).all()
        assert events(Model.load(file), seen) == events(model, seen) != []
    with h5py.File(tmp_path / "first.h5", "w") as file:
        file.update(classes=["a"], weights=np.eye(16, 1), offset=[1.0], bias=[2.0], typical=[4.0])
        first = Model.load(file).scores(seen, np.full(40, 0.5))
    assert first[:, 0] == pytest.approx((0.5 * (seen.features[:, 0] + 1) + 2) / 4)


def test_prominence_favours_the_large_confident_central_and_moving_at_each_moment():
    seen = seen_of([still(0, 7, 950), still(0, 15, 975, 50), still(0, 7, 0), still(0, 7, 950)])
    lengths, untimed = seen.tracks.tubes.lengths, SETTINGS.prior.model_copy(update={"timing": 0})
    seen = replace(seen, tracks=replace(seen.tracks, scores=np.repeat([1, 1, 1, 0.5], lengths)))
    weights = prominence(seen, untimed)
    assert list(weights == 1) == [True, False, False, False, True]
    assert weights.min() > SETTINGS.prior.floor
    lively = replace(seen, tracks=replace(seen.tracks, activity=np.repeat([0, 1, 0, 0], lengths)))
    assert list(prominence(lively, untimed) == 1) == [False, True, False, False, True]


@pytest.mark.parametrize(("cuts", "lower"), [((), True), ((80,), False)])
def test_a_moment_is_compared_only_with_those_near_it_in_its_shot(cuts, lower):
    seen = seen_of([still(0, 79, 0), still(80, 399, 0)], frames=400, cuts=cuts)
    seen = replace(seen, tracks=replace(seen.tracks, scores=np.repeat([1, 0.2], [80, 320])))
    weights = prominence(seen, SETTINGS.prior)
    assert (weights[11] < 0.7) == lower and weights[0] == weights[-1] == pytest.approx(1)


def test_a_little_shake_does_not_blind_a_model_from_a_fixed_camera():
    def filmed(seed, label, shake=0.0):
        seen, random = video(seed, label, setting=0, act=3), np.random.default_rng(seed)
        camera = shake + 1e-4 * random.random((40, 3))
        return replace(seen, motion=np.hstack([random.gamma(1, 0.2, (40, 64)), camera]))

    model = fit([(filmed(n, n % 2), [instance(n % 2)]) for n in range(12)])
    assert events(model, filmed(100, 1, shake=0.05)) == [(1, 0, 0, 159)]


@pytest.mark.parametrize("bounds", [None, (40, 63)])
def test_a_class_that_cannot_be_learnt_gives_no_events(bounds):
    model = fit([(video(n, 0, setting=0), [instance(0, bounds)] * (n % 2)) for n in range(40)], 1)
    assert not any(events(model, video(n, 0, setting=0)) for n in range(100, 110))


def test_a_class_without_boxes_does_not_take_anothers_shape():
    seen = seen_of([ACTOR])
    wide = [instance(0, None, 9, seen.boxes[0] + [-40, 0, 40, 0])], seen.tracks, seen.timeline
    shape = learn_shape(list(matches(*wide, 1)) * 20, 2)
    assert shape[0].any() and not shape[1].any()


@pytest.mark.parametrize(
    "change", [{"bias": [np.nan]}, {"typical": [1.0, 1]}, {"weights": np.ones((1, 16))}, {}]
)
def test_a_damaged_or_huge_model_is_refused(tmp_path, change):
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.update(
            {"classes": ["a"], "weights": np.eye(16, 1), "offset": [1.0], "bias": [2.0], "typical": [4.0]}
            | change
        )
        if not change:
            file.create_dataset("shape", (10**6, 10**6), "f4", chunks=(10, 10))
        with pytest.raises(UserError, match="is damaged" if change else "larger than any model"):
            Model.load(file)
