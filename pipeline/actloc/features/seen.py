"""All that the caches hold about one video."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from actloc.features.stored_rows import StoredRows, rows_of
from actloc.features.tracklets import Tracklets
from actloc.tracking.tracks import Tracks
from actloc.tubes import ranges
from actloc.video.timeline import Timeline


@dataclass(frozen=True)
class Seen:
    timeline: Timeline
    tracks: Tracks
    tracklets: Tracklets
    unit: float  # a tracklet's length in seconds
    features: np.ndarray | StoredRows
    motion: np.ndarray  # see features.motion. Only X-CLIP's features come with it; else it has no columns
    scene: slice  # the columns of `features` that describe the whole frame, if any do
    tower: np.ndarray | StoredRows | None = None  # see twostream.stream. Only `features.tower` brings it

    @classmethod
    def load(cls, timeline: Timeline, tracks: Tracks, unit: float, file: h5py.File) -> Self:
        features = file["features"]
        motion = file["motion"][:].astype(np.float32) if "motion" in file else np.zeros((len(features), 0))
        scene = slice(*features.attrs.get("scene_columns", (0, 0)))
        tower = rows_of(file["tower"]) if "tower" in file else None
        return cls(timeline, tracks, Tracklets.load(file), unit, rows_of(features), motion, scene, tower)

    @property
    def first(self) -> np.ndarray:
        """The row of the tracks' boxes at which each tracklet begins."""
        return self.tracks.tubes.rows(self.tracklets.track, self.tracklets.start)

    @property
    def last(self) -> np.ndarray:
        return self.first + self.tracklets.end - self.tracklets.start

    @property
    def boxes(self) -> np.ndarray:
        """Each tracklet's middle box."""
        return self.tracks.tubes.boxes[(self.first + self.last) // 2]

    @property
    def shot(self) -> np.ndarray:
        return np.searchsorted(self.timeline.cuts, self.tracklets.start, "right")

    def by_tracklet(self, values: np.ndarray) -> np.ndarray:
        """The mean over each tracklet of a value per box."""
        lengths = self.tracklets.end - self.tracklets.start + 1
        owners = np.repeat(np.arange(len(lengths)), lengths)
        return np.bincount(owners, values[ranges(self.first, lengths)], len(lengths)) / lengths

    def by_track(self, values: np.ndarray) -> np.ndarray:
        """For each tracklet, the mean over its whole track."""
        tubes = self.tracks.tubes
        return np.asarray(
            (np.bincount(tubes.owners, values, len(tubes)) / tubes.lengths)[self.tracklets.track]
        )
