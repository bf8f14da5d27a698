import hashlib
import json

import pandas as pd
import pytest

from actloc.errors import UserError
from actloc.labels.dataset import load_dataset
from actloc.labels.holdout import held_out
from actloc.labels.table import complete
from annotation_files import touch_videos, write_daly


@pytest.fixture
def load(tmp_path):
    videos = touch_videos(tmp_path / "videos", ["day/a.mp4", "day/b.mov", "c.mp4", "unlabelled.mp4"])

    def load(text, subset=None, **options):
        (tmp_path / "labels.csv").write_text(text)
        if subset is not None:
            options["subset"] = tmp_path / "subset.txt"
            options["subset"].write_text(subset)
        return load_dataset(format="table", annotations=tmp_path / "labels.csv", videos=videos, **options)

    return load


def test_names_become_ids_and_the_rest_is_counted(load, tmp_path):
    text = "video,label,split\na,wave,train\nday/a.mp4,wave,\nb.mov,wave,test\nc,,test\ngone,wave,train\n"
    dataset = load(text, missing="skip")
    assert dataset.table.video.tolist() == ["day/a", "day/a", "day/b", "c"]
    assert dataset.table.split.tolist() == ["train", "train", "test", "test"]
    assert dataset.table.instance[0] != dataset.table.instance[1]
    assert set(dataset.paths) == {"day/a", "day/b", "c"}
    assert dataset.paths["day/b"] == tmp_path / "videos/day/b.mov"
    assert json.loads(json.dumps(dataset.summary)) == {
        "format": "table",
        "annotations_sha256": hashlib.sha256(text.encode()).hexdigest(),
        "videos_annotated": 4,
        "videos_used": 3,
        "videos_train": 1,
        "videos_test": 2,
        "missing_videos": ["gone"],
        "other_files": 1,
        "repairs": {},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,label\nc,w\nday/aa,w", r"row 3: .*day/aa\. Did you mean 'day/a'.*missing: skip"),
        ("video,label,split\na,w,train\nday/a,w,test", "row 3: video 'day/a' is in both"),
        ("video,label\nc,w\n,w", "row 3: the video is not named"),
        ("video,label\n,w", "row 2: the video is not named"),
        ("video,label\n", "holds no labels"),
        ("video,label,frame,x1,y1,x2,y2\nc,w,0,0.1,0.1,0.5,0.9", "fractions"),
    ],
)
def test_mistakes(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_skipping_every_video_is_an_error(load):
    with pytest.raises(UserError, match="not found"):
        load("video,label\ngone,wave", missing="skip")


def test_a_subset_picks_videos_however_each_file_spells_them(load):
    text = "video,label\na,wave\nday/b,wave\nc,wave\ngone,wave"
    assert set(load(text, subset="day/a\n\nb.mov\r\n").paths) == {"day/a", "day/b"}
    with pytest.raises(UserError, match=r"not found.*gone"):
        load(text, subset="c\ngone")
    with pytest.raises(UserError, match=r"subset\.txt: .*unlabelled"):
        load(text, subset="c\nunlabelled")


def test_absent_data_says_where_it_goes_and_where_it_is_published(tmp_path):
    with pytest.raises(UserError, match=r"daly1\.1\.0\.pkl and the videos in .*videos.*thoth\.inrialpes\.fr"):
        load_dataset(format="daly", annotations=tmp_path / "daly1.1.0.pkl", videos=tmp_path / "videos")


def test_daly_videos_may_have_been_downloaded_in_another_container(tmp_path):
    path = write_daly(tmp_path / "daly.pkl", {"-a": [("Drinking", 1, 3, {})]})
    dataset = load_dataset(format="daly", annotations=path, videos=touch_videos(tmp_path, ["-a.webm"]))
    assert list(dataset.paths) == ["-a"]


def test_without_a_split_column_videos_are_held_out(load):
    text = "video,label\na,wave\nb,wave"
    assert sorted(load(text).table.split) == ["test", "train"]
    assert sorted(load(text, holdout=0).table.split) == ["train", "train"]


def labelled(count, classes, **columns):
    rows = pd.DataFrame({"video": [f"clip{i}" for i in range(count)], **columns})
    return complete(rows.assign(label=[f"class{i % classes}" for i in range(count)]))


def test_the_held_out_fifth_survives_new_videos_new_times_and_shuffling():
    before = held_out(labelled(500, 3), 0.2)
    assert 75 < len(before) < 125
    after = held_out(labelled(600, 3, frame=7).sample(frac=1, random_state=0), 0.2)
    assert after & set(labelled(500, 3).video) == before


@pytest.mark.parametrize("share", [0.01, 0.2, 0.99])
def test_every_class_is_on_both_sides_unless_it_has_one_video(share):
    table = labelled(39, 20)
    sides = table.video.isin(held_out(table, share)).groupby(table.label).agg(set).to_dict()
    assert sides.pop("class19") == {False}
    assert all(side == {False, True} for side in sides.values())


def test_groups_stay_together():
    table = labelled(60, 2, group=[f"day{i // 6}" for i in range(60)])
    test = table.video.isin(held_out(table, 0.2))
    assert test.any() and (test.groupby(table.group).nunique() == 1).all()
