import os
import re
import shutil
from base64 import b64decode

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from actloc import boxes, store
from actloc.evaluation.comparison import compare
from actloc.files import write_json
from actloc.labels.levels import refusals
from actloc.labels.table import complete, write_table
from actloc.report import charts, effort, strips, words
from actloc.report.levels import OWN, report_levels
from actloc.report.outcomes import outcomes
from actloc.steps import Machine, report
from actloc.steps.scoring import evaluate_files
from actloc.workflow.jobs import Job
from annotation_files import joined, table_of, timeline, tube_rows

MARKUP = "<img src=x onerror=alert(1)> & {{ 7*7 }} é"
ELSEWHERE = (200, 10, 240, 90)
SOLVER = {"objective": 0.1, "gap": 1e-6, "converged": True}
CHROMIUM_FLAGS = [
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
    *["--disable-background-networking", "--disable-component-update"],
]


def write_clip(path):
    """Each frame is as red as four times its number."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=320, height=240)
        for number in range(60):
            picture = np.full((240, 320, 3), (4 * number, 0, 0), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def build(truth, tubes, labels="complete", format="table"):
    """The report of a made-up results folder, in which every level found the same tubes."""
    test_videos = sorted(set(truth.video[truth.split == "test"]))
    refused = refusals(truth)
    levels = report_levels(refused, bool(test_videos))
    job = Job("report", 1, "mine", "", {"format": format, "labels": labels, "levels": levels})
    write_table(job.folder / "truth.csv", truth)
    write_table(job.folder / OWN / "tubes.csv", tubes)
    skipped = {"missing videos": {"count": 1, "names": [MARKUP + ".mp4"]}}
    record = {"test_videos": test_videos, "skipped": skipped, "annotations": {"other_files": 3}}
    write_json(job.folder / "truth.json", record)
    write_clip(job.folder / "clip.mp4")
    paths = dict.fromkeys(truth.video, str(job.folder / "clip.mp4")) | {"gone": "gone.mp4"}
    write_json(job.folder / "jobs" / "inventory.json", {"videos": paths, "refusals": refused})
    for video in set(truth.video):
        with store.create(job.cache("timelines", video), "timelines", {}) as file:
            timeline(60).save(file)
    write_json(job.folder / OWN / "labels.json", {})
    with store.create(job.folder / OWN / "constraints.h5", "constraints", {"skipped": {}}):
        pass
    scores = test_videos and evaluate_files(
        job.folder / "truth.csv", job.folder / OWN / "tubes.csv", None, partial=labels == "partial"
    )
    write_table(job.folder / "labels.csv", truth[truth.split == "train"])
    for level in levels:
        with store.create(job.folder / level / "model.h5", "model", {"solver": SOLVER}) as file:
            history = [[0, 0.3, 0.1], [4, 0.2, 1e-3], [8, 0.1, 1e-6]]
            store.put(file, "history", history, "", columns=["steps", "objective", "gap"])
        shutil.copy(job.folder / "labels.csv", job.folder / level)
        if scores:
            provenance = {
                "skipped": skipped,
                "models": {},
                "calibration": "own_labels",
                "settings": {"tuning": {"level": None}},
            }
            write_json(job.folder / level / "map.json", scores | provenance)
    report.run(job, Machine())
    return (job.folder / "report.html").absolute()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def boxed_truth():
    return joined(
        tube_rows("train", "wave", "1", range(10), split="train"),
        tube_rows("a", "wave", "1", range(40, 51), split="test"),
        tube_rows(MARKUP, MARKUP, "1", range(10, 20), split="test"),
        tube_rows("gone", "wave", "1", range(30), split="test"),
        table_of("video,label,split\nempty,,test"),
    )


def found_tubes():
    return joined(
        tube_rows("a", "wave", "1", range(40, 51), score=0.9),
        tube_rows("a", "wave", "2", range(42, 51), score=0.8),
        tube_rows("a", "wave", "3", range(10), score=0.7),
        tube_rows("a", "wave", "4", range(20, 30), score=0.1),
        tube_rows(MARKUP, MARKUP, "1", range(10, 20), score=0.3),
        tube_rows("empty", MARKUP, "1", range(10), box=ELSEWHERE, score=0.6),
    )


def test_the_levels_are_those_that_the_labels_allow():
    assert report_levels(refusals(table_of("video,label\na,wave")), True) == [OWN, "video_level"]
    timed = report_levels(refusals(table_of("video,label,start,end\na,wave,1,2")), True)
    assert timed[:5] == [OWN, "video_level", "shot_level", "temporal_point", "temporal"]
    assert timed[5:] == [f"mix-video_level-temporal-{percent}" for percent in (5, 10, 20, 40)]
    assert report_levels({}, True)[-1] == "mix-video_level-temporal_3box-40"
    assert report_levels({}, False) == [OWN]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("video,label\na,wave\nb,", 2),
        ("video,label,frame\na,wave,3", 2),
        ("video,label,start_frame,end_frame,bounds\na,wave,0,9,exact\nb,wave,0,9,within", 4),
        ("video,label,instance,frame,x,y\na,wave,1,3,5,5\na,wave,1,4,5,5", 3),
        ("video,label,start_frame,end_frame,frame,x1,y1,x2,y2\na,wave,0,9,3,1,1,5,5", 7),
    ],
)
def test_clicks(rows, expected):
    assert effort.clicks(table_of(rows)) == expected


def test_times_in_words():
    assert [words.clock(seconds) for seconds in (4.26, 59.97, 3723)] == ["0:04.3", "1:00.0", "1:02:03.0"]
    assert [words.duration(seconds) for seconds in (10, 600, 3600, 5400)] == [
        "10 s",
        "10 min",
        "1 h",
        "1.5 h",
    ]


@pytest.mark.parametrize(("partial", "in_unmarked_time"), [(False, "mistake"), (True, "unjudged")])
def test_each_instance_and_detection_gets_its_outcome(partial, in_unmarked_time):
    truth, tubes = boxed_truth(), found_tubes()
    rows = outcomes(truth[truth.split == "test"], tubes, compare(truth, tubes, partial), 0.2, 0.5)
    assert {(row.video, row.labelled, row.instance): row.outcome for row in rows.itertuples()} == {
        ("a", True, "1"): "found",
        (MARKUP, True, "1"): "missed",
        ("gone", True, "1"): "missed",
        ("a", False, "1"): "hit",
        ("a", False, "2"): "mistake",
        ("a", False, "3"): in_unmarked_time,
        (MARKUP, False, "1"): "faint",
        ("empty", False, "1"): "mistake",
    }


def test_only_the_videos_with_the_most_errors_are_drawn(monkeypatch):
    monkeypatch.setattr(strips, "MOST_VIDEOS", 1)
    page = build(boxed_truth(), found_tubes()).read_text("utf-8")
    assert re.findall(r'class="strip"><p><b>(.*?)</b>', page) == ["a"]
    assert "the 3 videos with the fewest misses and mistakes" in page


def test_a_lane_stays_small_however_many_events_it_has():
    start = np.arange(0, 90_000, 9.0)
    rows = pd.DataFrame({"label": "wave", "first": start, "last": start + 2, "outcome": "hit", "score": 1})
    lane = strips.lane(list(rows.assign(vague=False, labelled=False).itertuples()), timeline(90_000))
    assert lane.paths == [("hit", "M0 6H1000v5H0z")]
    assert lane.notes[-1] == "and 9994 more"


@pytest.mark.parametrize("value", [0, 0.5, 1])
def test_names_in_a_chart_do_not_cover_each_other_where_all_levels_tie(value):
    names = report_levels({}, True)[:10]
    x, y = charts.time_axis("", [600]), charts.percent_axis("", [value])
    drawn = charts.chart(x, y, [charts.Series(name, [(600, value)]) for name in names]).drawn
    corners = np.array([one.name_at for one in drawn])
    rooms = np.hstack(
        [corners, corners + [(charts.LETTER * len(name) - 1, charts.LINE - 1) for name in names]]
    )
    assert np.count_nonzero(boxes.intersection(rooms[:, None], rooms)) == len(names)
    assert all(charts.TOP <= one.series.points[0][1] <= charts.BOTTOM for one in drawn)


@pytest.mark.parametrize(
    ("columns", "cells", "said"),
    [
        ("", "", ["video-level mAP", "There is no mixing curve", "it needs exact bounds"]),
        (",frame", ",45", ["video-level mAP", "Some videos have one click in time"]),
        (",start_frame,end_frame", ",40,50", ["temporal mAP at IoU 0.2", "Some videos have start and end,"]),
    ],
)
def test_weaker_labels_get_a_report_that_names_its_metric(columns, cells, said):
    truth = table_of(f"video,label,split{columns}\ntrain,wave,train{cells}\na,wave,test{cells}")
    page = build(truth, found_tubes(), labels="partial", format="demo").read_text("utf-8")
    for phrase in [*said, "<b>100.0%</b> recall", "Synthetic clips", "The labels are partial"]:
        assert phrase in page


def test_a_model_that_finds_nothing_gets_a_report():
    truth = table_of("video,label,split\ntrain,wave,train\na,wave,test")
    page = build(truth, complete(pd.DataFrame())).read_text("utf-8")
    assert "<b>n/a</b> precision" in page
    assert "1 missed" in page


def test_without_test_videos_it_says_that_nothing_was_scored():
    page = build(table_of("video,label,split\ntrain,wave,train"), found_tubes()).read_text("utf-8")
    assert "Nothing was scored" in page
    assert "Missing videos: <b>1</b>" in page
    assert "<b>3 videos</b>" in page
    assert "mAP" not in page


@pytest.fixture
def browser(tmp_path, monkeypatch):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver on the PATH")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start otherwise
    for flag in [*CHROMIUM_FLAGS, *as_root, f"--user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def test_in_a_browser(browser):
    page = build(boxed_truth(), found_tubes())
    browser.get(page.rename(page.parents[2] / "moved.html").as_uri())

    def each(selector, what="e.innerText"):
        return browser.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {what})", selector
        )

    assert browser.get_log("browser") == []
    assert all(re.match("data:|#", link) for link in each("[src], [href]", "e.src || e.getAttribute('href')"))
    assert all(each("a", "!!document.querySelector(e.hash)"))
    assert each(".tiles b") == ["50.0%", "25.0%", "33.3%"]
    assert "The test set is tiny" in each(".notice")[0]
    assert len(each("#levels tbody tr")) == 14
    assert each("#levels .chart", "e.querySelectorAll('circle').length") == [10, 6]
    assert each("#classes tbody th")[:2] == [MARKUP, "wave"]
    assert sorted(each(".strip b")) == sorted([MARKUP, "a", "empty", "gone"])

    # The hit is on frames 40 to 50 of 60.
    where = "[e.getBBox().x, e.getBBox().width]"
    assert each("#hit .lane .hit", where) == [[667, 183]]
    assert each("#hit .picture .hit", where) == [[10, 40]]
    [source] = each("#hit img", "e.src")
    picture = cv2.imdecode(np.frombuffer(b64decode(source.partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)
    assert picture.mean(axis=(0, 1)) == pytest.approx([0, 0, 4 * 45], abs=5)
    assert each("img", "e.naturalWidth") == [360] * 4
    assert "a duplicate" in each("#mistake figcaption")[0]
    assert "No picture" in each("#missed .example")[0]

    size = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    assert each("html", "e.scrollWidth - e.clientWidth") == [0]
