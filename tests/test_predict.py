"""`actloc predict`, with a picture's mean colour for its features: red and blue are the two actions."""

import json
import os
import shutil
import subprocess
import sys

import av
import cv2
import h5py
import numpy as np
import pandas as pd
import pytest

import actloc
from actloc import cli, models
from actloc.demo.clips import write_video
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.labels.table import read_table
from actloc.prediction import tables
from actloc.prediction.folder import claim
from actloc.prediction.inputs import gather
from actloc.prediction.trained import load_trained
from actloc.steps import caches, features, shard
from actloc.video.decode import decode
from actloc.video.frames import read_frames
from annotation_files import touch_videos

RED, BLUE = "=red", "青"
# As the first release wrote them: without `localization`, or any setting added since.
SETTINGS = {
    "subjects": ["frame"],
    "detection": {"model": "a/b", "interval": 0.4, "still_interval": 1.6, "pixels": 76800, "min_score": 0.1},
    "tracking": {"start_score": 0.3, "max_gap": 1.0, "max_tracks": 8, "motion": True},
    "features": {"model": "network", "layer": 10, "tracklet": 0.32},
    "box_scale": 1.0,
    "prior": {"confidence": 4.0, "size": 1.5, "centre": 1.0, "motion": 1.0, "duration": 0.5, "floor": 1.0},
}


@pytest.fixture
def model(tmp_path):
    network = tmp_path / "project/network"
    network.mkdir(parents=True)
    for name in ("config.json", "preprocessor_config.json"):
        (network / name).write_text('{"model_type": "xclip", "vision_config": {}}')
    (network / "pytorch_model.bin").write_text("weights")
    record = {"name": "network", "revision": models.revision_of(str(network), network)}
    path = tmp_path / "project/results/own/full/model.h5"
    path.parent.mkdir(parents=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(kind="model", format_version=1, settings=json.dumps(SETTINGS))
        file.attrs["models"] = json.dumps({"features": record})
        file["classes"] = np.array([RED, BLUE], h5py.string_dtype())
        file["weights"] = np.array([[1.0, 0], [-1, -1], [0, 1]])
        file["offset"], file["bias"], file["typical"] = np.zeros(2), np.zeros(2), np.ones(2)
    return path


@pytest.fixture(autouse=True)
def looked_at(monkeypatch):
    """The videos whose features were computed."""
    seen = []

    def run(job, machine):
        def work(video, path, file):
            if video == "interrupt" and seen.count(video) == 0:
                seen.append(video)
                raise KeyboardInterrupt
            seen.append(video)
            units = caches.timeline(job, video).units(0.32)
            tracklets = Tracklets.cut(caches.tracks(job, video).tubes, units)
            tracklets.save(file)
            file["features"] = [one.mean((0, 1)) / 255 for one in read_frames(path, (8, 8), tracklets.start)]

        shard.run_shard(job, machine, lambda _: work)

    monkeypatch.setattr(features, "run", run)
    return seen


def pictures(channel):
    """12.8 s at 12.5 frames a second, coloured from 3.2 to 9.6 s, if at all."""
    images = np.zeros((160, 48, 64, 3), np.uint8)
    if channel is not None:
        images[40:120, ..., channel] = 255
    return images


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name, channel in {"red": 0, "blue": 2, "idle": None}.items():
        write_video(folder / f"{name}.mp4", pictures(channel).repeat(2, axis=0))
    return folder


@pytest.fixture
def videos(clips, tmp_path):
    return shutil.copytree(clips, tmp_path / "videos")


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["actloc", *map(str, arguments)])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


def test_events_and_their_summary(model, videos, tmp_path, monkeypatch):
    (videos / "blue.mp4").rename(videos / "@blue.mp4")
    assert command(monkeypatch, "predict", model, videos, "--out", tmp_path / "found") == 0
    events, summary, tubes = (
        pd.read_csv(tmp_path / f"found/{n}.csv") for n in ("events", "summary", "tubes")
    )
    assert list(events)[:6] == ["video", "label", "start", "end", "score", "track"]
    assert events.iloc[:, :4].values.tolist() == [["'@blue", BLUE, 3.2, 9.6], ["red", "'=red", 3.2, 9.6]]
    assert summary.iloc[:, :6].values.tolist() == [
        [video, label, count, 6.4 * count, 6.4 * count, 12.8]
        for video, acts in (("'@blue", BLUE), ("idle", ""), ("red", "'=red"))
        for label in ("'=red", BLUE)
        for count in [int(label == acts)]
    ]
    frames = events.merge(tubes, on=["video", "label", "instance"]).groupby("video").frame
    assert frames.agg(["min", "max"]).values.tolist() == [[80, 239]] * 2


