"""What can be seen on one frame: detections, and moving things that the detector missed."""

from dataclasses import dataclass

import cv2
import numpy as np

from actloc import boxes
from actloc.tracking.flow import SAMPLES, Step, pixels_in

UNKNOWN = -1  # the subject of something that is only seen to move
SAME_BOX = 0.6  # IoU above which the weaker of two detections repeats the stronger
COLOUR_LEVELS = 4  # per channel
MOVER_SCORE = 0.1
MOVER_FLOOR = 1.0  # pixels a step
MOVER_EDGE = 0.5  # of the fastest motion: where a mover ends
MOVER_LARGEST = 0.25  # of the picture
MOVER_EXPLAINED = 0.3


@dataclass(frozen=True)
class Sightings:
    boxes: np.ndarray
    scores: np.ndarray
    subjects: np.ndarray
    looks: np.ndarray


def sightings(
    step: Step, corners: np.ndarray, scores: np.ndarray, subjects: np.ndarray, motion: bool
) -> Sightings:
    """From one frame's detections, best first."""
    repeats = np.triu((boxes.iou(corners[:, None], corners) > SAME_BOX) & (subjects[:, None] == subjects), 1)
    kept = ~repeats.any(axis=0) & (boxes.area(corners) > 0)
    corners, scores, subjects = corners[kept], scores[kept], subjects[kept]
    mover = _mover(step) if motion else None
    if mover is not None and not (boxes.iou(mover, corners) > MOVER_EXPLAINED).any():
        corners = np.vstack([corners, mover])
        scores, subjects = np.append(scores, MOVER_SCORE), np.append(subjects, UNKNOWN)
    return Sightings(corners, scores, subjects, _looks(step.image, corners))


def _mover(step: Step) -> np.ndarray | None:
    """The box around the strongest motion that is not the camera's."""
    speed = cv2.GaussianBlur(step.backward.own, (0, 0), 2)
    _, fastest, _, where = cv2.minMaxLoc(speed)
    if fastest < MOVER_FLOOR:
        return None
    *_, (x, y, width, height) = cv2.floodFill((speed > MOVER_EDGE * fastest).astype(np.uint8), None, where, 2)
    if width * height > MOVER_LARGEST * speed.size:
        return None
    return np.array([x, y, x + width, y + height], np.float32)


def _looks(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The colours in the upper and lower half of each box, as unit vectors: a dot product compares two."""
    levels = image.reshape(-1, 3)[pixels_in(corners, image.shape)] // (256 // COLOUR_LEVELS)
    lower = np.arange(SAMPLES**2) >= SAMPLES**2 // 2
    bins = levels @ COLOUR_LEVELS ** np.arange(3) + lower * COLOUR_LEVELS**3
    counts = np.zeros((len(corners), 2 * COLOUR_LEVELS**3), np.float32)
    np.add.at(counts, (np.arange(len(corners))[:, None], bins), 1)
    return np.sqrt(counts / SAMPLES**2)
