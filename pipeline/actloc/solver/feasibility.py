"""Making contradictory constraints hold by giving up as few bags as possible."""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import sparse

from actloc.solver.constraints import BagTable, Constraints, tabulate
from actloc.solver.oracle import can_hold


def feasible(constraints: Constraints) -> tuple[Constraints, list[int]]:
    """The constraints less the fewest bags that stand in the way, and the indices of those bags."""
    allowed, bags = tabulate(constraints, f"Video '{constraints.name}'" if constraints.name else "A video")
    keep = bags.sizes > 0
    candidates = bags.select(keep)
    if not can_hold(allowed, candidates.without_implied()):
        keep[np.flatnonzero(keep)] = _most_that_hold(candidates)
    return replace(constraints, bags=list(compress(constraints.bags, keep))), np.flatnonzero(~keep).tolist()


def _most_that_hold(bags: BagTable) -> np.ndarray:
    """A mask of the bags to keep. The variables are a share per cell, then a switch per bag."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to load, and rarely needed

    is_switch = np.repeat([0, 1], [bags.cells_by_bag.shape[1], len(bags)])
    no_switches = sparse.csr_array((bags.cells_by_row.shape[0], len(bags)))
    result = milp(
        -is_switch,
        constraints=[
            LinearConstraint(sparse.hstack([bags.cells_by_bag, -sparse.eye_array(len(bags))]), lb=0),
            LinearConstraint(sparse.hstack([bags.cells_by_row, no_switches]), ub=1),
        ],
        integrality=is_switch,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return result.x[-len(bags) :] > 0.5
