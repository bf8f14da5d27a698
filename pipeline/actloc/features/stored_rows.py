"""A matrix that stays in its HDF5 file until rows are asked for. An 8-hour video's features are 2 GB."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

READ_WHOLE = 4096  # rows; so few are not worth opening the file again


@dataclass(frozen=True)
class StoredRows:
    path: Path
    name: str
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        """A slice, or ascending indices."""
        # Not `store.read`, which has checked the whole file once already.
        with h5py.File(self.path, "r", locking=False) as file:
            if isinstance(rows, slice):
                return np.asarray(file[self.name][rows])
            return np.asarray(file[self.name][rows[0] : rows[-1] + 1][rows - rows[0]])


def rows_of(dataset: h5py.Dataset) -> np.ndarray | StoredRows:
    if len(dataset) <= READ_WHOLE:
        return np.asarray(dataset[:])
    return StoredRows(Path(dataset.file.filename), dataset.name, dataset.shape)
