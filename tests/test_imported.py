"""A user's own detections, tracks, features and backbone, and the authors' archives."""

import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import savemat

from actloc import config
from actloc.demo.clips import write_video
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.imported.archive import convert
from actloc.imported.backbone import OwnExtractor
from actloc.imported.boxes import detections_of, read_boxes, tracks_of
from actloc.imported.features import Rows, averaged, read_rows, survey
from actloc.imported.source import source_files
from actloc.imported.table import fingerprint, row_hashes
from actloc.imported.timelines import read_list, timeline_of
from actloc.tubes import Tubes
from actloc.video.decode import decode
from actloc.video.timeline import Timeline
from projects import Project

TIMELINES = dict.fromkeys(["007", "day/NA"], Timeline(np.arange(60) / 10, 10, 100, 80, 0, np.array([], int)))
HEADER = "video,track,frame,x1,y1,x2,y2,score\n"


def table(tmp_path, text, tracked=True):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_boxes(tmp_path / "t.csv", TIMELINES, tracked)


def test_short_gaps_in_a_track_are_filled_and_long_ones_part_it(tmp_path):
    rows = [
        "007.mp4,01,2,20,0,40,90,0.5",
        "007,01,0,0,0,20,20,1",
        "",
        "007,01,30,1,1,9,9,1",
        "007,1,1,2,2,9,9,1",
    ]
    rows += ["NA,a,0,1,1,5,5,1", "other,a,0,1,1,5,5,1"]
    found = table(tmp_path, "\ufeff" + HEADER.upper().replace(",", ", ") + "\r\n".join(rows))
    tracks, names = tracks_of(found.of("007"), TIMELINES["007"], max_gap=1.0)
    assert (names, tracks.tubes.start.tolist(), tracks.tubes.end.tolist()) == (
        ["01", "01", "1"],
        [0, 30, 1],
        [2, 30, 1],
    )
    assert tracks.tubes.boxes[1:3].tolist() == [[10, 0, 30, 55], [20, 0, 40, 80]]
    assert tracks.scores[1] == 0.75
    assert (found.others, len(found.of("day/NA"))) == (["other"], 1)
    assert len(tracks_of(found.of("absent"), TIMELINES["007"], 1.0)[0].tubes) == 0
    assert (
        found.fingerprint("007")
        == fingerprint(row_hashes(found.of("007")[::-1]))
        != fingerprint(row_hashes(found.of("007")[1:]))
    )


def test_detections_are_ordered_and_an_empty_box_marks_an_examined_frame(tmp_path):
    text = "video,frame,x1,y1,x2,y2,score\n007,5,1,1,9,9,0.2\n007,5,2,2,9,9,0.9\n007,0,,,,,\n"
    found = detections_of(table(tmp_path, text, tracked=False).of("007"), TIMELINES["007"])
    assert (found.examined.tolist(), found.frames.tolist(), found.boxes[:, 0].tolist()) == (
        [0, 5],
        [5, 5],
        [2, 1],
    )


@pytest.mark.parametrize(("separator", "half"), [("\t", ".5"), (";", ",5"), (";", ".5")])
def test_a_spreadsheets_separators_are_read(tmp_path, separator, half):
    text = (HEADER + "007,a,0,1HALF,1,9,9,1").replace(",", separator).replace("HALF", half)
    assert table(tmp_path, text).rows.x1.tolist() == [1.5]


@pytest.mark.parametrize(
    ("columns", "cells"), [("Confidence,class", "0.2,dog"), ("conf,class", "0.2,0"), ("conf,score", "9,0.2")]
)
def test_a_score_is_read_under_its_other_names_and_unread_columns_are_named(tmp_path, capsys, columns, cells):
    found = table(tmp_path, f"video,frame,x1,y1,x2,y2,{columns}\n007,0,1,1,9,9,{cells}", tracked=False)
    assert found.rows.score.tolist() == [0.2]
    assert f"not read: {'conf' if 'score' in columns else 'class'}\n" in capsys.readouterr().err


