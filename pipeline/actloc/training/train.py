"""Discriminative clustering on features that are weighted by their subject's prominence.

The scene is the same for everyone in it, so a linear classifier can tell the class but hardly who acts.
Multiplying the features by prominence gives it that product, and keeps the problem convex.
"""

from collections.abc import Callable
from typing import IO

import numpy as np

from actloc import config
from actloc.errors import UserError
from actloc.solver import Constraints, Solution, solve
from actloc.training.model import Model

ROWS_AT_ONCE = 4096

Load = Callable[[str], tuple[np.ndarray, np.ndarray]]  # a video's features and prominence


def train(
    classes: list[str],
    constraints: list[Constraints],
    load: Load,
    settings: config.Solver,
    seed: int,
    scratch: IO[bytes],
) -> tuple[Model, Solution]:
    """The features are gathered in the file `scratch`, since they may not fit in memory."""
    matrix, prominence = _gather(constraints, load, scratch)
    strength = np.sqrt(np.mean(prominence**2))
    mean, spread = _standardise(matrix, prominence / strength)
    solution = solve(
        matrix,
        constraints,
        settings.regularization,
        method=settings.method,
        tolerance=settings.tolerance,
        seed=seed,
    )
    weights = solution.weights[:-1, :-1] / spread[:, None]
    offset = solution.weights[-1, :-1] - mean @ weights
    # Weak labels spread a class thinly over many tracklets, so each class's scores have a scale of their own.
    assigned = solution.assignments[:, :-1]
    mass = assigned.sum(axis=0)
    typical = np.divide(np.square(assigned).sum(axis=0), mass, out=np.ones(len(classes)), where=mass >= 0.5)
    return Model(classes, weights / strength, offset / strength, solution.bias[:-1], typical), solution


def _gather(constraints: list[Constraints], load: Load, scratch: IO[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """All the features with a column of ones, and all the prominences."""
    prominences = []
    for video in constraints:
        features, prominence = load(video.name)
        scratch.write(
            np.hstack([features, np.ones((len(features), 1), features.dtype)], dtype=np.float32).data
        )
        prominences.append(prominence)
    scratch.flush()
    prominence = np.concatenate(prominences)
    if not len(prominence):
        raise UserError("no training video has a track. Check `subjects`.")
    return np.asarray(np.memmap(scratch, np.float32, "r+")).reshape(len(prominence), -1), prominence


def _standardise(matrix: np.ndarray, gate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In place: centred, of about unit length, and times `gate`. Returns the centre and the divisor."""
    chunks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(matrix), ROWS_AT_ONCE)]
    features, gate = matrix[:, :-1], gate.astype(np.float32)
    weight = gate**2 / np.sum(gate**2)
    mean = np.sum([weight[rows] @ features[rows] for rows in chunks], axis=0)
    variance = np.sum([weight[rows] @ np.square(features[rows] - mean) for rows in chunks], axis=0)
    spread = np.sqrt((variance + 1e-6) * len(mean))
    for rows in chunks:
        features[rows] -= mean
        features[rows] /= spread
        matrix[rows] *= gate[rows, None]
    return mean, spread
