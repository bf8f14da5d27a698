import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from actloc.errors import UserError
from actloc.labels.columns import BOX, NUMBERS, POINT
from actloc.labels.levels import check_supplied, reduce, refusals
from actloc.labels.names import LEVELS, check_level, levels_in
from annotation_files import joined, table_of, timeline, tube_rows

TIMELINES = {video: timeline(cuts=[20, 60]) for video in "abc"}
BOUNDS = ["start_frame", "end_frame"]


def moving(video, label, instance, frames, **columns):
    boxes = [[frame, 0, frame + 10, 20] for frame in frames]
    return tube_rows(video, label, instance, list(frames), boxes, split="train", group="day", **columns)


DENSE = joined(
    moving("a", "wave", "first", range(10, 30)),
    moving("a", "wave", "second", range(40, 50)),
    moving("b", "sit", "unsure", range(70, 90), ignore=True),
    table_of("video,label,split\nc,,train"),
)


def actions(level, table=DENSE, seed=0):
    reduced = reduce(table, level, TIMELINES, seed)
    return reduced[reduced.label != ""]


@pytest.mark.parametrize(
    ("level", "rows", "filled"),
    [
        ("video_level", 2, []),
        ("shot_level", 3, BOUNDS),
        ("temporal_point", 3, ["frame"]),
        ("one_box", 3, ["frame", *BOX]),
        ("temporal", 3, BOUNDS),
        ("temporal_1box", 3, [*BOUNDS, "frame", *BOX]),
        ("temporal_3box", 9, [*BOUNDS, "frame", *BOX]),
        ("spatial_points", 50, [*BOUNDS, "frame", *POINT]),
        ("full", 50, [*BOUNDS, "frame", *BOX]),
        ("as_labelled", 50, ["frame", *BOX]),
    ],
)
def test_each_level_keeps_what_it_names_and_nothing_more(level, rows, filled):
    reduced = reduce(DENSE, level, TIMELINES, 0)
    assert_frame_equal(reduced, reduce(DENSE.sample(frac=1, random_state=0), level, TIMELINES, 0))
    assert reduced.video[reduced.label == ""].tolist() == ["c"]
    assert (reduced[["split", "group"]] == "").all(axis=None)
    kept = reduced[reduced.label != ""]
    assert len(kept) == rows and kept[filled].notna().all(axis=None)
    assert kept[NUMBERS].drop(columns=filled).isna().all(axis=None)
    assert kept.ignore.tolist() == (kept.video == "b").tolist()


def test_video_level_forgets_boxes_bounds_and_instances():
    spoilt = joined(moving("a", "wave", "x", [3]), moving("b", "sit", "y", [5], ignore=True), DENSE.tail(1))
    assert_frame_equal(actions("video_level", spoilt), actions("video_level"))


def test_shot_level_has_a_row_per_shot_and_label():
    assert actions("shot_level")[["video", "instance", *BOUNDS, "bounds"]].to_numpy().tolist() == [
        ["a", "#1", 0, 19, "within"],
        ["a", "#2", 20, 59, "within"],
        ["b", "#1", 60, 99, "within"],
    ]


def test_somewhere_in_two_shots_does_not_become_in_both():
    table = table_of("video,label,start_frame,end_frame,bounds\na,wave,10,30,within")
    assert actions("shot_level", table)[BOUNDS].to_numpy().tolist() == [[0, 59]]


def test_bounds_and_points_come_from_the_boxes():
    points = actions("spatial_points")
    assert points[BOUNDS].drop_duplicates().to_numpy().tolist() == [[10, 29], [40, 49], [70, 89]]
    assert (points.x == points.frame + 5).all() and (points.y == 10).all()


def many_keyframed(count):
    rows = "\n".join(f"a,wave,{i},10,19,{frame},0,0,5,5" for i in range(count) for frame in (11, 13, 14, 18))
    return table_of("video,label,instance,start_frame,end_frame,frame,x1,y1,x2,y2\n" + rows)


