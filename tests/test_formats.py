import os
import pickle

import pytest

from actloc.errors import UserError
from actloc.labels.columns import BOX
from actloc.labels.dataset import load_dataset
from actloc.labels.formats import act, daly, ucf101_24
from annotation_files import touch_videos, write_act, write_daly, write_ucf

WIDE = [200, 100, 300, 230]  # x + w and y + h overflow a byte


@pytest.mark.parametrize("suffix", [".mat", ".pkl"])
def test_ucf(tmp_path, suffix):
    videos = {
        "Diving/v_Diving_g07_c01": [(253, 254, [WIDE, WIDE])],
        "Biking/v_Biking_g08_c01": [(0, 0, [[0, 0, 5, 6]]), (3, 3, [WIDE])],
    }
    path = write_ucf(tmp_path / f"annotations{suffix}", videos)
    read = ucf101_24.read(path, split=1)
    assert read.slots
    assert read.rows[["label", "instance", "split", "end_frame", "frame", *BOX]].to_numpy().tolist() == [
        ["Diving", 0, "test", 254, 253, *WIDE],
        ["Diving", 0, "test", 254, 254, *WIDE],
        ["Biking", 0, "train", 0, 0, 0, 0, 5, 6],
        ["Biking", 1, "train", 3, 3, *WIDE],
    ]
    assert ucf101_24.read(path, split=2).rows.split.tolist() == ["train", "train", "test", "test"]


def test_ucf_tubes_with_too_few_or_too_many_boxes_are_cut_and_named(tmp_path):
    video = "Diving/v_Diving_g01_c01"
    path = write_ucf(tmp_path / "dirty.mat", {video: [(0, 5, [WIDE] * 2), (10, 10, [WIDE] * 3)]})
    videos = touch_videos(tmp_path / "videos", ["v_Diving_g01_c01.avi"])
    dataset = load_dataset(format="ucf101_24", annotations=path, videos=videos)
    assert dataset.table[["frame", "end_frame"]].to_numpy().tolist() == [[0, 1], [1, 1], [10, 10]]
    assert dataset.summary["repairs"] == {
        "box_count_differs_from_bounds": ["v_Diving_g01_c01: Diving 0", "v_Diving_g01_c01: Diving 1"]
    }


def test_act(tmp_path):
    videos = {"run/a": [("run", 0, [[0, 0, 320, 240]])], "sit/b": [("sit", 4, [WIDE])]}
    path = write_act(tmp_path / "GT.pkl", videos, splits=[["run/a"], ["sit/b"]])
    assert act.read(path, split=2).rows[["label", "split", "frame", *BOX]].to_numpy().tolist() == [
        ["run", "train", 0, 0, 0, 320, 240],
        ["sit", "test", 4, *WIDE],
    ]
    with pytest.raises(UserError, match="splits 1 to 2, not 3"):
        act.read(path, split=3)


def test_daly(tmp_path):
    videos = {
        "-a": [("Drinking", 1, 3, {2: [0.25, 0, 0.5, 1]}), ("Drinking", 5, 6, {})],
        "b": [("Ironing", 0, 2, {1: [0, 0, 1, 1]})],
    }
    rows = daly.read(write_daly(tmp_path / "daly.pkl", videos, test=["b"], ambiguous=[("-a", 1)]), 1).rows
    assert rows[["video", "split", "ignore", "start", "end", "time", "x1"]].fillna(
        -1
    ).to_numpy().tolist() == [
        ["-a.mp4", "train", False, 1, 3, 2, 0.25],
        ["-a.mp4", "train", True, 5, 6, -1, -1],
        ["b.mp4", "test", False, 0, 2, 1, 0],
    ]


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "daly.pkl").write_bytes(pickle.dumps({"annot": MakesFolder()}))
    with pytest.raises(UserError, match="only plain data"):
        load_dataset(format="daly", annotations=tmp_path / "daly.pkl", videos=tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("format", ["ucf101_24", "act", "daly"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", pickle.dumps({"other": 1})])
def test_a_file_of_another_kind_is_the_users_mistake(tmp_path, format, content):
    (tmp_path / "wrong.pkl").write_bytes(content)
    with pytest.raises(UserError, match=rf"wrong\.pkl: cannot be read in the format '{format}'"):
        load_dataset(format=format, annotations=tmp_path / "wrong.pkl", videos=tmp_path)


def test_both_published_ucf_files_say_the_same(real_data):
    mat, pkl = (
        ucf101_24.read(real_data / "ucf5" / name, 1).rows.sort_values(["video", "instance", "frame"])
        for name in ("finalAnnots.mat", "pyannot.pkl")
    )
    assert mat.reset_index(drop=True).equals(pkl.reset_index(drop=True))
    assert mat.drop_duplicates(["video", "instance"]).split.value_counts().to_dict() == {
        "train": 3143,
        "test": 1315,
    }
    assert (mat.x1.min(), mat.y1.min(), mat.x2.max(), mat.y2.max()) == (0, 0, 319, 239)


def test_published_jhmdb(real_data):
    folder = real_data / "jhmdb"
    dataset = load_dataset(
        format="act", annotations=folder / "JHMDB-GT.pkl", videos=folder / "videos", split=2
    )
    assert (dataset.summary["videos_train"], dataset.summary["videos_test"]) == (658, 270)
    assert (len(dataset.table), dataset.table.label.nunique(), dataset.table.x2.max()) == (31852, 21, 320)
