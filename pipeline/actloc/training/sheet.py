"""Matrices with a row per training tracklet. They are kept in files, since they may not fit in memory."""

import shutil
import weakref
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from actloc.errors import UserError

ROWS_AT_ONCE = 2048


def chunks(count: int) -> list[slice]:
    return [slice(start, min(start + ROWS_AT_ONCE, count)) for start in range(0, count, ROWS_AT_ONCE)]


class Sheet:
    """Zeros at first. Indexing copies rows out and in; a memory map would hold on to all that it had read."""

    def __init__(self, folder: Path, count: int, width: int, dtype: type = np.float32) -> None:
        self.folder, self.shape, self.dtype = folder, (count, width), np.dtype(dtype)
        self._stride = width * self.dtype.itemsize
        if (size := count * self._stride) > (free := shutil.disk_usage(folder).free):
            raise UserError(
                f"{folder}: training on {count:,} tracklets needs at least {size / 1e9:.1f} GB "
                f"more for temporary files, and {free / 1e9:.1f} GB are free. Make room, or use a `subset`."
            )
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        self._file.truncate(size)

    def like(self, width: int | None = None, dtype: type = np.float32) -> Sheet:
        return Sheet(self.folder, len(self), width or self.shape[1], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if not isinstance(rows, slice):
            return np.concatenate([self[:0], *(self[row : row + 1] for row in rows.tolist())])
        values = np.empty((self._seek(rows), self.shape[1]), self.dtype)
        self._file.readinto(values.data)
        return values

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        shape = self._seek(rows), self.shape[1]
        self._file.write(np.ascontiguousarray(values, self.dtype).reshape(shape).data)

    def _seek(self, rows: slice) -> int:
        start, stop, _ = rows.indices(len(self))
        self._file.seek(start * self._stride)
        return stop - start


class Mean:
    """Of each column, with weights, over rows that come in parts."""

    def __init__(self, width: int) -> None:
        self.mass, self.sum, self.squares = np.zeros((3, width))

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        weighted = values * weights
        self.mass += weights.sum(axis=0, dtype=float)
        self.sum += weighted.sum(axis=0, dtype=float)
        self.squares += (weighted * values).sum(axis=0, dtype=float)

    @property
    def value(self) -> np.ndarray:
        return np.asarray(self.sum / (self.mass + 1e-9))

    @property
    def deviation(self) -> np.ndarray:
        return np.asarray(np.sqrt(np.maximum(self.squares / (self.mass + 1e-9) - self.value**2, 0)))
