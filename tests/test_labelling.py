"""From a label table to tubes and suggestions, on made-up caches where each action has its own feature.

A video lasts 16 s and has two subjects. Only the left one acts.
"""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from actloc import config, store
from actloc.cli.suggest import suggest
from actloc.constraints import stored
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.files import write_json
from actloc.labels.table import complete, read_table, write_table
from actloc.steps import constraints
from actloc.steps.localize import find
from actloc.steps.solve import learn
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job

FRAMES = 400
LEFT, RIGHT = [100, 40, 160, 200], [260, 60, 300, 160]
BOX = dict(zip(["x1", "y1", "x2", "y2"], LEFT, strict=True))
TRAINING = {"motion": False, "names": False}  # the made-up features hold neither
MODEL = Path("results/mine/as_labelled/model.h5")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job_with(**settings):
    loaded = config.load(
        {"datasets": {"mine": {"videos": ".", "annotations": ".", **settings}}, "training": TRAINING}
    )
    return Job("solve", 1, "mine", "as_labelled", loaded.settings("mine").model_dump())


def film(job, video, actions):
    """`actions` are (which feature, first frame, last frame)."""
    timeline = Timeline(np.arange(FRAMES) / 25, 25, 320, 240, 0, np.empty(0, int))
    tubes = Tubes.stack([0, 0], [np.tile(np.float32(box), (FRAMES, 1)) for box in (LEFT, RIGHT)])
    tracklets = Tracklets.cut(tubes, timeline.units(0.32))
    features = np.random.default_rng(list(video.encode())).normal(0, 0.05, (len(tracklets), 4))
    for feature, first, last in actions:
        features[(tracklets.track == 0) & (tracklets.start >= first) & (tracklets.end <= last), feature] += 1
    tracks = Tracks(tubes, *np.ones((2, 2 * FRAMES), np.float32))
    for kind, content in (("timelines", timeline), ("tracks", tracks), ("features", tracklets)):
        with store.create(job.cache(kind, video), kind, {}) as file:
            content.save(file)
            if kind == "features":
                store.put(file, "features", features.astype(np.float16), "made up")


def train(job, rows):
    write_table(job.labels, complete(pd.DataFrame(rows)))
    constraints.run(job, None)
    with store.read(MODEL.with_name("constraints.h5")) as file:
        model = learn(job, *stored.load_layers(file))[0]
    write_json(job.request, {"job": asdict(job)})
    with store.create(MODEL, "model", {"settings": job.settings}) as file:
        model.save(file)
    return model


def events(job, model, video):
    """The class, track, and first and last second of each confident tube."""
    found = find(job, model, video)
    every = zip(found.labels, found.tracks, found.tubes.start, found.tubes.end, found.scores, strict=True)
    return sorted(
        (model.classes[label], track, round(first / 25), round(last / 25))
        for label, track, first, last, score in every
        if score >= 0.5
    )


def mark(video, label, first, last, boxed=False):
    box = {"frame": (first + last) // 2, **BOX} if boxed else {}
    return {"video": video, "label": label, "start_frame": first, "end_frame": last, **box}


@pytest.mark.parametrize("boxed", [False, True])
def test_two_actions_at_once_are_both_found_on_the_one_track(boxed):
    job, rows = job_with(), []
    for video in "abcd":
        film(job, video, [(0, 0, 199), (1, 96, 303)])
        rows += [mark(video, "walk", 0, 199, boxed), mark(video, "wave", 96, 303, boxed)]
    film(job, "new", [(0, 200, 399), (1, 200, 399)])
    assert events(job, train(job, rows), "new") == [("walk", 0, 8, 16), ("wave", 0, 8, 16)]


def half_marked(job, videos="abcd"):
    for video in videos:
        film(job, video, [(0, 0, 103), (0, 200, 303)])
    return [mark(video, "wave", 0, 103, boxed=True) for video in videos]


def test_a_lone_partly_marked_class_is_found_where_it_is_and_nowhere_else():
    job = job_with(labels="partial")
    film(job, "new", [(0, 200, 399)])
    film(job, "quiet", [(2, 0, 399)])
    model = train(job, half_marked(job, "abcdefghijkl"))
    assert events(job, model, "new") == [("wave", 0, 8, 16)]
    assert events(job, model, "quiet") == []


def test_unmarked_occurrences_teach_their_class_only_if_the_labels_are_partial():
    typical = {}
    for labels in ("complete", "partial"):
        job = job_with(labels=labels)
        typical[labels] = train(job, half_marked(job)).typical[0]
    assert typical == pytest.approx({"complete": 0.5, "partial": 1}, abs=0.2)


@pytest.mark.parametrize(("labels", "doubted"), [("complete", [False, False]), ("partial", [True, False])])
def test_a_video_declared_empty_is_background_even_in_a_partial_table(labels, doubted):
    job = job_with(labels=labels)
    for video in "ab":
        film(job, video, [])
    write_table(job.labels, complete(pd.DataFrame([mark("a", "wave", 0, 99), {"video": "b", "label": ""}])))
    constraints.run(job, None)
    with store.read(MODEL.with_name("constraints.h5")) as file:
        (layer,) = stored.load_layers(file)[1]
    assert [video.doubtful.any() for video in layer.videos] == doubted


def suggested(model=MODEL, count=20):
    suggest(model, count, None)
    return pd.read_csv(model.with_name("suggestions.csv"), dtype={"video": str})


def test_suggest_points_to_the_unmarked_occurrences_of_partial_labels(capsys):
    job = job_with(labels="partial")
    train(job, half_marked(job))
    table = suggested()
    assert sorted(table.video) == list("abcd") and table["at"].between(8, 12.2).all()
    assert capsys.readouterr().out.count("if it is there") == 4


def test_suggest_has_nothing_to_add_to_strong_complete_labels(capsys):
    job = job_with()
    train(job, half_marked(job))
    assert not len(suggested()) and "Add more videos" in capsys.readouterr().out


def test_suggest_lists_weak_labels_as_text_from_a_moved_folder_and_overwrites_nothing(tmp_path):
    job, rows = job_with(), []
    for index, video in enumerate(["=1+1", "b [x]", "é/c", "d"]):
        film(job, video, [(index % 2, 200, 303)])
        rows.append({"video": video, "label": ["@wave", "walk"][index % 2]})
    train(job, [*rows[:3], mark("d", "walk", 200, 303, boxed=True)])
    model = job.folder.rename(tmp_path / "elsewhere") / "as_labelled" / "model.h5"
    table = suggested(model)
    assert sorted(table.video) == ["'=1+1", "b [x]", "é/c"] and set(table.label) == {"'@wave", "walk"}
    assert table["at"].between(8, 12.2).all() and set(table.likely_box) == {"x1=100 y1=40 x2=160 y2=200"}
    assert len(suggested(model, count=2)) == 2

    labels = model.with_name("labels.csv")
    with pytest.raises(UserError, match="exists already"):
        suggest(model, 20, labels)
    assert len(read_table(labels)) == 4
    with pytest.raises(UserError, match="not beside it"):
        suggest(model.rename("model.h5"), 20, None)


def test_suggest_does_not_load_torch():
    code = "import sys, actloc.suggestion.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(config.__file__).parents[1]).returncode == 0
