"""`actloc init`, and tables in every form, on tiny videos."""

import io
import os
import re
import resource
import subprocess
import sys
from datetime import date, time, timedelta
from pathlib import Path

import av
import numpy as np
import openpyxl
import pytest

from actloc import config
from actloc.config_file import read_config
from actloc.errors import UserError
from actloc.labels.align import align
from actloc.labels.table import read_table, write_table
from actloc.setup import estimate
from actloc.setup.entry import dataset_name, location, write_config
from actloc.setup.start import start
from actloc.video.decode import decode
from actloc.video.probe import Probe
from actloc.workflow.inventory import open_dataset

SECONDS = {"007": 10, "NA": 10, "day/long": 1600, "day/short": 100, "unlabelled": 5}
CLEAN = """video,label,start,end,time,x1,y1,x2,y2
007,wave,1,4,,,,,
NA,wave,2.5,8,3,1,2,10.125,12
day/long,sit down,2,750,,,,,
day/long,sit down,1510,1530,,,,,
day/short,sit down,,,72.5,,,,
day/short,wave,,,,,,,
"""
HEADER = CLEAN.splitlines()[0].split(",")


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    (folder / "day").mkdir()
    frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
    for name, seconds in SECONDS.items():
        with av.open(folder / f"{name}.mp4", "w") as file:
            stream = file.add_stream("mpeg4", rate=1, width=16, height=16)
            for frame.pts in range(seconds):
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
    return folder


@pytest.fixture(scope="module")
def timelines(footage):
    return {name: decode(footage / f"{name}.mp4") for name in SECONDS}


@pytest.fixture(autouse=True)
def project(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    Path("videos").symlink_to(footage)


def init(text=CLEAN, name="labels.csv", completeness="complete", skip_missing=False):
    if text:
        Path(name).write_text(text)
    start(Path("videos"), Path(name), completeness, skip_missing)


def settings():
    return config.load(read_config(Path("config.yaml"))).settings("videos")


def truth(timelines):
    """What the workflow would write for the config here, which is then removed."""
    write_table(Path("truth.csv"), align(open_dataset(settings().model_dump()), timelines)[0])
    Path("config.yaml").unlink()
    return Path("truth.csv").read_text()


def workbook(rows, change=lambda sheet: None):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells, 1):
            value, shown = cell if isinstance(cell, tuple) else (cell, None)
            written = book.active.cell(row, column, value)
            written.number_format = shown or written.number_format
    change(book.active)
    book.save("labels.xlsx")
    return Path("labels.xlsx")


def typed(hours, minutes):
    """What Excel stores for two numbers around a colon."""
    if hours < 24:
        return time(hours, minutes), "h:mm"
    return timedelta(hours=hours, minutes=minutes), "[h]:mm:ss"


def test_it_says_what_it_found_and_writes_a_config(capsys):
    init(completeness="partial")
    said = " ".join(capsys.readouterr().out.split())
    assert "4 videos, 29 min in all" in said
    assert re.search(r"sit down 3 2 1 384\.0 s wave 3 3 [12] 4\.2 s", said)
    assert "3 start and end" in said and "1 start and end, with boxes" in said and "1 a moment" in said
    assert "1 other video without labels: not used" in said
    assert "Estimated disk: about 86 MB" in said
    assert (settings().videos, settings().annotations, settings().labels) == (
        "videos",
        "labels.csv",
        "partial",
    )


def test_likely_slips_are_pointed_out(capsys):
    init(CLEAN.replace("day/short,wave", "day/short,wvae").replace("10.125,12", "101,120"))
    said = capsys.readouterr().out
    assert "'wvae' like 'wave'" in said and re.search(r"outside the picture.*: 1 \(NA\)", said)


