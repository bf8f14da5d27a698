"""The pretrained motion tower as a feature stream: its last convolution, pooled in each tracklet's box."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch

from actloc.config import Features
from actloc.features.pooling import box_weights
from actloc.features.tracklets import Tracklets
from actloc.features.units import time_units
from actloc.tubes import Tubes
from actloc.twostream.clips import SHOWN, differences
from actloc.twostream.tower import load_tower
from actloc.video.frames import read_frames
from actloc.video.timeline import Timeline

SPAN = 0.7  # seconds from a clip's first frame to its last
SMALLEST = 96  # pixels: below this the grid is too coarse for a box


class MotionStream:
    def __init__(self, weights: Path, settings: Features, device: torch.device) -> None:
        tower = load_tower(weights)
        self.convolutions, self.settings, self.device = tower.convolutions.to(device), settings, device
        self.size, self.width = max(tower.size, SMALLEST), tower.width

    def write(self, file: h5py.File, path: Path, timeline: Timeline, tracks: Tubes) -> None:
        units = time_units(timeline, self.settings)
        tracklets = Tracklets.cut(tracks, units)
        tower = file.create_dataset("tower", (len(tracklets), self.width), np.float32)
        tower.attrs["description"] = "a row per tracklet, from the pretrained motion tower"
        done = 0
        for rows in self.pooled(path, timeline, tracks, tracklets, units):
            tower[done : done + len(rows)] = rows
            done += len(rows)

    @torch.inference_mode()
    def pooled(
        self, path: Path, timeline: Timeline, tracks: Tubes, tracklets: Tracklets, units: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each time unit in turn, a row of unit length for each of its tracklets."""
        boxes = tracks.boxes[tracks.rows(tracklets.track, (tracklets.start + tracklets.end) // 2)]
        boxes = boxes / np.tile([timeline.width, timeline.height], 2)
        used = np.unique(tracklets.unit)
        clips = _clips(timeline, (units.searchsorted(used) + units.searchsorted(used, "right") - 1) // 2)
        wanted, size = np.unique(clips), (self.size, self.size)
        coming = zip(wanted, read_frames(path, size, wanted, timeline=timeline), strict=True)
        held: dict[int, np.ndarray] = {}
        for unit, clip in zip(used, clips, strict=True):
            held = {number: frame for number, frame in held.items() if number >= clip[0]}
            while clip[-1] not in held:
                number, frame = next(coming)
                held[number] = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
            stack = differences(np.stack([held[number] for number in clip])[None], self.device)
            [grid] = self.convolutions(stack).cpu().numpy()
            rows = tracklets.between(unit, unit)
            pooled = box_weights(boxes[rows], grid.shape[-1]) @ grid.reshape(self.width, -1).T
            yield pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-6)


def _clips(timeline: Timeline, centres: np.ndarray) -> np.ndarray:
    """The frames around each centre, moved or drawn closer to stay in its shot: (centres, SHOWN)."""
    first, last = timeline.shots[timeline.cuts.searchsorted(centres, "right")].T
    steps = np.minimum(round(SPAN * timeline.rate / (SHOWN - 1)), (last - first) // (SHOWN - 1)).clip(1)
    lengths = steps * (SHOWN - 1)
    starts = np.maximum(np.minimum(centres - lengths // 2, last - lengths), first)
    return np.minimum(starts[:, None] + steps[:, None] * np.arange(SHOWN), last[:, None])
