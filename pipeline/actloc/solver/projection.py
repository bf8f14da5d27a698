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
# Large bags on the same rows would take hundreds of sweeps to settle, so they first move together.
MOST_JOINT_BAGS = 1000
LEAST_JOINT_COVERAGE = 0.1  # the share of the rows in an average bag
JOINT_STEPS = 60
JOINT_RUN = 3  # steps between two sweeps, which a bag without any share needs to get one
JOINT_SWEEPS = 25  # for each bag

compiled = njit(cache=True, error_model="numpy")
inlined = njit(cache=True, error_model="numpy", inline="always")


def project(
    scores: np.ndarray, allowed: np.ndarray, bags: BagTable, bonuses: np.ndarray
) -> np.ndarray | None:
    """The feasible point nearest to the scores, or None if the sweeps ran out first.

    `bonuses` is updated in place, so that the next call starts where this one ended.
    """
    point = np.empty(scores.shape)
    settled = _ascend(np.where(allowed, scores, -np.inf), bags.labels, bags.bounds, bags.row, bonuses, point)
    return point if settled else None


@compiled
def _ascend(
    scores: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    bonuses: np.ndarray,
    point: np.ndarray,
) -> bool:
    _add_bonuses(scores, labels, bounds, rows, bonuses, point)
    jointly = 1 < len(labels) <= MOST_JOINT_BAGS and len(rows) >= LEAST_JOINT_COVERAGE * len(labels) * len(
        scores
    )
    for sweep in range(MOST_SWEEPS):
        settled = True
        for bag in range(len(labels)):
            members = rows[bounds[bag] : bounds[bag + 1]]
            excess = -1.0
            for row in members:
                excess += point[row, labels[bag]]
            if _is_right(excess, bonuses[bag]):
                continue
            settled = False
            if jointly and sweep < JOINT_STEPS and sweep % (JOINT_RUN + 1) < JOINT_RUN:
                change = _joint_step(labels, bounds, rows, bonuses, point)
                for other in range(len(labels)):
                    bonuses[other] += change[other]
                _add_bonuses(scores, labels, bounds, rows, change, point)
                break
            bonuses[bag] = _find_bonus(scores, members, labels[bag], bonuses[bag], point)
        if settled:
            return True
    return False


@compiled
def _add_bonuses(
    scores: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    bonuses: np.ndarray,
    point: np.ndarray,
) -> None:
    for bag in range(len(labels)):
        for entry in range(bounds[bag], bounds[bag + 1]):
            scores[rows[entry], labels[bag]] += bonuses[bag]
    for row in range(len(scores)):
        _project_row(scores, row, point)


@compiled
def _joint_step(
    labels: np.ndarray, bounds: np.ndarray, rows: np.ndarray, bonuses: np.ndarray, point: np.ndarray
) -> np.ndarray:
    """The change of all bonuses that is right if no row gains or loses a label."""
    count = len(labels)
    excess, slopes, change = np.zeros(count), np.zeros((count, count)), np.zeros(count)
    holders, held = np.empty((len(point), count), np.int16), np.zeros(len(point), np.int64)
    for bag in range(count):
        for row in rows[bounds[bag] : bounds[bag + 1]]:
            if point[row, labels[bag]] > 0:
                excess[bag] += point[row, labels[bag]]
                holders[row, held[row]] = bag
                held[row] += 1
    for row in range(len(point)):
        share = 1 / _support(point, row)
        for one in range(held[row]):
            for two in range(held[row]):
                bag, other = holders[row, one], holders[row, two]
                slopes[bag, other] += (labels[bag] == labels[other]) - share
    for _ in range(JOINT_SWEEPS * count):  # the same sweeps, on this small linear model
        settled = True
        for bag in range(count):
            if slopes[bag, bag] > 0:
                left = excess[bag] - 1
                for other in range(count):
                    left += slopes[bag, other] * change[other]
                settled &= _is_right(10 * left, bonuses[bag] + change[bag])
                change[bag] = max(change[bag] - left / slopes[bag, bag], -bonuses[bag])
        if settled:
            break
    return change


@inlined
def _support(point: np.ndarray, row: int) -> int:
    count = 0
    for label in range(point.shape[1]):
        count += point[row, label] > 0
    return count


@inlined
def _is_right(excess: float, bonus: float) -> bool:
    return excess >= -TOLERANCE and (bonus == 0 or excess <= TOLERANCE)


@compiled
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
            if change > 0 or (change < 0 and point[row, label] > 0):
                _project_row(scores, row, point)
            if point[row, label] > 0:
                excess += point[row, label]
                slope += 1 - 1 / _support(point, row)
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


@inlined
def _project_row(scores: np.ndarray, row: int, point: np.ndarray) -> None:
    """Michelot's projection onto the simplex."""
    width = scores.shape[1]
    if width == 2:  # one action and background, the usual case
        point[row, 0] = min(max((1 + scores[row, 0] - scores[row, 1]) / 2, 0.0), 1.0)
        point[row, 1] = 1 - point[row, 0]
        return
    threshold, support = -np.inf, width + 1
    while True:
        total, count = 0.0, 0
        for label in range(width):
            above = scores[row, label] > threshold
            total += scores[row, label] if above else 0.0
            count += above
        if count >= support:
            break
        threshold, support = (total - 1) / count, count
    for label in range(width):
        point[row, label] = max(scores[row, label] - threshold, 0.0)
