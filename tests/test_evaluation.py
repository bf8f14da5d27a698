import json
import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from actloc import boxes
from actloc.errors import UserError
from actloc.evaluation import precision
from actloc.evaluation.comparison import compare
from actloc.evaluation.coverage import coverage
from actloc.evaluation.video_map import evaluate
from actloc.labels import compact
from actloc.labels.columns import BOX, INSTANCE
from actloc.labels.table import complete, read_table
from actloc.tubes import Tubes
from annotation_files import joined, table_of, tube_rows

ELSEWHERE = (200, 10, 240, 90)


def wave(video, instance="1", frames=range(10), **columns):
    return tube_rows(video, "wave", instance, list(frames), **columns)


def random_table(rng, count, keyframes=False, scored=False):
    parts = []
    for instance in range(count):
        frames = rng.integers(4) + np.arange(rng.integers(3, 12))
        extra = {"score": rng.integers(8) / 8} if scored else {"ignore": rng.random() < 0.2}
        if keyframes:
            extra |= {"start_frame": frames[0], "end_frame": frames[-1]}
            frames = np.sort(rng.choice(frames, rng.integers(1, 3), replace=False))
        corners = rng.normal([10, 10, 50, 50], 3, (len(frames), 4)) + 25 * (rng.random() < 0.3)
        video = f"v{instance % 3}"
        parts.append(tube_rows(video, rng.choice(["sit", "wave"]), str(instance), frames, corners, **extra))
    return joined(*parts).sample(frac=1, random_state=0)


def as_records(table):
    records = {}
    for row in table.to_dict("records"):
        record = records.setdefault(tuple(row[name] for name in INSTANCE), row | {"boxes": {}})
        record["boxes"][int(row["frame"])] = np.array([row[name] for name in BOX])
    for record in records.values():
        ends = (
            record["boxes"]
            if np.isnan(record["start_frame"])
            else [record["start_frame"], record["end_frame"]]
        )
        record["span"] = set(range(int(min(ends)), int(max(ends)) + 1))
    return list(records.values())


def as_frames(records):
    return [
        record | {"video": (record["video"], frame), "span": {frame}, "boxes": {frame: box}}
        for record in records
        for frame, box in record["boxes"].items()
    ]


def slow_iou(truth, found):
    shared = truth["span"] & found["span"]
    ious = [boxes.iou(box, found["boxes"][frame]) for frame, box in truth["boxes"].items() if frame in shared]
    return np.mean(ious) * len(shared) / len(truth["span"] | found["span"]) if ious else 0


def slow_ap(truths, detections, label, threshold):
    truths = [truth for truth in truths if truth["label"] == label]
    taken, judged, curve = set(), 0, {}
    for found in sorted((d for d in detections if d["label"] == label), key=lambda d: -d["score"]):
        rivals = [(slow_iou(t, found), i) for i, t in enumerate(truths) if t["video"] == found["video"]]
        iou, best = max(rivals, default=(0, None))
        if iou >= threshold and truths[best]["ignore"]:
            continue
        judged += 1
        taken |= {best} if iou >= threshold else set()
        curve[found["score"]] = (len(taken), len(taken) / judged)
    positives = sum(not truth["ignore"] for truth in truths)
    return np.mean([max((p for hits, p in curve.values() if hits > k), default=0) for k in range(positives)])


@pytest.mark.parametrize("keyframes", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_the_slow_way(seed, keyframes, monkeypatch):
    monkeypatch.setattr(precision, "BOXES_AT_ONCE", 20)
    monkeypatch.setattr(compact, "ROWS_AT_ONCE", 300)
    rng = np.random.default_rng(seed)
    truth, found = random_table(rng, 12, keyframes), random_table(rng, 20, scored=True)
    scores, truths, detections = evaluate(truth, found, [0.2, 0.5]), as_records(truth), as_records(found)
    assert scores["map"]["0.2"] > 0
    for label in ("sit", "wave"):
        for iou in (0.2, 0.5):
            assert scores["ap"][str(iou)][label] == pytest.approx(slow_ap(truths, detections, label, iou))
        sweep = [slow_ap(truths, detections, label, iou) for iou in np.linspace(0.5, 0.95, 10)]
        assert scores["ap"]["0.5:0.95"][label] == pytest.approx(np.mean(sweep))
        if not keyframes:
            expected = slow_ap(as_frames(truths), as_frames(detections), label, 0.5)
            assert scores["frame_ap"]["0.5"][label] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["dense", "keyframes", "ucf-sports"])
