"""`solve`: checks the problem, runs a method until the Frank-Wolfe gap is small, and assembles the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from actloc.errors import UserError
from actloc.solver.block import Block, open_block
from actloc.solver.constraints import Constraints, tabulate
from actloc.solver.methods import block_coordinate_steps, corrective_passes
from actloc.solver.objective import Objective
from actloc.solver.ridge import DEFAULT_REGULARIZATION, Features, NonFiniteFeatures, Ridge

# A point this near to the optimum is exempt from the relative rule, which an optimum of 0 can never meet.
NEGLIGIBLE = 1e-12


class Progress(NamedTuple):
    steps: int  # a step moves one video
    objective: float
    gap: float


HISTORY_COLUMNS = Progress._fields


@dataclass(frozen=True)
class Solution:
    assignments: np.ndarray  # (M, K + 1); meets every constraint, converged or not
    weights: np.ndarray  # (d, K + 1)
    bias: np.ndarray  # (K + 1,)
    objective: float
    gap: float  # the objective is at most this far above its minimum
    converged: bool
    history: np.ndarray  # one row of HISTORY_COLUMNS each time the gap was computed


def solve(
    features: Features | Ridge,
    constraints: Sequence[Constraints],
    regularization: float | None = None,
    *,
    method: Literal["corrective", "bcfw"] = "corrective",
    tolerance: float = 1e-5,
    relative_tolerance: float = 0.05,
    max_steps: int | None = None,
    seed: int = 0,
    callback: Callable[[Progress], object] | None = None,
) -> Solution:
    """Minimises |XW + b - Y|² / 2M + λ|W|² / 2 over W, b and the assignments Y that meet the constraints.

    `constraints` has one entry per video, in the order of the features. The regularization λ is 1e-4 by
    default; a `Ridge` in place of the features brings its own. The run ends when the gap is at most
    `tolerance` and at most `relative_tolerance` times the objective, or after `max_steps` moves of a video
    (by default 1,000 per video, and at least 30,000). Only "bcfw" draws random numbers.
    """
    if method not in ("corrective", "bcfw"):
        raise UserError(f"The solver's method must be 'corrective' or 'bcfw', not '{method}'.")
    if max_steps is None:
        max_steps = max(1000 * len(constraints), 30_000)
    names = [f"Video '{video.name}'" if video.name else f"Video {i}" for i, video in enumerate(constraints)]
    assignments, blocks = _open_blocks(constraints, names, features.shape[0])
    first_rows = np.cumsum([0, *(len(video.allowed) for video in constraints)])
    try:
        ridge = _as_ridge(features, regularization)
    except NonFiniteFeatures as error:
        video = int(np.searchsorted(first_rows, error.row, side="right")) - 1
        tracklet = error.row - first_rows[video]
        raise UserError(
            f"{names[video]}: the features of tracklet {tracklet} hold NaN or infinity."
        ) from None

    objective = Objective(ridge, assignments, first_rows)
    checkpoints = (
        corrective_passes(objective, blocks, max_steps)
        if method == "corrective"
        else block_coordinate_steps(objective, blocks, max_steps, seed)
    )
    history = []
    for steps, cost, gap, classifier, points in checkpoints:  # noqa: B007
        history.append(Progress(steps, cost, gap))
        if callback:
            callback(history[-1])
        converged = gap <= tolerance and (gap <= relative_tolerance * cost or min(gap, cost) <= NEGLIGIBLE)
        if converged or gap == 0:
            break

    for block, point in zip(blocks, points, strict=True):
        assignments[np.ix_(block.rows, block.labels)] = point
    return Solution(assignments, *classifier, cost, gap, converged, np.array(history))


def _open_blocks(
    constraints: Sequence[Constraints], names: list[str], row_count: int
) -> tuple[np.ndarray, list[Block]]:
    """Feasible assignments to start from, and the blocks of them that can move."""
    videos = [tabulate(video, name) for video, name in zip(constraints, names, strict=True)]
    covered = sum(len(allowed) for allowed, _ in videos)
    if covered != row_count:
        raise UserError(f"The constraints cover {covered} tracklets, but the features have {row_count} rows.")
    if row_count == 0:
        raise UserError("There are no tracklets to learn from.")

    label_count = videos[0][0].shape[1]
    assignments, blocks, first_row = np.empty((row_count, label_count)), [], 0
    for (allowed, bags), name in zip(videos, names, strict=True):
        if allowed.shape[1] != label_count:
            raise UserError(f"{name}: 'allowed' has {allowed.shape[1]} columns; the first has {label_count}.")
        assignments[first_row : first_row + len(allowed)] = allowed
        if block := open_block(allowed, bags, first_row, name):
            assignments[np.ix_(block.rows, block.labels)] = block.point
            blocks.append(block)
        first_row += len(allowed)
    return assignments, blocks


def _as_ridge(features: Features | Ridge, regularization: float | None) -> Ridge:
    if not isinstance(features, Ridge):
        return Ridge(features, DEFAULT_REGULARIZATION if regularization is None else regularization)
    if regularization not in (None, features.regularization):
        raise ValueError(
            f"The Ridge has a regularization of {features.regularization}, not {regularization}."
        )
    return features
