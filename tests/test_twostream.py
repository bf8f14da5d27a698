import os
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from timm.models._hub import save_for_hf

import warm
from actloc import config, store
from actloc.config import Features
from actloc.demo.clips import write_video
from actloc.errors import UserError
from actloc.labels.table import complete
from actloc.tubes import Tubes
from actloc.twostream import clips, flow, heads, loop, pretext
from actloc.twostream.comparison import compare
from actloc.twostream.examples import Examples, Labelled, apart_from_test, labelled
from actloc.twostream.footage import write_frames
from actloc.twostream.recognition import VIEWS, fine_tune
from actloc.twostream.spatial import SpatialTower, revision_of
from actloc.twostream.stored import Footage, Stretch
from actloc.twostream.stream import MotionStream
from actloc.twostream.tower import MotionTower, load_tower, save_weights
from actloc.video.decode import decode
from projects import Project, make_clip

CPU, SIZE = torch.device("cpu"), 16


class MeanColour:
    size = 8

    def __call__(self, frames):
        return frames.mean(axis=(1, 2), dtype="f4"), frames[:, ::4, ::4].astype("f2")


def stored(path, frames, shots=None):
    with store.create(path, "footage", {"stamp": path.name}) as file:
        write_frames(file, iter(frames), len(frames), (28, 21), MeanColour())
        file["shots"] = shots or [[0, len(frames) - 1]]
    return Footage.at(path)


def counting(path, count, shots=None):
    """Each frame's brightness is its number."""
    return stored(
        path, np.arange(count, dtype=np.uint8)[:, None, None, None] + np.zeros((21, 28, 3), "u1"), shots
    )


def sliding(path, upright, seed):
    """Stripes that drift. Their colour tells which way they lie."""
    phase = np.random.default_rng(seed).random() * 6 + np.arange(30)[:, None, None] / 6
    wave = 100 + 90 * np.sin(phase + np.indices((21, 28))[int(upright)] / 2)
    return stored(path, (wave[..., None] * [1, 0.5, upright]).astype(np.uint8))


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stripes")
    return [sliding(folder / f"{seed}.h5", seed % 2, seed) for seed in range(8)]


