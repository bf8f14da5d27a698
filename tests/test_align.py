import numpy as np
import pandas as pd
import pytest

from actloc.errors import UserError
from actloc.labels.align import align, to_frames
from actloc.labels.columns import BOX, FRAMES, SECONDS
from actloc.labels.dataset import load_dataset
from actloc.labels.formats.pickles import load_pickle
from actloc.labels.levels import refusals
from actloc.video.decode import decode
from annotation_files import (
    joined,
    table_of,
    timeline,
    touch_videos,
    tube_rows,
    write_act,
    write_daly,
    write_ucf,
)

UCF_VIDEO = "Diving/v_Diving_g08_c01"


def aligned(format, annotations, video, clock):
    videos = touch_videos(annotations.parent / "videos", [f"{video}.avi"])
    return align(load_dataset(format=format, annotations=annotations, videos=videos), {video: clock})


def test_seconds_follow_the_timestamps_not_the_rate():
    table = table_of("video,label,start,end,time\na,wave,1,2,1.5\na,sit,3,3,")
    frames, notes = to_frames(table, {"a": timeline(gaps=range(5, 15))})
    assert frames[FRAMES].fillna(-1).to_numpy().tolist() == [[65, 65, -1], [15, 39, 27]]
    assert frames[SECONDS].isna().all(axis=None) and notes == {}


def test_times_written_with_two_decimals_keep_their_frames():
    rows = tube_rows("a", "wave", "1", np.nan * np.ones(60), time=(np.arange(60) / 29.97).round(2))
    frames, notes = to_frames(joined(rows), {"a": timeline(rate=29.97)})
    assert frames.frame.tolist() == list(range(60)) and notes == {}


def test_what_holds_for_an_instance_is_on_each_of_its_rows():
    table = table_of("""video,label,instance,start,end,bounds,time,ignore
        a,wave,1,1,2,within,,1
        a,wave,1,,,,2,0
        a,wave,1,,,,1.2,0""")
    frames, _ = to_frames(table, {"a": timeline()})
    assert frames[[*FRAMES, "bounds", "ignore"]].to_numpy().tolist() == [
        [25, 49, 30, "within", True],
        [25, 49, 49, "within", True],
    ]


def test_labels_just_past_the_end_are_clipped_and_named():
    boxes = [[i, 0, 200, 100] for i in (1, 2, 3)]
    table = joined(
        tube_rows("a", "wave", "1", [98, 99, 100], boxes), table_of("video,label,start,end\na,sit,3,4.5")
    )
    frames, notes = to_frames(table, {"a": timeline(100)})
    assert frames.end_frame[0] == 99
    assert frames.loc[1:, ["frame", "x1"]].to_numpy().tolist() == [[98, 1], [99, 2]]
    assert notes["clipped_at_end"] == ["a: sit #1", "a: wave 1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,label,frame\na,wave,120", r"well past the end.*a \(frame 120, but it ends at 99\)"),
        ("video,label,start,end\na,wave,1000,2000", r"well past the end.*2000 s, but it ends at 4 s"),
        ("video,label,time,frame\na,wave,1,80", "seconds and the frames given for 'a' disagree"),
        ("video,label,time\nb,wave,1", "'b', but that video is not there"),
    ],
)
def test_labels_that_do_not_fit_the_video(text, message):
    with pytest.raises(UserError, match=message):
        to_frames(table_of(text), {"a": timeline(100)})


def test_boxes_timed_at_a_lower_rate_stay_dense_and_keyframes_stay_sparse():
    def timed(instance, times):
        boxes = [[100 * time, 0, 300, 100] for time in times]
        return tube_rows("a", "wave", instance, np.nan * times, boxes, time=times, start=1, end=2)

    table = joined(timed("dense", np.arange(10, 20) / 10), timed("sparse", np.array([1, 1.5, 1.9])))
    frames, notes = to_frames(table, {"a": timeline(rate=30)})
    dense = frames[frames.instance == "dense"]
    assert dense.frame.tolist() == list(range(30, 60))
    assert dense.x1.to_numpy() == pytest.approx(np.minimum(dense.frame / 0.3, 190))
    assert frames.frame[frames.instance == "sparse"].tolist() == [30, 45, 57]
    assert notes["interpolated"] == ["a: wave dense"]