def test_a_leading_dash_stays_text_and_the_events_are_a_label_table(model, videos, tmp_path):
    actloc.predict(model, (videos / "blue.mp4").rename(videos / "-A1.mp4"), tmp_path / "found")
    for name in ("events", "summary", "tubes"):
        assert set(pd.read_csv(tmp_path / f"found/{name}.csv").video) == {"'-A1"}
    for name in ("events", "tubes"):
        assert set(read_table(tmp_path / f"found/{name}.csv").video) == {"-A1"}


def test_from_python_nothing_need_be_written(model, videos, tmp_path, monkeypatch):
    monkeypatch.chdir(videos)
    found = actloc.predict(str(model), "red.mp4")
    assert list(found.events.label) == [RED]
    assert actloc.predict(model, ["red.mp4"], min_score=found.events.score[0] + 0.001).events.empty
    assert len(list(videos.iterdir())) == 3


def test_importing_loads_no_library():
    code = "import sys, actloc; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_folder_of_images_gives_the_same_events(model, tmp_path):
    (folder := tmp_path / "red").mkdir()
    for number, image in enumerate(pictures(0)):
        cv2.imwrite(str(folder / f"{number}.png"), image[..., ::-1])
    for rate, times in ((None, [1.6, 4.8]), ("12.5", [3.2, 9.6])):
        if rate:
            (tmp_path / "fps.txt").write_text(rate)
        events = actloc.predict(model, folder, tmp_path / "found", min_score=0.2).events
        assert events.iloc[:, :4].values.tolist() == [["red", RED, *times]]


def test_a_broken_file_costs_only_itself(model, videos, tmp_path, monkeypatch, capsys):
    out = tmp_path / "found"
    actloc.predict(model, videos, out)
    (videos / "blue.mp4").write_text("no longer a video")
    with av.open(str(videos / "red.mp4")) as whole, av.open(str(videos / "cut.mkv"), "w") as copy:
        stream = copy.add_stream_from_template(whole.streams.video[0])
        for packet in (packet for packet in whole.demux() if packet.size):
            packet.stream = stream
            copy.mux(packet)
    os.truncate(videos / "cut.mkv", (videos / "cut.mkv").stat().st_size * 2 // 3)
    assert command(monkeypatch, "predict", model, videos, tmp_path / "gone.mp4", "--out", out) == 2
    said = capsys.readouterr().err
    assert "blue.mp4: cannot be read" in said
    assert "gone.mp4: is not there" in said
    assert "cut.mkv: only part of it was read" in said
    assert list(pd.read_csv(out / "problems.csv").video) == ["blue", "cut", "gone"]
    summary = pd.read_csv(out / "summary.csv").drop_duplicates("video")
    assert summary.set_index("video").problem.notna().to_dict() == {"cut": True, "idle": False, "red": False}
    assert "red" in set(pd.read_csv(out / "events.csv").video)


def test_more_tracks_can_be_asked_for_than_in_training(model, videos, tmp_path, monkeypatch):
    assert (
        command(monkeypatch, "predict", model, videos, "--out", tmp_path / "found", "--max-tracks", 50) == 0
    )
    with h5py.File(tmp_path / "found/.actloc/tracks/red.h5") as file:
        assert json.loads(file.attrs["settings"])["tracking"]["max_tracks"] == 50


def test_an_interrupted_run_resumes(model, videos, tmp_path, looked_at):
    (videos / "idle.mp4").rename(videos / "interrupt.mp4")
    with pytest.raises(KeyboardInterrupt):
        actloc.predict(model, videos, tmp_path / "found", cores=1)
    assert not (tmp_path / "found/events.csv").exists()
    assert len(actloc.predict(model, videos, tmp_path / "found").events) == 2
    assert sorted(looked_at) == ["blue", "interrupt", "interrupt", "red"]
    shutil.copy(videos / "blue.mp4", videos / "red.mp4")
    assert list(actloc.predict(model, videos, tmp_path / "found").events.label) == [BLUE, BLUE]


def test_results_beside_the_videos_replace_nothing_and_are_not_read_back(model, videos):
    before = {path: path.read_bytes() for path in videos.iterdir()}
    first = actloc.predict(model, videos, videos, overlay=True)
    overlay = videos / "overlays/red.mp4"
    written = overlay.stat().st_mtime_ns
    assert actloc.predict(model, videos, videos, overlay=True).summary.equals(first.summary)
    assert overlay.stat().st_mtime_ns == written
    assert {path: path.read_bytes() for path in before} == before
    idle, acting = read_frames(overlay, (64, 48), [10, 150])
    assert (idle.max(), acting[-1, 32, 1] > 100) == (0, True)
    with pytest.raises(UserError, match="is one of the videos"):
        actloc.predict(model, overlay, videos, overlay=True)
    actloc.predict(model, videos / "red.mp4", videos, overlay=True, min_score=2)
    assert next(read_frames(overlay, (64, 48), [150]))[-1, 32, 1] < 20


@pytest.mark.parametrize("name", ["events.csv", "tubes.csv", "overlays/red.mp4", "overlays"])
def test_a_users_file_in_the_way_stops_it_before_any_work(model, videos, tmp_path, looked_at, name):
    (theirs := tmp_path / "found" / name).parent.mkdir(parents=True)
    shutil.copy(videos / "blue.mp4", theirs)
    with pytest.raises(UserError, match=f"{name}: is in the way"):
        actloc.predict(model, videos, tmp_path / "found", overlay=True)
    assert (theirs.read_bytes(), looked_at) == ((videos / "blue.mp4").read_bytes(), [])


def test_an_edited_table_is_the_users(model, videos):
    actloc.predict(model, videos / "red.mp4", videos)
    with (videos / "events.csv").open("a") as table:
        table.write("a note\n")
    with pytest.raises(UserError, match="edited"):
        actloc.predict(model, videos / "red.mp4", videos)


def test_two_runs_cannot_share_a_folder(model, videos):
    with claim(videos), pytest.raises(UserError, match="another run"):
        actloc.predict(model, videos, videos)


def test_videos_of_one_name_are_told_apart(tmp_path):
    files = ["one/a.mp4", "two/a.mp4", "two/b.mp4", "two/b.avi", "two/c.mp4", "two/C.mp4", "d.mp4"]
    touch_videos(tmp_path, files)
    named, _ = gather([tmp_path / file for file in [*files, "two/../d.mp4"]])
    assert {name: str(path.relative_to(tmp_path)) for name, path in named.items()} == dict(
        zip(["one/a", "two/a", "b.mp4", "b.avi", "c.mp4", "C.mp4+", "d"], files, strict=True)
    )
    assert {"one/a", "two/a"} < set(gather([tmp_path / "one", tmp_path / "two"])[0])


def test_a_name_that_is_not_utf8(model, videos):
    path = (videos / "red.mp4").rename(videos / os.fsdecode(b"caf\xe9.mp4"))
    assert list(actloc.predict(model, path, videos, overlay=True).events.video) == ["caf\\xe9"]


def test_covered_time_against_counting():
    random = np.random.default_rng(0)
    for count in range(12):
        start = np.sort(random.integers(0, 40, count))
        end = start + random.integers(1, 12, count)
        assert tables.covered(start, end) == len(
            {t for pair in zip(start, end, strict=True) for t in range(*pair)}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": SETTINGS["features"] | {"backbone": "os:system"}}, "give --backbone os:system"),
        ({"imported": {"tracks": "theirs"}}, "learnt from imported tracks"),
        ({"tracking": SETTINGS["tracking"] | {"novelty": 1}}, "does not understand its `tracking.novelty`"),
    ],
)
def test_a_model_that_cannot_be_followed_is_refused(model, change, message):
    with h5py.File(model, "a") as file:
        file.attrs["settings"] = json.dumps(SETTINGS | change)
    with pytest.raises(UserError, match=message):
        load_trained(model, None)


