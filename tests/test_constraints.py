"""One video of 4 s at 25 frames/s, 8 frames to a tracklet. Track 0 is on the left, track 1 on the right."""

import h5py
import numpy as np
import pandas as pd
import pytest

from actloc import config
from actloc.constraints import limits, stored
from actloc.constraints.builder import build
from actloc.constraints.instances import instances_by_video
from actloc.constraints.layers import separate
from actloc.constraints.scene import Scene
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.labels.table import complete
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

CLASSES = ["a", "b", "c"]
LEFT, RIGHT, NOWHERE = (dict(x1=x, y1=10, x2=x + 40, y2=90) for x in (10, 110, 250))  # noqa: C408
UNITS = 13


def make_scene(*tracks, rate=25):
    tracks = tracks or [(0, 99, LEFT), (0, 99, RIGHT)]
    tracks = [track for track in tracks if track]
    timeline = Timeline(np.arange(100) / rate, rate, 320, 240, 0, np.empty(0, int))
    runs = [np.tile(np.float32(list(box.values())), (end - start + 1, 1)) for start, end, box in tracks]
    tubes, units = Tubes.stack([start for start, _, _ in tracks], runs), timeline.units(0.32)
    return Scene(timeline, units, tubes, Tracklets.cut(tubes, units))


def ask(rows, scene=None, rules="default", partial=()):
    """The layers and the tally. Rows are of the video "v", unless they say otherwise."""
    table = complete(pd.DataFrame([{"video": "v", **row} for row in rows]))
    settings = config.Constraints(moment=2.0, match_iou=0.3, rules=rules)
    instances = instances_by_video(table, CLASSES)
    return build(instances, dict.fromkeys(instances, scene or make_scene()), CLASSES, settings, partial)


def pictures(rows, scene=None, **options):
    """For each layer, a letter per tracklet of each track.

    . is background, lower case allowed, upper case forced, * several, and ? background but for a doubt.
    """
    scene, drawn = scene or make_scene(), []
    for layer in ask(rows, scene, **options)[0]:
        letters = []
        for allowed, doubt in zip(layer.videos[0].allowed, layer.videos[0].doubtful, strict=True):
            names = "".join(np.array(CLASSES)[layer.labels][allowed[:-1]])
            letter = "*" if len(names) > 1 else names if allowed[-1] else names.upper()
            letters.append(letter or ("?" if doubt.any() else "."))
        tracks = range(len(scene.tracks))
        drawn.append(["".join(np.array(letters)[scene.tracklets.track == track]) for track in tracks])
    return drawn


def picture(rows, scene=None, **options):
    (only,) = pictures(rows, scene, **options)
    return only


def bags(rows, **options):
    """Each bag's label and the time units that it spans."""
    units = make_scene().tracklets.unit
    return [
        (CLASSES[layer.labels[bag.label]], *sorted(set(units[bag.rows])))
        for layer in ask(rows, **options)[0]
        for bag in layer.videos[0].bags
    ]


