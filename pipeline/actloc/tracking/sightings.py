"""One frame's detections, with what the picture adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from actloc import boxes
from actloc.detection.detections import Detections
from actloc.tracking.flow import SAMPLES, Step, sample

SAME_BOX = 0.6  # IoU above which the weaker of two detections repeats the stronger
SURE = 0.7  # the score from which a detection counts towards a crowd
COLOUR_LEVELS = 4  # per channel


@dataclass(frozen=True)
class Sightings:
    paths: np.ndarray  # each box carried back through the recent steps, oldest first: (sightings, steps, 4)
    scores: np.ndarray
    subjects: np.ndarray
    looks: np.ndarray  # unit vectors: a dot product says how alike two look
    activity: np.ndarray


def sightings(
    recent: Sequence[Step], corners: np.ndarray, scores: np.ndarray, subjects: np.ndarray
) -> Sightings:
    """From the detections, best first, on the last of these steps."""
    kept = distinct(corners, subjects)
    corners, now = corners[kept], recent[-1]
    behind = [corners]
    for step in recent[:0:-1]:
        behind.append(step.carry_back(behind[-1]))
    activity = sample(now.activity, corners).mean(axis=(1, 2))
    return Sightings(np.stack(behind[::-1], 1), scores[kept], subjects[kept], _looks(now, corners), activity)


def distinct(corners: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Which of a frame's detections, best first, repeat no better one."""
    alike = (boxes.iou(corners[:, None], corners) > SAME_BOX) & (subjects[:, None] == subjects)
    return np.asarray(~np.triu(alike, 1).any(axis=0) & (boxes.area(corners) > 0))


def largest_crowd(found: Detections) -> int:
    """The most subjects that the detector was sure of on one frame."""
    sure = np.flatnonzero(found.scores >= SURE)
    by_frame = np.split(sure, np.flatnonzero(np.diff(found.frames[sure])) + 1)
    return max(int(distinct(found.boxes[rows], found.subjects[rows]).sum()) for rows in by_frame)


def _looks(step: Step, corners: np.ndarray) -> np.ndarray:
    """The root of a histogram of the colours in the upper and in the lower half of each box."""
    colours = sample(step.image, corners) // (256 // COLOUR_LEVELS) @ COLOUR_LEVELS ** np.arange(3)
    half = np.arange(SAMPLES**2) // (SAMPLES**2 // 2)
    counts = np.zeros((len(corners), 2 * COLOUR_LEVELS**3), np.float32)
    np.add.at(counts, (np.arange(len(corners))[:, None], 2 * colours + half), 1)
    return np.sqrt(counts / SAMPLES**2)
