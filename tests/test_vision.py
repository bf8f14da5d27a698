"""The fast paths through the real models, each against the plain way."""

import tracemalloc

import h5py
import numpy as np
import pytest
import torch
import transformers

from actloc import boxes, config, models
from actloc.demo.clips import render_clip, write_video
from actloc.detection import schedule
from actloc.detection.detector import Detector
from actloc.errors import UserError
from actloc.features.names import name_directions
from actloc.features.pooling import box_weights
from actloc.features.tracklets import Tracklets
from actloc.features.xclip import Extractor
from actloc.network import load_pretrained
from actloc.tracking.link import link
from actloc.tubes import Tubes
from actloc.video.decode import decode
from actloc.video.frames import Scaler
from actloc.video.timeline import Timeline

SETTINGS = config.load({}).settings("demo")


@pytest.fixture(scope="module")
def clip():
    return render_clip("squat", np.random.default_rng(1))


@pytest.fixture(scope="module")
def extractor():
    return Extractor(models.locate(SETTINGS.features.model), SETTINGS.features, "cpu")


@pytest.fixture(scope="module")
def tiny_detector(tmp_path_factory):
    """Another architecture, with random weights, in a user's folder."""
    folder = tmp_path_factory.mktemp("detector")
    torch.manual_seed(0)
    shape = transformers.YolosConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        num_detection_tokens=3,
        id2label={0: "cat", 1: "Dog", 2: "person"},
    )
    transformers.YolosForObjectDetection(shape).save_pretrained(folder)
    transformers.YolosImageProcessor().save_pretrained(folder)
    return folder


@torch.inference_mode()
def test_the_detector_gives_what_transformers_does(clip):
    frames, truth = clip
    folder, image = models.locate(SETTINGS.detection.model), frames[int(truth.frame[10])]
    [(corners, scores, _)] = Detector(folder, ["person"], SETTINGS.detection, "cpu").detect(image[None])
    model, processor = load_pretrained(transformers.AutoModelForObjectDetection, folder)
    outputs = model(**processor(image, do_resize=False, return_tensors="pt"))
    [plain] = processor.post_process_object_detection(outputs, threshold=0.5)
    people = plain["labels"] == model.config.label2id["person"]
    order = plain["scores"][people].argsort(descending=True)
    assert scores[scores > 0.5] == pytest.approx(plain["scores"][people][order].numpy(), abs=1e-3)
    assert corners[scores > 0.5] == pytest.approx(plain["boxes"][people][order].numpy().clip(0, 1), abs=1e-3)
    assert boxes.iou(corners * [320, 240, 320, 240], truth[boxes.COLUMNS].to_numpy()[10]).max() > 0.7


def test_any_detector_in_a_folder_follows_the_named_subjects(tiny_detector, clip, tmp_path):
    write_video(tmp_path / "a.mp4", clip[0][:30])
    detector = Detector(tiny_detector, ["dog", "person"], SETTINGS.detection, "cpu")
    assert detector.subject_of_class == {1: 0, 2: 1}
    found = detector(tmp_path / "a.mp4", decode(tmp_path / "a.mp4"))
    assert len(found.frames) == 3 * len(found.examined) > 0
    assert found.boxes.max() > 1 and (found.boxes <= [320, 240, 320, 240]).all()
    with pytest.raises(UserError, match="no class 'dogs'. Did you mean 'dog'"):  # noqa: RUF043
        Detector(tiny_detector, ["dogs"], SETTINGS.detection, "cpu")


def test_missing_weights_are_never_replaced_by_random_ones(tiny_detector, tmp_path):
    model, processor = load_pretrained(transformers.AutoModelForObjectDetection, tiny_detector)
    model.vit.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="has no weights for bbox_predictor"):
        load_pretrained(transformers.AutoModelForObjectDetection, tmp_path)


@torch.inference_mode()
def test_tokens_are_those_of_transformers(extractor, clip):
    frames = [np.ascontiguousarray(frame[:224, :224]) for frame in clip[0][:64:8]]
    model, processor = load_pretrained(transformers.XCLIPModel, models.locate(SETTINGS.features.model))
    pixels = processor(frames, return_tensors="pt").pixel_values[0]
    layers = model.vision_model(pixels, output_hidden_states=True).hidden_states
    plain = torch.cat([layers[12][:, :1], layers[10][:, 1:]], dim=1)
    _, tokens = extractor.tokens(np.stack([frames[::-1], frames]))
    assert np.abs(tokens - torch.nn.functional.layer_norm(plain, [768]).numpy()).max() < 1e-3


def test_names_point_where_x_clip_compares_them_however_they_are_spelt(extractor, clip):
    names = ["JumpingJack", "jumping_jack", "making pizza", "x" * 500]
    directions = name_directions(models.locate(SETTINGS.features.model), names)
    assert directions[:, 0] == pytest.approx(directions[:, 1], abs=1e-5)
    jumping = render_clip("jumping_jack", np.random.default_rng(1))[0][:64:8]
    [tokens] = extractor.tokens(np.stack([frame[8:232, 48:272] for frame in jumping])[None])
    fits = tokens[:, 0].mean(axis=0) @ directions
    assert fits[0] > fits[2]


