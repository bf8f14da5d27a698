"""Limits, lost stretches, and reading a video with several threads."""

import struct
import subprocess
import sys
import threading
import time
import zlib
from collections import defaultdict
from fractions import Fraction

import av
import cv2
import h5py
import numpy as np
import pytest

from actloc import config
from actloc.detection.detections import Detections
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.features.xclip import Extractor
from actloc.tracking.link import link
from actloc.tubes import Tubes
from actloc.video import frames, limits, threads
from actloc.video.decode import decode
from actloc.video.frames import read_frames
from actloc.video.probe import probe
from test_video import write

FRAGMENTS = {"movflags": "frag_keyframe+empty_moov"}


def write_noise(path, codec, slots=range(100), options=None, sound=0):
    """Frames of a kilobyte or so, all different, and `sound` seconds of hiss."""
    random = np.random.default_rng(0)
    wall = cv2.blur(random.integers(256, size=(48, 64 + len(slots), 3), dtype=np.uint8), (2, 2))
    with av.open(str(path), "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, 25, {"g": "4", "b": "400k", "threads": "1"}, width=64, height=48)
        if sound:
            hiss = container.add_stream("mp2", 32_000, layout="mono")
            samples = random.integers(-9999, 9999, (1, sound * 32_000), np.int16)
            noise = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
            noise.sample_rate, noise.pts = 32_000, 0
            container.mux([*hiss.encode(noise), *hiss.encode()])
        for number, slot in enumerate(slots):
            frame = av.VideoFrame.from_ndarray(wall[:, number : number + 64].copy(), format="rgb24")
            frame.pts, frame.time_base = slot, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


FORMS = [
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("fragments.mp4", "libx264", FRAGMENTS),
    ("a.mkv", "libx264", {"cluster_size_limit": "2000"}),
    ("a.avi", "mpeg4", {}),
    ("a.ts", "libx264", {}),
    ("a.mpg", "mpeg2video", {}),
    ("a.flv", "libx264", {}),
    ("a.wmv", "wmv2", {}),
]


@pytest.mark.parametrize(("name", "codec", "options"), FORMS)
def test_a_file_with_a_stretch_lost_is_refused_by_name(tmp_path, name, codec, options):
    path = write_noise(tmp_path / name, codec, options=options)
    whole = path.read_bytes()
    third = len(whole) // 3
    assert decode(path).damage == ""
    spoilt = [whole[:third] + bytes(third) + whole[2 * third :], whole[:third].ljust(len(whole), b"\0")]
    if path.suffix not in (".ts", ".mpg", ".wmv"):  # nothing tells these from shorter ones
        spoilt.append(whole[:third])
    for content in spoilt:
        path.write_bytes(content)
        with pytest.raises(UserError, match=f"{name}: is damaged"):
            decode(path)


@pytest.mark.parametrize(("name", "codec", "options"), FORMS)
def test_a_pause_and_a_longer_sound_are_no_damage(tmp_path, name, codec, options):
    slots = [*range(20), *range(80, 100)]
    sound = 0 if name == "a.flv" else 6
    timeline = decode(write_noise(tmp_path / name, codec, slots, options, sound))
    assert (len(timeline), timeline.damage) == (40, "")


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx"), ("a.avi", "mpeg4")])
def test_a_screen_may_stand_still_in_silence_for_a_long_time(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48)
        if name == "a.webm":
            sound = container.add_stream("libopus", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 40 * 8000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for slot in [*range(10), *range(990, 1000)]:
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            frame.pts, frame.time_base = slot, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert decode(tmp_path / name).duration == pytest.approx(40)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flv", "libx264"), ("a.flv", "flv"), ("a.mp4", "libx264"), ("a.mkv", "libx264")]
)
def test_a_last_frame_may_be_held_for_seconds(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25, {"bf": "0"}, width=64, height=48)
        black = np.zeros((48, 64, 3), np.uint8)
        packets = [one for _ in range(20) for one in stream.encode(av.VideoFrame.from_ndarray(black))]
        packets += stream.encode()
        packets[-1].duration = int(5 / packets[-1].time_base)
        container.mux(packets)
    timeline = decode(tmp_path / name)
    assert (len(timeline), timeline.damage) == (20, "")


@pytest.mark.parametrize("codec", ["flv", "libx264"])
def test_a_packet_that_swallows_the_rest_of_its_file_is_damage(tmp_path, codec):
    path = write_noise(tmp_path / "a.flv", codec)
    with av.open(str(path)) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    content[offsets[10] + 1] = 0x7F  # the first byte of its length
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"is damaged: .*it ends at"):
        decode(path)


