"""Who was where in one video."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from actloc import store
from actloc.boxes import COLUMNS
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline


@dataclass(frozen=True)
class Tracks:
    tubes: Tubes
    scores: np.ndarray  # one per box: 0 to 1, low where the box was carried or proposed by motion
    activity: np.ndarray  # one per box: how much moves in it against the background
    labels: list[str] | None = None  # one per track: its action, if the detector knows actions
    crowd: int = 0  # the most subjects that the detector was sure of on one frame, with a track or without

    def save(self, file: h5py.File) -> None:
        tubes = self.tubes
        store.put(file, "start_frame", tubes.start, "the first frame of each track", units="frames")
        store.put(file, "end_frame", tubes.end, "the last frame of each track, inclusive", units="frames")
        store.put(
            file, "boxes", tubes.boxes, "a box per frame, track after track", units="pixels", columns=COLUMNS
        )
        store.put(
            file, "scores", self.scores, "confidence in each box, 0 to 1; low where nothing was detected"
        )
        store.put(file, "activity", self.activity, "how much moves in each box; 0 for nothing")
        file.attrs["crowd"] = self.crowd
        if self.labels is not None:
            labels = np.array(self.labels, str)
            store.put(file, "labels", labels, "the action that the detector saw on each track")

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        tubes = Tubes(file["start_frame"][:], file["end_frame"][:], file["boxes"][:])
        labels = list(file["labels"].asstr()[:]) if "labels" in file else None
        return cls(tubes, file["scores"][:], file["activity"][:], labels, int(file.attrs.get("crowd", 0)))


def whole_picture(timeline: Timeline) -> Tracks:
    """One track per shot that holds all of the picture, for actions without a subject to follow."""
    boxes = np.tile(np.array([0, 0, timeline.width, timeline.height], np.float32), (len(timeline), 1))
    start, end = timeline.shots.T
    return Tracks(Tubes(start, end, boxes), np.ones(len(boxes), np.float32), np.zeros(len(boxes), np.float32))
