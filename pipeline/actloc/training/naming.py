"""Class names as a prior: the classifier starts from what X-CLIP makes of them, and learns the rest.

How far they are trusted is measured on held-out training videos, so meaningless names cost nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from actloc.training.examples import Examples
from actloc.training.sheet import Mean, Sheet, chunks

DEVIATION = 1.6  # of the logits
NONE_FITS = 1.0  # the logit of no class


@dataclass(frozen=True)
class Names:
    weights: np.ndarray  # (width of a frame's token, classes)
    offset: np.ndarray
    trust: np.ndarray

    @classmethod
    def standardised(cls, directions: np.ndarray, examples: Examples) -> Self:
        """Some names fit everything better than others do, so each is measured from its mean."""
        logits = Mean(directions.shape[1])
        for rows in chunks(len(examples)):
            logits.add(examples.frames(rows) @ directions, np.ones((rows.stop - rows.start, 1)))
        mean = logits.value.astype(np.float32)
        scale = float(DEVIATION / (np.sqrt(np.square(logits.deviation).mean()) + 1e-6))
        return cls(directions * scale, -mean * scale, np.ones(len(mean), np.float32))

    def scores(self, frames: np.ndarray) -> np.ndarray:
        logits = np.pad(frames @ self.weights + self.offset, [(0, 0), (0, 1)], constant_values=NONE_FITS)
        return np.asarray(softmax(logits, axis=1)[:, :-1] * self.trust)


def trust(assignments: Sheet, scores: Sheet, news: Sheet) -> np.ndarray:
    """By class, in units of its assignments. One number is fitted for all, so that a few videos are enough.

    `scores` are held out, and `news` is what held-out classifiers leave of the names' scores.
    """
    assigned, (explained, squares) = Mean(news.shape[1]), np.zeros((2, news.shape[1]))
    for rows in chunks(len(news)):
        own, new = assignments[rows], news[rows]
        assigned.add(own, np.ones((len(own), 1), np.float32))
        explained += ((own - scores[rows]) * new).sum(axis=0, dtype=float)
        squares += np.square(new).sum(axis=0, dtype=float)
    spread = assigned.deviation + 1e-9
    return np.asarray(spread * max((explained / spread).sum() / (squares.sum() + 1e-9), 0), np.float32)