def test_settings_newer_than_the_model_change_nothing(model):
    settings = load_trained(model, None).settings
    assert "training" not in settings.model_dump(exclude_defaults=True)


def test_a_users_network_must_be_the_one_that_was_learnt_from(model, tmp_path):
    moved = model.rename(tmp_path / "model.h5")
    with pytest.raises(UserError, match="Copy it beside the model"):
        load_trained(moved, None)
    network = (tmp_path / "project/network").rename(tmp_path / "network")
    assert load_trained(moved, None).networks["features"]["name"] == str(network)
    (network / "pytorch_model.bin").write_text("other weights")
    with pytest.raises(UserError, match="before a change"):
        load_trained(moved, None)


def test_inspect_describes_a_cache_and_draws_its_tracks(model, videos, monkeypatch, capsys):
    actloc.predict(model, videos / "idle.mp4", videos)
    monkeypatch.chdir(videos)
    tracks = ".actloc/tracks/idle.h5"
    assert command(monkeypatch, "inspect", tracks) == 0
    assert "boxes: float32 (320, 4)" in capsys.readouterr().out
    assert command(monkeypatch, "inspect", tracks, "--overlay") == 0
    assert len(decode(videos / "idle.tracks.mp4")) == 320
    assert next(read_frames(videos / "idle.tracks.mp4", (64, 48), [9]))[-1, 32].max() > 150
    assert command(monkeypatch, "inspect", tracks, "--overlay", "--out", "red.mp4") == 2
    write_video(videos / "short.mp4", pictures(0))
    assert command(monkeypatch, "inspect", tracks, "--overlay", "--video", "short.mp4") == 2
    assert "has 160 frames of 64x48, but" in capsys.readouterr().err
