"""The paper's way from scores to tubes, and thresholds from held-out videos."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from actloc import config, store
from actloc.config_file import read_config
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.labels.calibration import held_out_videos
from actloc.labels.holdout import held_out
from actloc.labels.table import complete, write_table
from actloc.localization import paper
from actloc.steps.calibrate import held_out_thresholds
from actloc.steps.localize import find
from actloc.tracking.tracks import Tracks
from actloc.training.model import Model
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job
from annotation_files import joined, tube_rows


def scene(spans, lefts):
    runs = [
        np.tile(np.float32([left, 0, left + 10, 10]), (end - start + 1, 1))
        for (start, end), left in zip(spans, lefts, strict=True)
    ]
    tracks = Tubes.stack([start for start, _ in spans], runs)
    return tracks, Tracklets.cut(tracks, np.arange(400) // 8)


def listed(found):
    return list(zip(found.tracks, found.labels, found.tubes.start, found.tubes.end, strict=True))


def slow_tubes(scores, tracklets, tracks, thresholds):
    for track, (start, end) in enumerate(zip(tracks.start, tracks.end, strict=True)):
        row_of = {tracklets.unit[row]: row for row in np.flatnonzero(tracklets.track == track)}
        for label, threshold in enumerate(thresholds):
            own = [scores[row_of[frame // 8], label] for frame in range(start, end + 1)]
            padded = [np.median(own[:10])] * 12 + own + [np.median(own[-10:])] * 12
            smooth = [np.median(padded[at : at + 25]) for at in range(len(own))]
            for above, run in groupby(range(len(own)), [value >= threshold for value in smooth].__getitem__):
                if above and len(run := list(run)) >= 22:
                    score = np.mean(sorted(smooth[at] for at in run)[-40:])
                    yield (track, label, start + run[0], start + run[-1]), score


@pytest.mark.parametrize("seed", range(5))
def test_tubes_are_those_of_a_frame_by_frame_reference(seed):
    random = np.random.default_rng(seed)
    spans = [
        (start, start + length)
        for start, length in zip(random.integers(50, size=4), [200, 3, 21, 90], strict=True)
    ]
    tracks, tracklets = scene(spans, [0, 20, 40, 60])
    scores, thresholds = random.normal(size=(len(tracklets), 3)), np.array([-1e7, -0.3, 0.2])
    found = paper.find_tubes(scores, tracklets, tracks, thresholds, 0.2)
    expected = dict(slow_tubes(scores, tracklets, tracks, thresholds))
    assert dict(zip(listed(found), found.scores, strict=True)) == pytest.approx(expected)
    assert (np.diff(found.scores) <= 0).all()


def test_duplicates_go_and_a_tuned_track_is_only_its_own_class():
    tracks, tracklets = scene([(0, 39), (0, 39)], [0, 2])
    scores = np.array([[0.9, 0.5], [0.8, 0.6]])[tracklets.track]

    def tubes(labels):
        may = paper.own_class(labels, ["a", "b"])
        return listed(paper.find_tubes(scores, tracklets, tracks, np.zeros(2), 0.2, may))

    assert tubes(None) == [(0, 0, 0, 39), (1, 1, 0, 39)]
    assert tubes(["b", "a"]) == [(1, 0, 0, 39), (0, 1, 0, 39)]


def test_a_video_without_tracks_has_no_tubes():
    tracks, tracklets = scene([], [])
    may = paper.own_class([], ["a", "b"])
    assert listed(paper.find_tubes(np.empty((0, 2)), tracklets, tracks, np.zeros(2), 0.2, may)) == []


def test_a_seeded_tenth_of_the_training_videos_is_held_out_with_every_class():
    videos = [f"v{number}" for number in range(1000)]
    table = complete(pd.DataFrame({"video": videos, "label": ["rare"] * 4 + ["common"] * 996}))
    training = table[~table.video.isin(held_out(table, 0.2))]
    first, again, other = (held_out_videos(training, seed) for seed in (0, 0, 1))
    assert first == again != other
    assert 60 < len(first) < 100
    for side in (training.video.isin(first), ~training.video.isin(first)):
        assert set(training.label[side]) == {"rare", "common"}
    with pytest.raises(UserError, match="to spare"):
        held_out_videos(training.drop_duplicates("label"), 0)


def put_video(job, video, scores):
    """One track of 80 frames, whose tracklets score so much for the first class."""
    tracks, tracklets = scene([(0, 79)], [0])
    with store.create(job.cache("timelines", video), "timelines", {}) as file:
        Timeline(np.arange(80) / 25, 25, 100, 100, 0, np.empty(0, int)).save(file)
    with store.create(job.cache("tracks", video), "tracks", {}) as file:
        Tracks(tracks, np.ones(80), np.ones(80)).save(file)
    with store.create(job.cache("features", video), "features", {}) as file:
        tracklets.save(file)
        file["features"] = np.float32(scores)[:, None]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_held_out_thresholds_cut_tubes_as_the_held_out_truth_does(method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    localization = {"method": method, "calibration": "held_out", "calibration_iou": 0.9}
    settings = config.load({"localization": localization}).settings("demo")
    job = Job("solve", 1, "own", "temporal", settings.model_dump())
    videos = {"a": "train", "b": "train", "c": "test"}
    truth = joined(
        *(tube_rows(name, "x", 0, range(56), (0, 0, 10, 10), split=videos[name]) for name in videos)
    )
    write_table(job.folder / "truth.csv", truth)
    # The other videos have no caches: reading one would fail.
    [video] = held_out_videos(truth[truth.split == "train"], 0)
    put_video(job, video, [0.45] * 4 + [0.13] * 3 + [0.02] * 3)
    model = Model(["x", "unseen"], np.array([[1.0, 0]]), np.zeros(2), np.zeros(2), np.full(2, 0.5))
    assert find(job, model, video).tubes.end[0] < 48

    with store.create(tmp_path / "model.h5", "model", {}) as file:
        held_out_thresholds(job, model).save(file)
    with store.read(tmp_path / "model.h5") as file:
        calibrated = Model.load(file)
    assert calibrated.thresholds[1] == 0.5
    assert listed(find(job, calibrated, video))[0] == (0, 0, 0, 55)


@pytest.mark.parametrize("name", ["paper.yaml", "paper_archives.yaml"])
def test_the_papers_experiments_are_valid_config(name):
    loaded = config.load(read_config(Path(__file__).parents[1] / "benchmarks" / name))
    for dataset in loaded.datasets.keys() - config.load({}).datasets.keys():
        assert loaded.settings(dataset, "iou50").localization.method == "paper"