def test_every_form_of_a_table_gives_the_same_truth(timelines):
    init()
    clean = truth(timelines)
    init(CLEAN.replace(",", "\t"), "labels.tsv")
    assert truth(timelines) == clean
    init("\ufeffMy labels;;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("750", "12:30"))
    assert truth(timelines) == clean

    def untidy(sheet):
        sheet.merge_cells("A7:A8")
        sheet.merge_cells("B7:B9")
        sheet["Z1048576"].number_format = "0"
        sheet.parent.create_sheet("Read me", 0)["A1"] = "video"

    rows = [
        ["My labels"],
        [],
        [f" {name.title()}" for name in HEADER] + ["Notes"],
        [(7, "000"), "wave", typed(0, 1), typed(0, 4), *[None] * 5, "=1+1"],
        ["NA", "Wave ", "2,5", time(0, 0, 8), 3, 1, 2, 10.125, 12],
        [],
        ["day/long", "sit down", typed(0, 2), typed(12, 30)],
        [None, None, typed(25, 10), typed(25, 30)],
        ["short.mp4", None, None, None, (time(0, 1, 12, 500_000), "mm:ss.0")],
        ["day/short", "wave"],
    ]
    init(None, workbook(rows, untidy))
    assert truth(timelines) == clean


@pytest.mark.parametrize(
    ("video", "cells", "seconds"),
    [
        ("long", [typed(12, 30)], [750]),
        ("long", [time(12, 30), time(0, 2)], [750, 2]),
        ("long", [time(0, 12, 30), time(0, 2)], [750, 120]),
        ("long", [(time(0, 2), "mm:ss")], [120]),
        ("long", [(timedelta(hours=25, minutes=30), "h:mm")], [1530]),
        ("short", [time(0, 0), time(0, 2)], [0, 2]),
    ],
)
def test_time_cells_are_read_by_the_length_of_the_video(video, cells, seconds):
    init(None, workbook([["video", "label", "time"], *([video, "wave", cell] for cell in cells)]))
    assert open_dataset(settings().model_dump()).table.time.tolist() == seconds


@pytest.mark.parametrize(
    ("video", "cells", "message"),
    [
        ("long", [typed(0, 2)], "row 2: time 0:02 is ambiguous.* 120 s.* 2 s"),
        ("short", [time(0, 1, 10), time(0, 2)], "row 3: time 0:02 is ambiguous"),
        ("short", [typed(12, 30)], "row 2: .*beyond the end"),
        ("short", [date(2024, 5, 1)], "row 2: time '2024-05-01' is not a number"),
        ("short", ["=1+1"], "row 2: a formula has no saved result"),
    ],
)
def test_time_cells_that_leave_a_doubt(video, cells, message):
    with pytest.raises(UserError, match=message):
        init(None, workbook([["video", "label", "time"], *([video, "wave", cell] for cell in cells)]))


def test_workbooks_that_are_no_label_table():
    with pytest.raises(UserError, match="several sheets"):
        read_table(
            workbook([["video", "label"], ["a", "w"]], lambda sheet: sheet.parent.copy_worksheet(sheet))
        )
    with pytest.raises(UserError, match="The file is empty"):
        read_table(workbook([]))
    Path("labels.xlsx").write_text(CLEAN)
    with pytest.raises(UserError, match="cannot be read as a workbook"):
        read_table(Path("labels.xlsx"))


def test_all_mistakes_are_listed_at_once_without_loading_a_model():
    Path("labels.csv").write_text(
        "video,label,start,end,time,x1,y1,x2,y2,split\n"
        "day/shrot.mp4,wave,5,2,,,,,,train\n"
        "007,wave,1000,4000,,,,,,train\n"
        "NA,wave,,,3,0.1,0.2,0.5,0.9,train\n"
        "NA,wave,soon,4,,,,,,train\n"
        "long,wave,1,2,,,,,,train\n"
        "long,wave,3,4,,,,,,test\n"
    )
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "actloc",
        "init",
        "videos/",
        "labels.csv",
        "--complete",
    ]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and not Path("config.yaml").exists()
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
    assert done.stderr.partition("actloc: error: ")[2].splitlines()[:7] == [
        "6 mistakes:",
        "labels.csv, row 2: video not found in videos: day/shrot.mp4. Did you mean 'day/short'?",
        "labels.csv, row 2: end is before start.",
        "labels.csv, row 3: 4000 s is beyond the end of video '007', which lasts 10.0 s. "
        "Are the times milliseconds?",
        "labels.csv, row 4: the boxes look like fractions of the picture. Give them in pixels.",
        "labels.csv, row 5: start 'soon' is not a number.",
        "labels.csv, row 7: video 'day/long' is in both train and test.",
    ]