def test_each_tracklet_is_pooled_in_its_own_box_at_its_own_time(extractor, tmp_path):
    frames = np.full((40, 112, 224, 3), 128, np.uint8)
    frames[24:32, :, 128:] = [255, 0, 0]
    write_video(tmp_path / "a.mp4", frames)
    tracks = Tubes.stack([0, 8], [np.tile([0, 0, 64, 112], (40, 1)), np.tile([160, 0, 224, 112], (32, 1))])
    with h5py.File(tmp_path / "f.h5", "w") as file:
        extractor.write(file, tmp_path / "a.mp4", decode(tmp_path / "a.mp4"), tracks)
        tracklets, pooled = Tracklets.load(file), file["features"][:, :768].astype(float)
    strangest = np.linalg.norm(pooled - np.median(pooled, axis=0), axis=1).argmax()
    assert (tracklets.track[strangest], tracklets.start[strangest], tracklets.end[strangest]) == (1, 24, 31)


def test_memory_does_not_grow_with_a_videos_length(extractor, tiny_detector, clip, tmp_path, monkeypatch):
    # tracemalloc sees numpy's memory, but not FFmpeg's or PyTorch's.
    scale, tokens = Scaler.__call__, extractor.tokens_shared
    monkeypatch.setattr(Scaler, "__call__", lambda *given: scale(*given).copy())
    monkeypatch.setattr(extractor, "tokens_shared", lambda windows: [one.copy() for one in tokens(windows)])
    detector, peaks = Detector(tiny_detector, ["person"], SETTINGS.detection, "cpu"), []
    for repeats in (1, 1, 10):  # the first warms up
        path = tmp_path / f"{repeats}.mp4"
        write_video(path, (clip[0] + clip[0][::-1])[:64] * repeats)
        tracemalloc.start()
        timeline = decode(path)
        link(path, timeline, detector(path, timeline), SETTINGS.tracking)
        with h5py.File(tmp_path / "f.h5", "w") as file:
            extractor.write(
                file, path, timeline, Tubes.stack([0], [np.tile([0, 0, 9, 9], (len(timeline), 1))])
            )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The tracker's 10 s of motion maps take 4 MB. Holding the frames or the tokens would take over 10.
    assert peaks[2] - peaks[1] < 6e6


def test_box_weights_are_shares_of_the_box():
    corners = np.sort(np.random.default_rng(0).random((50, 2, 2)), axis=1).reshape(-1, 4)
    cells = np.array([[x, y, x + 1, y + 1] for y in range(7) for x in range(7)]) / 7
    expected = boxes.intersection(corners[:, None], cells) / boxes.area(corners)[:, None]
    assert box_weights(corners, 7) == pytest.approx(expected, abs=1e-5)
    assert box_weights(np.ones((1, 4)), 7)[0, -1] == pytest.approx(1)


def test_tracklets_share_one_grid_in_seconds():
    timeline = Timeline(np.arange(12) / 10, 10, 8, 8, 0, np.empty(0, int))
    cut = Tracklets.cut(Tubes.stack([3, 0], [np.zeros((9, 4)), np.zeros((5, 4))]), timeline.units(0.32))
    rows = [(0, 0, 3, 3), (0, 1, 0, 3), (1, 0, 4, 6), (1, 1, 4, 4), (2, 0, 7, 9), (3, 0, 10, 11)]
    assert list(zip(cut.unit, cut.track, cut.start, cut.end, strict=True)) == rows


def test_the_detector_sees_every_shot_and_skips_a_still_picture():
    timeline = Timeline(np.arange(205) / 25, 25, 64, 48, 0, np.array([200]))
    wanted = schedule.candidates(timeline, 0.4)
    assert np.diff(wanted).max() <= 10 and wanted[-1] >= 200
    images = np.zeros((205, 48, 64, 3), np.uint8)
    images[100:, :3, :3] = 200
    seen = [number for number, _ in schedule.changed(zip(wanted, images[wanted], strict=True), timeline, 1.6)]
    assert wanted[wanted >= 100][0] in seen
    assert seen[-1] >= 200
    assert len(seen) <= 8 and np.diff(seen).max() <= 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_sees_what_a_cpu_sees(extractor, clip):
    frames, folder = np.stack(clip[0][:64:8]), models.locate(SETTINGS.detection.model)
    on_cpu, on_gpu = (Detector(folder, ["person"], SETTINGS.detection, device) for device in ("cpu", "cuda"))
    for (corners, scores, _), (other, _, _) in zip(
        on_cpu.detect(frames), on_gpu.detect_shared(frames), strict=True
    ):
        assert (boxes.iou(corners[scores > 0.5, None], other).max(axis=1) > 0.95).all()
    windows = np.ascontiguousarray(frames[None, :, :224, :224])
    halved = Extractor(models.locate(SETTINGS.features.model), SETTINGS.features, "cuda")
    [exact], [rounded] = extractor.tokens(windows), halved.tokens_shared(windows)
    assert np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)
