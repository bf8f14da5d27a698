"""Fitting a classifier to assignments, and scoring the training tracklets as if they were new."""

import numpy as np

from actloc.solver import Ridge
from actloc.training import naming
from actloc.training.crossfit import CrossFit
from actloc.training.examples import Examples
from actloc.training.naming import Names
from actloc.training.sheet import Mean, Sheet, chunks

LEAST_TYPICAL = 0.4  # of the fitted score: a class that is hardly learnt is not scaled up further
# How far a class's examples must score above the prominent subjects that do not do it.
CLEAR_GAP, CLEAR_DEVIATIONS = 0.4, 1.5
LEAST_RELIABILITY = 0.1  # above 0, so that tubes keep their order


class Judge:
    """`fit` fills `scores`, scaled to about 1 on the `assignments` as they then are."""

    def __init__(
        self, ridge: Ridge, crossfit: CrossFit, assignments: Sheet, examples: Examples, names: Names | None
    ) -> None:
        self.ridge, self.crossfit, self.assignments = ridge, crossfit, assignments
        self.prominence, self.chunks = examples.prominence[:, None], chunks(len(examples))
        self.classes = assignments.shape[1]
        # The names' scores, and what held-out classifiers leave of them.
        self.scores, self.named, self.news = (assignments.like() for _ in range(3))
        self.named_fit = np.zeros((1, self.classes)), np.zeros(self.classes)
        if names:
            for rows in self.chunks:
                self.named[rows] = names.scores(examples.frames(rows)) * self.prominence[rows]
            for rows, foreseen in crossfit.predict(self.named):
                self.news[rows] = self.named[rows] - foreseen
            self.named_fit = ridge.fit(self.named)

    def fit(self, targets: Sheet) -> None:
        """A class that lies in one fold has no held-out scores, and gets its fitted ones."""
        for rows, scores in self.crossfit.predict(targets):
            self.scores[rows] = scores
        self.trust = naming.trust(targets, self.scores, self.news)
        self.weights, self.bias = (
            own - self.trust * named
            for own, named in zip(self.ridge.fit(targets), self.named_fit, strict=True)
        )
        learnable = self.crossfit.learnable(self.assignments)
        held_out, seen = Mean(self.classes), Mean(self.classes)
        for rows in self.chunks:
            fitted = self.crossfit.matrix[rows] @ self.weights.astype(np.float32)
            fitted += self.bias + self.trust * self.named[rows]
            scores = np.where(learnable, self.scores[rows] + self.trust * self.news[rows], fitted)
            self.scores[rows], assignments = scores, self.assignments[rows]
            held_out.add(scores, assignments)
            seen.add(fitted, assignments)
        self.shown = seen.mass >= 0.5
        # Weak labels and rare actions both make raw scores small.
        typical = np.maximum(held_out.value, LEAST_TYPICAL * seen.value)
        self.typical = np.where(self.shown & (typical > 0), typical, 1)
        for rows in self.chunks:
            self.scores[rows] /= self.typical

    def reliability(self, barred: Sheet) -> np.ndarray:
        """By class, 1 unless subjects that the labels bar from it score nearly as high as its examples."""
        own, rest = Mean(self.classes), Mean(self.classes)
        for rows in self.chunks:
            own.add(self.scores[rows], self.assignments[rows])
            rest.add(self.scores[rows], barred[rows] * self.prominence[rows] ** 4)
        clear = (own.value - rest.value) / np.maximum(CLEAR_GAP, CLEAR_DEVIATIONS * rest.deviation)
        return np.maximum(np.clip(self.shown * clear, 0, 1) ** 2, LEAST_RELIABILITY)
