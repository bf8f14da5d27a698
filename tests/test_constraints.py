"""One video of 4 s at 25 frames/s, 8 frames to a tracklet. Track 0 is on the left, track 1 on the right."""

import h5py
import numpy as np
import pandas as pd
import pytest

from actloc import config
from actloc.constraints import stored
from actloc.constraints.builder import build
from actloc.constraints.instances import instances_by_video
from actloc.constraints.scene import Scene
from actloc.constraints.tally import Tally
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.labels.table import complete
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

CLASSES = ["a", "b", "c"]
LEFT, RIGHT, NOWHERE = (dict(x1=x, y1=10, x2=x + 40, y2=90) for x in (10, 110, 250))  # noqa: C408
UNITS = 13


def make_scene(*tracks):
    tracks = tracks or [(0, 99, LEFT), (0, 99, RIGHT)]
    tracks = [track for track in tracks if track]
    timeline = Timeline(np.arange(100) / 25, 25, 320, 240, 0, np.empty(0, int))
    runs = [np.tile(np.float32(list(box.values())), (end - start + 1, 1)) for start, end, box in tracks]
    tubes, units = Tubes.stack([start for start, _, _ in tracks], runs), timeline.units(0.32)
    return Scene(timeline, units, tubes, Tracklets.cut(tubes, units))


def ask(rows, scene=None):
    table = complete(pd.DataFrame(rows).assign(video="v"))
    settings = config.Constraints(moment=2.0, match_iou=0.3)
    return build("v", instances_by_video(table, CLASSES)["v"], scene or make_scene(), len(CLASSES), settings)


def picture(rows, scene=None):
    """A letter per tracklet of each track: . background, lower case allowed, upper case forced, * several."""
    scene = scene or make_scene()
    letters = []
    for allowed in ask(rows, scene).constraints.allowed:
        names = "".join(np.array(CLASSES)[allowed[:-1]])
        letters.append("*" if len(names) > 1 else (names if allowed[-1] else names.upper()) or ".")
    return ["".join(np.array(letters)[scene.tracklets.track == track]) for track in range(len(scene.tracks))]


def bags(rows):
    """Each bag's label and the time units that it spans."""
    units = make_scene().tracklets.unit
    return [(CLASSES[bag.label], *sorted(set(units[bag.rows]))) for bag in ask(rows).constraints.bags]


def test_a_bare_row_allows_its_label_everywhere_in_one_bag():
    assert picture([{"label": "b"}]) == ["b" * UNITS] * 2
    assert bags([{"label": "b"}, {"label": "b"}]) == [("b", *range(UNITS))]


def test_an_empty_label_makes_all_background():
    assert picture([{"label": ""}]) == ["." * UNITS] * 2
    assert bags([{"label": ""}]) == []


def test_exact_bounds_make_a_bag_per_tracklet_that_is_more_than_half_inside():
    rows = [{"label": "a", "start_frame": 19, "end_frame": 43}]  # 5 frames of unit 2, and 4 of unit 5
    assert picture(rows) == ["..aaa........"] * 2
    assert bags(rows) == [("a", 2), ("a", 3), ("a", 4)]


def test_within_bounds_make_one_bag():
    rows = [{"label": "a", "start_frame": 16, "end_frame": 39, "bounds": "within"}]
    assert picture(rows) == ["..aaa........"] * 2
    assert bags(rows) == [("a", 2, 3, 4)]


def test_an_instance_shorter_than_half_a_tracklet_is_not_lost():
    assert bags([{"label": "a", "start_frame": 17, "end_frame": 18}]) == [("a", 2)]


def test_a_moment_makes_bags_over_two_seconds_and_forbids_nothing():
    rows = [{"label": "a", "frame": 48}]
    assert picture(rows) == ["a" * UNITS] * 2
    assert bags(rows) == [("a", unit) for unit in range(3, 9)]


def test_one_box_forces_its_track_around_the_moment_and_clears_the_other():
    assert picture([{"label": "a", "frame": 48, **LEFT}]) == ["aaaAAAAAAaaaa", "." * UNITS]


def test_a_row_without_a_box_can_claim_a_track_that_misses_every_box():
    rows = [{"label": "a", "frame": 48, **LEFT}, {"label": "b", "start_frame": 0, "end_frame": 15}]
    assert picture(rows) == ["**aAAAAAAaaaa", "bb..........."]


def test_a_track_that_meets_no_box_stays_free():
    scene = make_scene((0, 99, LEFT), (64, 99, RIGHT))
    assert picture([{"label": "a", "frame": 48, **LEFT}], scene)[1] == "aaaaa"


