"""Discriminative clustering (DIFFRAC) under per-video constraints. To it, a video is just rows."""

from actloc.solver.constraints import Bag, Constraints
from actloc.solver.feasibility import feasible
from actloc.solver.frank_wolfe import HISTORY_COLUMNS, Progress, Solution, solve
from actloc.solver.ridge import Ridge

__all__ = ["HISTORY_COLUMNS", "Bag", "Constraints", "Progress", "Ridge", "Solution", "feasible", "solve"]