def test_keyframes_at_both_ends_are_not_a_box_on_every_frame():
    sparse = tube_rows("a", "wave", "sparse", [10, 50], start_frame=10, end_frame=50)
    brief = tube_rows("a", "wave", "brief", [10], start_frame=10, end_frame=10)
    frames, notes = to_frames(joined(sparse), {"a": timeline()})
    assert frames.frame.tolist() == [10, 50] and not notes
    assert "full" in refusals(joined(sparse)) and "full" not in refusals(joined(brief))


def test_daly_keyframes_become_pixels_of_the_copy_at_hand(tmp_path):
    keyframes = {2: [0.25, 0.5, 0.75, 1.125], 3.5: [0, 0, 1, 1]}
    path = write_daly(tmp_path / "daly.pkl", {"a": [("Drinking", 1, 3, keyframes)]}, fps=30)
    table, notes = aligned("daly", path, "a", timeline(300, rate=60, size=(400, 800)))
    assert table[FRAMES + BOX].to_numpy().tolist() == [[60, 179, 120, 100, 400, 300, 800]]
    assert set(notes) == {"clipped_to_picture", "moments_outside_bounds_dropped"}


def test_act_frames_are_decoded_frames_and_its_boxes_follow_a_resized_video(tmp_path):
    path = write_act(tmp_path / "GT.pkl", {"a": [("run", 20, [[10, 20, 30, 40]])]}, splits=[[]])
    table, _ = aligned("act", path, "a", timeline(size=(640, 480), gaps=[3, 4]))
    assert table[["frame", *BOX]].to_numpy().tolist() == [[20, 20, 40, 60, 80]]


def test_timestamp_gaps_do_not_shift_ucf_labels(tmp_path):
    boxes = [[slot, 0, 200, 100] for slot in range(10, 30)]
    path = write_ucf(tmp_path / "annotations.pkl", {UCF_VIDEO: [(10, 29, boxes)]})
    clock = timeline(40, gaps=[1, 2, 3, 15, 16, 29])
    table, _ = aligned("ucf101_24", path, UCF_VIDEO, clock)
    assert table.frame.tolist() == list(range(7, 24))
    assert (table.start_frame[0], table.end_frame[0]) == (7, 23)
    assert table.x1.tolist() == clock.slots[7:24].tolist()


def test_two_frames_in_one_slot_leave_no_hole(tmp_path):
    path = write_ucf(tmp_path / "annotations.pkl", {UCF_VIDEO: [(0, 3, [[0, 0, 9, 9]] * 4)]})
    clock = timeline(5)
    clock.times[:] = np.array([0, 0.8, 1.2, 2, 3]) / 25
    assert aligned("ucf101_24", path, UCF_VIDEO, clock)[0].frame.tolist() == [0, 1, 2, 3, 4]


def test_gaps_in_the_original_ucf_files_do_not_shift_their_labels(real_data, tmp_path):
    folder = real_data / "ucf5"
    originals = sorted((folder / "videos").glob("*/*.avi"))
    timelines = {f"{path.parent.name}/{path.stem}": decode(path) for path in originals}
    (tmp_path / "subset.txt").write_text("\n".join(timelines))
    dataset = load_dataset(
        format="ucf101_24",
        annotations=folder / "finalAnnots.mat",
        videos=folder / "videos",
        subset=tmp_path / "subset.txt",
    )
    table, _ = align(dataset, timelines)
    published, shifts = load_pickle(folder / "pyannot.pkl"), []
    for (video, instance), rows in table.groupby(["video", "instance"]):
        tube = published[video]["annotations"][int(instance)]
        frames = rows.frame.to_numpy(int)
        slots = timelines[video].slots[frames]
        assert pd.Series(frames).diff().max() == 1
        expected = tube["boxes"][np.maximum(slots - int(tube["sf"]), 0), 0]
        assert (rows.x1 + 1).tolist() == expected.tolist()
        shifts.append((slots - frames).max())
    assert max(shifts) > 10


def test_the_jhmdb_clip_whose_labels_overrun_it_most_is_clipped(real_data, tmp_path):
    folder, video = real_data / "jhmdb", "clap/The_Slow_Clap_clap_u_nm_np1_fr_bad_20"
    (tmp_path / "subset.txt").write_text(video)
    dataset = load_dataset(
        format="act",
        annotations=folder / "JHMDB-GT.pkl",
        videos=folder / "videos",
        subset=tmp_path / "subset.txt",
    )
    table, notes = align(dataset, {video: decode(dataset.paths[video])})
    assert (len(dataset.table), table.frame.tolist()) == (25, list(range(18)))
    assert len(notes["clipped_at_end"]) == 1
