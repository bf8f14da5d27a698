import subprocess
import sys

import pytest

from actloc.errors import UserError
from actloc.video.catalog import find_videos, resolve
from annotation_files import touch_videos


def test_ids_are_paths_without_extension(tmp_path):
    touch_videos(tmp_path, ["a.MP4", "day 1/-b (2).take.mov", "notes.txt", "._a.mp4", ".trash/c.mp4"])
    assert find_videos(tmp_path) == {
        "a": tmp_path / "a.MP4",
        "day 1/-b (2).take": tmp_path / "day 1/-b (2).take.mov",
    }


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    videos = touch_videos(tmp_path / "videos", ["a.mp4"])
    (videos / "linked").symlink_to(touch_videos(tmp_path / "elsewhere", ["b.mkv"]))
    (videos / "circle").symlink_to(videos)
    (videos / "broken.mp4").symlink_to(tmp_path / "gone.mp4")
    assert set(find_videos(videos)) == {"a", "linked/b"}


@pytest.mark.parametrize(
    "name",
    ["day/café", "day/café.mp4", "café", "café.AVI", "day\\café.mp4", "/disk/day/café.mp4", "cafe\u0301"],
)
def test_spellings_of_one_video(name):
    assert resolve([name], ["day/café", "other"], "labels.csv") == {name: "day/café"}


def test_an_id_beats_a_base_name():
    assert resolve(["a"], ["day/a", "a"], "labels.csv") == {"a": "a"}


def test_a_base_name_in_two_folders_is_ambiguous():
    with pytest.raises(UserError, match="'a' could be one/a or two/a"):
        resolve(["a"], ["one/a", "two/a"], "labels.csv")


def test_videos_of_other_folders_are_not_mistaken_for_it():
    assert resolve(["one/a", "two/a"], ["a"], "labels.csv") == {}
    assert resolve(["one/a"], ["two/a"], "labels.csv") == {}


def test_two_files_with_one_id_are_told_apart_by_file_name_only(tmp_path):
    found = find_videos(touch_videos(tmp_path, ["a.mp4", "a.avi", "b.mp4"]))
    assert resolve(["a.avi", "b"], found, "labels.csv") == {"a.avi": "a.avi", "b": "b"}
    with pytest.raises(UserError, match=r"a\.avi or a\.mp4"):
        resolve(["a"], found, "labels.csv")


def test_what_the_workflow_imports_at_each_start_needs_no_numpy():
    code = "import sys, actloc.video.catalog, actloc.labels.names; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
