"""Streaming a video's frames, upright and scaled as they leave the decoder."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from PIL import Image

from actloc import progress
from actloc.errors import UserError
from actloc.files import unbarred
from actloc.video import images, limits, threads
from actloc.video.timeline import TIME_TOLERANCE, Timeline

MOST_DECODERS = 16  # threads: each holds frames of its own, and FFmpeg advises no more


@contextmanager
def open_video(path: Path, decoders: int = 1) -> Iterator[av.VideoStream]:
    if not unbarred(path).is_file():
        raise UserError(f"{path}: is not a file" if path.exists() else f"{path}: is not there")
    bounded = {"max_pixels": str(limits.MOST_PIXELS)}  # a frame can be larger than the header says
    try:
        # Absolute, so that FFmpeg cannot take a name such as "http:x.mp4" for a protocol.
        with av.open(str(path.absolute()), options=bounded | {"flv_full_metadata": "1"}) as container:
            moving = (
                one for one in container.streams.video if not one.disposition & Disposition.attached_pic
            )
            if (stream := next(moving, None)) is None:
                raise UserError(f"{path}: holds no video")
            if (codec := stream.codec_context) is None:
                raise UserError(f"{path}: is damaged, or in a codec that FFmpeg cannot decode")
            limits.check_size(path, codec.width, codec.height)
            codec.options = {**bounded}
            codec.thread_count, codec.thread_type = min(decoders, MOST_DECODERS), "AUTO"
            yield stream
    except av.error.BlockingIOError as error:  # how FFmpeg gives up looking for a transport stream's packets
        raise UserError(f"{path}: is damaged: a stretch of it holds no video") from error
    except av.FFmpegError as error:
        raise UserError(f"{path}: cannot be read as a video ({error.strerror})") from error


def decoded(
    stream: av.VideoStream,
    on_damage: Callable[[], None] = lambda: None,
    unwanted: Callable[[av.Packet], bool] = lambda _: False,
) -> Iterator[av.VideoFrame]:
    """As a player does, it goes on past a packet that cannot be decoded.

    An `unwanted` one is left out if no other frame is built on it.
    """
    container: Any = stream.container
    size = container.size
    for packet in container.demux(stream):
        progress.reached((packet.pos or 0) / size)
        stream.codec_context.skip_frame = "NONREF" if unwanted(packet) else "DEFAULT"
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            on_damage()


def read_image(path: Path) -> av.VideoFrame:
    """Upright, and in 8-bit colour whatever its depth."""
    try:
        with Image.open(path) as header:  # OpenCV cannot tell the size without making room for it
            limits.check_size(path, *header.size)
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except Image.DecompressionBombError as error:
        raise limits.too_large(path) from error
    except OSError, ValueError, cv2.error:
        pixels = None
    if pixels is None:
        raise UserError(f"{path}: cannot be read as an image")
    return av.VideoFrame.from_ndarray(pixels, format="bgr24")


def quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def fit(width: int, height: int, pixels: int) -> tuple[int, int]:
    """The size of the same shape that has about this many pixels."""
    scale = (pixels / (width * height)) ** 0.5
    return max(round(width * scale), 1), max(round(height * scale), 1)


class Scaler:
    """Turns one video's frames into upright arrays of a given (width, height)."""

    def __init__(self, size: tuple[int, int], pixel_format: str) -> None:
        self.size, self.pixel_format = size, pixel_format
        self.reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame, turns: int) -> np.ndarray:
        width, height = self.size[::-1] if turns % 2 else self.size
        scaled = self.reformatter.reformat(frame, width, height, self.pixel_format, threads=1)
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), turns))


def read_frames(
    path: Path,
    size: tuple[int, int],
    wanted: Iterable[int],
    pixel_format: str = "rgb24",
    timeline: Timeline | None = None,
) -> Iterator[np.ndarray]:
    """The frames with these numbers, which must increase. With the video's timeline they come sooner."""
    scale = Scaler(size, pixel_format)
    if path.is_dir():
        frames = _images(path, wanted)
    elif timeline is not None and timeline.stamped:
        frames = _by_timestamp(path, np.fromiter(wanted, np.int64), timeline)
    else:
        # Around a damaged frame, threads lose others than `decode` did.
        frames = _by_count(path, wanted, 1 if timeline is None or timeline.damage else threads.available())
    for frame, turns in frames:
        yield scale(frame, turns)


def _by_count(path: Path, wanted: Iterable[int], decoders: int) -> Iterator[tuple[av.VideoFrame, int]]:
    with open_video(path, decoders) as stream:
        frames = enumerate(decoded(stream))
        turns = 0
        for number in wanted:
            for position, frame in frames:
                if position == 0:
                    turns = quarter_turns(frame)
                if position == number:
                    yield frame, turns
                    break
            else:
                raise _ends_before(path, number)


def _by_timestamp(path: Path, wanted: np.ndarray, timeline: Timeline) -> Iterator[tuple[av.VideoFrame, int]]:
    """Frames need not be counted, so some need not be decoded."""
    unneeded = np.append(np.isin(np.arange(len(timeline)), wanted, invert=True), False)  # -1 is needed
    first: int | None = None
    done = 0
    with open_video(path, threads.available()) as stream:
        tick = float(stream.time_base or 0)
        # What FFmpeg takes for unreferenced in HEVC, another layer's frames can be built on.
        skips = stream.codec_context.name == "h264"

        def number_at(stamp: int | None) -> int:
            return -1 if stamp is None or first is None else int(timeline.stamped_at((stamp - first) * tick))

        for frame in decoded(stream, unwanted=lambda packet: skips and unneeded[number_at(packet.pts)]):
            first = frame.pts if first is None else first
            if done == len(wanted) or (number := number_at(frame.pts)) > wanted[done]:
                break
            if number == wanted[done]:
                yield frame, timeline.rotation // 90
                done += 1
    if done < len(wanted):  # a decoder that has skipped frames may misjudge the order of the others
        yield from _by_count(path, wanted[done:], 1)


def _images(folder: Path, wanted: Iterable[int]) -> Iterator[tuple[av.VideoFrame, int]]:
    files = images.numbered(folder)

    def file_of(number: int) -> Path:
        if number >= len(files):
            raise _ends_before(folder, number)
        progress.reached(number / len(files))
        return files[number]

    for frame in threads.spread(read_image, map(file_of, wanted)):
        yield frame, 0


def _ends_before(path: Path, number: int) -> UserError:
    return UserError(f"{path}: ends before frame {number}. Did it change during the run?")


def read_frame(path: Path, size: tuple[int, int], timeline: Timeline, number: int) -> np.ndarray:
    """One frame in RGB, by seeking. A file whose timestamps do not lead there is read from the start."""
    if not path.is_dir():
        with open_video(path) as stream, suppress(av.FFmpegError):
            if (frame := _seek(stream, timeline.times[number])) is not None:
                return Scaler(size, "rgb24")(frame, timeline.rotation // 90)
    [image] = read_frames(path, size, [number])
    return image


def _seek(stream: av.VideoStream, seconds: float) -> av.VideoFrame | None:
    first = next(decoded(stream), None)
    # AVI hands over timestamps in decoding order.
    unordered = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
    if first is None or first.pts is None or not stream.time_base or unordered:
        return None
    container: Any = stream.container
    container.seek(first.pts + round(seconds / stream.time_base), stream=stream)
    for frame in decoded(stream):
        if (
            frame.pts is None
            or (late := (frame.pts - first.pts) * stream.time_base - seconds) > TIME_TOLERANCE
        ):
            break
        if late > -TIME_TOLERANCE:
            return frame
    return None
