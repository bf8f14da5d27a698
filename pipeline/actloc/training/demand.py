"""What the labels say of each tracklet and class, whatever its layer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from actloc.constraints.layers import Layer
from actloc.training.crossfit import FOLDS
from actloc.training.examples import Examples
from actloc.training.sheet import Sheet, chunks

STRETCH = 20  # seconds. A few long videos are dealt to the folds in such stretches


@dataclass(frozen=True)
class Demand:
    shares: Sheet  # where the labels put each class, as shares of it
    barred: Sheet  # where they rule it out beyond doubt

    @classmethod
    def of(cls, layers: list[Layer], examples: Examples, classes: int) -> Self:
        shares, barred = examples.descriptions.like(classes), examples.descriptions.like(classes, bool)
        totals = np.zeros(classes)
        for number, rows in enumerate(examples.rows):
            shape = rows.stop - rows.start, classes
            asked, never = np.zeros(shape, np.float32), np.zeros(shape, bool)
            for layer in layers:
                video = layer.videos[number]
                allowed = video.allowed
                asked[:, layer.labels] = allowed[:, :-1] & ~allowed[:, -1:]
                never[:, layer.labels] = ~(allowed[:, :-1] | video.doubtful)
                for bag in video.bags:
                    asked[bag.rows, layer.labels[bag.label]] += 1 / len(bag.rows)
            shares[rows], barred[rows] = asked, never
            totals += asked.sum(axis=0, dtype=float)
        for rows in chunks(len(shares)):
            shares[rows] /= totals + 1e-9
        return cls(shares, barred)

    def by_tracklet(self) -> np.ndarray:
        return np.concatenate([self.shares[rows].sum(axis=1) for rows in chunks(len(self.shares))])

    def folds(self, examples: Examples) -> np.ndarray:
        """Each class's videos are cut into runs, since neighbours by name are often of one recording."""
        label = np.array([self.shares[rows].sum(axis=0).argmax() for rows in examples.rows])
        order, counts = np.argsort(label, kind="stable"), np.bincount(label)
        place = np.argsort(order) - (np.cumsum(counts) - counts)[label]
        turn = np.repeat(
            label + place * FOLDS // counts[label], [rows.stop - rows.start for rows in examples.rows]
        )
        if len(label) < 2 * FOLDS:
            seconds = np.concatenate([paths.tracklets.unit * paths.unit for paths in examples.paths])
            turn += (seconds // STRETCH).astype(np.int64)
        return np.asarray(turn % FOLDS, np.int8)