def test_known_answers(real_data, name):
    folder = real_data / "known-answers" / name
    expected = json.loads((folder / "expected.json").read_text())
    tables = (
        read_table(folder / f"{side}.csv.gz").sample(frac=1, random_state=0)
        for side in ("truth", "detections")
    )
    scores = evaluate(*tables, [float(iou) for iou in expected["map"]])
    for iou, mean in expected["map"].items():
        assert scores["map"][iou] == pytest.approx(mean, abs=1e-6)
        assert scores["ap"][iou] == pytest.approx(expected["ap"][iou], abs=1e-6)


def test_tied_detections_are_accepted_together():
    for hit, miss in ("12", "21"):
        found = joined(wave("a", hit, score=1), wave("a", miss, box=ELSEWHERE, score=1))
        assert evaluate(joined(wave("a")), found)["map"]["0.5"] == 0.5


def test_an_overlap_of_exactly_the_threshold_is_a_hit():
    scores = evaluate(joined(wave("a")), joined(wave("a", frames=range(2), score=1)), [0.2, 0.21])
    assert (scores["map"]["0.2"], scores["map"]["0.21"]) == (1, 0)


def test_no_detections_score_zero():
    scores = json.loads(json.dumps(evaluate(joined(wave("a")), complete(pd.DataFrame())), allow_nan=False))
    assert scores["map"] == {"0.2": 0, "0.5": 0, "0.75": 0, "0.5:0.95": 0}
    assert (scores["metric"], scores["frame_map"]) == ("video_map", {"0.5": 0})


def test_only_test_videos_count_and_those_without_actions_give_false_positives():
    truth = joined(wave("a", split="test"), wave("b", split="train"), table_of("video,label,split\nc,,test"))
    found = [wave(video, score=score) for video, score in [("a", 1), ("b", 4), ("c", 2), ("unknown", 3)]]
    scores = evaluate(truth, joined(*found, tube_rows("a", "fly", "1", [0], score=9)))
    assert scores["ap"]["0.5"] == {"wave": 0.5}
    assert (scores["other_videos"], scores["other_classes"]) == (["b", "unknown"], ["fly"])
    assert (scores["counts"]["detections"], scores["counts"]["detections_in_other_videos"]) == (2, 2)


def test_each_side_may_spell_videos_and_labels_its_own_way():
    found = joined(wave("day/a", score=1), wave("b.mp4", score=1)).assign(label="Wave")
    assert evaluate(joined(wave("a.mp4"), wave("day/b")), found)["ap"]["0.5"] == {"wave": 1}


def test_holes_in_a_detection_are_interpolated():
    path = np.array([[10 * frame, 0, 10 * frame + 10, 10] for frame in range(10)])
    found = joined(wave("a", frames=[0, 9], box=path[[0, 9]], score=1))
    assert evaluate(joined(wave("a", box=path)), found)["map"]["0.5:0.95"] == 1


def test_frame_ap_with_keyframes_judges_only_what_was_annotated():
    bounds = {"start_frame": 0, "end_frame": 9}
    truth = joined(wave("a", "1", [2], **bounds), wave("a", "2", [7], box=ELSEWHERE, **bounds))
    found = [wave("a", "1", range(20), score=1), wave("a", "2", box=ELSEWHERE, score=2)]
    assert evaluate(truth, joined(*found))["frame_map"] == {"0.5": 1}
    with_sitting = joined(truth, tube_rows("a", "sit", "1", [15], start_frame=12, end_frame=18))
    assert evaluate(with_sitting, joined(*found))["frame_ap"]["0.5"]["wave"] == pytest.approx((1 + 2 / 3) / 2)


