"""The clustering cost at the current assignments, kept up to date as blocks move."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from actloc.solver.block import Block
from actloc.solver.ridge import Excerpt, Ridge, column_sums


class Classifier(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, features: Excerpt, labels: np.ndarray) -> np.ndarray:
        """Each label's score less the last one's. Rows sum to 1, so only differences matter."""
        others, last = labels[:-1], labels[-1:]
        scores = np.zeros((len(features.rows), len(labels)))
        scores[:, :-1] = features.times(self.weights[:, others] - self.weights[:, last])
        scores[:, :-1] += self.bias[others] - self.bias[last]
        return scores


class Objective:
    """The cost h(Y), with the classifier minimised out. Its gradient is (Y - XW - b) / M.

    It depends on Y only through three sums over the rows, so moving a block reads only its own features.
    """

    def __init__(self, ridge: Ridge, assignments: Iterable[np.ndarray], label_count: int) -> None:
        """The assignments come video by video."""
        self.ridge, (count, width), start = ridge, ridge.shape, 0
        self.shares = np.zeros(label_count)  # the mean row of Y
        self.mean_square = 0.0  # of the rows of Y
        self.covariance = np.zeros((width, label_count))
        # Each video uses few labels; background follows from the others.
        for video in assignments:
            totals = column_sums(video)
            self.shares += totals / count
            self.mean_square += np.einsum("ij,ij", video, video) / count
            if len(actions := np.flatnonzero(totals[:-1])):
                rows = np.flatnonzero(video[:, :-1].any(axis=1))
                features = Excerpt(ridge, start + rows)
                self.covariance[:, actions] += features.covariance(video[np.ix_(rows, actions)])
            start += len(video)
        self.covariance[:, -1] = -self.covariance[:, :-1].sum(axis=1)

    def move(self, block: Block, features: Excerpt, point: np.ndarray) -> None:
        change = point - block.point
        self.covariance[:, block.labels] += self.covariance_change(features, change)
        self.shares[block.labels] += column_sums(change) / self.ridge.shape[0]
        self.mean_square += np.einsum("ij,ij", change, point + block.point) / self.ridge.shape[0]
        block.point = point

    def covariance_change(self, features: Excerpt, change: np.ndarray) -> np.ndarray:
        """The rows of a change sum to 0, so its last column needs no product."""
        others = features.covariance(change[:, :-1])
        return np.column_stack([others, -others.sum(axis=1)])

    def evaluate(self) -> tuple[float, Classifier]:
        """The cost, and the classifier that attains it."""
        weights = self.ridge.weights(self.covariance)
        variance = self.mean_square - self.shares @ self.shares
        cost = (variance - np.sum(self.covariance * weights)) / 2
        return max(float(cost), 0.0), self.classifier(weights)

    def classifier(self, weights: np.ndarray) -> Classifier:
        return Classifier(weights, self.shares - self.ridge.mean @ weights)
