"""The linear oracle: the cheapest assignment of one video that meets its constraints.

Left alone, each row takes its cheapest label. Giving it another costs the difference, its regret, so what
remains is to fill the bags at the least total regret.
"""

import numpy as np
import scipy  # `optimize` takes half a second to load, and most problems never need it
from numba import njit
from scipy import sparse

from actloc.solver.constraints import BagTable

# The matching works on a dense bags x rows matrix. Past this size the sparse linear program takes over.
LARGEST_MATCHING = 20_000_000


class Infeasible(Exception):
    """The bags cannot all hold."""


def cheapest_vertex(costs: np.ndarray, allowed: np.ndarray, bags: BagTable) -> np.ndarray:
    """Minimises sum(costs * Y) over the feasible Y. No bag may be empty."""
    choice, regrets, best_rows = _preferences(costs, allowed, bags.labels, bags.bounds, bags.row)
    one_hot = np.eye(costs.shape[1])
    matched = None if bags.overlapping else _match(best_rows, regrets, bags)
    if matched is not None:
        choice[matched] = bags.labels
        return one_hot.take(choice, axis=0)
    vertex = np.zeros(costs.shape)
    vertex[bags.cells[:2]] = _fill_by_linear_program(regrets, bags)
    return vertex + np.maximum(1 - vertex.sum(axis=1, keepdims=True), 0) * one_hot[choice]


@njit(cache=True)
def _preferences(
    costs: np.ndarray, allowed: np.ndarray, labels: np.ndarray, bounds: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's cheapest label, each bag entry's regret, and each bag's row of least regret."""
    choice = np.zeros(len(costs), np.int64)
    for row in range(len(costs)):
        least = np.inf
        for label in range(costs.shape[1]):
            if allowed[row, label] and costs[row, label] < least:
                least, choice[row] = costs[row, label], label

    regrets, best_rows = np.empty(len(rows)), np.zeros(len(labels), np.int64)
    for bag in range(len(labels)):
        least = np.inf
        for entry in range(bounds[bag], bounds[bag + 1]):
            row = rows[entry]
            regrets[entry] = costs[row, labels[bag]] - costs[row, choice[row]]
            if regrets[entry] < least:
                least, best_rows[bag] = regrets[entry], row
    return choice, regrets, best_rows


def _match(best_rows: np.ndarray, regrets: np.ndarray, bags: BagTable) -> np.ndarray | None:
    """A row of its own for each bag, which is optimal when no row can serve two bags at once.

    Every bag takes its best row; only those that clash go to a matching. None if that would be too large.
    """
    matched = best_rows.copy()
    contested = np.zeros(len(bags), dtype=bool)
    while len(bags) > 1 and (clashing := np.bincount(matched)[matched] > 1).any():
        contested |= clashing
        rivals, costs = bags.select(contested), regrets[contested[bags.bag]]
        if len(rivals) * len(rivals.row) > LARGEST_MATCHING:
            rivals, costs = _shortlists(rivals, costs)
        rows, column = np.unique(rivals.row, return_inverse=True)
        if len(rivals) > len(rows):
            raise Infeasible
        if len(rivals) * len(rows) > LARGEST_MATCHING:
            return None
        matrix = np.full((len(rivals), len(rows)), np.inf)
        matrix[rivals.bag, column] = costs
        try:
            matched[contested] = rows[scipy.optimize.linear_sum_assignment(matrix)[1]]
        except ValueError as error:
            raise Infeasible from error
    return matched


def _shortlists(bags: BagTable, regrets: np.ndarray) -> tuple[BagTable, np.ndarray]:
    """Among n rivals, a bag finds one of its n best rows free, so it needs no others."""
    kept = np.ones(len(regrets), bool)
    for bag in np.flatnonzero(bags.sizes > len(bags)):
        entries = slice(*bags.bounds[bag : bag + 2])
        kept[entries][np.argpartition(regrets[entries], len(bags))[len(bags) :]] = False
    return BagTable(bags.labels, bags.bag[kept], bags.row[kept]), regrets[kept]


def _fill_by_linear_program(regrets: np.ndarray, bags: BagTable) -> np.ndarray:
    """How much each cell gets, for bags that overlap in any way. The answer may be fractional."""
    cell_regrets = np.empty(len(bags.cells[0]))
    cell_regrets[bags.cells[2]] = regrets
    result = scipy.optimize.linprog(
        cell_regrets / (regrets.max() or 1),  # HiGHS's tolerances are absolute
        A_ub=sparse.vstack([-bags.cells_by_bag, bags.cells_by_row]),
        b_ub=np.repeat([-1, 1], [len(bags), bags.cells_by_row.shape[0]]),
        options={"dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10},
    )
    if result.status == 2:
        raise Infeasible
    if not result.success:
        raise RuntimeError(f"The oracle's linear program failed: {result.message}")
    return np.maximum(result.x, 0)


def can_hold(allowed: np.ndarray, bags: BagTable) -> bool:
    """Whether some assignment fills all of these bags, none of them empty."""
    try:
        cheapest_vertex(np.zeros(allowed.shape), allowed, bags)
    except Infeasible:
        return False
    return True
