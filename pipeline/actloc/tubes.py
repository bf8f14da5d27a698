"""Many runs of boxes through time, held as parallel arrays. Tracks, detected tubes and truth all use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

CONFIDENT = 0.5  # the score from which a detected tube counts as an event


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, concatenated."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Tubes:
    """Tube i has a box on every frame from `start[i]` to `end[i]`; `boxes` holds them tube after tube."""

    start: np.ndarray
    end: np.ndarray
    boxes: np.ndarray

    @classmethod
    def stack(cls, starts: Sequence[int], boxes: Sequence[np.ndarray]) -> Self:
        start = np.array(starts, np.int64)
        lengths = np.array([len(run) for run in boxes], np.int64)
        return cls(start, start + lengths - 1, np.concatenate([np.empty((0, 4), np.float32), *boxes]))

    def __len__(self) -> int:
        return len(self.start)

    @property
    def lengths(self) -> np.ndarray:
        return self.end - self.start + 1

    @cached_property
    def offsets(self) -> np.ndarray:
        """The row of `boxes` at which each tube begins."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> np.ndarray:
        """The tube of each row of `boxes`."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def frames(self) -> np.ndarray:
        """The frame of each row of `boxes`."""
        return ranges(self.start, self.lengths)

    def rows(self, tube: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """The rows of `boxes` that hold these tubes at these frames, which must lie inside them."""
        return self.offsets[tube] - self.start[tube] + frame

    def cut(self, tube: np.ndarray, start: np.ndarray, end: np.ndarray) -> Self:
        """Stretches of these tubes, as tubes of their own."""
        return type(self)(start, end, self.boxes[ranges(self.rows(tube, start), end - start + 1)])
