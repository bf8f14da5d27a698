"""Optical flow, kept as a running sum so that the movement between any two frames takes two reads."""

import cv2
import numpy as np

from actloc.tracking.flow import dense_flow

MATCHED_AT, CELLS = 144, 36  # a side of the squares in which flow is found, and kept
UNITS = 2**13  # to a side of the frame


class Odometer:
    """How far things have moved through each cell since the first frame: (CELLS, CELLS, 2), x before y.

    The sums wrap around in 16 bits. That leaves their differences exact, however long the video.
    """

    def __init__(self) -> None:
        self.before: np.ndarray | None = None
        self.travel = np.zeros((CELLS, CELLS, 2), np.int16)

    def after(self, grey: np.ndarray) -> np.ndarray:
        grey = cv2.resize(grey, (MATCHED_AT, MATCHED_AT), interpolation=cv2.INTER_AREA)
        if self.before is not None:
            flow = dense_flow(self.before, grey, 1, cv2.DISOPTICAL_FLOW_PRESET_FAST)
            flow = cv2.resize(flow, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
            self.travel = self.travel + np.rint(flow * (UNITS / MATCHED_AT)).astype(np.int16)
        self.before = grey
        return self.travel


def movements(travel: np.ndarray) -> np.ndarray:
    """From each frame of a clip to the next, in shares of the frame: (clips, CELLS, CELLS, gaps, 2)."""
    return np.moveaxis(np.diff(travel, axis=1), 1, 3).astype(np.float32, order="C") / UNITS
