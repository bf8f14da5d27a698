"""What jobs ask a cluster for, and the profile that asks it. `make test-cluster` uses a real Slurm."""

import os
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import one_node
import warm
from actloc import config
from actloc.demo.clips import write_video
from actloc.files import write_json
from actloc.workflow import conda, slurm
from actloc.workflow.costs import cost
from actloc.workflow.jobs import STEPS, Job
from actloc.workflow.resources import Needs
from projects import Project

SETTINGS = config.load({}).settings("demo")
SMALL = SimpleNamespace(rows=1000, classes=5, videos={})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(step, videos=(), settings=SETTINGS):
    return Job(step, 1, "own", "0", STEPS[step].given(settings), {str(path): str(path) for path in videos})


def video(path, frames, side=32):
    write_video(path, np.zeros((frames, side, side, 3), np.uint8))
    return path


def needs(device="auto", clustered=True, shards=1):
    settings = SETTINGS.model_copy(update={"device": device})
    plan = SimpleNamespace(settings=settings, shards=range(shards), inventory=SMALL)
    workflow = SimpleNamespace(
        resource_settings=SimpleNamespace(nodes=9 if clustered else None),
        global_resources={},
        is_main_process=True,
        remote_exec=False,
        non_local_exec=clustered,
    )
    return Needs(lambda _: plan, workflow)


def about(asked):
    write_json(asked.request, {"job": vars(asked)})
    return SimpleNamespace(dataset="own"), SimpleNamespace(request=str(asked.request)), asked.step


def test_every_step_has_a_cost_before_its_inputs_exist():
    imported = config.Imported(detections="a.csv", tracks="b.csv", features="c")
    for step in STEPS:
        found = cost(
            job(step, ["gone.mp4"], SETTINGS.model_copy(update={"imported": imported})), SMALL, 2, False
        )
        assert 100 <= found.megabytes < 8000 and 0 <= found.seconds < 7200, step


def test_longer_videos_take_more_time_and_larger_ones_more_memory(tmp_path):
    short, long = video(tmp_path / "short.mp4", 25), video(tmp_path / "long.mp4", 250)
    large = video(tmp_path / "large.mp4", 2, side=1024)
    (broken := tmp_path / "broken.mp4").write_bytes(b"no video")
    for step in ("decode", "detect", "link", "features"):
        usual, longer, larger = (
            cost(job(step, [one, broken]), SMALL, 2, False) for one in (short, long, large)
        )
        assert longer.seconds > 3 * usual.seconds
        assert longer.megabytes < 1.01 * usual.megabytes < larger.megabytes


def test_a_sample_of_many_videos_stands_for_all(tmp_path):
    first = video(tmp_path / "first.mp4", 25)
    for number in range(100):
        (tmp_path / f"{number}.mp4").hardlink_to(first)
    one, many = (cost(job("detect", some), SMALL, 1, False) for some in ([first], tmp_path.glob("[0-9]*")))
    assert many.seconds == pytest.approx(100 * one.seconds)


def test_training_grows_with_features_classes_and_labels():
    solve = job("solve")
    before = cost(solve, SMALL, 1, False)
    solve.place("features").mkdir(parents=True)
    with solve.cache("features", "sparse").open("wb") as file:
        file.truncate(10**10)
    write_json(job("features").receipt, {})
    features = cost(solve, SMALL, 1, False)
    classes = cost(solve, SimpleNamespace(rows=1000, classes=240, videos={}), 1, False)
    rows = cost(solve, SimpleNamespace(rows=6_000_000, classes=240, videos={}), 1, False)
    assert before.megabytes < features.megabytes < classes.megabytes < rows.megabytes
    assert before.seconds < features.seconds < rows.seconds


def test_each_attempt_doubles_memory_and_time():
    for ask in (needs().megabytes, needs().minutes):
        first, second, third = (ask(*about(job("solve")), 1, attempt) for attempt in (1, 2, 3))
        assert (second, third) == (2 * first, 4 * first)


