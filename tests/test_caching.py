"""What reruns, and what does not. The tests share one project, and each leaves it up to date."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import h5py
import pandas as pd
import pytest

from actloc import config, models
from actloc.workflow import jobs
from actloc.workflow.plan import Plan
from projects import CACHES, CLIPS, Project, make_clip

TARGET = "video_level/map.json"
PIXEL_RULES = {"decode", "detect", "link", "features"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.with_clips(tmp_path_factory.mktemp("my project"))
    assert project.run(TARGET)[1] == {(kind, video) for kind in CACHES for video in CLIPS}
    return project


def videos_of(project):
    return set(project.labels().video)


def test_a_rerun_computes_nothing_even_without_snakemakes_records(project):
    assert project.run(TARGET) == (set(), set())
    shutil.rmtree(project.folder / ".snakemake")
    dry_run = [*project.command(TARGET), "--dry-run", "--config", "seed=3"]
    assert "solve" in subprocess.run(dry_run, cwd=project.folder, capture_output=True, text=True).stdout
    project.configure(threads=1, device="cpu")
    assert project.run(TARGET) == (set(), set())
    project.configure(threads=2)


def test_no_frames_are_dumped(project):
    kinds = {path.suffix for path in (project.folder / "results").rglob("*") if path.is_file()}
    assert kinds <= {".h5", ".json", ".done", ".csv", ".log", ".tsv", ""}
    for path in project.results.rglob("*.h5"):
        with h5py.File(path) as file:
            assert file.attrs["format_version"] == 1
            assert "settings" in file.attrs
            assert all(array.ndim <= 2 and array.attrs["description"] for array in file.values())


def test_spoiling_boxes_and_bounds_leaves_video_level_tubes_and_looks_at_no_pixels(project):
    labels, tubes = project.labels(), (project.results / "video_level/tubes.csv").read_text()
    assert tubes.count("\n") > 20
    train = labels.split == "train"
    spoilt = labels[~train | (labels.frame > 55)].copy()
    spoilt.loc[spoilt.split == "train", ["x1", "y1", "x2", "y2"]] = [1, 1, 9, 9]
    spoilt.loc[spoilt.split == "train", "frame"] -= 50
    project.write_labels(spoilt)
    os.utime(project.folder / "labels.csv", (0, 0))  # as when an older copy is put back
    rules, written = project.run(TARGET)
    assert {"truth", "solve"} <= rules
    assert not rules & PIXEL_RULES and not written
    assert (project.results / "video_level/tubes.csv").read_text() == tubes
    project.write_labels(labels)
    project.run(TARGET)


def test_a_new_level_an_experiment_or_a_solver_setting_looks_at_no_pixels(project):
    project.configure(solver={"tolerance": 2e-5}, experiments={"other": {"seed": 2}})
    rules, written = project.run(TARGET)
    assert (rules, written) == ({"solve", "localize", "evaluate"}, set())
    rules, written = project.run("one_box@other/map.json")
    assert (rules, written) == ({"labels", "constraints", "solve", "localize", "evaluate"}, set())
    assert project.json("one_box@other/map.json")["seed"] == 2


def test_only_new_changed_and_damaged_videos_are_processed(project):
    boxes = make_clip(project.folder / "videos/new.mp4", "squat", 20)
    new = boxes.assign(video="new", label="squat", instance="0", split="train")
    project.write_labels(pd.concat([project.labels(), new]))
    changed = project.folder / "videos/007.mp4"
    dates = changed.stat().st_atime_ns, changed.stat().st_mtime_ns
    make_clip(changed, "squat", 21)
    os.utime(changed, ns=dates)
    (project.folder / "videos/test1.mp4").touch()
    (project.results / "tracks/test2.h5").unlink()
    damaged = project.results / "features/-dash.h5"
    damaged.write_bytes(damaged.read_bytes()[:3000])
    project.configure(shards=2)
    rules, written = project.run(TARGET)
    expected = {(kind, video) for kind in CACHES for video in ("new", "007")}
    assert written == expected | {("tracks", "test2"), ("features", "-dash")}
    assert "solve" in rules
    project.configure(shards=None)


def test_a_setting_reruns_its_stage_and_what_follows(project):
    project.configure(tracking={"max_tracks": 3})
    _, written = project.run(TARGET)
    assert written == {(kind, video) for kind in ("tracks", "features") for video in videos_of(project)}


def test_a_model_is_known_by_its_content(project):
    folder = project.folder / "model"
    folder.mkdir()
    for file in models.locate(config.defaults()["features"]["model"]).iterdir():
        (folder / file.name).symlink_to(file.resolve())
    project.configure(features={"model": "model"})
    target, all_features = "jobs/features-0.done", {("features", video) for video in videos_of(project)}
    assert project.run(target)[1] == all_features
    folder = folder.rename(project.folder / "moved")
    project.configure(features={"model": "moved"})
    assert project.run(target)[1] == set()
    described = (folder / "preprocessor_config.json").read_text()
    (folder / "preprocessor_config.json").unlink()
    (folder / "preprocessor_config.json").write_text(described.replace("0.485", "0.5"))
    assert project.run(target)[1] == all_features


def test_a_new_step_version_reruns_that_step_and_what_follows(project, monkeypatch):
    project.run("jobs/link-0.done")
    monkeypatch.chdir(project.folder)
    monkeypatch.setitem(jobs.STEPS, "link", replace(jobs.STEPS["link"], version=99))
    plan = Plan(config.load(project.config), "own", leads=True)
    requests = {step: plan.shard_inputs(step, "0")["request"] for step in ("decode", "detect", "link")}
    plan.lock.close()
    assert list(plan.stale.values()) == [False, False, True]
    before = project.caches()
    for request in (requests["link"], "results/own/jobs/features-0.json"):
        subprocess.run([*project.command()[:3], "step", request], check=True)
    assert {kind for (kind, video), date in project.caches().items() if before[kind, video] != date} == {
        "tracks",
        "features",
    }


def test_a_killed_run_loses_only_the_videos_in_flight(project):
    project.run(TARGET)
    tubes = (project.results / "video_level/tubes.csv").read_text()
    shutil.rmtree(project.results / "detections")
    running = subprocess.Popen(
        project.command(TARGET), cwd=project.folder, start_new_session=True, stderr=subprocess.DEVNULL
    )
    while (
        not list(project.results.glob("logs/detect-0.log")) or not (project.results / "detections").exists()
    ):
        assert running.poll() is None
        time.sleep(0.01)
    while not any(kind == "detections" for kind, _ in project.caches()):
        assert running.poll() is None
        time.sleep(0.01)
    os.killpg(running.pid, signal.SIGSTOP)
    assert "another run is working in results/own" in project.refusal(TARGET)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    finished = {video for kind, video in project.caches() if kind == "detections"}
    assert finished < videos_of(project)
    assert project.run(TARGET)[1] == {("detections", video) for video in videos_of(project) - finished}
    assert not list(project.results.rglob("*.partial"))
    assert (project.results / "video_level/tubes.csv").read_text() == tubes
