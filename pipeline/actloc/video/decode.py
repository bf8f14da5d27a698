"""One pass over a video that finds its timeline, size, rotation and shot cuts."""

from itertools import chain
from pathlib import Path

import av
import numpy as np
from scenedetect import FrameTimecode
from scenedetect.detectors import AdaptiveDetector

from actloc.errors import UserError
from actloc.video.frames import Scaler, decoded, open_video, quarter_turns
from actloc.video.timeline import Timeline

THUMBNAIL = (96, 72)
SHORTEST_SHOT = 0.4  # seconds


def decode(path: Path) -> Timeline:
    with open_video(path) as stream:
        frames = decoded(stream)
        first = next(frames, None)
        if first is None:
            raise UserError(f"{path}: holds no frame that can be decoded")
        rate = float(stream.guessed_rate or 25)
        turns = quarter_turns(first)
        width, height = _shown_size(first, stream)
        shots = AdaptiveDetector(min_scene_len=max(round(SHORTEST_SHOT * rate), 1))
        thumbnail = Scaler(THUMBNAIL, "bgr24")
        stamps, cuts = [], []
        for number, frame in enumerate(chain([first], frames)):
            stamps.append(frame.time)
            cuts += shots.process_frame(FrameTimecode(number, rate), thumbnail(frame, 0))
    if turns % 2:
        width, height = height, width
    cut_frames = np.array([cut.frame_num for cut in cuts], np.int64)
    return Timeline(_times(np.array(stamps, float), rate), rate, width, height, 90 * turns, cut_frames)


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