def test_moments_are_uniform_and_depend_on_the_seed_and_the_instance_alone():
    moments = actions("temporal_point", many_keyframed(500)).set_index("instance").frame
    counts = moments.value_counts()
    assert set(counts.index) == set(range(10, 20)) and counts.min() > 25
    few = actions("temporal_point", many_keyframed(20)).set_index("instance").frame
    assert few.tolist() == moments[list(few.index)].tolist()
    assert few.tolist() != actions("temporal_point", many_keyframed(20), seed=1).frame.tolist()


def test_the_box_is_the_one_nearest_to_the_moment_and_is_among_the_three():
    table, keyframes = many_keyframed(40), np.array([11, 13, 14, 18])
    moments = actions("temporal_point", table).frame.to_numpy()
    nearest = keyframes[np.abs(moments[:, None] - keyframes).argmin(axis=1)].tolist()
    assert (
        actions("one_box", table).frame.tolist() == actions("temporal_1box", table).frame.tolist() == nearest
    )
    three = actions("temporal_3box", table).groupby("instance").frame.agg(set)
    assert all(len(frames) == 3 and one in frames for frames, one in zip(three, nearest, strict=True))


def test_mixes_are_nested_and_spread_over_the_classes():
    rows = "\n".join(f"v{i},class{i % 4},5,9" for i in range(40))
    table = table_of("video,label,start_frame,end_frame\n" + rows)
    smaller = set()
    for percent in (0, 10, 50, 100):
        mixed = actions(f"mix-video_level-temporal-{percent}", table)
        strong = mixed.dropna(subset="start_frame")
        assert len(mixed) == 40 and smaller <= set(strong.video)
        assert [(strong.label == f"class{i}").sum() for i in range(4)] == [percent // 10] * 4
        smaller = set(strong.video)


BOXED = {"one_box", "temporal_1box", "temporal_3box", "spatial_points", "full"}


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("split\na,w,train", set(LEVELS) - {"video_level", "as_labelled"}),
        ("start,end,bounds\na,w,1,2,within", BOXED | {"temporal", "temporal_point"}),
        ("time\na,w,1", BOXED | {"temporal"}),
        ("start,end,split\na,w,1,2,train\nb,w,,,test", BOXED),
        ("frame,x1,y1,x2,y2\na,w,1,0,0,5,5", BOXED - {"one_box"} | {"temporal"}),
        ("start,end,time,x1,y1,x2,y2\na,w,1,3,2,0,0,5,5", {"spatial_points", "full"}),
        ("instance,frame,x,y\na,w,1,4,0,0\na,w,1,5,0,0", BOXED - {"spatial_points"}),
        ("instance,time,x1,y1,x2,y2\na,w,1,1,0,0,5,5\na,w,1,1.04,0,0,5,5", set()),
    ],
)
def test_refusals(text, refused):
    assert set(refusals(table_of("video,label," + text))) == refused


def test_a_refused_level_gives_the_reason():
    with pytest.raises(UserError, match=r"'full': it needs a box on every frame .* none of the 2"):
        check_supplied(many_keyframed(2), "mix-video_level-full-5")


def test_a_rare_weaker_instance_keeps_what_it_has_and_is_named():
    table = joined(many_keyframed(30), table_of("video,label,frame\nb,bare,\nb,clicked,7"))
    reduced = actions("temporal_1box", table)
    assert reduced.frame[reduced.video == "b"].fillna(-1).tolist() == [-1, 7]
    assert check_supplied(table, "temporal_1box") == ["b: bare #1", "b: clicked #1"]


def test_level_names():
    assert levels_in("full") == ["full"]
    assert levels_in("mix-video_level-temporal_3box-2.5") == ["video_level", "temporal_3box"]
    for name, hint in [
        ("video-level", "Did you mean 'video_level'"),
        ("mix-video_level-ful-5", "Did you mean 'full'"),
        ("mix-video_level-full", "mix-WEAK-STRONG-PERCENT"),
        ("mix-video_level-full-101", "0 to 100"),
    ]:
        with pytest.raises(UserError, match=hint):
            check_level(name)
