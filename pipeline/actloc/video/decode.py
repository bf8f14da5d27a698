"""One pass over a video that finds its timeline, size, rotation and shot cuts."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from actloc.errors import UserError
from actloc.video.frames import Scaler, decoded, open_video, quarter_turns
from actloc.video.shots import THUMBNAIL, find_cuts
from actloc.video.timeline import Timeline

MOST_DAMAGED = 0.05  # of the frames
EARLY_END = 1.0  # seconds


def decode(path: Path) -> Timeline:
    with open_video(path) as stream:
        damaged: list[int | None] = []
        frames = decoded(stream, damaged)
        first = next(frames, None)
        if first is None:
            raise UserError(f"{path}: holds no frame that can be decoded")
        rate = float(stream.guessed_rate or 25)
        turns = quarter_turns(first)
        width, height = _shown_size(first, stream)
        declared, stamps = _declared_duration(stream), []

        def thumbnails() -> Iterator[np.ndarray]:
            shrink = Scaler(THUMBNAIL, "bgr24")
            for frame in chain([first], frames):
                stamps.append(frame.time)
                yield shrink(frame, 0)

        cuts = find_cuts(thumbnails(), rate)
    if turns % 2:
        width, height = height, width
    if len(damaged) > max(MOST_DAMAGED * len(stamps), 1):
        raise UserError(f"{path}: is damaged: {len(damaged)} frames cannot be decoded, and {len(stamps)} can")
    times = _times(np.array(stamps, float), rate)
    faults = [f"{len(damaged)} of its frames cannot be decoded"] if damaged else []
    if declared > times[-1] + 1 / rate + EARLY_END:
        faults.append(f"it ends at {times[-1]:.1f} s of the {declared:.1f} s that it declares")
    return Timeline(times, rate, width, height, 90 * turns, cuts, " and ".join(faults))


def _declared_duration(stream: av.VideoStream) -> float:
    if stream.time_base and stream.container.format.name == "avi":
        return float(stream.frames * stream.time_base)  # its duration is estimated from what is there
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska gives the time of the track's end as a tag.
    clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    end = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0
    return end - float((stream.start_time or 0) * (stream.time_base or 0))


def _shown_size(frame: av.VideoFrame, stream: av.VideoStream) -> tuple[int, int]:
    """Players widen the picture where its pixels are not square."""
    return round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height


def _times(stamps: np.ndarray, rate: float) -> np.ndarray:
    """Seconds from the first frame, always increasing."""
    # AVI files with B-frames hand over the right timestamps in decoding order.
    steps = np.diff(stamps)
    if (steps > -1).all():
        steps = np.diff(np.sort(stamps))
    # Raw streams have no timestamps, and joined recordings start theirs again.
    steps[~(steps > 0)] = 1 / rate
    return np.concatenate([[0], np.cumsum(steps)])
