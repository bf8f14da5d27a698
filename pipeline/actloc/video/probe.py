"""What a video is, from its header and first frame: milliseconds, where `decode` reads all of it."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from actloc.errors import UserError
from actloc.video import images, limits
from actloc.video.frames import decoded, open_video, quarter_turns, read_image

DOUBTFUL_RATE = 200  # frames a second: a browser's recording gives the rate of its clock, 1000
UNCOUNTED = 2**30  # frames: what an AVI file declares that was written to a pipe


@dataclass(frozen=True)
class Probe:
    width: int  # as a player shows it
    height: int
    rotation: int  # degrees anticlockwise, already applied to width and height
    rate: float  # nominal frames per second
    duration: float  # seconds, as the file declares: one that ends early holds less
    frames: int  # as the file declares, or from its duration and rate; only `decode` counts them
    comment: str = ""


def probe(path: Path) -> Probe:
    """A video beyond the limits is refused."""
    shown = _of_images(path) if path.is_dir() else _of_file(path)
    limits.check_size(path, shown.width, shown.height)
    limits.check_rate(path, shown.rate)
    limits.check_length(path, shown.frames, shown.duration)
    return shown


def _of_images(folder: Path) -> Probe:
    files, rate = images.numbered(folder), images.rate_of(folder)
    first = read_image(files[0])
    return Probe(first.width, first.height, 0, rate, len(files) / rate, len(files))


def _of_file(path: Path) -> Probe:
    with open_video(path) as stream:
        frame = next(decoded(stream), None)
        if frame is None:
            raise UserError(f"{path}: holds no frame that can be decoded")
        rate, turns = float(stream.guessed_rate or 25), quarter_turns(frame)
        # Players widen the picture where its pixels are not square.
        size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
        duration, frames = declared_duration(stream), _declared_frames(stream)
        comment = stream.container.metadata.get("comment", "")
    if duration <= 0 or rate > DOUBTFUL_RATE:
        span, frames = _from_packets(path, rate)
        if span and (frames - 1) / span < rate / 2 and rate > DOUBTFUL_RATE:
            rate = (frames - 1) / span
        duration = duration if duration > 0 else span + 1 / rate
    width, height = size[::-1] if turns % 2 else size
    return Probe(width, height, 90 * turns, rate, duration, frames or round(duration * rate), comment)


def declared_duration(stream: av.VideoStream) -> float:
    """Of the picture, whose sound may go on for longer. 0 or less if the file does not say."""
    if stream.time_base and stream.container.format.name == "avi":
        # Its duration is only estimated from what is there.
        return float(_declared_frames(stream) * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska gives the time of the track's end as a tag.
    clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    end = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0
    return end - float((stream.start_time or 0) * (stream.time_base or 0))


def _declared_frames(stream: av.VideoStream) -> int:
    return 0 if stream.frames == UNCOUNTED else stream.frames


def _from_packets(path: Path, rate: float) -> tuple[float, int]:
    """Seconds from the first frame to the last, and their number: a raw stream declares neither."""
    with open_video(path) as stream:
        container: Any = stream.container
        count, low, high = 0, math.inf, -math.inf
        for packet in container.demux(stream):
            count += packet.size > 0
            limits.check_length(path, count, 0)
            if packet.size and packet.pts is not None:
                low, high = min(low, packet.pts), max(high, packet.pts)
        if low <= high and stream.time_base:
            return float((high - low) * stream.time_base), count
    return (count - 1) / rate, count
