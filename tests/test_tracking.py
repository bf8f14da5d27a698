"""The tracker on drawn videos, with detections made up from what was drawn."""

import tracemalloc
from dataclasses import dataclass, replace

import av
import cv2
import numpy as np
import pytest

from actloc import boxes, config, store
from actloc.detection import schedule
from actloc.detection.detections import Detections
from actloc.steps.link import _mention_crowds
from actloc.tracking.link import link
from actloc.tracking.sightings import largest_crowd
from actloc.tracking.tracks import Tracks, whole_picture
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

RED, BLUE, GREY = (220, 40, 40), (40, 60, 220), (150, 150, 150)


def texture(width, height, colour, seed):
    noise = np.random.default_rng(seed).uniform(-60, 60, (height // 4 + 2, width // 4 + 2)).astype(np.float32)
    return (cv2.resize(noise, (width, height))[..., None] + colour).clip(0, 255).astype(np.uint8)


DEFAULTS = config.defaults()["tracking"]


either_linker = pytest.mark.parametrize("linker", ["flow", "klt"])


@dataclass
class Figure:
    """A patch whose top left corner is at `x` and `y`. Each may be a number or a function of time."""

    x: object
    y: object = 40
    colour: tuple = RED
    size: tuple = (20, 44)
    score: object = 0.9  # 0 where the detector misses it
    subject: object = 0

    def at(self, name, time):
        value = getattr(self, name)
        return value(time) if callable(value) else value

    def box(self, time):
        x, y = round(self.at("x", time)), round(self.at("y", time))
        return x, y, x + self.size[0], y + self.size[1]


@dataclass
class Scene:
    path: object
    timeline: Timeline
    detections: Detections

    def link(self, **settings):
        return link(self.path, self.timeline, self.detections, config.Tracking(**DEFAULTS | settings))

    def coverage(self, tracks, figure):
        """For each track, its mean IoU with the figure over the whole video."""
        truth, tubes = np.array([figure.box(time) for time in self.timeline.times]), tracks.tubes
        overlaps = boxes.iou(tubes.boxes, truth[tubes.frames])
        return np.bincount(tubes.owners, overlaps, len(tubes)) / len(truth)


@pytest.fixture
def film(tmp_path):
    def make(figures, seconds=3, rate=25, size=(160, 120), pan=0, cuts=(), interval=0.4):
        """Later figures are drawn in front. The background slides by `pan` pixels a second."""
        times = np.arange(max(round(seconds * rate), 1)) / rate
        timeline = Timeline(times, rate, *size, 0, np.array(cuts, int))
        path, background = tmp_path / f"{seconds}.avi", texture(*size, (90, 130, 90), 0)
        patches = [texture(*figure.size, figure.colour, seed) for seed, figure in enumerate(figures, 1)]
        with av.open(str(path), "w") as container:
            stream = container.add_stream("mpeg4", rate, width=size[0], height=size[1], bit_rate=4_000_000)
            for time in times:
                image = np.roll(background, round(pan * time), axis=1)
                for figure, patch in zip(figures, patches, strict=True):
                    x1, y1, x2, y2 = figure.box(time)
                    place = image[y1:y2, x1:x2]
                    place[:] = patch[: place.shape[0], : place.shape[1]]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
            container.mux(stream.encode())
        examined = schedule.candidates(timeline, interval)
        rows = [
            (
                frame,
                figure.at("score", times[frame]),
                figure.at("subject", times[frame]),
                *figure.box(times[frame]),
            )
            for frame in examined
            for figure in figures
        ]
        rows = np.reshape(sorted((r for r in rows if r[1] > 0), key=lambda r: (r[0], -r[1])), (-1, 7))
        frames, scores, subjects = rows[:, :3].T
        corners = boxes.clip(rows[:, 3:].astype(np.float32), *size)
        return Scene(
            path, timeline, Detections(examined, frames.astype(int), corners, scores, subjects.astype(int))
        )

    return make


def walk(time):
    return 10 + 40 * time


@pytest.mark.parametrize("rate", [10, 25, 60])
def test_the_box_follows_a_jump_between_two_detections(film, rate):
    jumper = Figure(walk, y=lambda time: 60 - 24 * abs(np.sin(np.pi * time / 0.8)))
    scene = film([jumper], seconds=2.4, rate=rate, interval=0.8)
    assert len(set(scene.detections.boxes[:, 1] // 4)) == 1, "the detections alone do not show the jump"
    [coverage] = scene.coverage(scene.link(motion=False), jumper)
    assert coverage > 0.65  # a straight line through the detections gives about 0.5


@either_linker
def test_boxes_are_in_pixels_of_the_video(film, linker):
    walker = Figure(lambda time: 100 + 200 * time, y=100, size=(80, 180))
    scene = film([walker], seconds=1, size=(640, 360))
    tracks = scene.link(linker=linker)
    assert tracks.tubes.boxes.dtype == np.float32
    [coverage] = scene.coverage(tracks, walker)
    assert coverage > 0.8


@either_linker
def test_tracks_end_at_a_cut(film, linker):
    tubes = film([Figure(walk)], cuts=[40]).link(linker=linker).tubes
    assert (tubes.start.tolist(), tubes.end.tolist()) == ([0, 40], [39, 74])


def test_a_track_survives_an_occlusion_with_a_low_score(film):
    walker = Figure(walk, score=lambda time: 0 if 1.1 < time < 2 else 0.9)
    pillar = Figure(66, y=0, colour=GREY, size=(30, 120), score=0)
    scene = film([walker, pillar])
    tracks = scene.link()
    [coverage] = scene.coverage(tracks, walker)
    assert coverage > 0.7
    assert tracks.scores[38] < 0.5 < tracks.scores[5]


@either_linker
def test_a_track_ends_after_the_longest_gap(film, linker):
    scene = film([Figure(60, score=lambda time: 0 if 1 < time < 5 else 0.9)], seconds=6, rate=10)
    assert len(scene.link(linker=linker, max_gap=1).tubes) == 2
    assert len(scene.link(linker=linker, max_gap=5).tubes) == 1


@pytest.mark.parametrize("speed", [0, 20, 40])
def test_two_people_who_cross_keep_their_identities(film, speed):
    behind = Figure(lambda time: 70 - speed * (time - 1.5), colour=BLUE)
    behind.score = lambda time: 0.9 * (abs(behind.x(time) - walk(time)) > 12)
    in_front = Figure(walk)
    scene = film([behind, in_front])
    tracks = scene.link()
    assert len(tracks.tubes) == 2
    assert min(scene.coverage(tracks, figure).max() for figure in (behind, in_front)) > 0.7


@either_linker
def test_a_person_who_sits_still_keeps_a_track_while_the_detector_rests(film, linker):
    sitter = Figure(60, score=lambda time: 0 if 3 < time < 5 else 0.9)
    scene = film([sitter], seconds=12, rate=10, interval=1.6)
    [coverage] = scene.coverage(scene.link(linker=linker), sitter)
    assert coverage > 0.95


@pytest.mark.parametrize(("score", "motion", "least"), [(0.6, False, 0.7), (0, True, 0.2)])
def test_a_crowd_does_not_push_the_actor_out(film, score, motion, least):
    seats = [(x, y) for x in range(0, 160, 16) for y in range(0, 120, 24)]
    crowd = [Figure(x, y, GREY, size=(14, 22), score=0.99) for x, y in seats]
    actor = Figure(walk, size=(14, 22), score=score)
    scene = film([*crowd, actor])
    tracks = scene.link(max_tracks=4, motion=motion)
    assert np.bincount(tracks.tubes.frames).max() == 4
    assert scene.coverage(tracks, actor).max() > least  # motion draws a loose box around so small a figure


@either_linker
def test_a_crowd_of_50_is_followed_whole_or_said_to_be_cut(film, linker, capsys):
    crowd = [Figure(x, y, GREY, size=(14, 22)) for x in range(0, 160, 16) for y in range(0, 120, 24)]
    scene = film(crowd, seconds=1, rate=10)
    tracks = scene.link(max_tracks=50, linker=linker)
    assert min(scene.coverage(tracks, figure).max() for figure in crowd) > 0.9
    crowds = {"square": largest_crowd(scene.detections), "lane": 8}
    _mention_crowds(crowds, 50)
    assert capsys.readouterr().err == ""
    _mention_crowds(crowds, 8)
    assert capsys.readouterr().err.startswith("square: up to 50 subjects are seen at once, and only the 8")


@either_linker
def test_weak_detections_continue_a_track_both_ways_but_start_none(film, linker):
    once_sure = Figure(20, score=lambda time: 0.9 if 2.4 < time < 2.8 else 0.15)
    scene = film([once_sure, Figure(110, score=0.15)], seconds=5, rate=10)
    [coverage] = scene.coverage(scene.link(linker=linker), once_sure)
    assert coverage > 0.95


@either_linker
def test_repeated_and_partial_detections_give_one_track(film, linker):
    whole = Figure(walk, size=(30, 60))
    scene = film([replace(whole, size=(30, 45), score=0.8), replace(whole, size=(30, 20), score=0.5), whole])
    [coverage] = scene.coverage(scene.link(linker=linker), whole)
    assert coverage > 0.7


@either_linker
def test_different_subjects_never_join(film, linker):
    tracks = film([Figure(walk, subject=lambda time: time > 1.5)]).link(linker=linker)
    sure = np.isclose(tracks.scores, 0.9)
    owners, late = tracks.tubes.owners[sure], tracks.tubes.frames[sure] > 37
    assert len(set(owners[late])) == len(set(owners[~late])) == 1
    assert owners[late][0] != owners[~late][0]


def test_two_people_close_together_keep_a_track_each(film):
    pair = Figure(walk), Figure(lambda time: walk(time) + 8, colour=BLUE)
    scene = film(pair)
    tracks = scene.link()
    assert min(scene.coverage(tracks, figure).max() for figure in pair) > 0.8


@pytest.mark.parametrize("pan", [0, 25])
def test_motion_proposes_an_actor_that_the_detector_misses(film, pan):
    actor = Figure(lambda time: 130 - 40 * time, score=0)
    scene = film([actor], pan=pan)
    tracks = scene.link()
    [coverage] = scene.coverage(tracks, actor)
    assert coverage > 0.5
    assert tracks.scores.max() < 0.2
    assert len(scene.link(motion=False).tubes) == 0


def test_motion_follows_an_actor_that_the_detector_loses_for_longer_than_one_search(film):
    actor = Figure(lambda time: 70 + 50 * np.sin(time), score=lambda time: 0.9 * (time < 1))
    scene = film([actor], seconds=13, rate=12)
    [coverage] = scene.coverage(scene.link(), actor)
    assert coverage > 0.5


@either_linker
def test_a_still_person_keeps_a_track_to_the_end_after_the_detectors_last_look(film, linker):
    scene = film([Figure(60)], seconds=1.6)
    found = scene.detections
    scene.detections = type(found)(*(values[:1] for values in vars(found).values()))
    assert scene.link(linker=linker).tubes.end.tolist() == [39]


@pytest.mark.parametrize("pan", [0, 25])
def test_an_empty_scene_has_no_tracks(film, pan):
    tracks = film([], seconds=1, pan=pan).link()
    assert (tracks.tubes.boxes.shape, tracks.scores.shape) == ((0, 4), (0,))


def test_a_track_stays_in_the_picture_and_ends_when_its_subject_leaves(film):
    tubes = (
        film([Figure(lambda time: 90 + 60 * time, score=lambda time: 0.9 * (time < 0.9))], pan=60)
        .link()
        .tubes
    )
    assert len(tubes) == 1
    assert tubes.end[0] < 35
    assert tubes.boxes[:, 2].max() == 160


@pytest.mark.parametrize("size", [(160, 120), (16, 16), (1600, 16)])
@either_linker
def test_a_video_of_one_frame(film, linker, size):
    figure = Figure(2, 2, size=(12, 12))
    scene = film([figure], seconds=0, size=size)
    assert scene.coverage(scene.link(linker=linker), figure) == pytest.approx([1], abs=1e-3)


def test_activity_is_seen_in_a_fast_video_of_repeated_frames(film):
    scene = film([Figure(lambda time: walk(round(time * 60) // 3 / 20))], seconds=2, rate=60)
    activity = scene.link(motion=False).activity[: scene.detections.examined[-1]]
    assert activity.min() > 0.5 * np.median(activity) > 0


def test_klt_follows_a_jump_between_two_detections(film):
    jumper = Figure(walk, y=lambda time: 60 - 24 * abs(np.sin(np.pi * time / 0.8)))
    scene = film([jumper], seconds=2.4, interval=0.8)
    tracks = scene.link(linker="klt", motion=False)
    truth = np.array([jumper.box(time) for time in scene.timeline.times])
    assert (tracks.tubes.start.tolist(), tracks.tubes.end.tolist()) == ([0], [59])
    assert boxes.iou(tracks.tubes.boxes, truth)[10:50].mean() > 0.75  # a straight line gives about 0.5


def test_klt_tells_apart_two_who_look_alike_and_swap_places_between_detections(film):
    pair = Figure(lambda time: 40 + 40 * time, y=30), Figure(lambda time: 80 - 40 * time, y=62)
    scene = film(pair, seconds=2, interval=1)
    tracks = scene.link(linker="klt", motion=False)
    assert len(tracks.tubes) == 2
    assert min(scene.coverage(tracks, figure).max() for figure in pair) > 0.6


def test_klt_on_every_frame_spans_the_detections_and_bridges_a_miss(film):
    walker = Figure(walk, y=10, score=lambda time: 0.9 * (0.19 < time < 1.81) * (abs(time - 1) > 0.3))
    scene = film([walker, Figure(120, y=70, colour=BLUE)], seconds=2, interval=0)
    tracks = scene.link(linker="klt", motion=False)
    own = tracks.tubes.owners == scene.coverage(tracks, walker).argmax()
    assert tracks.tubes.frames[own].tolist() == list(range(5, 46))
    assert scene.coverage(tracks, walker).max() > 0.75
    assert tracks.scores[own][[0, 20]] == pytest.approx([0.9, 0.9 * 0.5 ** (0.32 / 0.5)])
    assert tracks.activity[own].mean() > 5 * tracks.activity[~own].mean()


def test_klt_links_by_overlap_where_there_are_no_points(film, monkeypatch):
    monkeypatch.setattr(cv2, "goodFeaturesToTrack", lambda *_, **__: None)
    scene = film([Figure(walk)], seconds=1, interval=0)
    [coverage] = scene.coverage(scene.link(linker="klt", motion=False), Figure(walk))
    assert coverage > 0.85


def test_klt_reaches_back_a_second_at_most_from_a_late_first_look(film):
    scene = film([Figure(60)], seconds=3, rate=8)
    scene.detections = Detections(*(values[-1:] for values in vars(scene.detections).values()))
    assert scene.link(linker="klt").tubes.start.tolist() == [scene.detections.frames[0] - 7]


def test_klt_without_detections_has_no_tracks(film):
    scene = film([], seconds=0.5)
    assert len(scene.link(linker="klt").tubes) == 0
    scene.detections = replace(scene.detections, examined=np.empty(0, int))
    assert len(scene.link(linker="klt").tubes) == 0


@pytest.mark.parametrize("labels", [None, [], ["Ski jump", "跳水"]])
def test_the_labels_of_tracks_survive_saving(tmp_path, labels):
    tubes = Tubes.stack([0] * len(labels or []), [np.ones((1, 4))] * len(labels or []))
    with store.create(tmp_path / "tracks.h5", "tracks", {}) as file:
        Tracks(tubes, *np.ones((2, len(tubes))), labels).save(file)
    with store.read(tmp_path / "tracks.h5") as file:
        assert Tracks.load(file).labels == labels


def test_memory_does_not_grow_with_the_video(film):
    peaks = []
    for seconds in (12, 36):
        scene = film([Figure(lambda time: 70 + 50 * np.sin(time))], seconds, rate=12)
        tracemalloc.start()
        scene.link()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_whole_picture_tracks_are_cut_by_shot_and_survive_saving(tmp_path):
    with store.create(tmp_path / "tracks.h5", "tracks", {}) as file:
        whole_picture(Timeline(np.arange(5) / 25, 25, 64, 48, 0, np.array([2]))).save(file)
    with store.read(tmp_path / "tracks.h5") as file:
        tracks = Tracks.load(file)
    assert (tracks.tubes.start.tolist(), tracks.tubes.end.tolist()) == ([0, 2], [1, 4])
    assert tracks.tubes.boxes.tolist() == [[0, 0, 64, 48]] * 5
    assert tracks.scores.tolist() == [1] * 5
