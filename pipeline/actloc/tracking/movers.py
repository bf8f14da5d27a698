"""Proposing the thing that moves most, which the detector misses when it is blurred or upside down."""

from math import ceil

import cv2
import numpy as np
from scipy import ndimage

from actloc.tracking.flow import Step
from actloc.tracking.trail import UNKNOWN, Trail

SCORE = 0.1  # of every box that only motion supports
SEARCH = 10.0  # seconds that are searched at once
OVERLAP = 1.0  # seconds that two searches share, by which their trails are merged
CELL = 2  # pixels per side of a cell of a heat map
SPOT, SURROUND = 1.5, 8.0  # cells: heat is the activity of a spot above that of its surroundings
STRIDE = 2  # cells between the places that a path may take
JUMP_COST, JUMP_POWER = 0.04, 1.5  # of a move by n places, against a gain of about 0.5 a step
EDGE = 0.2  # of the heat on the path: where the mover ends
LEAST_HEAT = 0.3  # less is noise
STEADY = 1.2  # seconds over which a mover's size and heat are judged


class Movers:
    """Takes one shot's steps in order."""

    def __init__(self, rate: float) -> None:
        self.rate = rate  # steps a second
        self.heat: list[np.ndarray] = []
        self.stop = 0
        self.trails: list[Trail] = []

    def advance(self, step: Step) -> None:
        if len(self.heat) >= SEARCH * self.rate:
            self.trails += self._search()
            del self.heat[: -ceil(OVERLAP * self.rate)]
        cells = cv2.resize(step.activity, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
        spot, surround = (cv2.GaussianBlur(cells, (0, 0), sigma) for sigma in (SPOT, SURROUND))
        self.heat.append(np.maximum(spot - surround, 0))
        self.stop = step.number + 1

    def finish(self) -> list[Trail]:
        return self.trails + self._search()

    def _search(self) -> list[Trail]:
        heat = np.array(self.heat)
        path = _hottest_path(heat[:, ::STRIDE, ::STRIDE]) * STRIDE
        spots = np.array([_spot(cells, x, y) for cells, (x, y) in zip(heat, path.tolist(), strict=True)])
        steady = ndimage.median_filter(spots[:, 2:], (ceil(STEADY * self.rate), 1), mode="mirror")
        centres, sizes, warmth = (spots[:, :2] + path + 0.5) / 2, steady[:, :2], steady[:, 2]
        corners = CELL * np.hstack([centres - sizes / 2, centres + sizes / 2])
        trail = Trail(self.stop - len(heat), UNKNOWN, corners, np.full(len(heat), SCORE), warmth)
        return trail.where(warmth >= LEAST_HEAT)


def _hottest_path(heat: np.ndarray) -> np.ndarray:
    """The x and y at each step that collect the most heat for the least jumping (Viterbi)."""
    peaks = heat.max(axis=(1, 2), keepdims=True)
    totals = heat / (peaks + peaks.mean() + LEAST_HEAT)  # so that one splash does not outweigh the rest
    down, across = (
        JUMP_COST * np.abs(places - places[:, None]) ** JUMP_POWER
        for places in (np.arange(count, dtype=np.float32) for count in heat.shape[1:])
    )
    for step in range(1, len(totals)):
        sideways = (totals[step - 1].T[:, :, None] - across[:, None]).max(axis=0)
        totals[step] += (sideways[:, None] - down[:, :, None]).max(axis=0)
    path, cost = [], np.zeros(())
    for total in totals[::-1]:
        y, x = np.unravel_index((total - cost).argmax(), total.shape)
        path.append((x, y))
        cost = down[y, :, None] + across[x]
    return np.array(path[::-1])


def _spot(heat: np.ndarray, x: int, y: int) -> tuple[float, ...]:
    """The centre, size and heat of the warm region around a cell."""
    warm = (heat > EDGE * heat[y, x]).astype(np.uint8)
    left, top, width, height = cv2.floodFill(warm, None, (x, y), 2)[3] if warm[y, x] else (x, y, 1, 1)
    return left + width / 2, top + height / 2, width, height, heat[y, x]