def test_a_recording_that_begins_long_before_a_key_frame_says_so(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "50", "bf": "0"}, width=64, height=48)
        black = np.zeros((48, 64, 3), np.uint8)
        packets = [one for _ in range(100) for one in stream.encode(av.VideoFrame.from_ndarray(black))]
        container.mux([*packets, *stream.encode()][5:])
    with pytest.raises(UserError, match=r"its first (1\.[7-9]|2\.0) s cannot be decoded"):
        decode(tmp_path / "a.mkv")


def test_a_run_of_bad_frames_is_refused_however_long_the_video(tmp_path):
    path = write(tmp_path / "a.mp4", range(700), shape=(16, 16))
    with av.open(str(path)) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    for offset in offsets[-30:]:
        content[offset : offset + 4] = b"\x7f" * 4
    path.write_bytes(content)
    with pytest.raises(UserError, match="is damaged: 30 of its frames"):
        decode(path)
    with threads.allowed(lambda: 4):
        assert len(decode(path, salvage=True)) == 670


def test_an_avi_file_from_a_pipe_declares_no_length(tmp_path):
    class Pipe:
        write = (tmp_path / "a.avi").open("wb", buffering=0).write

    with av.open(Pipe(), "w", "avi") as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48)
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
    Pipe.write.__self__.close()
    assert (probe(tmp_path / "a.avi").frames, decode(tmp_path / "a.avi").damage) == (10, "")


def png(width, height):
    """A header, and too few pixels for it."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")


REFUSALS = """
import resource, sys
from pathlib import Path
from actloc.errors import UserError
from actloc.video.decode import decode

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 150_000_000,) * 2)
for name in sys.argv[1:]:
    try:
        decode(Path(name))
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_absurd_sizes_and_times_are_refused_by_name_in_little_memory(tmp_path):
    small = cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
    for name, images in {
        "first": [png(2 * 10**9, 2 * 10**9), small],
        "later": [small, png(9000, 9000)],
        "thin": [png(60_000, 1), small],
        "slow": [small] * 700,
    }.items():
        (tmp_path / name).mkdir()
        for number, image in enumerate(images):
            (tmp_path / name / f"{number}.png").write_bytes(image)
    (tmp_path / "slow/fps.txt").write_text("0.001")
    for name, header in {"large": "W16000 H16000 F25:1", "billions": "W2000000000 H2000000000 F25:1"}.items():
        (tmp_path / f"{name}.y4m").write_text(f"YUV4MPEG2 {header}\nFRAME\n" + "x" * 999)
    (tmp_path / "fast.y4m").write_text("YUV4MPEG2 W8 H8 F1000000000:1\n" + ("FRAME\n" + "x" * 96) * 3)
    (tmp_path / "wide.y4m").write_text("YUV4MPEG2 W8 H8 F25:1 A1000000000:1\nFRAME\n" + "x" * 96)
    write(tmp_path / "years.mkv", [0, 1, 25 * 10**8])
    jpeg = bytearray(cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1])
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 16_000, 16_000)
    (tmp_path / "hidden.mjpeg").write_bytes(jpeg * 3)
    expected = {
        "first": "first/0.png: its picture has more than the limit of 80,000,000 pixels",
        "later": "later/1.png: its picture has more than",
        "thin": "thin/0.png: its picture is 60000x1",
        "slow": "slow: lasts over the limit of 7 days",
        "large.y4m": "large.y4m: its picture has more than",
        "billions.y4m": "billions.y4m: cannot be read as a video",
        "hidden.mjpeg": "hidden.mjpeg: ",
        "fast.y4m": "fast.y4m: has 1e+09 frames a second",
        "wide.y4m": "wide.y4m: its picture has more than",
        "years.mkv": "years.mkv: lasts over the limit of 7 days",
    }
    done = subprocess.run(
        [sys.executable, "-c", REFUSALS, *expected], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr == "" and "memory" not in done.stdout
    for line, start in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert line.startswith(start)


def test_8k_and_a_working_day_are_within_the_limits(tmp_path):
    assert decode(write(tmp_path / "day.mkv", [0, 1, 2, 25 * 8 * 3600])).duration > 8 * 3600
    limits.check_size(tmp_path, 8192, 4320)
    limits.check_length(tmp_path, 240 * 8 * 3600, 8 * 3600)


def test_too_many_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FRAMES", 9)
    for name in ("a.mp4", "a.h264"):
        with pytest.raises(UserError, match=f"{name}: has more than the limit of 9 frames"):
            probe(write(tmp_path / name, range(10)))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "a.h264"])
