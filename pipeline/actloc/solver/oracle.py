"""The linear oracle: the cheapest assignment of one video that meets its constraints.

Left alone, each row takes its cheapest label. Giving it another costs the difference, its regret, so what
remains is to fill the bags at the least total regret.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment, linprog

from actloc.solver.constraints import BagTable

# The matching works on a dense bags x rows matrix. Past this size the sparse linear program takes over.
LARGEST_MATCHING = 20_000_000


class Infeasible(Exception):
    """The bags cannot all hold."""


def cheapest_vertex(costs: np.ndarray, allowed: np.ndarray, bags: BagTable) -> np.ndarray:
    """Minimises sum(costs * Y) over the feasible Y. No bag may be empty."""
    costs = np.where(allowed, costs, np.inf)
    rows, choice = np.arange(len(costs)), costs.argmin(axis=1)
    vertex = np.zeros(costs.shape)
    if len(bags):
        regrets = costs - costs[rows, choice, None]
        matched = None if bags.overlapping else _match(regrets[bags.row, bags.labels[bags.bag]], bags)
        if matched is None:
            cells = bags.cells[:2]
            vertex[cells] = _fill_by_linear_program(regrets[cells], bags)
            vertex[rows, choice] += np.maximum(1 - vertex.sum(axis=1), 0)
            return vertex
        choice[matched] = bags.labels
    vertex[rows, choice] = 1
    return vertex


def _match(regrets: np.ndarray, bags: BagTable) -> np.ndarray | None:
    """A row of its own for each bag, which is optimal when no row can serve two bags at once.

    Every bag takes its best row; only those that clash go to a matching. None if that would be too large.
    """
    starts = bags.bounds[:-1]
    best = np.flatnonzero(regrets == np.minimum.reduceat(regrets, starts)[bags.bag])
    matched = bags.row[best[np.searchsorted(best, starts)]]
    contested = np.zeros(len(bags), dtype=bool)
    while (clashing := np.bincount(matched)[matched] > 1).any():
        contested |= clashing
        rivals = bags.select(contested)
        rows, column = np.unique(rivals.row, return_inverse=True)
        if len(rivals) > len(rows):
            raise Infeasible
        if len(rivals) * len(rows) > LARGEST_MATCHING:
            return None
        matrix = np.full((len(rivals), len(rows)), np.inf)
        matrix[rivals.bag, column] = regrets[contested[bags.bag]]
        try:
            matched[contested] = rows[linear_sum_assignment(matrix)[1]]
        except ValueError as error:
            raise Infeasible from error
    return matched


def _fill_by_linear_program(regrets: np.ndarray, bags: BagTable) -> np.ndarray:
    """How much each cell gets, for bags that overlap in any way. The answer may be fractional."""
    result = linprog(
        regrets / (regrets.max() or 1),  # HiGHS's tolerances are absolute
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
