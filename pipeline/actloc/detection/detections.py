"""What the detector saw in one video."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from actloc import store
from actloc.boxes import COLUMNS


@dataclass(frozen=True)
class Detections:
    examined: np.ndarray  # the frames that the detector looked at
    frames: np.ndarray  # from here on one entry per detection, by frame and then by falling score
    boxes: np.ndarray
    scores: np.ndarray
    subjects: np.ndarray

    def save(self, file: h5py.File) -> None:
        store.put(file, "examined", self.examined, "the frames that the detector looked at", units="frames")
        store.put(file, "frames", self.frames, "the frame of each detection", units="frames")
        store.put(file, "boxes", self.boxes, "the box of each detection", units="pixels", columns=COLUMNS)
        store.put(file, "scores", self.scores, "the detector's confidence, 0 to 1")
        store.put(file, "subjects", self.subjects, "what was detected: a position in the `subjects` setting")

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        return cls(*(file[name][:] for name in ("examined", "frames", "boxes", "scores", "subjects")))
