"""One pass over a video that finds its timeline, size, rotation and shot cuts."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from actloc.errors import UserError
from actloc.video.frames import Scaler, decoded, open_video, quarter_turns
from actloc.video.shots import THUMBNAIL, find_cuts
from actloc.video.timeline import Timeline


def decode(path: Path) -> Timeline:
    with open_video(path) as stream:
        frames = decoded(stream)
        first = next(frames, None)
        if first is None:
            raise UserError(f"{path}: holds no frame that can be decoded")
        rate = float(stream.guessed_rate or 25)
        turns = quarter_turns(first)
        width, height = _shown_size(first, stream)
        stamps = []

        def thumbnails() -> Iterator[np.ndarray]:
            shrink = Scaler(THUMBNAIL, "bgr24")
            for frame in chain([first], frames):
                stamps.append(frame.time)
                yield shrink(frame, 0)

        cuts = find_cuts(thumbnails(), rate)
    if turns % 2:
        width, height = height, width
    return Timeline(_times(np.array(stamps, float), rate), rate, width, height, 90 * turns, cuts)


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
