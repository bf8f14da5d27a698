"""Whether a frame is like those in which a class was seen.

A classifier only chooses among what it was taught, so it would name an action in footage of anything.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from actloc.training.crossfit import FOLDS
from actloc.training.examples import Examples
from actloc.training.sheet import Mean, Sheet, chunks

# Mean squared differences of X-CLIP's standardised tokens. Other scenes of one activity lie within this, so
# a model from one fixed camera still works in other light; unrelated footage lies at about 1.
ALWAYS_FAMILIAR = 0.75
DEVIATIONS = 2
STEEPNESS = 6


@dataclass(frozen=True)
class Scenes:
    centres: np.ndarray  # (classes, width)
    limits: np.ndarray

    @classmethod
    def learn(cls, examples: Examples, assignments: Sheet, fold: np.ndarray) -> Self:
        """Each class's limit is set by how far its examples are from the mean of the other folds."""

        def acting() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for rows in chunks(len(examples)):
                frames, assigned = examples.frames(rows), assignments[rows]
                for number in range(FOLDS):
                    own = (fold[rows] == number) & assigned.any(axis=1)
                    yield number, frames[own], assigned[own]

        mass = np.zeros((FOLDS, assignments.shape[1]))
        sums = np.zeros((*mass.shape, examples.frames(slice(0)).shape[1]))
        for number, frames, assigned in acting():
            mass[number] += assigned.sum(axis=0)
            sums[number] += assigned.T @ frames
        centres = sums.sum(axis=0) / (mass.sum(axis=0)[:, None] + 1e-9)
        others = (sums.sum(axis=0) - sums + 1e-3 * centres) / (mass.sum(axis=0) - mass + 1e-3)[..., None]
        apart = Mean(len(centres))
        for number, frames, assigned in acting():
            apart.add(_distances(frames, others[number]), assigned)
        limits = apart.value + DEVIATIONS * apart.deviation
        return cls(centres.astype(np.float32), np.maximum(limits, ALWAYS_FAMILIAR))

    def familiarity(self, frames: np.ndarray) -> np.ndarray:
        """(frames, classes): 1 within the class's limit, and falling to 0 beyond."""
        apart = _distances(frames.astype(np.float32), self.centres)
        return np.asarray((self.limits / np.maximum(apart, self.limits)) ** STEEPNESS)


def _distances(frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    centres = centres.astype(np.float32)
    lengths = np.square(frames).sum(axis=1)[:, None] + np.square(centres).sum(axis=1)
    return np.asarray((lengths - 2 * frames @ centres.T) / frames.shape[1])