def test_the_metric_is_the_strongest_that_half_the_videos_support():
    found = joined(*(wave(video, frames=range(6), box=ELSEWHERE, score=1) for video in "abc"))

    def outcome(*parts):
        scores = evaluate(joined(*parts), found)
        return scores["metric"], scores["videos_left_out"], scores["map"]["0.5"], scores["map"]["0.75"]

    timed, bare = table_of("video,label,start_frame,end_frame\nb,wave,0,9"), table_of("video,label\nc,wave")
    assert outcome(wave("a"), timed) == ("video_map", ["b"], 0, 0)
    assert outcome(wave("a"), timed, bare) == ("temporal_map", ["c"], 1, 0)
    assert outcome(timed.assign(bounds="within"), bare) == ("video_level_ap", [], 1, 1)


def test_two_actors_in_one_labelled_interval_are_one_event():
    truth = table_of("video,label,start_frame,end_frame\na,wave,0,9\nb,wave,0,9")
    tubes = [("a", "1", 4), ("a", "2", 3), ("b", "1", 2), ("b", "2", 1)]
    found = joined(*(wave(video, instance, score=score) for video, instance, score in tubes))
    assert evaluate(truth, found)["map"]["0.5"] == 1


def test_video_level_ap_takes_the_best_score_of_each_video():
    truth = table_of("video,label\na,wave\na,wave\nb,wave\nc,")
    found = table_of("video,label,score\na,wave,9\na,wave,8\nc,wave,7\nb,wave,6\nb,wave,1")
    assert evaluate(truth, found)["map"]["0.5"] == pytest.approx((1 + 2 / 3) / 2)


def test_detections_without_boxes_are_scored_in_time():
    scores = evaluate(joined(wave("a")), table_of("video,label,start_frame,end_frame,score\na,wave,0,9,1"))
    assert (scores["metric"], scores["map"]["0.5"], scores["frame_map"]) == ("temporal_map", 1, {})


def test_one_box_an_instance_marks_a_moment_and_not_a_tube_of_one_frame():
    truth = joined(wave("a", frames=[4]), wave("b", frames=[5]))
    scores = evaluate(truth, joined(wave("a", score=1), wave("b", score=1)))
    assert (scores["metric"], scores["map"]["0.5"]) == ("video_level_ap", 1)
    scores = evaluate(truth, joined(wave("a", frames=[4], score=1)))
    assert (scores["metric"], scores["map"]["0.5"]) == ("video_map", 0.5)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("boxed", [False, True])
def test_two_actions_of_one_subject_are_both_scored(boxed, partial):
    both = joined(wave("a"), tube_rows("a", "sit", "1", range(3, 15)))
    timed = table_of("video,label,start_frame,end_frame\na,wave,0,9\na,sit,3,14")
    scores = evaluate(both if boxed else timed, both.assign(score=1.0), partial=partial)
    assert scores["ap"]["0.5:0.95"] == {"sit": 1, "wave": 1}


def test_precision_and_recall_count_confident_detections():
    truth = joined(
        wave("a"), wave("b"), wave("c"), wave("d", ignore=True), tube_rows("a", "sit", "1", [0, 1])
    )
    tubes = [("a", "1", 0.9), ("a", "2", 0.8), ("b", "1", 0.5), ("c", "1", 0.4), ("d", "1", 0.9)]
    found = joined(*(wave(video, instance, score=score) for video, instance, score in tubes))
    assert evaluate(truth, found, confident=0.5)["events"]["by_class"]["0.5"] == {
        "wave": {"instances": 3, "hits": 2, "false_positives": 1, "precision": 2 / 3, "recall": 2 / 3},
        "sit": {"instances": 1, "hits": 0, "false_positives": 0, "precision": None, "recall": 0},
    }


def marked():
    return joined(
        wave("a", frames=range(20, 30)),
        tube_rows("a", "sit", "1", range(50, 60)),
        tube_rows("a", "walk", "1", range(70, 80)),
        table_of("video,label\nempty,"),
    ).assign(split="test")


