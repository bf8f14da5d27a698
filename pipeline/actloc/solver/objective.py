"""The clustering cost at the current assignments, kept up to date as blocks move."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from actloc.solver.block import Block
from actloc.solver.ridge import Ridge, column_sums, thin_product


class Classifier(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each label's score less the last one's. Rows sum to 1, so only differences matter."""
        others, last = labels[:-1], labels[-1:]
        scores = np.zeros((len(features), len(labels)))
        scores[:, :-1] = thin_product(features, self.weights[:, others] - self.weights[:, last])
        scores[:, :-1] += self.bias[others] - self.bias[last]
        return scores


class Objective:
    """The cost h(Y), with the classifier minimised out. Its gradient is (Y - XW - b) / M.

    It depends on Y only through three sums over the rows, so moving a block reads only its own features.
    """

    def __init__(self, ridge: Ridge, assignments: np.ndarray, first_rows: np.ndarray) -> None:
        self.ridge = ridge
        self.shares = np.zeros(assignments.shape[1])  # the mean row of Y
        self.mean_square = 0.0  # of the rows of Y
        self.covariance = np.zeros((ridge.shape[1], assignments.shape[1]))
        # Video by video, since each uses few labels; background follows from the others.
        for start, stop in pairwise(first_rows):
            video = assignments[start:stop]
            totals = column_sums(video)
            self.shares += totals / len(assignments)
            self.mean_square += np.square(video).sum() / len(assignments)
            if len(actions := np.flatnonzero(totals[:-1])):
                rows = np.flatnonzero(video[:, actions].any(axis=1))
                self.covariance[:, actions] += ridge.covariance(
                    ridge.read(start + rows), video[:, actions][rows]
                )
        self.covariance[:, -1] = -self.covariance[:, :-1].sum(axis=1)

    def move(self, block: Block, features: np.ndarray, point: np.ndarray) -> None:
        change = point - block.point
        self.covariance[:, block.labels] += self.covariance_change(features, change)
        self.shares[block.labels] += column_sums(change) / self.ridge.shape[0]
        self.mean_square += np.einsum("ij,ij", change, point + block.point) / self.ridge.shape[0]
        block.point = point

    def covariance_change(self, features: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The rows of a change sum to 0, so its last column needs no product."""
        others = self.ridge.covariance(features, change[:, :-1])
        return np.column_stack([others, -others.sum(axis=1)])

    def evaluate(self) -> tuple[float, Classifier]:
        """The cost, and the classifier that attains it."""
        weights = self.ridge.weights(self.covariance)
        variance = self.mean_square - self.shares @ self.shares
        cost = (variance - np.sum(self.covariance * weights)) / 2
        return max(float(cost), 0.0), self.classifier(weights)

    def classifier(self, weights: np.ndarray) -> Classifier:
        return Classifier(weights, self.shares - self.ridge.mean @ weights)
