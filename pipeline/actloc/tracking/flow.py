"""Optical flow between small frames, and boxes carried along it. Boxes here are in pixels of those frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from actloc import boxes

PIXELS = 160 * 120
INTERVAL = 0.08  # seconds between the frames that flow is computed on
SMALLEST_SIDE = 32  # pixels: the matcher needs room for its patches
CAMERA_SPACING = 8  # pixels between the points that the camera's motion is fitted to
CAMERA_TOLERANCE = 0.5  # pixels
NOISE = 0.3  # pixels of flow that mean nothing
SAMPLES = 8  # per side of a box
INNER = 0.8  # of each side of a box: the rest is mostly background


@dataclass(frozen=True)
class Field:
    """Where each pixel of a frame lies in a neighbouring one."""

    shift: np.ndarray  # (height, width, 2)
    own: np.ndarray  # (height, width): the length of the shift that the camera does not explain

    def carry(self, corners: np.ndarray) -> np.ndarray:
        """Move boxes with what they hold. What moves against the background counts most."""
        pixels = pixels_in(corners, self.own.shape)
        weights = self.own.take(pixels)[:, None] + NOISE
        shift = (weights @ self.shift.reshape(-1, 2).take(pixels, axis=0) / weights.sum(2, keepdims=True))[
            :, 0
        ]
        return corners + np.hstack([shift, shift])


@dataclass(frozen=True)
class Step:
    """A frame, and the flow between it and the step before."""

    frame: int
    time: float
    image: np.ndarray
    forward: Field  # from the step before to this one
    backward: Field


def steps(frames: Iterable[tuple[int, float, np.ndarray]]) -> Iterator[Step]:
    """The steps of one shot, from its frames' numbers, times and RGB images. Nothing moves into the first."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    matcher.setFinestScale(0)
    before = None
    for frame, time, image in frames:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        before = grey if before is None else before
        forward, backward = (_field(matcher.calc(a, b, None)) for a, b in ((before, grey), (grey, before)))
        yield Step(frame, time, image, forward, backward)
        before = grey


def pixels_in(corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each box, the flat indices of a grid of pixels over its middle, row by row."""
    spread = (np.arange(SAMPLES, dtype=np.float32) + 0.5 - SAMPLES / 2) * (INNER / SAMPLES)
    points = boxes.centres(corners)[..., None] + boxes.sizes(corners)[..., None] * spread
    x, y = np.minimum(np.maximum(points, 0), [[shape[1] - 1], [shape[0] - 1]]).astype(np.intp).swapaxes(0, 1)
    return (y[:, :, None] * shape[1] + x[:, None]).reshape(len(corners), SAMPLES**2)


def _field(shift: np.ndarray) -> Field:
    grid = np.indices(shift.shape[1::-1], np.float32).T.copy()
    sparse = np.s_[CAMERA_SPACING // 2 :: CAMERA_SPACING, CAMERA_SPACING // 2 :: CAMERA_SPACING]
    points = grid[sparse].reshape(-1, 2)
    camera, _ = cv2.estimateAffine2D(
        points, points + shift[sparse].reshape(-1, 2), ransacReprojThreshold=CAMERA_TOLERANCE, maxIters=50
    )
    own = shift if camera is None else shift - cv2.transform(grid, camera - np.eye(2, 3))
    return Field(shift, cv2.magnitude(*cv2.split(own)))