def test_threads_and_skipping_give_the_frames_that_counting_does(tmp_path, monkeypatch, name, count):
    path = write_noise(tmp_path / name, "libx264", [*range(7, 30), *range(33, 60)])
    alone, every = decode(path), np.array(list(read_frames(path, (64, 48), range(50))))
    wanted = np.sort(np.random.default_rng(count).choice(50, 12, replace=False))
    made, decoded = [], frames.decoded
    monkeypatch.setattr(frames, "decoded", lambda *a, **k: (made.append(1) or f for f in decoded(*a, **k)))
    with threads.allowed(lambda: count):
        timeline = decode(path)
        assert np.array_equal(list(read_frames(path, (64, 48), wanted, timeline=timeline)), every[wanted])
    assert np.array_equal(timeline.times, alone.times)
    assert timeline.stamped == (len(made) <= wanted[-1]) == (name in ("a.mp4", "a.ts"))


def test_work_is_spread_in_order_over_no_more_threads_than_are_allowed():
    busy, most, lock = set(), [0], threading.Lock()

    def work(item):
        with lock:
            busy.add(item)
            most[0] = max(most[0], len(busy))
        time.sleep(0.005)
        busy.remove(item)
        return -item

    for count in (1, 3):
        with threads.allowed(lambda: count):  # noqa: B023
            assert list(threads.spread(work, range(41), grain=2)) == [-item for item in range(41)]
        assert most[0] == count


def test_threads_and_batches_change_neither_tracks_nor_features(tmp_path):
    path, settings = write_noise(tmp_path / "a.mp4", "libx264"), config.load({}).settings("demo")
    timeline, seen = decode(path), np.array([5, 20, 45, 90])
    found = Detections(seen, seen, np.float32([[9, 9, 30, 40]] * 4), np.ones(4, np.float32), np.zeros(4, int))
    outputs = []
    for count in (1, 3):
        extractor = MeanColours(settings.features.model_copy(update={"tracklet": 0.1}), batch_size=count)
        with threads.allowed(lambda: count), h5py.File(tmp_path / "f.h5", "w") as file:  # noqa: B023
            tubes = link(path, timeline, found, settings.tracking).tubes
            extractor.write(file, path, timeline, tubes)
            outputs.append([tubes.boxes, file["features"][:], file["motion"][:]])
        assert extractor.largest_batch == count
    assert all(alone.any() and np.array_equal(alone, shared) for alone, shared in zip(*outputs, strict=True))


class MeanColours(Extractor):
    """X-CLIP's part is played by the colours of a frame and of its quarters."""

    def __init__(self, settings, batch_size):
        self.settings, self.batch_size, self.largest_batch = settings, batch_size, 0
        self.side, self.grid, self.window, self.width = 32, 2, 8, 6

    def tokens_shared(self, windows):
        self.largest_batch = max(self.largest_batch, len(windows))
        cells = windows.reshape(*windows.shape[:2], 2, 16, 2, 16, 3).mean(axis=(3, 5))
        cells = cells.reshape(*windows.shape[:2], 4, 3)
        return list(np.concatenate([cells.mean(axis=2, keepdims=True), cells], axis=2))


@pytest.mark.parametrize("seed", range(5))
def test_tracklets_are_cut_as_frame_by_frame(seed):
    random = np.random.default_rng(seed)
    units = np.cumsum(random.choice([0, 0, 0, 1, 3], 60))
    start, end = np.sort(random.integers(60, size=(2, 3 * seed)), axis=0)
    held = defaultdict(list)
    for track in range(len(start)):
        for frame in range(start[track], end[track] + 1):
            held[units[frame], track].append(frame)
    cut = Tracklets.cut(Tubes(start, end, np.empty((0, 4))), units)
    plain = [(*key, own[0], own[-1]) for key, own in sorted(held.items())]
    assert list(zip(cut.unit, cut.track, cut.start, cut.end, strict=True)) == plain