@pytest.mark.parametrize(
    ("extra", "wrong"),
    [
        pytest.param(wave("a", "2", range(10)), False, id="unmarked time"),
        pytest.param(wave("a", "2", range(28, 40)), False, id="mostly unmarked time"),
        pytest.param(wave("a", "2", range(20, 30), box=ELSEWHERE), False, id="another subject"),
        pytest.param(wave("a", "2", range(35, 69)), False, id="long, and passing another class"),
        pytest.param(wave("a", "2", range(70, 80)), False, id="on a class that goes with it"),
        pytest.param(wave("a", "2", range(20, 30)), True, id="duplicate"),
        pytest.param(wave("a", "2", range(22, 24)), True, id="fragment"),
        pytest.param(wave("a", "2", range(49)), True, id="far too long"),
        pytest.param(wave("a", "2", range(50, 60)), True, id="wrong class"),
        pytest.param(wave("empty"), True, id="video declared empty"),
    ],
)
def test_what_partial_labels_hold_against_a_detection(extra, wrong):
    truth = joined(
        marked(),
        wave("b", frames=range(10), split="test"),
        wave("c", split="train"),
        tube_rows("c", "walk", "1", range(10), split="train"),
    )
    found = joined(wave("a", frames=range(20, 30), score=3), extra.assign(score=2), wave("b", score=1))
    scores = evaluate(truth, found, partial=True)
    assert scores["ap"]["0.5"]["wave"] == pytest.approx(5 / 6 if wrong else 1)
    assert scores["counts"]["detections_in_unmarked_time"] == (not wrong)
    assert evaluate(truth, found)["ap"]["0.5"]["wave"] == pytest.approx(5 / 6)


def test_partial_frame_ap_judges_each_box_where_it_is():
    found = joined(wave("a", frames=range(10, 55), score=1))  # 10 boxes on a wave, and 5 on the sitting
    assert evaluate(marked(), found, partial=True)["frame_ap"]["0.5"]["wave"] == pytest.approx(10 / 15)


def test_flooding_does_not_pay_under_partial_labels():
    truth = table_of("video,label,start_frame,end_frame\na,wave,20,29\na,sit,50,59")
    windows = [(start, start + size - 1) for size in (5, 10, 20) for start in range(0, 80, 5)]
    rows = "\n".join(f"a,{label},{start},{end},1" for label in ("wave", "sit") for start, end in windows)
    scores = evaluate(truth, table_of(f"video,label,start_frame,end_frame,score\n{rows}"), partial=True)
    assert (scores["metric"], scores["labels"]) == ("temporal_map", "partial")
    assert 0 < scores["map"]["0.5"] < 0.1


def test_video_level_ap_keeps_its_negatives_under_partial_labels():
    truth, found = table_of("video,label\na,wave\nb,sit"), table_of("video,label,score\na,wave,1\nb,wave,2")
    scores = evaluate(truth, found, partial=True)
    assert scores["ap"]["0.5"]["wave"] == 0.5
    assert "taken to be complete" in scores["labels_note"]


@pytest.mark.parametrize("seed", range(4))
def test_partial_labels_judge_as_the_slow_way_does(seed):
    rng = np.random.default_rng(seed)

    def table(count, longest):
        start = rng.integers(60, size=count)
        columns = {"start_frame": start, "end_frame": start + rng.integers(longest, size=count), "score": 1}
        names = {"video": rng.choice(list("ab"), count), "label": rng.choice(list("wxyz"), count)}
        return complete(pd.DataFrame(columns | names))

    def records(spans):
        return [
            (r.video, r.label, set(range(int(r.start_frame), int(r.end_frame) + 1)))
            for r in spans.facts.itertuples()
        ]

    compared = compare(table(12, 10), table(60, 25), partial=True)
    truth, expected = records(compared.truth), []
    together = {
        frozenset([label, other])
        for (video, label, span), (where, other, frames) in permutations(truth, 2)
        if video == where and label != other and 2 * len(span & frames) >= len(span)
    }
    for video, label, span in records(compared.found):
        marks = [(other, frames) for where, other, frames in truth if where == video]
        taken = {frame for other, frames in marks if {label, other} not in together for frame in frames}
        swallows = any(other == label and 2 * len(span & frames) >= len(frames) for other, frames in marks)
        expected.append(swallows or 2 * len(span & taken) >= len(span) or not marks)
    assert compared.matches.judged.tolist() == expected
    assert 0 < sum(expected) < len(expected)


