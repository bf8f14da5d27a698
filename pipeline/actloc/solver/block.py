"""The part of one video's assignments that its constraints leave open."""

from dataclasses import dataclass

import numpy as np

from actloc.errors import UserError
from actloc.solver.constraints import BagTable
from actloc.solver.oracle import can_hold, cheapest_vertex
from actloc.solver.projection import project

HINT = "actloc.solver.feasible finds the fewest bags to give up."


@dataclass
class Block:
    """The rows of a video that have a choice, and the labels that they choose among.

    The other arrays, and the bags, are indexed within these rows and labels.
    """

    rows: np.ndarray  # in the features
    labels: np.ndarray
    allowed: np.ndarray
    bags: BagTable
    bonuses: np.ndarray  # the bags' multipliers in the last projection
    point: np.ndarray  # the current assignments

    def nearest(self, scores: np.ndarray) -> np.ndarray:
        """The projection of the scores. If that needs more sweeps, the current point, which is feasible."""
        point = project(scores, self.allowed, self.bags, self.bonuses)
        return self.point if point is None else point

    def towards_vertex(self, scores: np.ndarray) -> tuple[np.ndarray, float]:
        """The Frank-Wolfe direction, and M times this block's share of the gap."""
        gradient = self.point - scores
        direction = cheapest_vertex(gradient, self.allowed, self.bags) - self.point
        return direction, max(-float(np.einsum("ij,ij", gradient, direction)), 0.0)


@dataclass(frozen=True)
class Assigned:
    """One video's assignments, without the cells that can only be 0."""

    first_row: int
    forced: np.ndarray  # each row's label, unless it is in the block
    block: Block | None

    def whole(self, label_count: int) -> np.ndarray:
        assignments = np.zeros((len(self.forced), label_count))
        assignments[np.arange(len(self.forced)), self.forced] = 1
        if block := self.block:
            assignments[np.ix_(block.rows - self.first_row, block.labels)] = block.point
        return assignments


def open_block(allowed: np.ndarray, bags: BagTable, first_row: int, video: str) -> Block | None:
    """A video's block at a feasible point, or None if all its rows are forced."""
    if len(empty := np.flatnonzero(bags.sizes == 0)):
        raise UserError(
            f"{video}: bag {empty[0]} has no tracklet that may take label {bags.labels[empty[0]]}. {HINT}"
        )
    is_free = allowed.sum(axis=1) > 1
    if not is_free.any():
        return None
    is_live = allowed[is_free].any(axis=0)
    allowed = np.ascontiguousarray(allowed[is_free][:, is_live])

    forced_members = np.bincount(bags.bag[~is_free[bags.row]], minlength=len(bags))
    bags = bags.select(forced_members == 0)
    bags = BagTable((np.cumsum(is_live) - 1)[bags.labels], bags.bag, (np.cumsum(is_free) - 1)[bags.row])
    bags = bags.without_implied()
    if not can_hold(allowed, bags):
        raise UserError(f"{video}: its bags ask for more than its tracklets can give. {HINT}")

    # Start as near to all background as the bags permit: with weak labels, the optimum is close by.
    background = np.zeros(allowed.shape)
    background[:, -1] = is_live[-1]
    rows, labels = first_row + np.flatnonzero(is_free), np.flatnonzero(is_live)
    bonuses = np.zeros(len(bags))
    point = project(background, allowed, bags, bonuses)
    if point is None:
        point = cheapest_vertex(-background, allowed, bags)
    return Block(rows, labels, allowed, bags, bonuses, point)
