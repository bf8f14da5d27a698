"""What a video's labels ask of its tracklets, as the caller states it and as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from actloc.errors import UserError


@dataclass(frozen=True)
class Bag:
    """Asks that these rows (indices within the video) give this label a total of at least 1."""

    label: int
    rows: np.ndarray | Sequence[int]


@dataclass(frozen=True)
class Constraints:
    """One video. `allowed` is bool (tracklets, K + 1), background last; `name` is for error messages."""

    allowed: np.ndarray
    bags: Sequence[Bag] = ()
    name: str = ""


@dataclass(frozen=True)
class BagTable:
    """Bags as parallel arrays, with one entry for each row of each bag, sorted by bag."""

    labels: np.ndarray  # per bag
    bag: np.ndarray  # per entry
    row: np.ndarray  # per entry

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.bag, minlength=len(self))

    @cached_property
    def bounds(self) -> np.ndarray:
        """Bag i has the entries from bounds[i] up to bounds[i + 1]."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows and labels of the distinct (row, label) cells in any bag, and each entry's cell."""
        width = self.labels.max(initial=0) + 1
        keys, cell = np.unique(self.row * width + self.labels[self.bag], return_inverse=True)
        return keys // width, keys % width, cell

    @property
    def overlapping(self) -> bool:
        """Whether two bags of one label share a row."""
        return len(self.cells[0]) < len(self.row)

    @cached_property
    def cells_by_bag(self) -> sparse.csr_array:
        return _incidence(self.bag, self.cells[2], (len(self), len(self.cells[0])))

    @cached_property
    def cells_by_row(self) -> sparse.csr_array:
        """One line for each row that is in some bag."""
        rows, line = np.unique(self.cells[0], return_inverse=True)
        return _incidence(line, np.arange(len(line)), (len(rows), len(line)))

    def select(self, keep: np.ndarray) -> BagTable:
        """The bags under a mask, numbered afresh."""
        entries = keep[self.bag]
        return BagTable(self.labels[keep], (np.cumsum(keep) - 1)[self.bag[entries]], self.row[entries])

    def without_implied(self) -> BagTable:
        """Drops each bag that contains another of its label, and all but the first of equal bags."""
        if not self.overlapping:
            return self
        shared = (self.cells_by_bag @ self.cells_by_bag.T).tocoo()
        inner, outer = shared.coords
        contains = shared.data == self.sizes[inner]
        implied = outer[contains & ((self.sizes[inner] < self.sizes[outer]) | (inner < outer))]
        return self.select(~np.isin(np.arange(len(self)), implied))


def _incidence(lines: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(lines)), (lines, columns)), shape=shape)


def tabulate(constraints: Constraints, video: str) -> tuple[np.ndarray, BagTable]:
    """Checks a video's constraints. Returns `allowed`, and the bags less the rows that bar their label."""
    allowed = np.asarray(constraints.allowed, dtype=bool)
    if allowed.ndim != 2 or allowed.shape[1] == 0:
        raise UserError(f"{video}: 'allowed' must have the shape (tracklets, labels), not {allowed.shape}.")
    if len(barred := np.flatnonzero(~allowed.any(axis=1))):
        raise UserError(f"{video}: tracklet {barred[0]} is allowed no label, not even background.")

    members = [np.asarray(bag.rows) for bag in constraints.bags]
    if any(rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu") for rows in members):
        raise UserError(f"{video}: a bag's rows must be a list of integer indices.")
    labels = np.array([bag.label for bag in constraints.bags], dtype=np.int64)
    bag = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
    row = np.concatenate([np.empty(0, np.int64), *members]).astype(np.int64)

    tracklets, width = allowed.shape
    if len(wrong := np.flatnonzero((labels < 0) | (labels >= width))):
        raise UserError(
            f"{video}: bag {wrong[0]} has the label {labels[wrong[0]]}, outside 0 to {width - 1}."
        )
    if len(wrong := np.flatnonzero((row < 0) | (row >= tracklets))):
        raise UserError(
            f"{video}: bag {bag[wrong[0]]} names row {row[wrong[0]]}, but there are {tracklets} tracklets."
        )
    entries = np.sort((bag * tracklets + row)[allowed[row, labels[bag]]])
    entries = entries[np.diff(entries, prepend=-1) > 0]  # a row named twice counts once
    return allowed, BagTable(labels, *np.divmod(entries, max(tracklets, 1)))