def test_all_of_a_tables_mistakes_are_named_at_once(tmp_path):
    rows = {
        "007,a,x,1,1,9,9,1": "`frame` is not a number",
        "007,a,1.5,1,1,9,9,1": "`frame` must be a whole number",
        "007,a,60,1,1,9,9,1": "`frame` is past the video's last",
        "007,a,2,1,,9,9,1": "a corner of the box is empty",
        "007,a,2,1,1,9,9,1": "the track has a box on this frame already",
        "007,a,3,20,20,9,9,1": "x2,y2 is before x1,y1",
        "007,a,4,1,1,9,9,90": "`score` must be from 0 to 1",
        "007,,5,1,1,9,9,1": "`track` is empty",
        ",a,5,1,1,9,9,1": "`video` is empty",
        "NA,a,5,500,500,900,900,1": "the box is outside the picture",
    }
    with pytest.raises(UserError) as refusal:
        table(tmp_path, HEADER + "\n".join(rows))
    for number, cause in enumerate(rows.values(), 2):
        assert f"t.csv, row {number}: {cause}" in str(refusal.value)
    assert len(str(refusal.value).splitlines()) == len(rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "first row must name"),
        (HEADER, "has no row for any of the dataset's videos"),
        ("My tracks\n" + HEADER, "its first row must name the columns"),
        (HEADER.replace("x2", "w"), "Check x2"),
        (HEADER + "007,a,0,1,5,1,5,9,5,9,5,1", "cannot be read"),
        (HEADER + "007,a,0,.1,.1,.9,.9,1", "look like fractions"),
    ],
)
def test_a_table_of_another_kind_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        table(tmp_path, text)


def test_a_list_of_videos_is_checked(tmp_path):
    path = tmp_path / "videos.csv"
    path.write_text("video,frames,rate,width,height\n../a,0,25,9,9\nb.mp4,5,0,9,9\nb,5,25,9,9")
    with pytest.raises(UserError, match=r"(?s)2: `video` must.*4: .*twice.*2: `frames` must.*3: `rate`"):
        read_list(path)


