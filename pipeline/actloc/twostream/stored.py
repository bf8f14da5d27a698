"""Reading a few frames at a time from a video's footage file."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from actloc import store

ARRAYS = ("grey", "travel", "vectors", "grids")


class Array(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True, slots=True)
class Footage:
    """One video's file. Rows are read by their offset, which spares opening it as HDF5 for each clip."""

    path: Path
    stamp: str  # the same for two videos only if their files are
    shots: np.ndarray
    arrays: dict[str, Array]

    @classmethod
    def at(cls, path: Path) -> Self:
        with store.read(path, "footage") as file:
            found = {name: file[name] for name in ARRAYS}
            arrays = {name: Array(one.id.get_offset(), one.shape, one.dtype) for name, one in found.items()}
            return cls(path, file.attrs["stamp"], file["shots"][:], arrays)

    @property
    def frames(self) -> int:
        return self.arrays["grey"].shape[0]

    @property
    def size(self) -> tuple[int, int]:
        _, height, width = self.arrays["grey"].shape
        return width, height

    def channels(self, name: str) -> int:
        return self.arrays[name].shape[-1]

    def read(self, name: str, rows: Iterable[int]) -> list[np.ndarray]:
        offset, (_, *shape), dtype = self.arrays[name]
        length = math.prod(shape) * dtype.itemsize
        file = os.open(self.path, os.O_RDONLY)
        try:
            return [np.ndarray(shape, dtype, os.pread(file, length, offset + row * length)) for row in rows]
        finally:
            os.close(file)

    def still_near(self, name: str, frame: float) -> np.ndarray:
        """Of the `vectors` or the `grids`, which only some frames have."""
        stills = self.arrays[name].shape[0]
        return self.read(name, [min(int((frame + 0.5) * stills / self.frames), stills - 1)])[0]


class Stretch(NamedTuple):
    """The frames that a clip may be drawn from."""

    footage: Footage
    first: int
    last: int