def test_sparse_boxes_match_by_their_least_overlap():
    instance = {"label": "a", "instance": "1", "start_frame": 16, "end_frame": 47}
    agree = [{**instance, "frame": frame, **LEFT} for frame in (20, 40)]
    assert picture(agree) == ["..AAAA.......", "." * UNITS]
    assert picture([agree[0], {**agree[1], **NOWHERE}]) == ["..aaaa.......", "." * UNITS]


@pytest.mark.parametrize("marks", [(LEFT, RIGHT), ({"x": 30, "y": 50}, {"x": 120, "y": 20})])
def test_marks_on_every_frame_match_tracklets_and_need_no_bags(marks):
    rows = [{"label": "c", "instance": "1", "frame": frame, **marks[frame >= 32]} for frame in range(16, 48)]
    assert picture(rows) == ["..CC.........", "....CC......."]
    assert bags(rows) == []


def test_the_better_overlap_wins_a_tracklet():
    near = {**LEFT, "x1": 20}
    rows = [{"label": label, "frame": 48, **box} for label, box in (("a", near), ("b", LEFT))]
    assert picture(rows)[0] == "***BBBBBB****"


def test_an_ambiguous_instance_allows_its_label_and_demands_nothing():
    rows = [{"label": "a", "start_frame": 16, "end_frame": 31, "frame": 20, "ignore": 1, **LEFT}]
    assert picture(rows) == ["..aa........."] * 2
    assert bags(rows) == []


def test_the_order_of_rows_does_not_matter():
    random = np.random.default_rng(0)
    rows = [
        {"label": random.choice(CLASSES), "frame": random.integers(100), **random.choice([LEFT, RIGHT, {}])}
        for _ in range(6)
    ]
    assert picture(rows) == picture(rows[::-1])
    assert bags(rows) == bags(rows[::-1])


def tally(rows, scene):
    counted = Tally(CLASSES)
    counted.add("v", scene, ask(rows, scene))
    return counted


def test_uncovered_instances_and_contradictions_are_named():
    rows = [{"label": label, "start_frame": 0, "end_frame": 7} for label in CLASSES]
    rows.append({"label": "a", "frame": 90, "start_frame": 80, "end_frame": 99, **NOWHERE})
    _, uncovered, given_up = tally(rows, make_scene()).skipped.values()
    assert uncovered == ["v: a, 3.20-3.96 s"]
    assert len(given_up) == 1 and given_up[0].endswith("0.00-0.28 s")  # three actions for two tracks


def test_time_that_another_label_takes_is_named():
    rows = [
        {"label": "a", "start_frame": 0, "end_frame": 47, "frame": 30, **LEFT},
        {"label": "b", "start_frame": 16, "end_frame": 63, "frame": 30, **LEFT, "x1": 15},
    ]
    assert list(tally(rows, make_scene()).skipped.values()) == [[], [], ["v: b, 0.64-1.88 s"]]


def test_boxes_that_hit_no_track_stop_training_even_if_others_are_near():
    counted = tally([{"label": "a", "frame": 48, **NOWHERE}], make_scene((0, 40, LEFT), (55, 99, LEFT)))
    assert counted.skipped["training instances that no track covers"] == ["v: a, 0.92-2.92 s"]
    with pytest.raises(UserError, match="`box_scale`"):
        counted.check(["person"])


def test_a_class_without_tracks_points_to_subjects():
    tally([{"label": "a"}], make_scene((0, 40, LEFT))).check(["person"])
    with pytest.raises(UserError, match=r"'a' \(0 of 1 instances\).*`subjects: frame`"):
        tally([{"label": "a"}], make_scene((0, 5, LEFT))).check(["person"])
    assert tally([{"label": "a"}], make_scene(None)).skipped["training videos without a track"] == ["v"]


def test_constraints_survive_their_file(tmp_path):
    saved = [ask([{"label": ""}]), ask([{"label": "a"}], make_scene(None)), ask([{"label": "b", "frame": 9}])]
    with h5py.File(tmp_path / "c.h5", "w") as file:
        stored.save(file, CLASSES, [asked.constraints for asked in saved])
        classes, loaded = stored.load(file)
    assert classes == CLASSES
    for before, after in zip((asked.constraints for asked in saved), loaded, strict=True):
        assert np.array_equal(before.allowed, after.allowed)
        assert [(bag.label, list(bag.rows)) for bag in before.bags] == [
            (bag.label, list(bag.rows)) for bag in after.bags
        ]
