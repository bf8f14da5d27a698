"""Euclidean projection onto one video's constraints, by coordinate ascent on the dual.

Each bag has a multiplier, a bonus added to its label's score in its rows. Given the bonuses, each row is
projected onto its simplex alone. A bag's bonus is right when the bag holds exactly 1, or more with no bonus.
"""

import numpy as np
from numba import njit

from actloc.solver.constraints import BagTable

TOLERANCE = 1e-11  # on a bag's total
MOST_SWEEPS = 2000
MOST_NEWTON_STEPS = 100


def project(
    scores: np.ndarray, allowed: np.ndarray, bags: BagTable, bonuses: np.ndarray
) -> np.ndarray | None:
    """The feasible point nearest to the scores, or None if the sweeps ran out first.

    `bonuses` is updated in place, so that the next call starts where this one ended.
    """
    point = np.empty(scores.shape)
    settled = _ascend(np.where(allowed, scores, -np.inf), bags.labels, bags.bounds, bags.row, bonuses, point)
    return point if settled else None


@njit(cache=True)
def _ascend(
    scores: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    bonuses: np.ndarray,
    point: np.ndarray,
) -> bool:
    for bag in range(len(labels)):
        for entry in range(bounds[bag], bounds[bag + 1]):
            scores[rows[entry], labels[bag]] += bonuses[bag]
    for row in range(len(scores)):
        _project_row(scores, row, point)

    for _ in range(MOST_SWEEPS):
        settled = True
        for bag in range(len(labels)):
            members = rows[bounds[bag] : bounds[bag + 1]]
            excess = -1.0
            for row in members:
                excess += point[row, labels[bag]]
            if not _is_right(excess, bonuses[bag]):
                bonuses[bag] = _find_bonus(scores, members, labels[bag], bonuses[bag], point)
                settled = False
        if settled:
            return True
    return False


@njit(cache=True, inline="always")
def _is_right(excess: float, bonus: float) -> bool:
    return excess >= -TOLERANCE and (bonus == 0 or excess <= TOLERANCE)


@njit(cache=True)
def _find_bonus(
    scores: np.ndarray, members: np.ndarray, label: int, bonus: float, point: np.ndarray
) -> float:
    """Newton's method, guarded by bisection: the bag's total rises piecewise linearly with the bonus."""
    too_low, too_high, change = -np.inf, np.inf, 0.0
    for _ in range(MOST_NEWTON_STEPS):
        bonus += change
        excess, slope = -1.0, 0.0
        for row in members:
            scores[row, label] += change
            support = _project_row(scores, row, point)
            if point[row, label] > 0:
                excess += point[row, label]
                slope += 1 - 1 / support
        if _is_right(excess, bonus):
            break
        if excess < 0:
            too_low = bonus
        else:
            too_high = bonus
        guess = max(bonus - (excess / slope if slope > 0 else np.sign(excess) * (1 + bonus)), 0.0)
        if not too_low < guess < too_high:
            guess = (max(too_low, 0.0) + min(too_high, 2 * bonus + 1)) / 2
        change = guess - bonus
    return bonus


@njit(cache=True, inline="always")
def _project_row(scores: np.ndarray, row: int, point: np.ndarray) -> int:
    """Michelot's projection onto the simplex. Returns how many labels get a share."""
    width = scores.shape[1]
    threshold, support = -np.inf, width + 1
    while True:
        total, count = 0.0, 0
        for label in range(width):
            if scores[row, label] > threshold:
                total += scores[row, label]
                count += 1
        if count >= support:
            break
        threshold, support = (total - 1) / count, count
    for label in range(width):
        point[row, label] = max(scores[row, label] - threshold, 0.0)
    return support