def test_the_command_takes_partial(tmp_path):
    (tmp_path / "truth.csv").write_text("video,label,start_frame,end_frame\na,wave,20,29\n")
    (tmp_path / "found.csv").write_text(
        "video,label,start_frame,end_frame,score\na,wave,20,29,1\na,wave,0,9,2\n"
    )
    command = [sys.executable, "-m", "actloc", "evaluate", "truth.csv", "found.csv", "--partial"]
    scores = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert (scores["labels"], scores["map"]["0.5"]) == ("partial", 1)


@pytest.mark.parametrize("boxed", [False, True])
def test_no_detections_under_partial_labels(boxed):
    truth = marked() if boxed else table_of("video,label,start_frame,end_frame\na,wave,20,29")
    assert evaluate(truth, complete(pd.DataFrame()), partial=True, confident=0.5)["map"]["0.5"] == 0


@pytest.mark.parametrize(
    ("truth", "found", "message"),
    [
        (wave("a"), wave("a"), "needs a score"),
        (wave("a"), wave("z", score=1), "no video in common"),
        (wave("a", split="train"), wave("a", score=1), "nothing to score"),
        (wave("a", ignore=True), wave("a", score=1), "nothing to score"),
        (table_of("video,label,start,end\na,wave,0,1"), wave("a", score=1), "in seconds"),
        (
            wave("a"),
            joined(wave("a", score=1), table_of("video,label,score\na,wave,1")),
            "have none: a: wave #1",
        ),
    ],
)
def test_what_cannot_be_scored_is_refused(truth, found, message):
    with pytest.raises(UserError, match=message):
        evaluate(complete(truth), complete(found))


def test_coverage_counts_boxed_unambiguous_instances():
    truth = joined(
        wave("a", "followed", range(5, 15)),
        wave("a", "partly", range(17, 27)),
        tube_rows("b", "sit", "missed", [0, 1]),
        wave("b", "unsure", ignore=True),
        table_of("video,label\nc,wave\nd,"),
    )
    tracks = {"a": Tubes.stack([0], [np.tile([10.0, 10, 50, 90], (20, 1))]), "b": Tubes.stack([], [])}
    assert json.loads(json.dumps(coverage(truth, tracks, [0.5, 0.2]))) == {
        "recall": {"0.2": 2 / 3, "0.5": 1 / 3},
        "by_class": {"0.2": {"sit": 0, "wave": 1}, "0.5": {"sit": 0, "wave": 0.5}},
        "instances": 3,
        "uncovered": ["b: sit missed"],
    }
    assert coverage(truth[:0], tracks)["instances"] == 0


def test_coverage_of_hours_of_keyframes_stops_where_the_track_strays():
    frames, box = np.arange(0, 200_000, 5), {"x1": 0.0, "y1": 0.0, "x2": 9.0, "y2": 9.0}
    truth = complete(pd.DataFrame({"video": "v", "label": "sit", "instance": "1", "frame": frames, **box}))
    run = np.tile([0.0, 0, 9, 9], (200_000, 1))
    run[123_456:] += 50
    found = coverage(truth, {"v": Tubes.stack([0], [run])}, [0.615, 0.62])
    assert list(found["recall"].values()) == [1, 0]


@pytest.mark.parametrize("keyframes", [False, True])
def test_coverage_agrees_with_trying_every_stretch(keyframes):
    rng = np.random.default_rng(0)
    truth = random_table(rng, 12, keyframes).assign(video="v", ignore=False)
    run = rng.normal([10, 10, 50, 50], 3, (10, 4)) + 30 * (rng.random((10, 1)) < 0.4)
    stretches = [
        {"span": set(range(first, end)), "boxes": dict(enumerate(run, 2))}
        for first in range(2, 12)
        for end in range(first + 1, 13)
    ]
    best = np.array([max(slow_iou(record, stretch) for stretch in stretches) for record in as_records(truth)])
    ious = np.arange(1, 20) / 20
    recall = coverage(truth, {"v": Tubes.stack([2], [run])}, ious)["recall"]
    assert list(recall.values()) == pytest.approx([(best >= iou).mean() for iou in ious])