@pytest.mark.parametrize("tracked", [True, False])
def test_rows_are_averaged_by_the_frames_that_they_share_with_a_tracklet(tracked):
    random, names = np.random.default_rng(0), ["b", "a", "b"]
    tubes = Tubes.stack([0, 5, 30], [np.zeros((length, 4)) for length in (20, 35, 7)])
    tracklets = Tracklets.cut(tubes, np.arange(40) // 8)
    start = random.integers(-3, 40, 90)
    end, track = (start + random.integers(0, 12, 90)).clip(0), random.choice(names, 90)
    rows = Rows(Path("v.h5"), random.random((90, 3)), start, end, track if tracked else None, None)
    for got, owner, first, last in zip(
        averaged(rows, tracklets, names, 40), tracklets.track, tracklets.start, tracklets.end, strict=True
    ):
        own = (track == names[owner]) | (not tracked)
        seen = [rows.values[own & (start <= frame) & (frame <= end)] for frame in range(first, last + 1)]
        assert got == pytest.approx(np.concatenate(seen).mean(axis=0))


def test_mistakes_in_features_are_named(tmp_path):
    def write(video, **arrays):
        with h5py.File(tmp_path / f"{video}.h5", "w") as file:
            file.update({"features": np.ones((2, 3)), "start_frame": [0, 4], "end_frame": [3, 7]} | arrays)

    write("good")
    write("odd", features=[[np.nan] * 3, [1] * 3], track=["a", "z"])
    write("wide", features=np.ones((2, 5)))
    write("short", end_frame=[3])
    (tmp_path / "text.h5").write_text("x")
    videos = ["good", "odd", "wide", "short", "text", "absent", "trackless"]
    with pytest.raises(
        UserError, match=r"(?s)short: `end_frame`.*text: .*HDF5.*absent: there is no.*wide: .* 5 col"
    ):
        survey(tmp_path, videos, videos[:-1])
    tracklets = Tracklets.cut(Tubes.stack([0], [np.zeros((8, 4))]), np.arange(8) // 4)
    with pytest.raises(
        UserError, match=r"rows 0 .*NaN.*rows 1 .*track that.*no row covers frames 4-7 of track a"
    ):
        averaged(read_rows(tmp_path / "odd.h5"), tracklets, ["a"], 8)


def test_features_are_read_as_people_write_them_and_damage_is_named(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.attrs["format_version"] = "3.1"
        file.update(start_frame=[0], end_frame=[7], track=np.array(["Zoë".encode()]))
        stored = file.create_dataset("features", data=[[1.0, 2.0]], compression="gzip")
        offset = stored.id.get_chunk_info(0).byte_offset
    with h5py.File(tmp_path / "trackless.h5", "w") as file:
        file.update(features=[], start_frame=[], end_frame=[], track=[])
    assert survey(tmp_path, ["a", "trackless"], ["a"]).files == {"a": path}
    assert read_rows(path).track.tolist() == ["Zoë"]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(8))
    with pytest.raises(UserError, match=r"a\.h5: cannot be read"):
        read_rows(path)


@pytest.fixture
def describe(tmp_path, monkeypatch):
    """Runs a backbone's body on a track of frames 3 to 9 of a video that brightens by 10 a frame."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "v.mp4"
    write_video(path, [np.full((32, 48, 3), 10 * frame, np.uint8) for frame in range(14)])

    def run(body):
        Path("mine.py").write_text(f"def describe(frames, boxes):\n    {body}")
        user = {"features": {"backbone": "mine:describe", "frames_per_tracklet": 4}}
        tubes = Tubes.stack([3], [np.arange(3, 10)[:, None] + np.array([0, 0, 9, 9])])
        with h5py.File("out.h5", "w") as file:
            OwnExtractor(config.load(user).settings("demo").features).write(file, path, decode(path), tubes)
            return file["features"][:]

    yield run
    sys.modules.pop("mine", None)


def test_a_backbone_sees_each_tracklets_frames_and_its_middle_box(describe):
    found = describe("return [[*frames.shape, box[0], frames.mean()] for box in boxes]")
    assert found[:, :5].tolist() == [[4, 32, 48, 3, middle] for middle in (3, 5, 8)]
    assert found[:, 5] == pytest.approx([15, 55, 95], abs=3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r"failed on .*v\.mp4: ZeroDivisionError.*mine\.py, line 2"),
        ("return (", "cannot be imported: SyntaxError"),
        ("pass\nraise SystemExit(2)", r"cannot be imported: SystemExit.*line 3"),
        ("return [1, 2]", r"gave the shape \(2,\)"),
        ("return boxes * float('nan')", "gave NaN"),
    ],
)
def test_a_backbones_faults_are_named(describe, body, message):
    with pytest.raises(UserError, match=message):
        describe(body)


def test_a_backbones_source_includes_what_it_imports_from_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("nets").mkdir()
    sources = {
        "mine.py": "import numpy, helper",
        "helper.py": "from nets.vit import x",
        "nets/vit.py": "import mine",
    }
    for name, text in (sources | {"unrelated.py": ""}).items():
        Path(name).write_text(text)
    assert source_files("mine:describe") == sorted(tmp_path / name for name in sources)
    with pytest.raises(UserError, match=r"there is no mime\.py"):
        source_files("mime:describe")


def write_archive(folder, videos, **more):
    """In each of these videos of 48 frames, track 1 shows its class on frames 3 to 42 and track 2 idles."""
    for video, label in videos.items():
        tracks = []
        for number, (left, shown) in enumerate([(101, label), (1, 2)], 1):
            rgb = np.tile(np.eye(832, dtype=np.float32)[shown], (11, 1))
            flow = np.tile(np.arange(11, dtype=np.float32)[:, None] / 1e4, 832)
            boxes = np.tile([left, 21.0, left + 79, 220], (40, 1))
            tracks.append({"N_frames": 40, "tbound": (3, 42), "boxes": boxes} | more)
            dump(
                folder / f"tracks/linked_0.2/{video}/track{number:05}.pkl",
                tracks[-1] | {"boxes": boxes / 2, "RGB": rgb, "OPF": flow},
            )
        dump(
            folder / f"infos/linked_0.2_SCALING_sqrt2/{video}.pkl",
            {"length": 48, "gts": [], "tracks": tracks},
        )


def dump(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(value, protocol=2))


def test_an_archive_runs_without_videos_models_or_torch(tmp_path, monkeypatch):
    videos = {f"v_{number}": number % 2 for number in range(6)}
    write_archive(tmp_path / "UCF", videos)
    command = [sys.executable, "-m", "actloc", "convert", "UCF", "--out", "theirs"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    project = Project(tmp_path)
    rows = [
        (f"Class/{video}", "ab"[label], 0, "train" if video < "v_4" else "test", frame, 100, 20, 180, 220)
        for video, label in videos.items()
        for frame in range(2, 42)
    ]
    project.write_labels(
        pd.DataFrame(rows, columns=["video", "label", "instance", "split", "frame", "x1", "y1", "x2", "y2"])
    )
    project.configure(
        datasets={"own": {"videos": "theirs/videos.csv", "annotations": "labels.csv"}},
        **yaml.safe_load(printed),
    )
    assert "looks at pixels" in project.refusal("full/map.json")

    for name in ("torch", "transformers", "huggingface_hub"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('not needed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    project.cold = True
    rules, _ = project.run("full@linked_0.2/map.json")
    assert not rules & {"fetch", "decode", "detect", "link", "features"}
    result = project.json("full@linked_0.2/map.json")
    assert (result["map"]["0.5:0.95"], result["models"]) == (1, {})
    [stored] = project.results.glob("features+*/v_0.h5")
    with h5py.File(stored) as file:
        # Frames 2 and 3 lie in the track's first row, and 4 to 7 in its second.
        assert file["features"][0, 832] == pytest.approx(4 / 6 / 1e4)
        assert file["features"].shape == (12, 1664)


def test_dalys_archive_gets_its_rates_sizes_and_shots(tmp_path):
    write_archive(tmp_path / "DALY", {"-a": 0}, WH_size=np.array([360.0, 640.0]))
    (tmp_path / "DALY/infos/shots").mkdir()
    savemat(tmp_path / "DALY/infos/shots/-a.mp4.mat", {"shots": [[1, 20], [21, 50]]})
    dump(tmp_path / "daly.pkl", {"metadata": {"-a.mp4": {"duration": 4.0}}})
    arguments = tmp_path / "DALY", tmp_path / "out", [], (320, 240), 25
    with pytest.raises(UserError, match="Add --daly"):
        convert(*arguments, None)
    dump(tmp_path / "other.pkl", {"metadata": {"b.mp4": {"duration": 4.0}}})
    with pytest.raises(UserError, match="does not have the archive's video -a"):
        convert(*arguments, tmp_path / "other.pkl")
    convert(*arguments, tmp_path / "daly.pkl")
    timeline = timeline_of(read_list(tmp_path / "out/videos.csv").loc["-a"])
    assert (len(timeline), timeline.rate, timeline.cuts.tolist()) == (48, 12, [20])
    assert (timeline.width, timeline.height) == (360, 640)
    with pytest.raises(UserError, match="nothing is overwritten"):
        convert(*arguments, tmp_path / "daly.pkl")


def test_an_archive_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    write_archive(tmp_path / "UCF", {"a": 0})
    dump(tmp_path / "UCF/tracks/linked_0.2/a/track00002.pkl", Trap())
    with pytest.raises(UserError, match=r"track00002\.pkl.*only plain data"):
        convert(tmp_path / "UCF", tmp_path / "out", [], (320, 240), 25, None)
    assert not (tmp_path / "ran").exists()


def test_the_default_target_is_the_report_even_without_videos(tmp_path):
    write_archive(tmp_path / "UCF", {"a": 0, "b": 1})
    convert(tmp_path / "UCF", tmp_path / "theirs", [], (320, 240), 25, None)
    project = Project(tmp_path)
    project.write_labels(pd.DataFrame({"video": ["a", "b"], "label": ["x", "y"]}))
    imported = {"tracks": "theirs/linked_0.2/tracks.csv", "features": "theirs/linked_0.2/features"}
    own = {"videos": "theirs/videos.csv", "annotations": "labels.csv", "imported": imported, "holdout": 0}
    project.configure(datasets={"own": own})
    project.run()
    assert project.output.count("The report: results/own/report.html") == 1
    assert (project.results / "as_labelled/model.h5").exists()
