"""Tracks cut on one grid of time units that the whole video shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import h5py
import numpy as np

from actloc import store
from actloc.tubes import Tubes, ranges

ALL = slice(None)


@dataclass(frozen=True)
class Tracklets:
    """In order of time unit, then of track."""

    track: np.ndarray
    unit: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def cut(cls, tracks: Tubes, unit_of_frame: np.ndarray) -> Self:
        edges = np.flatnonzero(np.diff(unit_of_frame, prepend=-1, append=-1))  # of the units that have frames
        first, last = (np.searchsorted(edges, frames, "right") - 1 for frames in (tracks.start, tracks.end))
        counts = last - first + 1
        pieces = ranges(first, counts)
        order = np.argsort(pieces, kind="stable")
        pieces, track = pieces[order], np.repeat(np.arange(len(tracks)), counts)[order]
        start = np.maximum(edges[pieces], tracks.start[track])
        return cls(track, unit_of_frame[start], start, np.minimum(edges[pieces + 1] - 1, tracks.end[track]))

    def __len__(self) -> int:
        return len(self.track)

    def between(self, first_unit: int, last_unit: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.unit, [first_unit, last_unit + 1]))

    def mean_along(
        self, values: np.ndarray, first: int, last: int, tapered: bool = False, rows: slice = ALL
    ) -> np.ndarray:
        """For each tracklet, the mean of those `first` to `last` further on its track, whose ends repeat."""
        offsets = np.arange(first, last + 1)
        weights = last + 1 - np.abs(offsets) if tapered else np.ones(len(offsets))
        near = values[self.further(offsets, rows)]
        return np.tensordot((weights / weights.sum()).astype(np.float32), near, 1)

    def further(self, offsets: np.ndarray, rows: slice = ALL) -> np.ndarray:
        """(offsets, tracklets): the tracklet so many further on the same track, or its last."""
        along, place, lowest, highest = self._along_tracks
        return np.asarray(along[np.clip(place[rows] + offsets[:, None], lowest[rows], highest[rows])])

    @cached_property
    def _along_tracks(self) -> tuple[np.ndarray, ...]:
        """The tracklets track after track; and in that order, the place of each and of its track's ends."""
        along = np.argsort(self.track, kind="stable")
        lowest, after = (np.searchsorted(self.track[along], self.track, side) for side in ("left", "right"))
        return along, np.argsort(along), lowest, after - 1

    def save(self, file: h5py.File) -> None:
        store.put(file, "track", self.track, "the track of each tracklet, as numbered in the tracks file")
        store.put(
            file, "unit", self.unit, "its place in time: seconds / the `tracklet` setting, rounded down"
        )
        store.put(file, "start_frame", self.start, "its first frame", units="frames")
        store.put(file, "end_frame", self.end, "its last frame", units="frames")

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        return cls(*(file[name][:] for name in ("track", "unit", "start_frame", "end_frame")))
