"""Optical flow between small frames, and boxes carried along it. Boxes are in pixels of those frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from actloc import boxes
from actloc.video.threads import spread

PIXELS = 160 * 120
SMALLEST_SIDE = 32  # pixels: the matcher needs room for its patches
INTERVAL = 0.08  # seconds between steps
CAMERA_SPACING = 8  # pixels between the points that the camera's motion is fitted to
CAMERA_TOLERANCE = 0.5  # pixels
CAMERA_TRIALS = 50
SAMPLES = 8  # per side of a box
CALM = 0.3  # the weight of a pixel without activity in the motion of a box
STEPS_AT_ONCE = 8  # to a thread
INNER = 0.8  # of each side of a box: the rest is mostly background


@dataclass(frozen=True)
class Step:
    """One of the frames that the tracker looks at, and what changed since the one before."""

    number: int  # among the video's steps
    time: float
    image: np.ndarray  # as it was read, which may be larger than the flow
    flow: np.ndarray  # from each pixel to where it was, (height, width, 2)
    activity: np.ndarray  # high where something moves against the background, (height, width)

    def carry_back(self, corners: np.ndarray) -> np.ndarray:
        return corners + self._shift(corners)

    def carry_here(self, corners: np.ndarray) -> np.ndarray:
        """Reversing the flow is as good as computing it the other way, at half the cost."""
        return corners - self._shift(corners - self._shift(corners))

    def _shift(self, corners: np.ndarray) -> np.ndarray:
        """What moves against the background counts most: a box around a jumper is mostly background."""
        flow, weights = sample(self.flow, corners), sample(self.activity, corners) + CALM
        return np.tile((flow * weights).sum(axis=1) / weights.sum(axis=1), 2)


def steps(frames: Iterable[tuple[int, float, np.ndarray]], size: tuple[int, int]) -> Iterator[Step]:
    """The steps of one shot, from their numbers, times and RGB images. Nothing moves into the first."""

    def pairs() -> Iterator[tuple[int, float, np.ndarray, np.ndarray, np.ndarray]]:
        before = None
        for number, time, image in frames:
            grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
            yield number, time, image, grey if before is None else before, grey
            before = grey

    return spread(lambda pair: _step(*pair), pairs(), STEPS_AT_ONCE)


def dense_flow(
    source: np.ndarray,
    target: np.ndarray,
    finest_scale: int,
    preset: int = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST,
) -> np.ndarray:
    """From each pixel of one grey picture to its place in the other. Scale 1 is half the size of scale 0."""
    matcher = cv2.DISOpticalFlow.create(preset)
    matcher.setFinestScale(finest_scale)
    return np.asarray(matcher.calc(source, target, None))


def _step(number: int, time: float, image: np.ndarray, before: np.ndarray, grey: np.ndarray) -> Step:
    flow = dense_flow(grey, before, finest_scale=0)
    return Step(number, time, image, flow, _activity(before, grey, flow))


def sample(picture: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The values on a grid over the middle of each box, row by row: (boxes, SAMPLES ** 2, channels)."""
    height, width = picture.shape[:2]
    places = (np.arange(SAMPLES) + 0.5 - SAMPLES / 2) * (INNER / SAMPLES)
    points = boxes.centres(corners)[..., None] + boxes.sizes(corners)[..., None] * places
    x, y = points.clip(0, [[width - 1], [height - 1]]).astype(np.intp).swapaxes(0, 1)
    pixels = (y[:, :, None] * width + x[:, None]).reshape(len(corners), SAMPLES**2)
    return picture.reshape(height * width, -1).take(pixels, axis=0)


def _activity(before: np.ndarray, grey: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Flow is noise on plain surfaces, and brightness flickers at edges; a moving thing shows in both."""
    size = grey.shape[::-1]
    grid = np.ascontiguousarray(np.indices(size, np.float32).T)
    sources = grid + flow
    sparse = (slice(CAMERA_SPACING // 2, None, CAMERA_SPACING),) * 2
    camera, _ = cv2.estimateAffine2D(
        grid[sparse].reshape(-1, 2),
        sources[sparse].reshape(-1, 2),
        ransacReprojThreshold=CAMERA_TOLERANCE,
        maxIters=CAMERA_TRIALS,
    )
    background = grid if camera is None else cv2.transform(grid, camera)
    expected = cv2.remap(before, background, None, cv2.INTER_LINEAR, grey.copy(), cv2.BORDER_TRANSPARENT)
    return np.sqrt(cv2.magnitude(*cv2.split(sources - background)) * cv2.absdiff(grey, expected))