@pytest.mark.parametrize("count", [1, 4, 6, 23, 250])
def test_clips_are_evenly_spaced_inside_their_stretch_with_the_still_at_their_centre(tmp_path, count):
    first, footage, random = count // 10, counting(tmp_path / "a.h5", count), np.random.default_rng(0)
    found = clips.drawn([Stretch(footage, first, count - 1)] * 200, SIZE, random)
    shown = found.frames[:, :, 0, 0].astype(int)
    assert (shown == found.numbers).all()
    assert (shown.min(), shown.max()) == pytest.approx((first, count - 1), abs=count // 50)
    assert first <= shown.min() <= shown.max() < count
    assert np.ptp(shown, axis=1).max() == min(65, (count - first - 1) // 5 * 5 or count - 1)
    assert count < 6 or not np.diff(shown, 2).any()
    stills = pretext.Questions([footage] * 200, found, random).vectors[:, 0]
    assert np.abs(stills - shown.mean(axis=1)).max() <= 9


def test_a_cell_is_asked_about_the_place_that_it_shows(tmp_path):
    rows, columns = np.indices((21, 28))
    ramp = 4 * columns + 2 * rows
    footage = stored(tmp_path / "a.h5", np.tile(ramp.astype("u1")[..., None], (8, 1, 1, 3)))
    found = clips.drawn([Stretch(footage, 0, 7)] * 50, SIZE, np.random.default_rng(0))
    shown = found.frames[:, 0].reshape(50, 4, 4, 4, 4).mean(axis=(2, 4))
    grids = torch.tensor(cv2.resize(ramp.astype("f4"), (14, 14))).expand(50, 14, 14)[..., None]
    asked = heads.under_cells(grids, torch.from_numpy(found.crops), 4)[..., 0].numpy()
    assert np.abs(asked - shown).max() < 0.6
    assert 10 < (found.crops[:, 0] > found.crops[:, 2]).sum() < 40


def texture(height, width, seed):
    return cv2.resize(
        np.random.default_rng(seed).integers(0, 255, (height // 6, width // 6), "u1"), (width, height)
    )


def test_a_movement_is_asked_as_the_clip_shows_it_and_without_the_cameras(tmp_path):
    wall, patch = texture(144, 240, 0), texture(72, 72, 1)
    frames = np.stack([wall[:, number : number + 192] for number in range(12)])  # the scene drifts left
    for number, frame in enumerate(frames):
        frame[30 + number : 102 + number, 60:132] = patch  # and the patch goes down
    footage = stored(tmp_path / "a.h5", frames[..., None].repeat(3, axis=3))
    crops = np.array([[0, 0, 1, 1], [1, 0, 0, 1], [0.1, 0, 0.9, 1], [0, 0, 1, 1]], np.float32)
    numbers = np.array([[0, 2, 4, 6, 8, 10]] * 3 + [[10, 8, 6, 4, 2, 0]])
    asked = pretext.Questions(
        [footage] * 4, clips.Clips(np.zeros((4, 6, 1, 1)), numbers, crops), np.random.default_rng(0)
    )
    moved = heads.against_camera(torch.from_numpy(asked.movements), torch.from_numpy(crops), 9).numpy()
    by_frame = np.array([[1, 1], [-1, 1], [1.25, 1], [1, 1]]) / [192, 144]
    expected = np.diff(asked.clips.numbers)[..., None] * by_frame[:, None]
    assert moved[:, 4, 4] == pytest.approx(expected, rel=0.15)
    assert np.abs(moved[:, 0, 1]).max() < 0.002


def test_travel_may_wrap_around():
    odometer, wall = flow.Odometer(), texture(144, 168, 0)
    odometer.travel[:] = np.iinfo(np.int16).min + 100
    travel = np.stack([odometer.after(wall[:, left : left + 144]) for left in (0, 2, 4)])
    assert np.median(travel[-1, ..., 0]) > 0
    assert np.median(flow.movements(travel[None]), axis=(0, 1, 2, 3)) == pytest.approx(
        [-2 / 144, 0], abs=1e-3
    )


def test_a_still_scene_is_shaken_half_of_the_time_and_shown_in_other_tones(tmp_path):
    footage = stored(tmp_path / "a.h5", np.tile(texture(24, 30, 0)[..., None], (8, 1, 1, 3)))
    stretches = [Stretch(footage, 0, 7)] * 200
    assert not np.diff(clips.drawn(stretches, 48, np.random.default_rng(0)).frames, axis=1).any()
    shaken = np.diff(clips.disturbed(stretches, 48, np.random.default_rng(0)).frames, axis=1).any(
        axis=(1, 2, 3)
    )
    assert shaken.mean() == pytest.approx(0.5, abs=0.1)
    plain = Stretch(stored(tmp_path / "b.h5", np.full((8, 21, 28, 3), 50, np.uint8)), 0, 7)
    tones = clips.disturbed([plain] * 200, SIZE, np.random.default_rng(0)).frames.reshape(200, -1)
    assert not np.ptp(tones, axis=1).any()
    assert [np.mean(tones == level) for level in (50, 205)] == pytest.approx([0.25, 0.25], abs=0.1)


def test_the_views_of_a_stretch_begin_at_its_centre_and_cover_it(tmp_path):
    stretch = Stretch(counting(tmp_path / "a.h5", 201), 0, 200)
    views = [clips.viewed([stretch], SIZE, view) for view in range(VIEWS)]
    crops, times = np.vstack([one.crops for one in views]), [one.numbers.mean() for one in views]
    assert (times[0], *crops[0]) == pytest.approx([100, 0.1625, 0.1625, 0.8375, 0.8375])
    assert np.histogram(times, 4, (20, 180))[0].min() >= 6
    assert np.mean(crops[:, 0] > crops[:, 2]) == pytest.approx(0.5, abs=0.1)


def test_only_lessons_run_clips_backwards_and_they_train_every_layer(stripes):
    pool = pretext.Pool.of(stripes, SIZE)
    lesson, exam = pool.lesson(200, np.random.default_rng(0)), next(pool.exam())
    for asked, share in ((lesson, 0.5), (exam, 0)):
        steps = np.diff(asked.clips.numbers[asked.answers.diagonal() == 0])
        assert not np.ptp(steps, axis=1).any()
        assert np.mean(steps < 0) == pytest.approx(share, rel=0.3)
    network = heads.PretextNetwork(SIZE, 3, 3)
    lesson.answered(network)[1].backward()
    assert all(weights.grad.any() for weights in network.parameters())


def test_the_four_classes_are_what_was_done_and_weigh_the_same(tmp_path):
    videos = [counting(tmp_path / f"{name}.h5", 100, [[0, 49], [50, 52], [53, 99]]) for name in "abc"]
    pool, random = pretext.Pool.of(videos, SIZE), np.random.default_rng(0)
    assert {(one.first, one.last) for one in pool.stretches} == {(0, 49), (53, 99)}
    stretches = pool.stretches * 4
    asked = pretext.Questions(
        [one.footage for one in stretches], clips.drawn(stretches, SIZE, random), random
    )
    backwards = (np.diff(asked.clips.frames[:, :, 0, 0].astype(int)) < 0).sum(axis=1)
    owners = np.tile([0, 0, 1, 1, 2, 2], 4)
    assert (asked.answers == 2 * backwards[:, None] + (owners[:, None] != owners)).all()
    assert np.bincount(asked.answers.ravel(), asked.weights.ravel()) == pytest.approx([0.25] * 4)
    with pytest.raises(UserError, match="needs two videos"):
        pretext.Pool.of(videos[:1], SIZE)


def test_differences_forget_brightness_and_nearly_all_contrast():
    frames = np.random.default_rng(0).integers(0, 100, (2, 6, 8, 8), np.uint8)
    stack, steps = clips.differences(frames, CPU).numpy(), np.diff(frames.astype(float), axis=1)
    assert (np.sign(stack) == np.sign(steps)).all()
    assert clips.differences(2 * frames + 30, CPU).numpy() == pytest.approx(stack, rel=0.05)
    assert not clips.differences(np.full_like(frames, 7), CPU).any()


def test_the_published_size_gives_alexnet_and_weights_keep_their_size(tmp_path):
    with torch.device("meta"):
        shapes = [tuple(one.shape) for one in MotionTower(227).parameters() if one.ndim > 1]
    assert shapes == [
        *[(96, 5, 11, 11), (256, 96, 5, 5), (384, 256, 3, 3), (384, 384, 3, 3), (256, 384, 3, 3)],
        *[(4096, 256 * 6 * 6), (4096, 4096), (128, 4096)],
    ]
    tower, stacks = MotionTower(21).eval(), torch.randn(2, 5, 21, 21)
    save_weights(tower, tmp_path / "motion.safetensors")
    assert torch.equal(load_tower(tmp_path / "motion.safetensors")(stacks), tower(stacks))
    save_weights(torch.nn.Linear(1, 1), tmp_path / "other.safetensors")
    with pytest.raises(UserError, match="holds no motion tower"):
        load_tower(tmp_path / "other.safetensors")


def test_both_tasks_are_learnt_and_hold_on_other_videos(stripes, monkeypatch):
    monkeypatch.setattr(loop, "POINTS", 1)
    monkeypatch.setattr(pretext, "FLOW_WEIGHT", 0)  # all the stripes move as one, so their flow is noise
    seen, unseen = (pretext.Pool.of(videos, SIZE) for videos in (stripes[:6], stripes[6:]))
    network, _ = pretext.pretrain(seen, 16, loop.Schedule("", 500, 3e-3, 0), CPU)
    marks = pretext.marks(network, unseen.exam(128))
    assert min(marks["order"], marks["match"]) > 0.8
    training, test = (Examples(pool.stretches, np.arange(len(pool.stretches)) % 2) for pool in (seen, unseen))
    before = network.motion.convolutions[0].weight.clone()
    model, _ = fine_tune(network.motion, 2, training, test, 8, loop.Schedule("", 30, 3e-3, 0), CPU)
    assert model.chances(test.stretches).argmax(axis=1).tolist() == [0, 1]
    assert torch.equal(network.motion.convolutions[0].weight, before)
    assert not torch.equal(model.tower.convolutions[0].weight, before)


def wandering(path, seed, way, frames=12):
    """A patch that moves over a wall."""
    wall, patch = texture(48, 48, 2 * seed), texture(18, 18, 2 * seed + 1)
    pictures = np.tile(wall, (frames, 1, 1))
    for number, picture in enumerate(pictures):
        left, top = 15 + (number - frames // 2) * np.array(way)
        picture[top : top + 18, left : left + 18] = patch
    with store.create(path, "footage", {"stamp": path.name}) as file:
        write_frames(file, iter(pictures[..., None].repeat(3, axis=3)), frames, (48, 48), MeanColour())
        file["shots"] = [[0, frames - 1]]
    return Footage.at(path)


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    """Going left and right by turns."""
    folder = tmp_path_factory.mktemp("patches")
    return [wandering(folder / f"{seed}.h5", seed, [seed % 2 * 2 - 1, 0]) for seed in range(16)]


def test_the_flow_is_learnt_and_holds_on_other_videos(patches, monkeypatch):
    monkeypatch.setattr(loop, "POINTS", 1)
    seen, unseen = (pretext.Pool.of(videos, 24) for videos in (patches[:12], patches[12:]))
    network, _ = pretext.pretrain(seen, 16, loop.Schedule("", 300, 1e-2, 0), CPU)
    asked = next(unseen.exam())
    maps, _ = network.motion.last_maps(clips.differences(asked.clips.frames, CPU))
    error = network.flow_error(maps, torch.from_numpy(asked.movements), torch.from_numpy(asked.clips.crops))
    assert error < 0.8
    assert pretext.marks(network, unseen.exam(256))["order"] > 0.7


def test_classes_that_mirror_each_other_are_told_apart(patches, monkeypatch):
    monkeypatch.setattr(loop, "POINTS", 1)
    torch.manual_seed(0)
    training, test = (
        Examples([Stretch(one, 0, 11) for one in videos], np.arange(len(videos)) % 2)
        for videos in (patches[:12], patches[12:])
    )
    model, _ = fine_tune(MotionTower(24), 2, training, test, 16, loop.Schedule("", 200, 3e-3, 0), CPU)
    assert model.chances(test.stretches)[range(4), test.labels].min() > 0.7


def test_a_killed_run_resumes_and_ends_as_a_whole_one_does(stripes, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 0)
    monkeypatch.setattr(loop, "POINTS", 2)
    pool, real, calls = pretext.Pool.of(stripes, SIZE), pretext.Questions.answered, []

    def run(name):
        return pretext.pretrain(pool, 4, loop.Schedule("", 6, 1e-3, 0, tmp_path / name), CPU)

    def dying(questions, network):
        calls.extend([None] * network.training)
        if len(calls) == 5 and network.training:
            raise KeyboardInterrupt
        return real(questions, network)

    whole, history = run("whole.h5")
    monkeypatch.setattr(pretext.Questions, "answered", dying)
    with pytest.raises(KeyboardInterrupt):
        run("killed.h5")
    resumed, resumed_history = run("killed.h5")
    assert len(calls) == 7
    assert resumed_history.curve == history.curve
    assert all(map(torch.equal, whole.state_dict().values(), resumed.state_dict().values(), strict=True))

    (tmp_path / "killed.h5").write_bytes((tmp_path / "killed.h5").read_bytes()[:-100] + bytes(100))
    assert run("killed.h5")[1].curve == history.curve
    assert len(calls) == 7 + 6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_learns_and_resumes_and_a_cpu_agrees_with_it(patches, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "POINTS", 1)
    gpu, (seen, unseen) = torch.device("cuda"), (pretext.Pool.of(patches[at::2], 24) for at in (0, 1))
    pretext.pretrain(seen, 16, loop.Schedule("", 150, 1e-2, 0, tmp_path / "state.h5"), gpu)
    network, history = pretext.pretrain(seen, 16, loop.Schedule("", 300, 1e-2, 0, tmp_path / "state.h5"), gpu)
    assert [point["step"] for point in history.curve] == [150, 300]
    on_gpu, on_cpu = (pretext.marks(network.to(device), unseen.exam(256)) for device in (gpu, CPU))
    assert on_gpu["order"] > 0.7
    assert on_gpu == pytest.approx(on_cpu, rel=0.03)
    examples = Examples([Stretch(one, 0, 11) for one in patches], np.arange(len(patches)) % 2)
    model, _ = fine_tune(network.motion, 2, examples, examples, 16, loop.Schedule("", 200, 3e-3, 0), gpu)
    chances = model.chances(examples.stretches)
    assert chances.argmax(axis=1).tolist() == examples.labels.tolist()
    assert chances == pytest.approx(model.cpu().chances(examples.stretches), abs=0.02)


@pytest.mark.parametrize("ahead", [0, 2, 9])
def test_prefetched_batches_come_in_order(ahead):
    assert list(loop._prefetched(str, range(3, 8), ahead)) == list("34567")


def test_no_copy_or_namesake_of_a_test_video_is_pretrained_on():
    def videos(**stamps):
        return {name.replace("_", "/"): SimpleNamespace(stamp=stamp) for name, stamp in stamps.items()}

    kept, left_out = apart_from_test(
        videos(a_one="1", b_one="2", leak="9"),
        videos(u_copy="9", u_ONE="3", u_new="4", u_again="1"),
        videos(c_one="9"),
    )
    assert list(kept) == ["a/one", "b/one", "u/new"]
    assert list(left_out.values()) == [["leak", "u/copy"], ["u/ONE"]]


def test_every_kind_of_label_gives_its_stretch():
    rows = [
        {"video": "a", "label": "x", "start_frame": 10, "end_frame": 30},
        {"video": "a", "label": "x", "start_frame": 10, "end_frame": 30, "instance": "beside"},
        {"video": "a", "label": "y", "frame": 180},
        {"video": "a", "label": "y", "start_frame": 50, "end_frame": 60, "ignore": 1},
        {"video": "b", "label": "y"},
        {"video": "c", "label": "x"},
        {"video": "c", "label": "y"},
        {"video": "d", "label": ""},
        {"video": "T", "label": "x"},
        {"video": "t", "label": "y", "start_frame": 90, "end_frame": 199, "frame": 100, "bounds": "within"},
        {"video": "t", "label": "z", "start_frame": 0, "end_frame": 9},
    ]
    truth = complete(
        pd.DataFrame([row | {"split": "test" if row["video"] == "t" else "train"} for row in rows])
    )
    footage = {video: SimpleNamespace(frames=200, stamp=video.lower()) for video in "abcdtT"}
    data = labelled(truth, footage)
    assert [one[1:] for one in data.training.stretches] == [(10, 30), (145, 199), (0, 199)]
    assert (data.classes, data.training.labels.tolist()) == (["x", "y"], [0, 1, 1])
    assert [one[1:] for one in data.test.stretches] == [(90, 135)]
    assert list(map(len, data.left_out.values())) == [1, 2, 1]
    with pytest.raises(UserError, match="two classes"):
        labelled(truth[truth.label == "y"], footage)


def test_accuracy_by_seed_class_and_stream():
    data = Labelled(["x", "y"], Examples([], np.array([0, 0, 1])), Examples([], np.array([0, 0, 0, 1])), {})
    says_x, right = np.tile([0.6, 0.4], (4, 1)), np.eye(2)[data.test.labels] * 0.8 + 0.1
    found = compare(data, {"random": [says_x, 1 - says_x], "pretrained": [right, says_x]}, [right, 1 - right])
    assert found["motion"] == {"random": [0.75, 0.25], "pretrained": [1, 0.75]}
    assert found["two_stream"] == {"random": [1, 0], "pretrained": [1, 0]}
    assert found["by_class"]["x"]["motion"] == {"random": [1, 0], "pretrained": [1, 1]}
    assert found["rare_classes"]["names"] == ["y"]
    assert found["rare_classes"]["motion"] == {"random": [0, 1], "pretrained": [1, 0]}


def test_a_torchvision_model_loses_its_last_layer_and_its_file_runs_no_code(tmp_path, monkeypatch):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    name, model = "shufflenet_v2_x0_5", torchvision.models.shufflenet_v2_x0_5()
    path = tmp_path / "hub" / "checkpoints" / "shufflenetv2_x0.5-f707e7126e.pth"
    path.parent.mkdir(parents=True)
    torch.save({"conv1.0.weight": Folder()}, path)
    with pytest.raises(UserError, match="something other than weights"):
        revision_of(name)
    assert not (tmp_path / "made").exists()
    for other in [], torch.nn.Linear(1, 1).state_dict():
        torch.save(other, path)
        with pytest.raises(UserError, match=f"holds no weights of {name}. Delete it"):
            revision_of(name)
    torch.save(model.state_dict(), path, _use_new_zipfile_serialization=False)
    tower = SpatialTower(name, "", 96, CPU)
    assert torch.equal(tower.model.conv1[0].weight, model.conv1[0].weight)
    vectors, grids = tower(np.random.default_rng(0).integers(0, 255, (2, 96, 96, 3), np.uint8))
    assert (vectors.shape, grids.shape) == ((2, 1024), (2, 3, 3, 1024))
    assert grids.mean(axis=(1, 2)) == pytest.approx(vectors, rel=0.01, abs=1e-4)
    assert revision_of(name) == "ShuffleNet_V2_X0_5_Weights.IMAGENET1K_V1"
    with pytest.raises(UserError, match="alexnet"):
        revision_of("alexnett")


def test_a_transformers_grid_is_its_patches_last_tokens(tmp_path):
    model = timm.create_model("test_vit").eval()
    save_for_hf(model, tmp_path, safe_serialization=True)
    tower = SpatialTower(str(tmp_path), "", 160, CPU)
    frames = np.random.default_rng(0).integers(0, 255, (2, tower.size, tower.size, 3), np.uint8)
    tokens = model.forward_features(((torch.from_numpy(frames) - tower.mean) / tower.std).permute(0, 3, 1, 2))
    patches = tokens[:, 1:].unflatten(1, (10, 10)).permute(0, 3, 1, 2)
    expected = torch.nn.functional.adaptive_avg_pool2d(patches, 7).permute(0, 2, 3, 1)
    assert tower(frames)[1] == pytest.approx(expected.detach().numpy(), abs=0.01)


def test_the_stream_sees_motion_only_in_the_box_and_at_the_time_where_it_is(tmp_path):
    frames = np.zeros((100, 96, 192, 3), np.uint8)
    frames[60:, :, :32] = np.random.default_rng(0).integers(0, 255, (40, 96, 32, 1))
    write_video(tmp_path / "a.mp4", list(frames))
    tower = MotionTower(48)
    with torch.no_grad():  # so that the grid's cells depend on their own pixels alone
        for layer in tower.convolutions[4:]:
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.dirac_(layer.weight)
    save_weights(tower, tmp_path / "motion.safetensors")
    boxes = np.repeat([[0.0, 0, 32, 96], [128, 0, 192, 96]], 100, axis=0)
    tracks = Tubes(np.array([0, 0]), np.array([99, 99]), boxes)
    stream = MotionStream(
        tmp_path / "motion.safetensors", Features(**config.defaults()["features"] | {"tracklet": 1}), CPU
    )
    with store.create(tmp_path / "a.h5", "features", {}) as file:
        stream.write(file, tmp_path / "a.mp4", decode(tmp_path / "a.mp4"), tracks)
        found = file["tower"][:]
    assert np.linalg.norm(found, axis=1).reshape(4, 2).round(3).tolist() == [[0, 0], [0, 0], [1, 0], [1, 0]]


def test_the_workflow_compares_both_starts_and_redoes_only_what_changed(tmp_path):
    project = Project.with_clips(tmp_path)
    save_for_hf(timm.create_model("test_resnet"), tmp_path / "tiny", safe_serialization=True)
    make_clip(tmp_path / "more" / "new.mp4", "squat", 0)  # a training video again
    write_video(tmp_path / "more" / "other.mp4", [np.full((32, 32, 3), 100 + i, np.uint8) for i in range(9)])
    shutil.copy(tmp_path / "videos" / "test1.mp4", tmp_path / "more" / "leak.mp4")
    project.configure(
        pretraining={"spatial": "tiny", "size": SIZE, "unlabelled": "more", "steps": 2, "batch": 4},
        recognition={"seeds": 1, "steps": 2, "batch": 4},
    )
    project.run("recognition/comparison.json")
    found = project.json("recognition/comparison.json")
    assert found["pretraining"]["videos"] == {"training": 4, "unlabelled": 1}
    assert found["skipped"]["copies of test videos, not pretrained on"]["names"] == ["more/leak.mp4"]
    assert 0 < found["pretext"] <= min(found["pretext_order"], found["pretext_match"])
    assert {start: len(seeds) for start, seeds in found["two_stream"].items()} == {
        "random": 1,
        "pretrained": 1,
    }
    assert found["curves"]["motion"]["random"] != found["curves"]["motion"]["pretrained"]
    assert (project.results / "recognition" / "report.html").read_text().count("<polyline") == 18

    project.configure(pretraining={"unlabelled": []})
    weights = project.results / "pretraining" / "motion.safetensors"
    before = weights.read_bytes()
    assert project.run("pretraining/motion.safetensors", "recognition/runs/random-0.h5")[0] == {"pretrain"}
    assert weights.read_bytes() != before

    project.use_tiny_backbone()
    project.configure(subjects="frame", features={"tower": str(weights)})
    assert "Copy it elsewhere" in project.refusal("video_level/map.json")
    weights = weights.rename(project.folder / "motion.safetensors")
    project.configure(features={"tower": str(weights)})
    project.run("video_level/map.json")
    with store.read(project.results / "features" / "007.h5") as file:
        assert np.linalg.norm(file["tower"], axis=1) == pytest.approx(np.ones(len(file["features"])))
    predict = ["predict", "results/own/video_level/model.h5", "videos/test1.mp4", "--out", "found"]
    predict += ["--backbone", "tiny:describe", "--min-score", "0"]
    assert warm.actloc(tmp_path, predict, []).returncode == 0
    predicted, tubes = (
        pd.read_csv(folder / "tubes.csv") for folder in (tmp_path / "found", project.results / "video_level")
    )
    assert predicted.score.max() == pytest.approx(tubes.score[tubes.video == "test1"].max(), abs=1e-3)
    save_weights(MotionTower(SIZE), weights)
    assert "motion.safetensors" in warm.actloc(tmp_path, predict, []).stdout
    assert {kind for kind, _ in project.run("video_level/map.json")[1]} == {"features"}