def during(label, first, last, box=None):
    marks = {"frame": (first + last) // 2, **box} if box else {}
    return {"label": label, "start_frame": first, "end_frame": last, **marks}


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


def test_a_moment_makes_bags_over_two_seconds_and_leaves_the_rest_in_doubt():
    rows = [{"label": "a", "frame": 48}]
    assert picture(rows) == ["???aaaaaa????"] * 2
    assert bags(rows) == [("a", unit) for unit in range(3, 9)]


def test_one_box_forces_its_track_around_the_moment_and_clears_the_other():
    assert picture([{"label": "a", "frame": 48, **LEFT}]) == ["???AAAAAA????", "." * UNITS]


def test_a_row_without_a_box_can_claim_a_track_that_misses_every_box():
    rows = [{"label": "a", "frame": 48, **LEFT}, {"label": "b", "start_frame": 0, "end_frame": 15}]
    assert picture(rows) == ["bb?AAAAAA????", "bb..........."]


def test_a_track_that_meets_no_box_stays_free():
    scene = make_scene((0, 99, LEFT), (64, 99, RIGHT))
    assert picture([{"label": "a", "frame": 48, **LEFT}], scene)[1] == "a????"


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


def test_two_labels_boxed_on_one_subject_are_both_forced_on_it():
    rows = [during("a", 0, 47, LEFT), during("b", 16, 63, {**LEFT, "x1": 15})]
    assert pictures(rows) == [["AAAAAA.......", "." * UNITS], ["..BBBBBB.....", "." * UNITS]]
    assert not any(ask(rows)[1].skipped.values())


@pytest.mark.parametrize("other", [during("b", 16, 63), {"label": "b", "frame": 30}, during("b", 24, 31)])
@pytest.mark.parametrize("box", [LEFT, None])
def test_an_overlapping_action_is_asked_for_as_if_it_were_alone(other, box):
    rows, alone = [during("a", 0, 47, box), other], make_scene((0, 99, LEFT))
    assert pictures(rows) == [picture(rows[:1]), picture(rows[1:])]
    assert bags(rows) == bags(rows[:1]) + bags(rows[1:])
    assert not any(ask(rows, alone)[1].skipped.values())


def test_a_video_label_is_not_pushed_off_a_subject_that_is_busy_throughout():
    assert pictures([during("a", 0, 99, LEFT), {"label": "b"}])[1] == ["b" * UNITS] * 2


def test_actions_of_different_subjects_or_times_share_a_layer():
    assert picture([during("a", 0, 47, LEFT), during("b", 0, 47, RIGHT)]) == [
        "AAAAAA.......",
        "BBBBBB.......",
    ]
    assert picture([during("a", 0, 47), during("b", 48, 99)]) == ["aaaaaabbbbbbb"] * 2
    assert picture([{"label": "a"}, {"label": "b"}]) == ["*" * UNITS] * 2


def test_where_one_action_runs_into_the_next_neither_goes_to_a_bystander():
    rows = [during("a", 0, 47), during("b", 40, 99)]
    assert picture(rows) == ["aaaaa*bbbbbbb"] * 2
    assert [unit for _, unit in bags(rows)] == [unit for unit in range(UNITS) if unit != 5]


def test_close_neighbours_keep_their_own_labels_even_in_separate_layers():
    near = {**LEFT, "x1": 25, "x2": 65}
    scene = make_scene((0, 99, LEFT), (0, 99, near))
    rows = [
        {"label": label, "instance": "1", "frame": frame, **box}
        for label, box in (("a", LEFT), ("b", near))
        for frame in range(16)
    ]
    assert picture(rows, scene) == ["AA...........", "BB..........."]
    rows += [{"video": "w", **during(label, 0, 99)} for label in "ab"]
    assert pictures(rows, scene) == [["AA...........", "." * UNITS], ["." * UNITS, "BB..........."]]


def test_no_layer_holds_two_simultaneous_classes():
    random = np.random.default_rng(0)
    for density in (0, 0.1, 0.5, 1):
        pairs = np.triu(random.random((12, 12)) < density, 1)
        pairs |= pairs.T
        groups = separate(pairs)
        assert sorted(label for group in groups for label in group) == list(range(12))
        assert not any(pairs[np.ix_(group, group)].any() for group in groups)
        assert len(groups) <= pairs.sum(axis=1).max() + 1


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
    assert pictures(rows) == pictures(rows[::-1])
    assert bags(rows) == bags(rows[::-1])


def doubts(rows, **options):
    """The classes in doubt on each tracklet of the left track."""
    (layer,), _ = ask(rows, **options)
    return ["".join(np.array(CLASSES)[cells]) for cells in layer.videos[0].doubtful[::2]]


def test_partial_labels_leave_all_in_doubt_but_their_marks_and_a_second_around():
    rows = [during("a", 0, 23, LEFT)]
    assert picture(rows) == ["AAA..........", "." * UNITS]
    assert picture(rows, partial=["v"]) == ["AAA...???????", "......???????"]
    assert doubts(rows, partial=["v"]) == [""] * 6 + ["abc"] * 7
    assert picture(rows, partial=["v"], rules="paper") == picture(rows)
    assert bags([during("a", 0, 23)], partial=["v"]) == bags([during("a", 0, 23)])


def test_a_video_label_of_a_partial_table_leaves_the_other_classes_in_doubt():
    assert doubts([{"label": "b"}]) == [""] * UNITS
    assert doubts([{"label": "b"}], partial=["v"]) == ["ac"] * UNITS
    assert picture([{"label": "b"}, during("a", 0, 7)], partial=["v"]) == ["*" + "b" * 12] * 2


def test_beyond_a_moment_only_its_own_class_is_in_doubt():
    assert doubts([{"label": "b", "frame": 0}]) == [""] * 3 + ["b"] * 10


def test_freeing_allows_just_the_doubtful_actions():
    (layer,), _ = ask([during("a", 0, 23)], make_scene((0, 99, LEFT)), partial=["v"])
    after = layer.videos[0].freed()
    changed = after.allowed != layer.videos[0].allowed
    assert changed[9].tolist() == [True] * 3 + [False] and not changed[4].any()  # 4 is just after the mark


def test_the_nearest_centre_wins_a_tracklet_under_the_papers_rules():
    steady, jumpy = [{"x": 30, "y": 55}] * 8, [{"x": 30, "y": 50}, {"x": 30, "y": 70}] * 4
    rows = [
        {"label": label, "instance": "1", "frame": frame, **point}
        for label, points in (("a", jumpy), ("b", steady))
        for frame, point in enumerate(points)
    ]
    assert picture(rows, rules="paper") == ["B............", "." * UNITS]


@pytest.mark.parametrize(
    ("rows", "left", "right"),
    [
        ([{"label": "b"}], "bbbbbbbbbbbbb", "bbbbbbbbbbbbb"),
        ([{"label": "a", "frame": 48, **LEFT}], "aaaAAAAAAaaaa", "............."),
        ([during("a", 19, 43)], "..aaa........", "..aaa........"),
        ([during("a", 17, 18)], ".............", "............."),
        ([during("a", 0, 15), during("b", 80, 99)], "**........***", "**........***"),
        ([{**during("a", 0, 15), "bounds": "within"}, {"label": "b"}], "**bbbbbbbbbbb", "**bbbbbbbbbbb"),
        ([during("a", 0, 15, LEFT), during("b", 80, 99, RIGHT)], "AA........***", "**........BBB"),
        ([during("a", 0, 47, {**LEFT, "x1": 15}), during("b", 16, 63, LEFT)], "AABBBBBB.....", "." * UNITS),
        (
            [
                {**during("a", 16, 47), "instance": "1", "frame": at, **box}
                for at, box in [(20, LEFT), (40, RIGHT)]
            ],
            ".............",
            ".............",
        ),
    ],
)
def test_the_papers_rules(rows, left, right):
    assert picture(rows, rules="paper") == [left, right]


def test_the_paper_counts_frames_at_any_rate():
    scene = make_scene((0, 99, LEFT), rate=6.25)  # 2 frames to a tracklet
    (layer,), _ = ask([{"label": "a", "frame": 49}], scene, rules="paper")
    spans = [scene.extent(bag.rows) for bag in layer.videos[0].bags]
    assert spans == [(first, min(first + 7, 73)) for first in range(24, 74, 8)]


def test_the_paper_gives_a_tracklet_one_action_and_what_is_lost_is_named():
    rows = [during("a", 0, 47, LEFT), during("b", 16, 63, {**LEFT, "x1": 15})]
    assert list(ask(rows, rules="paper")[1].skipped.values()) == [[], [], ["v: b, 0.64-1.88 s"]]


def tally(rows, scene):
    return ask(rows, scene)[1]


def test_uncovered_instances_and_contradictions_are_named():
    rows = [{**during(label, 0, 7), "bounds": "within"} for label in CLASSES]
    rows.append({"label": "a", "frame": 90, "start_frame": 80, "end_frame": 99, **NOWHERE})
    _, uncovered, given_up = tally(rows, make_scene()).skipped.values()
    assert uncovered == ["v: a, 3.20-3.96 s"]
    assert len(given_up) == 1 and given_up[0].endswith("0.00-0.28 s")  # three actions for two tracks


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


@pytest.mark.parametrize("layers", [1, 2])
def test_constraints_survive_their_file(tmp_path, layers):
    rows = [{"video": "u", "label": ""}, {"label": "b", "frame": 9}, {"label": "a", "frame": 90 // layers**3}]
    instances = instances_by_video(
        complete(pd.DataFrame([{"video": "v", **row} for row in [*rows, {"video": "w", "label": "c"}]])),
        CLASSES,
    )
    scenes = {"u": make_scene(), "v": make_scene(), "w": make_scene(None)}
    saved, _ = build(instances, scenes, CLASSES, config.Constraints(moment=2.0, match_iou=0.3), ["w", "v"])
    with h5py.File(tmp_path / "c.h5", "w") as file:
        stored.save(file, CLASSES, saved)
        if layers == 1:
            del file["layers"]  # the first release wrote none
        classes, loaded = stored.load_layers(file)

    def plain(layer):
        return (
            layer.labels,
            [video.doubtful.tolist() for video in layer.videos],
            [
                (video.name, video.allowed.tolist(), [(bag.label, list(bag.rows)) for bag in video.bags])
                for video in layer.videos
            ],
        )

    assert classes == CLASSES and len(loaded) == layers
    assert list(map(plain, loaded)) == list(map(plain, saved))


@pytest.mark.parametrize(
    ("limit", "most", "message"),
    [
        ("MOST_CELLS_OF_A_VIDEO", 13 * 3, "v: has 13 tracklets, and with 3 actions a video may have 12"),
        ("MOST_CHOICES", 13 * 2, "are more than 25"),
    ],
)
def test_what_would_not_fit_in_memory_is_refused(monkeypatch, limit, most, message):
    monkeypatch.setattr(limits, limit, most)
    ask([{"label": "a"}], make_scene((0, 99, LEFT)))
    monkeypatch.setattr(limits, limit, most - 1)
    with pytest.raises(UserError, match=message):
        ask([{"label": "a"}], make_scene((0, 99, LEFT)))
