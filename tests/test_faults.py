"""Kills, full disks and other runs. After each, the same command gives the undisturbed run's result."""

import errno
import os
import resource
import shutil
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import timm
from timm.models._hub import save_for_hf

import faults
import warm
from actloc import config, models, store
from actloc.demo.clips import write_video
from actloc.errors import UserError, disk_errors
from actloc.labels.formats import sources
from actloc.video import images
from actloc.workflow.locks import lock_job
from actloc.workflow.views import View
from faults import REPORT, TARGET, differences, during, signal_before_writing
from projects import Project, make_clip
from test_tuning import tiny_detr  # noqa: F401

# A file that each stage writes, in their order. Of two outputs it is the second.
STAGES = {
    "fetch": "models/features.json",
    "decode": "timelines/007.h5",
    "truth": "truth.json",
    "detect": "detections/test1.h5",
    "link": "tracks/test1.h5",
    "recall": "recall.json",
    "features": "features/test1.h5",
    "labels": "labels.json",
    "constraints": "constraints.h5",
    "solve": "model.h5",
    "localize": "tubes.csv",
    "evaluate": "map.json",
    "report": "report.html",
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = faults.small_project(tmp_path_factory.mktemp("undisturbed"))
    project.run(REPORT)
    return project


@pytest.fixture(scope="module")
def undisturbed(finished):
    assert (finished.results / "as_labelled/tubes.csv").read_text().count("\n") > 20
    return faults.result(finished)


@pytest.fixture
def disk(tmp_path):
    disk = faults.Disk(tmp_path)
    yield disk
    disk.close()


def remove(project, pattern):
    """In case its job has come before its turn."""
    for path in project.results.rglob(pattern):
        path.unlink()


def assert_none_redone(project, before):
    assert before.items() <= project.caches().items()


def test_a_kill_in_each_stage_in_turn(tmp_path, undisturbed):
    project = faults.small_project(tmp_path)
    for stage, file in STAGES.items():
        remove(project, file)
        victim, before = "job" if stage in ("detect", "solve", "report") else "all", project.caches()
        with during(project, signal_before_writing, file, victim):
            if victim == "job":
                assert stage in (message := project.refusal(REPORT)) and "was killed" in message
            else:
                assert project.attempt(REPORT).returncode == -signal.SIGKILL, stage
        assert list(project.results.rglob("*.partial")), stage
        assert_none_redone(project, before)
    assert project.run(REPORT) == ({"report"}, set())
    assert not differences(project, undisturbed)


def test_a_kill_in_tuning_or_pretraining(tmp_path, tiny_detr):  # noqa: F811
    project = faults.small_project(tmp_path, boxes=True)
    save_for_hf(timm.create_model("test_resnet"), tmp_path / "tower", safe_serialization=True)
    brief = {"steps": 2, "batch": 4}
    project.configure(
        detection={"model": str(tiny_detr), "pixels": 64 * 64},
        tuning=brief | {"frames": 4},
        threads=1,
        pretraining=brief | {"spatial": "tower", "size": 32},
    )
    settings = config.load(project.config).settings("own")
    tuned = View.of(settings, settings, "one_box").tuning_folder
    targets = f"{tuned}/detector.json", "pretraining/motion.safetensors"

    def outcome():
        return [(project.results / target).read_bytes() for target in targets]

    project.run(*targets)
    whole = outcome()
    for folder in (f"{tuned}/detector", "checkpoints"):
        shutil.rmtree(project.results / folder)
    (project.results / targets[1]).unlink()
    with during(project, faults.kill_while_the_detector_is_saved):
        assert project.attempt(targets[0]).returncode == -signal.SIGKILL
    with during(project, signal_before_writing, "pretext.safetensors", "all"):
        assert project.attempt(targets[1]).returncode == -signal.SIGKILL
    project.run(*targets)
    assert outcome() == whole
    assert "resuming after step 2" in (project.results / "logs/pretrain.log").read_text()

    # A run that ends between the two jobs leaves the labels as they were, but not the pixels.
    make_clip(tmp_path / "videos/007.mp4", "squat", 0)
    project.run(f"{tuned}/labels.csv")
    assert project.run(targets[0])[0] == {"tune"}


def test_a_kill_while_the_demo_is_rendered(tmp_path):
    projects = [Project(tmp_path / name, "demo") for name in ("undisturbed", "killed")]
    for project in projects:
        project.folder.mkdir()
        project.setup = [faults.shrink_the_demo]
    with during(projects[1], signal_before_writing, "clip01.mp4", "all"):
        assert projects[1].attempt("truth.csv").returncode == -signal.SIGKILL
    for project in projects:
        project.run("truth.csv")
    assert not differences(projects[1], faults.result(projects[0]))


@pytest.mark.parametrize("file", ["tracks/test1.h5", "as_labelled/model.h5"])
def test_a_run_waits_for_the_jobs_that_a_killed_snakemake_left_working(finished, undisturbed, tmp_path, file):
    (finished.results / file).unlink()
    before = finished.caches()
    with during(finished, signal_before_writing, file, "snakemake"):
        killed = warm.start(finished.folder, finished.arguments(REPORT), setup=finished.setup)
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    (output := tmp_path / "output").touch()
    second = warm.start(finished.folder, finished.arguments(REPORT), output, finished.setup)
    try:
        while "Jobs of an earlier run are still working" not in output.read_text():
            assert second.is_alive(), output.read_text()
            time.sleep(0.05)
    finally:
        os.killpg(killed.pid, signal.SIGCONT)
    second.join()
    assert second.exitcode == 0, output.read_text()
    assert (finished.results / "logs/link-0.log").read_text().count("0 of 6 videos to do") == 1
    assert_none_redone(finished, before)
    assert not differences(finished, undisturbed)


def test_ctrl_c_ends_the_wait_for_a_job_that_is_stuck(finished, tmp_path):
    (output := tmp_path / "output").touch()
    with lock_job(finished.results):
        run = warm.start(finished.folder, finished.arguments(REPORT), output, finished.setup)
        while "squeue" not in output.read_text():
            assert run.is_alive(), output.read_text()
            time.sleep(0.05)
        os.kill(run.pid, signal.SIGINT)
        run.join(60)
        assert run.exitcode == -signal.SIGINT


def test_a_second_run_or_a_dry_run_is_refused_and_another_dataset_is_not(finished, undisturbed):
    finished.configure(datasets={"other": {"videos": "videos", "annotations": "labels.csv"}})
    (finished.results / REPORT).unlink()
    with during(finished, signal_before_writing, REPORT, "all", signal.SIGSTOP):
        first = warm.start(finished.folder, finished.arguments(REPORT), setup=finished.setup)
    try:
        while not list(finished.results.glob("*.partial")):
            assert first.is_alive()
            time.sleep(0.05)
        assert "another run is working in results/own" in finished.refusal(TARGET)
        dry = warm.actloc(finished.folder, [*finished.arguments(REPORT), "-n", "--config", "seed=3"])
        assert "another run is working in results/own" in dry.stdout
        other = warm.actloc(finished.folder, ["run", "--cores", "1", "results/other/truth.csv"])
        assert other.returncode == 0, other.stdout
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    first.join()
    assert first.exitcode == 0
    assert finished.run(REPORT) == (set(), set())
    assert not differences(finished, undisturbed)


def test_a_disk_that_fills_in_each_stage_in_turn_beside_read_only_videos(disk, tmp_path, undisturbed):
    project = faults.small_project(disk.folder)
    project.setup += [disk.enter, partial(faults.make_read_only, tmp_path / "videos")]

    def assert_refused():
        before = project.caches()
        done = project.attempt(REPORT)
        assert done.returncode and "Traceback" not in done.stdout, done.stdout
        assert done.stdout.count("actloc: error: ") == 1, done.stdout
        assert f"error: No space left on the disk at {tmp_path}:" in done.stdout
        assert_none_redone(project, before)
        assert differences(project, undisturbed).isdisjoint(faults.result(project)), "it only looks whole"
        disk.filler.unlink()

    faults.fill(disk.filler)
    assert_refused()
    for stage, file in STAGES.items():
        remove(project, file)
        room = 8192 if stage in ("detect", "features", "solve") else 0  # to fail in the middle of a file
        with during(project, faults.before_step, stage, partial(faults.fill, disk.filler, room)):
            assert_refused()
    before = project.caches()
    project.run(REPORT)
    assert_none_redone(project, before)
    assert not differences(project, undisturbed)


def test_a_disk_that_fills_while_a_video_is_written(disk):
    faults.fill(disk.filler, 4096)
    noise = np.random.default_rng(0).integers(0, 256, (10, 64, 64, 3), np.uint8)
    with pytest.raises(UserError, match="No space left on the disk"), disk_errors():
        write_video(disk.folder / "a.mp4", list(noise))
    assert list(disk.folder.iterdir()) == [disk.filler]


def write_within(path, limit):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        with store.create(path, "test", {"stamp": "whole"}) as file:
            for name in "abc":
                store.put(file, name, np.arange(1000), "numbers")
    except OSError as error:
        assert (error.errno, error.filename, list(path.parent.iterdir())) == (errno.EFBIG, str(path), [])
        return False
    with store.read(path) as file:
        assert all((file[name][:] == np.arange(1000)).all() for name in "abc")
    return True


@pytest.mark.parametrize(
    ("barred", "read"),
    [
        ("exports/b.json", lambda: sources.exports(Path("exports"))),
        ("exports/more", lambda: sources.exports(Path("exports"))),
        ("fps.txt", lambda: images.rate_of(Path("exports"))),
        ("config.yaml", lambda: config.for_run([], {})),
        ("exports/more", lambda: models.locate("exports/more")),
    ],
)
def test_what_the_user_may_not_read_is_not_taken_for_absent(tmp_path, monkeypatch, barred, read):
    def guarded(call, path, *given, **named):
        """Permissions do not bind root, who may be running this."""
        if str(path).endswith(barred):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return call(path, *given, **named)

    monkeypatch.chdir(tmp_path)
    Path("exports/more").mkdir(parents=True)
    for file in "exports/a.json", "exports/b.json", "fps.txt", "config.yaml":
        Path(file).touch()
    for name in "stat", "scandir":
        monkeypatch.setattr(os, name, partial(guarded, getattr(os, name)))
    with pytest.raises(UserError, match=f"{barred}: Permission denied"), disk_errors():
        read()


def test_wherever_a_write_fails_hdf5_leaves_no_file_and_says_why(tmp_path):
    limits = range(0, 32000, 200)
    with ProcessPoolExecutor(1, warm.SERVER) as pool:
        written = list(pool.map(partial(write_within, tmp_path / "a.h5"), limits))
    assert written == [limit >= (tmp_path / "a.h5").stat().st_size for limit in limits]
