"""`solve`: checks the problem, runs a method until the Frank-Wolfe gap is small, and assembles the answer."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from actloc.errors import UserError
from actloc.solver.block import Assigned, open_block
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
    videos: list[Assigned]
    weights: np.ndarray  # (d, K + 1)
    bias: np.ndarray  # (K + 1,)
    objective: float
    gap: float  # the objective is at most this far above its minimum
    converged: bool
    history: np.ndarray  # one row of HISTORY_COLUMNS each time the gap was computed

    @cached_property
    def assignments(self) -> np.ndarray:
        """(M, K + 1). They meet every constraint, converged or not."""
        return np.concatenate(list(self.by_video()))

    def by_video(self) -> Iterator[np.ndarray]:
        """The same, for when all at once would be too large."""
        return (video.whole(len(self.bias)) for video in self.videos)


def solve(
    features: Features | Ridge,
    constraints: Iterable[Constraints],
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
    videos, names, label_count = _open_videos(constraints, features.shape[0])
    blocks = [video.block for video in videos if video.block]
    if max_steps is None:
        max_steps = max(1000 * len(videos), 30_000)
    try:
        ridge = _as_ridge(features, regularization)
    except NonFiniteFeatures as error:
        number = bisect([video.first_row for video in videos], error.row) - 1
        name, tracklet = names[number], error.row - videos[number].first_row
        raise UserError(f"{name}: the features of tracklet {tracklet} hold NaN or infinity.") from None

    objective = Objective(ridge, (video.whole(label_count) for video in videos), label_count)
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
        block.point = point
    return Solution(videos, *classifier, cost, gap, converged, np.array(history))


def _open_videos(constraints: Iterable[Constraints], row_count: int) -> tuple[list[Assigned], list[str], int]:
    """Feasible assignments to start from, what messages call their videos, and the number of labels."""
    videos, names, label_count, covered = [], [], 0, 0
    for number, video in enumerate(constraints):
        name = f"Video '{video.name}'" if video.name else f"Video {number}"
        allowed, bags = tabulate(video, name)
        label_count = label_count or allowed.shape[1]
        if allowed.shape[1] != label_count:
            raise UserError(f"{name}: 'allowed' has {allowed.shape[1]} columns; the first has {label_count}.")
        videos.append(Assigned(covered, allowed.argmax(axis=1), open_block(allowed, bags, covered, name)))
        names.append(name)
        covered += len(allowed)
    if covered != row_count:
        raise UserError(f"The constraints cover {covered} tracklets, but the features have {row_count} rows.")
    if row_count == 0:
        raise UserError("There are no tracklets to learn from.")
    return videos, names, label_count


def _as_ridge(features: Features | Ridge, regularization: float | None) -> Ridge:
    if not isinstance(features, Ridge):
        return Ridge(features, DEFAULT_REGULARIZATION if regularization is None else regularization)
    if regularization not in (None, features.regularization):
        raise ValueError(
            f"The Ridge has a regularization of {features.regularization}, not {regularization}."
        )
    return features