def test_a_missing_column_and_a_broken_video_hide_no_other_mistake():
    Path("own").mkdir()
    Path("own/good.mp4").symlink_to("../videos/007.mp4")
    Path("own/bad.mp4").write_text("no video")
    Path("labels.csv").write_text("video,action,frame\nbad,wave,1\ngood,wave,99\n")
    listed = (
        r"bad\.mp4: cannot be read.*\n.*row 1: the column 'label' .*action.*\n.*row 3: frame 99 is beyond"
    )
    with pytest.raises(UserError, match=listed):
        start(Path("own"), Path("labels.csv"), "complete", False)


def test_it_never_guesses_whether_times_are_complete(monkeypatch):
    with pytest.raises(UserError, match="--complete or --partial"):
        init(completeness=None)
    assert not Path("config.yaml").exists()
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\nperhaps\nPartial\n")
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        init(completeness=None)
    os.close(keyboard)
    assert settings().labels == "partial"


def test_labels_without_times_need_no_answer():
    init("video,label\n007,wave\ngone,wave", completeness=None, skip_missing=True)
    assert list(open_dataset(settings().model_dump()).paths) == ["007"]


def cvat_export(video, stop_frame, marked):
    boxes = "".join(
        f'<box frame="{frame}" outside="{int(frame == 3)}" keyframe="1" xtl="1" ytl="2" xbr="9" ybr="12"/>'
        for frame in (1, 2, 3)
    )
    Path("exports").mkdir(exist_ok=True)
    Path(f"exports/{video}.xml").write_text(
        f"<annotations><version>1.1</version><meta><task><size>{stop_frame + 1}</size>"
        f"<start_frame>0</start_frame><stop_frame>{stop_frame}</stop_frame><source>{video}.mp4</source>"
        "<original_size><width>16</width><height>16</height></original_size></task></meta>"
        + f'<track id="0" label="wave">{boxes}</track>' * marked
        + "</annotations>"
    )


@pytest.mark.parametrize(("completeness", "used"), [("complete", ["007", "NA"]), ("partial", ["007"])])
def test_an_exported_video_without_marks_counts_only_if_labels_are_complete(completeness, used):
    cvat_export("007", 9, marked=True)
    cvat_export("NA", 9, marked=False)
    init(None, "exports", completeness)
    assert settings().format == "cvat" and list(open_dataset(settings().model_dump()).paths) == used


def test_an_export_of_a_stretch_of_a_video_cannot_be_complete():
    cvat_export("short", 9, marked=True)
    with pytest.raises(UserError, match="cannot be complete"):
        init(None, "exports")


def test_class_folders_need_no_table():
    start(Path("videos"), None, None, False)
    assert open_dataset(settings().model_dump()).table.label.tolist() == ["day", "day"]


def test_a_config_is_never_overwritten_and_the_entry_can_be_added_to_it():
    Path("config.yaml").write_text(mine := "datasets:\n  mine: {videos: a, annotations: a.csv}\n")
    with pytest.raises(UserError, match="already exists") as refusal:
        init()
    assert Path("config.yaml").read_text() == mine
    Path("config.yaml").write_text(mine + str(refusal.value).partition("\n")[2])
    assert set(read_config(Path("config.yaml"))["datasets"]) == {"mine", "videos"}


def test_a_config_that_cannot_be_written_whole_is_not_left():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(UserError, match="cannot be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            write_config("videos", {})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not Path("config.yaml").exists()


def test_paths_through_a_link_to_the_project_stay_relative(tmp_path_factory):
    (link := tmp_path_factory.mktemp("home") / "project").symlink_to(Path.cwd())
    assert location(link / "videos") == "videos"


def test_a_level_is_estimated_at_the_18_s_that_it_took_on_ucf5():
    clips = [Probe(320, 240, 0, 25, 7.6, 190)] * 320
    assert estimate.seconds(clips, 2, 1) - estimate.seconds(clips, 1, 1) == pytest.approx(18, abs=1)


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("a/kitchen/", "kitchen"),
        ("My clips (2024)", "My_clips_2024"),
        ("-.x", "x"),
        ("видео", "видео"),
        ("007", "007"),
        ("???", "videos"),
        ("data/ucf101_24", "my_ucf101_24"),
        ("Demo", "my_Demo"),
    ],
)
def test_the_dataset_is_named_after_the_folder(folder, name):
    assert dataset_name(Path(folder)) == name


def test_paths_survive_moving_the_project(tmp_path):
    assert location(tmp_path / "videos") == "videos"
    assert location(Path("../elsewhere")) == str(tmp_path.parent / "elsewhere")
    assert Path(location(Path("videos/.."))).samefile("videos/..")
