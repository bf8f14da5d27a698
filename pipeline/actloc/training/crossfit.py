"""Scores for the training tracklets from classifiers that did not see their videos.

A classifier's scores on its own examples only repeat its targets. These behave as they will on new videos.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from actloc.training.sheet import Sheet, chunks

FOLDS = 4
LEAST_REGULARIZATION = 1e-6  # for sums in single precision


class CrossFit:
    """Ridge regression without each fold in turn, from one pass for the folds' Gram matrices."""

    def __init__(self, matrix: Sheet, fold: np.ndarray, regularization: float) -> None:
        self.matrix, self.fold = matrix, fold
        width = matrix.shape[1]
        grams, sums = np.zeros((FOLDS, width, width)), np.zeros((FOLDS, width))
        for rows in chunks(len(matrix)):
            chunk = matrix[rows]
            for number, own in self._folds(rows):
                features = chunk[own]
                grams[number] += features.T @ features
                sums[number] += features.sum(axis=0)
        self.counts = np.maximum(_others(np.bincount(fold, minlength=FOLDS)), 1)
        self.means = _others(sums) / self.counts[:, None]
        ridge = max(regularization, LEAST_REGULARIZATION) * np.eye(width)
        self.factors = [
            cho_factor(gram / count - np.outer(mean, mean) + ridge, check_finite=False)
            for gram, count, mean in zip(_others(grams), self.counts, self.means, strict=True)
        ]

    def predict(self, targets: Sheet) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows and their scores. All the targets are read before the first come."""
        products = np.zeros((FOLDS, self.matrix.shape[1], targets.shape[1]))
        sums = np.zeros((FOLDS, targets.shape[1]))
        for rows in chunks(len(targets)):
            chunk, wanted = self.matrix[rows], targets[rows]
            for number, own in self._folds(rows):
                products[number] += chunk[own].T @ wanted[own]
                sums[number] += wanted[own].sum(axis=0)
        averages = _others(sums) / self.counts[:, None]
        covariances = (
            _others(products) / self.counts[:, None, None] - self.means[..., None] * averages[:, None]
        )
        weights = np.array(list(map(cho_solve, self.factors, covariances, strict=True)), np.float32)
        biases = averages - np.einsum("fd,fdk->fk", self.means, weights)
        for rows in chunks(len(targets)):
            chunk = self.matrix[rows]
            scores = np.empty((len(chunk), targets.shape[1]), np.float32)
            for number, own in self._folds(rows):
                scores[own] = chunk[own] @ weights[number] + biases[number]
            yield rows, scores

    def learnable(self, targets: Sheet) -> np.ndarray:
        """By class, whether every fold leaves enough of its examples to the others."""
        mass = np.sum([np.eye(FOLDS)[self.fold[rows]].T @ targets[rows] for rows in chunks(len(targets))], 0)
        return np.asarray(mass.max(axis=0) < 0.8 * mass.sum(axis=0))

    def _folds(self, rows: slice) -> Iterator[tuple[int, np.ndarray]]:
        fold = self.fold[rows]
        return ((number, fold == number) for number in np.unique(fold))


def _others(by_fold: np.ndarray) -> np.ndarray:
    return np.asarray(by_fold.sum(axis=0) - by_fold)
