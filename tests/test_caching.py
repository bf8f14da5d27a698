"""What reruns, and what does not. The tests share one project, and each leaves it up to date."""

import os
import selectors
import shutil
import socket
from dataclasses import replace

import h5py
import huggingface_hub.constants
import pandas as pd
import pytest

import warm
from actloc import config, models, store
from actloc.workflow import jobs
from actloc.workflow.plan import Plan
from projects import CACHES, CLIPS, TINY_BACKBONE, Project, make_clip

TARGET = "video_level/map.json"
PIXEL_RULES = {"decode", "detect", "link", "features"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.with_clips(tmp_path_factory.mktemp("my project"))
    project.use_tiny_backbone()
    assert project.run(TARGET)[1] == {(kind, video) for kind in CACHES for video in CLIPS}
    return project


def videos_of(project):
    return set(project.labels().video)


def test_a_rerun_computes_nothing_even_without_snakemakes_records(project):
    assert project.run(TARGET) == (set(), set())
    shutil.rmtree(project.folder / ".snakemake")
    dry_run = [*project.arguments(TARGET), "--dry-run", "--config", "seed=3"]
    assert "solve" in warm.actloc(project.folder, dry_run).stdout
    project.configure(threads=1, device="cpu")
    assert project.run(TARGET) == (set(), set())
    project.configure(threads=2)


def test_no_frames_are_dumped(project):
    kinds = {path.suffix for path in (project.folder / "results").rglob("*") if path.is_file()}
    assert kinds <= {".h5", ".json", ".done", ".csv", ".log", ".tsv", ""}
    for path in project.results.rglob("*.h5"):
        with h5py.File(path) as file:
            assert file.attrs["format_version"] == store.FORMAT_VERSION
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


def test_a_model_is_known_by_its_content_and_a_backbone_by_its_source(project):
    folder = project.folder / "model"
    folder.mkdir()
    (folder / "weights.npy").write_text("1")
    project.configure(features={"model": "model"})
    target, all_features = "jobs/features-0.done", {("features", video) for video in videos_of(project)}
    assert project.run(target)[1] == all_features
    folder = folder.rename(project.folder / "moved")
    project.configure(features={"model": "moved"})
    assert project.run(target)[1] == set()
    (folder / "weights.npy").write_text("2")
    assert project.run(target)[1] == all_features
    (project.folder / "tiny.py").write_text(TINY_BACKBONE.replace("(3, 4)", "(3, 5)"))
    assert project.run(target)[1] == all_features


def test_a_hub_models_folder_is_known_by_its_content(tmp_path):
    revisions = []
    for name, text in [("a", "{}"), ("b", "{}"), ("c", "{ }")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "preprocessor_config.json").write_text(text)
        revisions.append(models.revision_of(str(tmp_path / name), tmp_path / name))
    assert revisions[0] == revisions[1] != revisions[2]


def test_a_model_downloads_though_the_user_would_wait_for_years(tmp_path, monkeypatch):
    def download(*_, local_files_only, **__):
        if not local_files_only:
            with selectors.DefaultSelector() as selector, socket.socket() as answering:
                selector.register(answering, selectors.EVENT_WRITE)
                selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)  # as the HTTP client waits
            for name in ("config.json", "model.safetensors"):
                (tmp_path / name).touch()
        return tmp_path

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert models.locate("owner/name") == tmp_path


def test_experiments_share_caches_up_to_the_first_stage_that_differs(project):
    long = {"features": {"frames_per_tracklet": 12}}
    project.configure(experiments={"long": long, "long2": long | {"seed": 2}})
    _, written = project.run(TARGET, "video_level@long/map.json", "video_level@long2/map.json")
    [variant] = {folder for folder, _ in written}
    assert variant.startswith("features+")
    assert "video_level@long (2 seeds)" in project.output
    with h5py.File(project.results / variant / "007.h5") as file:
        assert (file["end_frame"][:] - file["start_frame"][:]).max() == 11
    project.configure(experiments={"a": long})
    assert project.run("video_level@a/model.h5") == ({"labels", "constraints", "solve"}, set())


def test_own_detections_tracks_and_features_rerun_only_what_follows_for_the_videos_that_changed(project):
    boxes, videos = project.labels().assign(track="actor"), videos_of(project)
    table, features = project.folder / "boxes.csv", project.folder / "own"
    boxes.to_csv(table, index=False)
    for video in videos:
        (features / video).parent.mkdir(exist_ok=True, parents=True)
        with h5py.File(features / f"{video}.h5", "w") as file:
            file.update(features=[[len(video), 1]], start_frame=[0], end_frame=[74])
    tracked = {"tracks": "boxes.csv", "features": "own"}
    project.configure(
        experiments={"d": {"imported": {"detections": "boxes.csv"}}, "t": {"imported": tracked}}
    )

    def written():
        rules, caches = project.run("video_level@d/constraints.h5", "video_level@t/constraints.h5")
        assert "detect" not in rules
        return sorted((folder.partition("+")[0], video) for folder, video in caches)

    kinds = ["detections", "features", "features", "tracks", "tracks"]
    assert written() == sorted((kind, video) for kind in kinds for video in videos)
    boxes.loc[boxes.video == "007", "x1"] += 1
    boxes[::-1].to_csv(table, index=False)
    with h5py.File(features / "test1.h5", "a") as file:
        file["features"][0, 0] = 9
    before = table.read_bytes()
    assert written() == sorted([("features", "test1"), *((kind, "007") for kind in kinds)])
    assert table.read_bytes() == before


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
        assert warm.actloc(project.folder, ["step", request]).returncode == 0
    assert {kind for (kind, video), date in project.caches().items() if before[kind, video] != date} == {
        "tracks",
        "features",
    }
