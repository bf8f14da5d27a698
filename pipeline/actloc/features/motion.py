"""How each part of a box moves, from optical flow. X-CLIP sees three frames a second, too few to tell."""

import cv2
import h5py
import numpy as np

from actloc import boxes
from actloc.features.tracklets import Tracklets
from actloc.tracking.flow import dense_flow
from actloc.tubes import Tubes
from actloc.video import threads
from actloc.video.timeline import Timeline

INTERVAL = 0.08  # seconds between the frames that are compared
PIXELS = 224 * 168
MARGIN = 1.2  # limbs reach outside a box
ROWS, COLUMNS, FINE = 4, 4, (3, 2)  # cells of a box, and samples of a cell
CELLS = ROWS * COLUMNS // 2  # left and right are folded together, so that a mirror image is the same
WIDTH = 2 * CELLS * 4 + 3
UNITS_AT_ONCE = 4  # to a thread

Pair = tuple[int, int, np.ndarray, np.ndarray]  # the numbers of two frames, and their grey pictures


class MotionMeter:
    """Is shown the frames that it `wants`, in order, and writes each tracklet's mean flow as it goes."""

    def __init__(
        self, file: h5py.File, timeline: Timeline, units: np.ndarray, tracks: Tubes, tracklets: Tracklets
    ) -> None:
        self.times, self.units, self.tracks, self.tracklets = timeline.times, units, tracks, tracklets
        self.scale = (PIXELS / (timeline.width * timeline.height)) ** 0.5
        self.size = max(round(timeline.width * self.scale), 32), max(round(timeline.height * self.scale), 32)
        steps = np.unique(timeline.frame_at(np.arange(0, timeline.duration, INTERVAL)))
        pairs = np.stack([steps[:-1], steps[1:]], axis=1)
        one_shot = np.diff(np.searchsorted(timeline.cuts, steps, "right")) == 0
        pairs = pairs[np.isin(units[pairs.sum(axis=1) // 2], tracklets.unit) & one_shot]
        self.wants, self.earlier = np.unique(pairs), np.full(len(timeline), -1)
        self.earlier[pairs[:, 1]] = pairs[:, 0]
        self.before = np.empty(0)
        self.waiting: dict[int, list[Pair]] = {}  # by unit
        self.motion = file.create_dataset("motion", (len(tracklets), WIDTH), np.float16, fillvalue=0)
        self.motion.attrs.update(
            description=f"a row per tracklet: for {ROWS} rows of 2 cells (side, middle) of its box, the "
            "speeds outwards, inwards, down and up against the background; the same against the box's mean; "
            "the camera's speeds sideways, down and up",
            units="box sizes a second",
        )

    def see(self, frame: int, image: np.ndarray) -> None:
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), self.size)
        if (first := self.earlier[frame]) >= 0:
            unit = self.units[(first + frame) // 2]
            if unit not in self.waiting and len(self.waiting) >= UNITS_AT_ONCE * threads.available():
                self._write_waiting()
            self.waiting.setdefault(unit, []).append((first, frame, self.before, grey))
        self.before = grey
        if frame == self.wants[-1]:
            self._write_waiting()

    def _write_waiting(self) -> None:
        for rows, means in threads.spread(self._measure, self.waiting, UNITS_AT_ONCE):
            self.motion[rows[0] : rows[-1] + 1] = means
        self.waiting.clear()

    def _measure(self, unit: int) -> tuple[np.ndarray, np.ndarray]:
        rows, cut, pairs = self.tracklets.between(unit, unit), self.tracklets, self.waiting[unit]
        sums = np.zeros((len(rows), WIDTH), np.float32)
        for first, second, before, after in pairs:
            nearest = self.tracks.rows(cut.track[rows], np.clip(first, cut.start[rows], cut.end[rows]))
            moved = speeds(dense_flow(before, after, finest_scale=1), self.tracks.boxes[nearest] * self.scale)
            sums += moved / (self.times[second] - self.times[first])
        return rows, (sums / np.float64(len(pairs))).astype(np.float16)


def speeds(flow: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(boxes, WIDTH), in box sizes."""
    height, width = flow.shape[:2]
    camera = np.median(flow[::8, ::8].reshape(-1, 2), axis=0)
    corners = boxes.clip(boxes.enlarge(corners, MARGIN), width, height)
    low = np.minimum(corners[:, :2], [width - 1, height - 1]).astype(int)
    high = np.maximum(np.ceil(corners[:, 2:]).astype(int), low + 1)
    grid = COLUMNS * FINE[1], ROWS * FINE[0]
    crops = (flow[top:bottom, left:right] for (left, top), (right, bottom) in zip(low, high, strict=True))
    whole = np.stack([cv2.resize(crop, grid, interpolation=cv2.INTER_AREA) for crop in crops]) - camera
    both = np.stack([whole, whole - whole.mean(axis=(1, 2), keepdims=True)], axis=1)
    outwards, down = both[..., 0] * np.sign(np.arange(grid[0]) - (grid[0] - 1) / 2), both[..., 1]
    parts = np.maximum(np.stack([outwards, -outwards, down, -down], axis=-1), 0)
    cells = parts.reshape(len(corners), 2, ROWS, FINE[0], COLUMNS, FINE[1], 4).mean(axis=(3, 5))
    folded = (cells + cells[:, :, :, ::-1])[:, :, :, : COLUMNS // 2].reshape(len(corners), -1) / 2
    panning = np.tile([abs(camera[0]), max(camera[1], 0), max(-camera[1], 0)], (len(corners), 1))
    return np.asarray(np.hstack([folded, panning]) / (np.sqrt(boxes.area(corners)) + 4)[:, None])


def vertical_speed(motion: np.ndarray) -> np.ndarray:
    """The mean over a box, up or down; 0 where motion was not measured."""
    return np.asarray((motion[:, 2 : 4 * CELLS : 4] + motion[:, 3 : 4 * CELLS : 4]).sum(axis=1) / CELLS)
