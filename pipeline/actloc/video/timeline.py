"""When each frame of a video is shown, and the conversions between seconds, frames and slots."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from actloc import store

# Containers round timestamps, Matroska to a millisecond; so do people who type times.
TIME_TOLERANCE = 1e-3
SAME_STAMP = 1e-6  # seconds


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray  # of each decoded frame, in seconds from the first
    rate: float  # nominal frames per second
    width: int  # as a player shows it
    height: int
    rotation: int  # degrees anticlockwise, already applied to width and height
    cuts: np.ndarray  # the first frame of each shot but the first
    damage: str = ""  # in words, if frames are missing
    stamped: bool = False  # the file is whole, and `times` are its frames' own timestamps, less the first

    def __len__(self) -> int:
        return len(self.times)

    @property
    def duration(self) -> float:
        return float(self.times[-1] + 1 / self.rate)

    @property
    def slots(self) -> np.ndarray:
        """The number of each frame where gaps in the timestamps are counted too."""
        return np.rint(self.times * self.rate).astype(np.int64)

    @property
    def shots(self) -> np.ndarray:
        """The first and last frame of each shot, (shots, 2)."""
        edges = np.concatenate([[0], self.cuts, [len(self)]]).astype(np.int64)
        return np.stack([edges[:-1], edges[1:] - 1], axis=1)

    def frame_at(self, seconds: np.ndarray | float) -> np.ndarray:
        """The frame on screen at each time; the first or last frame for times outside the video."""
        return np.maximum(np.searchsorted(self.times, seconds + TIME_TOLERANCE, side="right") - 1, 0)

    def stamped_at(self, seconds: np.ndarray | float) -> np.ndarray:
        """The frame that appears at exactly each time; -1 where none does."""
        frames = np.searchsorted(self.times, seconds - SAME_STAMP).clip(max=len(self) - 1)
        return np.where(np.abs(self.times[frames] - seconds) <= SAME_STAMP, frames, -1)

    def units(self, length: float) -> np.ndarray:
        """For each frame, which piece it falls in when the video is cut every `length` seconds."""
        return np.floor((self.times + TIME_TOLERANCE) / length).astype(np.int64)

    def save(self, file: h5py.File) -> None:
        store.put(file, "times", self.times, "when each decoded frame is shown", units="seconds")
        store.put(file, "cuts", self.cuts, "the first frame of each shot but the first", units="frames")
        file.attrs.update(rate=self.rate, width=self.width, height=self.height, rotation=self.rotation)
        file.attrs["stamped"] = self.stamped
        if self.damage:
            file.attrs["damage"] = self.damage

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        width, height, rotation = (int(file.attrs[name]) for name in ("width", "height", "rotation"))
        rate, damage = float(file.attrs["rate"]), file.attrs.get("damage", "")
        stamped = bool(file.attrs.get("stamped", False))
        return cls(file["times"][:], rate, width, height, rotation, file["cuts"][:], damage, stamped)
