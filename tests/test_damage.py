"""Damaged results and videos, and a folder that is moved or read. The tests share one project."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import faults
import warm
from actloc import config, models, store
from actloc.errors import UserError, VideosFailed
from actloc.files import write_json
from actloc.progress import Progress
from actloc.steps import Machine, fetch, runner
from actloc.steps.shard import each_video
from actloc.video import catalog
from actloc.workflow import receipts
from actloc.workflow.inventory import take_inventory
from actloc.workflow.jobs import SOURCE, STEPS, Job
from actloc.workflow.plan import Plan
from faults import REPORT, TARGET, cut_short, differences, during, empty, flip_a_bit, zero_the_middle
from projects import CACHES, CLIPS, Project, make_clip

DAMAGES = (flip_a_bit, cut_short, empty, os.unlink)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = faults.small_project(tmp_path_factory.mktemp("damaged"))
    project.run(REPORT)
    return project


@pytest.fixture(scope="module", autouse=True)
def undisturbed(project):
    return faults.result(project)


def all_caches(*videos):
    return {(kind, video) for kind in CACHES for video in videos}


def test_damage_to_any_one_file_is_noticed(project, undisturbed, monkeypatch):
    monkeypatch.chdir(project.folder)
    requests = [path for path in project.results.glob("jobs/*.json") if path.name != "inventory.json"]
    jobs = [Job.read(request) for request in requests]
    states = {job.request: job.video_state() for job in jobs}

    def stale():
        return [job.step for job in jobs if not receipts.stands(job, states[job.request])]

    assert not stale()
    for name in undisturbed:
        if not (name.endswith(".h5") and name.startswith(CACHES)):
            path, content = project.results / name, (project.results / name).read_bytes()
            for damage in DAMAGES:
                damage(path)
                assert len(stale()) == 1, (name, damage)
                path.write_bytes(content)
    assert project.run(REPORT) == (set(), set())


def test_every_step_says_what_it_writes():
    assert set(receipts.OUTPUTS) == {name for name, step in STEPS.items() if not step.cache}


def test_no_damaged_byte_of_a_cache_is_read(project, tmp_path):
    whole = (project.results / "tracks/007.h5").read_bytes()
    for place in np.random.default_rng(0).choice(range(store.SEAL_LENGTH, len(whole)), 300):
        for content in whole[:place], whole[:place] + bytes([whole[place] ^ 128]) + whole[place + 1 :]:
            (path := tmp_path / f"{len(content)}-{place}.h5").write_bytes(content)
            with pytest.raises(UserError, match=path.name), store.read(path):
                pass


def test_damaged_caches_are_rebuilt_and_no_others(project, undisturbed):
    videos, damaged = cycle(CLIPS), set()
    for kind in CACHES:
        for damage in DAMAGES:
            damage(project.results / kind / f"{(video := next(videos))}.h5")
            damaged.add((kind, video))
    assert project.run(REPORT)[1] == damaged
    assert not differences(project, undisturbed)


def test_damage_to_all_but_the_caches_looks_at_no_pixels(project, undisturbed):
    files = [path for path in project.results.rglob("*.*") if path.is_file() and path.stat().st_size]
    files = [path for path in files if path.suffix != ".h5" or path.stem in ("model", "constraints")]
    for path, damage in zip(sorted(files), cycle(DAMAGES)):
        damage(path)
    assert project.run(REPORT)[1] == set()
    assert not differences(project, undisturbed)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_inventory_or_demo_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.chdir(tmp_path)
    faults.shrink_the_demo(monkeypatch.setattr)
    source = config.load({}).settings("demo").model_dump(include=set(SOURCE))
    memo, footage = tmp_path / "results/demo/jobs/inventory.json", tmp_path / "results/demo/footage"
    whole = take_inventory(source, memo)
    for path in (memo, footage / "labels.csv", footage / "videos/clip00.mp4"):
        content = path.read_bytes()
        damage(path)
        assert take_inventory(source, memo) == whole
        assert path.read_bytes() == content


def test_damage_that_changes_no_date_is_named_and_then_rebuilt(project, undisturbed, monkeypatch):
    monkeypatch.chdir(project.folder)
    flip_a_bit(project.results / "features/test1.h5")
    job = Job.read(project.results / "jobs/features-0.json")
    write_json(job.receipt, {"state": receipts.state(job, job.video_state())})
    assert "features/test1.h5: cannot be read as HDF5 (it is damaged" in project.refusal(TARGET)
    assert project.run(REPORT)[1] == {("features", "test1")}
    assert not differences(project, undisturbed)


def test_a_table_that_is_cut_short_during_a_run_gives_no_score(project, undisturbed):
    (project.results / TARGET).unlink()
    cut = partial(cut_short, project.results / "as_labelled/tubes.csv")
    with during(project, faults.before_step, "evaluate", cut):
        assert "as_labelled/tubes.csv: changed during the run" in project.refusal(TARGET)
    assert project.run(REPORT) == ({"localize", "evaluate", "report"}, set())
    assert not differences(project, undisturbed)


@pytest.mark.parametrize("name", ["tracks/007.h5", "as_labelled/constraints.h5", "as_labelled/model.h5"])
def test_a_file_of_a_newer_format_is_refused_by_name_and_kept(project, name):
    path = project.results / name
    ours = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = store.FORMAT_VERSION + 1
    newer = path.read_bytes()
    assert f"results/own/{name}: has format version {store.FORMAT_VERSION + 1}" in project.refusal(TARGET)
    assert path.read_bytes() == newer
    path.write_bytes(ours)


def test_the_other_videos_pass_every_stage_and_the_corrupt_ones_are_named(tmp_path, undisturbed):
    project = faults.small_project(tmp_path)
    project.configure(shards=2)
    early, late = (tmp_path / f"videos/{video}.mp4" for video in ("007", "test1"))
    whole = {path: path.read_bytes() for path in (early, late)}
    zero_the_middle(early)
    with during(project, faults.before_step, "link", partial(zero_the_middle, late)):
        message = project.refusal(REPORT)
    assert "videos/007.mp4: " in message and "videos/test1.mp4: " in message
    done = all_caches(*CLIPS.keys() - {"007", "test1"}) | {("timelines", "test1"), ("detections", "test1")}
    assert project.caches().keys() == done
    assert not list(project.results.rglob("model.h5"))
    late.write_bytes(whole[late])
    assert project.refusal("truth.csv").startswith("videos/007.mp4: ")
    early.write_bytes(whole[early])
    assert project.run(REPORT)[1] == all_caches(*CLIPS) - done
    assert not differences(project, undisturbed)


def test_a_fault_of_ours_on_one_video_costs_only_that_one(capsys):
    with pytest.raises(VideosFailed, match=r"^b: failed unexpectedly \(ZeroDivisionError") as raised:
        each_video(
            lambda video: print(video, 1 / (video != "b")), Progress("step", dict.fromkeys("abc", 1)), 1
        )
    printed = capsys.readouterr()
    assert list(raised.value.failures) == ["b"] and "c 1.0" in printed.out and "Traceback" in printed.err


def test_a_notebook_may_hold_every_file_open_during_a_run(project, undisturbed):
    with ExitStack() as notebook:
        files = {path: notebook.enter_context(h5py.File(path)) for path in project.results.rglob("*.h5")}
        held = files[project.results / "features/007.h5"]["features"]
        before = held[:]
        project.configure(features={"frames_per_tracklet": 12})
        assert project.run(TARGET)[1] == {("features", video) for video in CLIPS}
        project.configure(features={"frames_per_tracklet": None})
        project.run(REPORT)
        assert (held[:] == before).all()
    assert not differences(project, undisturbed)


def test_a_moved_folder_runs_nothing(project):
    moved = faults.copy_of(project, project.folder.rename(project.folder.with_name("moved here")))
    try:
        assert moved.run(REPORT) == (set(), set())
    finally:
        moved.folder.rename(project.folder)


@pytest.mark.parametrize("options", ["-r", "-a"])
def test_a_copied_folder_redoes_no_video(project, undisturbed, tmp_path, options):
    subprocess.run(["cp", options, project.folder, tmp_path / "copy"], check=True)
    copy = faults.copy_of(project, tmp_path / "copy")
    if options == "-a":  # the videos stay behind, and the other machine's clock was an hour ahead
        shutil.rmtree(copy.folder / "videos")
        copy.configure(datasets={"own": {"videos": str(project.folder / "videos")}})
        for path in copy.results.rglob("*"):
            os.utime(path, (time.time() + 3600,) * 2)
    rules, written = copy.run(REPORT)
    assert "report" in rules and not written
    naming_the_videos = {name for name in undisturbed if name.endswith("map.json") and options == "-a"}
    assert differences(copy, undisturbed) == naming_the_videos
    assert copy.json(TARGET)["ap"] == project.json(TARGET)["ap"]


def test_labels_that_a_run_would_delete_are_refused(project, undisturbed):
    project.configure(datasets={"own": {"annotations": "results/own/truth.csv"}})
    assert "results/own/truth.csv: is under results/" in project.refusal(TARGET)
    project.configure(datasets={"own": {"annotations": "labels.csv"}})
    assert not differences(project, undisturbed)


def test_a_cluster_gets_the_models_that_another_machine_recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(Project.with_clips(tmp_path).folder)
    Path("my/detr").mkdir(parents=True)
    overrides, asked = {"detection": {"model": "my/detr"}, "features": {"model": "a/b"}}, []
    monkeypatch.setattr(models, "locate", lambda *model: asked.append(model))
    monkeypatch.setattr(fetch, "check_detector", lambda **_: "local")
    monkeypatch.setattr(fetch, "check_backbone", lambda **_: "recorded")
    for expected in ([], [("a/b", "recorded")]):
        plan = Plan(config.for_run([], overrides), "own", leads=True)
        requests = [plan.model_request(role) for role in ("detection", "features")]
        plan.download_recorded_models()
        assert asked == expected
        for request in requests:
            runner.perform(Job.read(Path(request)), Machine())
        plan.lock.close()


def test_more_videos_than_the_limit_are_refused(project, monkeypatch):
    monkeypatch.setattr(catalog, "MOST_VIDEOS", len(CLIPS))
    assert len(catalog.find_videos(project.folder / "videos")) == len(CLIPS)
    monkeypatch.setattr(catalog, "MOST_VIDEOS", len(CLIPS) - 1)
    with pytest.raises(UserError, match="videos: has more than 5 videos"):
        catalog.find_videos(project.folder / "videos")


def test_windows_is_refused():
    done = warm.actloc(".", ["--help"], [partial(faults.pretend, "win32")])
    assert done.returncode == 2 and "WSL" in done.stdout


def test_a_corrupt_video_can_be_taken_out(project, undisturbed):
    """Last, as it leaves the project changed."""
    labels = project.labels()
    make_clip(bad := project.folder / "videos/bad.mp4", "squat", 0)
    cut_short(bad)
    project.write_labels(
        pd.concat([labels, pd.DataFrame([{"video": "bad", "label": "squat", "split": "train"}])])
    )
    assert project.refusal(TARGET).startswith("videos/bad.mp4: ")
    bad.unlink()
    project.configure(missing="skip")
    assert project.run(TARGET)[1] == set()
    assert project.json(TARGET)["skipped"]["missing videos"]["names"] == ["bad"]
    assert differences(project, undisturbed) == {"truth.json", TARGET}
