from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from actloc.errors import UserError
from actloc.progress import Progress
from actloc.video.decode import decode
from actloc.video.frames import read_frame, read_frames
from actloc.video.probe import probe


def write(path, slots, codec="libx264", rate=25, shape=(48, 64), aspect=None, rotation=0):
    """Frame i is a flat grey of 10 i."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, width=shape[1], height=shape[0])
        if rotation:
            stream.set_display_rotation(rotation)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number, slot in enumerate(slots):
            frame = av.VideoFrame.from_ndarray(
                np.full((*shape, 3), 10 * number % 256, np.uint8), format="rgb24"
            )
            frame.pts, frame.time_base = slot, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "first"),
    [
        ("a.mp4", "libx264", 0),
        ("a.mkv", "libx264", 500),
        ("a.avi", "mpeg4", 0),
        ("a.webm", "libvpx-vp9", 7),
        ("a.ts", "libx264", 25_000),
    ],
)
def test_times_come_from_timestamps(tmp_path, name, codec, first):
    slots = np.array([0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 15, 16])
    timeline = decode(write(tmp_path / name, (slots + first).tolist(), codec))
    assert timeline.times == pytest.approx(slots / 25, abs=1e-3)
    assert list(timeline.slots) == list(slots)
    greys = [frame.mean() for frame in read_frames(tmp_path / name, (32, 24), [0, 7, 11])]
    assert greys == pytest.approx([0, 70, 110], abs=4)
    sought = [read_frame(tmp_path / name, (32, 24), timeline, number).mean() for number in (0, 7, 11)]
    assert sought == greys
    assert probe(tmp_path / name).duration == pytest.approx(timeline.duration, abs=0.2)


def test_a_stream_that_declares_nothing_is_probed_by_its_packets(tmp_path):
    shown = probe(write(tmp_path / "a.h264", range(50)))
    assert (shown.width, shown.height, shown.frames, shown.duration) == (64, 48, 50, 2)


@pytest.mark.parametrize("rate", [30, 1000])
def test_a_browsers_recording_has_the_rate_of_its_frames_and_not_of_its_clock(tmp_path, rate):
    milliseconds = (
        ((np.arange(90) + np.random.default_rng(0).uniform(0, 0.4, 90)) * 1000 / rate).astype(int).tolist()
    )
    timeline = decode(write(tmp_path / "a.webm", milliseconds, "libvpx", rate=1000))
    assert (timeline.rate, timeline.duration) == pytest.approx((rate, 90 / rate), rel=0.01)


def test_a_codec_that_is_unknown_is_named(tmp_path):
    path = write(tmp_path / "a.mkv", range(3))
    path.write_bytes(path.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_MPEG4/ISO/XYZ"))
    with pytest.raises(UserError, match=r"a\.mkv: .* codec"):
        decode(path)


def test_wide_pixels_widen_the_picture(tmp_path):
    timeline = decode(write(tmp_path / "a.mp4", [0], aspect=Fraction(3, 2)))
    assert (len(timeline), timeline.width, timeline.height) == (1, 96, 48)


@pytest.mark.parametrize("content", [b"", b"not a video" * 100])
def test_an_unreadable_file_is_named(tmp_path, content):
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UserError, match=r"bad\.mp4: cannot be read as a video"):
        decode(tmp_path / "bad.mp4")


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "mpeg4"), ("a.avi", "mpeg4")])
def test_a_file_that_ends_early_says_so(tmp_path, name, codec):
    path = write(tmp_path / name, range(250), codec)
    assert decode(path).damage == ""
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "of the 10.0 s that it declares" in decode(path, salvage=True).damage
    with pytest.raises(UserError, match=rf"{name}: is damaged: .*it ends at"):
        decode(path)


@pytest.mark.parametrize("tag", [b"DURATION", b"XXXXXXXX"])
def test_a_short_file_that_ends_a_little_early_says_so(tmp_path, tag):
    path = write(tmp_path / "a.mkv", range(75), "ffv1")
    path.write_bytes(path.read_bytes().replace(b"DURATION", tag))
    assert decode(path).damage == ""
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    assert "of the 3.0 s that it declares" in decode(path, salvage=True).damage


def test_a_damaged_frame_is_skipped_and_many_are_an_error(tmp_path):
    path = write(tmp_path / "a.mp4", range(25))
    with av.open(str(path)) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    for count, offset in enumerate(offsets[:-6:-1]):
        content[offset : offset + 4] = b"\x7f" * 4  # an impossible length
        path.write_bytes(content)
        if not count:
            timeline = decode(path)
            assert (len(timeline), timeline.damage) == (24, "1 of its frames cannot be decoded")
            assert len(list(read_frames(path, (8, 8), range(24)))) == 24
    with pytest.raises(UserError, match="is damaged: 5 frames"):
        decode(path)


def test_a_phone_video_is_turned_upright(real_data):
    turned = real_data / "clips" / "video_90.mov"
    assert (decode(turned).width, decode(turned).height) == (320, 568)
    [shown] = read_frames(turned, (320, 568), [0], "bgr24")
    _, by_opencv = cv2.VideoCapture(str(turned)).read()
    assert np.abs(shown.astype(int) - by_opencv).mean() < 2


def test_progress_estimates_the_time_left_within_a_video(tmp_path, capsys):
    now = [0.0]
    progress = Progress("detect", {"short": 100, "long": 300}, clock=lambda: now[0])
    with progress.on("short"):
        now[0] = 60
    assert capsys.readouterr().err == "detect: 1 of 2 videos, 25%, about 3 min left\n"
    with progress.on("long"):
        now[0] = 120
        list(read_frames(write(tmp_path / "a.mp4", range(9)), (32, 24), [8]))
        assert "1 of 2 videos" in capsys.readouterr().err
