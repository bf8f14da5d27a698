"""Shot cuts: PySceneDetect names the sudden changes, and those that no motion explains are kept."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from scenedetect import FrameTimecode
from scenedetect.detectors import AdaptiveDetector

THUMBNAIL = (96, 72)
SHORTEST_SHOT = 0.4  # seconds
REPEAT = 2.0  # grey levels: a repeated frame differs from its original by less, on average
LONGEST_REPEAT = 0.15  # seconds: after that it is a still scene
SAME_SCENE = 0.5  # correlation of the aligned detail of two frames


def find_cuts(thumbnails: Iterable[np.ndarray], rate: float) -> np.ndarray:
    """The first frame of each shot but the first, given every frame in BGR at the size THUMBNAIL."""
    detector = AdaptiveDetector(min_scene_len=0)
    # The detector answers this many frames late, so the two sides of its cut are the oldest here.
    recent: deque[np.ndarray] = deque(maxlen=detector.window_width + 2)
    starts = [0]
    for number, image in _without_repeats(thumbnails, rate):
        recent.append(image)
        for change in detector.process_frame(FrameTimecode(number, rate), image):
            long_enough = change.frame_num - starts[-1] >= SHORTEST_SHOT * rate
            if long_enough and _likeness(recent[0], recent[1]) < SAME_SCENE:
                starts.append(change.frame_num)
    return np.array(starts[1:], np.int64)


def _without_repeats(images: Iterable[np.ndarray], rate: float) -> Iterator[tuple[int, np.ndarray]]:
    """Footage converted to a higher rate repeats frames, and next to those any motion looks sudden."""
    last, last_number = None, 0
    for number, image in enumerate(images):
        due = last is None or number - last_number > LONGEST_REPEAT * rate
        if due or cv2.norm(image, last, cv2.NORM_L1) > REPEAT * image.size:
            last, last_number = image, number
            yield number, image


def _likeness(before: np.ndarray, after: np.ndarray) -> float:
    """Near 1 if one picture is the other after a move or a change of light; near 0 if they are unrelated."""
    before, after = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (before, after))
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    matcher.setFinestScale(1)
    sources = matcher.calc(before, after, None) + np.indices(THUMBNAIL, np.float32).T
    aligned = cv2.remap(after, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    a, b = _detail(before), _detail(aligned)
    return float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1))


def _detail(grey: np.ndarray) -> np.ndarray:
    """Edges, saturated so that a few strong ones (a caption, black bars) do not outweigh the scene."""
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (1, 3))
    return np.tanh((fine - coarse) / 4)