def test_a_shard_among_others_takes_only_the_threads_that_it_can_use():
    few = about(job("link", ["a.mp4"]))
    assert needs(shards=30).threads(*few) < needs().threads(*few) == SETTINGS.threads
    assert needs(shards=30).threads(*about(replace(job("link", range(99)), part="1"))) == SETTINGS.threads


def test_a_job_keeps_off_gpus_that_it_was_not_given(monkeypatch):
    own = SimpleNamespace(dataset="own")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (needs().device(own), needs().gpu(own, "detect")) == ("cpu", None)
    assert (needs("cuda:1").device(own), needs("cuda:1").gpu(own, "detect")) == ("cuda", 1)
    assert [needs(name, clustered=False).device(own) for name in ("auto", "cuda:1")] == ["auto", "cuda:1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert needs().device(own) == "auto"


def dry_run(project, *options):
    """Each rule's threads and resources."""
    done = warm.actloc(project.folder, ["run", "results/own/full/map.json", "--dry-run", *options])
    assert done.returncode == 0, done.stdout
    blocks = re.findall(r"^(?:local)?rule (\w+):\n((?: .*\n)+)", done.stdout, re.MULTILINE)
    return {rule: dict(re.findall(r"(\w+)(?:=|: )(\w+)", lines)) for rule, lines in blocks}


def test_the_slurm_profile_is_found_and_not_limited_by_this_machine(tmp_path):
    project = Project.with_clips(tmp_path)
    project.configure(threads=500, device="cuda")
    (tmp_path / "default").mkdir()  # not to be taken for our profile
    asked = dry_run(project, "--profile=slurm")
    assert asked["solve"]["threads"] == "500"
    assert {rule for rule, wants in asked.items() if "gpu" in wants} == {"detect", "features"}
    assert all(int(wants["runtime"]) > 0 and int(wants["mem_mb"]) > 0 for wants in asked.values())

    local = dry_run(project, "--resources", "mem_mb=300")
    assert 1 <= int(local["solve"].get("threads", 1)) <= os.cpu_count()
    assert {wants["mem_mb"] for wants in local.values()} == {"300"}


def test_only_this_folders_jobs_on_the_locked_datasets_are_cancelled(tmp_path, monkeypatch):
    queue = [
        f"1|rule_detect_wildcards_park_0_|{tmp_path}",
        f"2|rule_truth_wildcards_park|{tmp_path}",
        f"3|rule_truth_wildcards_park_night|{tmp_path}",
        f"4|rule_truth_wildcards_park|{tmp_path}/other",
        f"5|(null)|{tmp_path}",
    ]
    (tmp_path / "queue").write_text("\n".join(queue))
    for name, script in {"squeue": "cat queue", "scancel": 'echo "$@" > cancelled; : > queue'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    slurm.LOGS.mkdir(parents=True)
    slurm.cancel_orphans(["park"], ["park", "park_night"])
    assert (tmp_path / "cancelled").read_text() == "1 2\n"


def test_the_conda_environment_has_the_declared_libraries_and_this_code():
    conda.environment(leads=True)
    described = yaml.safe_load(Path(conda.environment(leads=True)).read_bytes())
    libraries = " ".join(described["dependencies"][-1]["pip"])
    assert "torch" in libraries and "pytest" not in libraries
    assert (conda.FOLDER / "actloc" / "config.py").samefile(config.__file__)


def test_a_machine_with_a_slurm_config_is_left_alone(tmp_path, monkeypatch):
    (theirs := tmp_path / "slurm.conf").write_text("theirs")
    monkeypatch.setattr(one_node, "CONFIG", theirs)
    monkeypatch.setattr(one_node, "output", pytest.fail)
    with pytest.raises(SystemExit, match="already has a Slurm config"), one_node.slurm({}):
        pass
    assert theirs.read_text() == "theirs"
