"""A Gaussian kernel through landmarks (Nyström). The classifier is then non-linear, and training convex."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from actloc.training.sheet import Sheet

SHARPNESS = 0.9  # with descriptions of about unit length
SAMPLE = 4000  # tracklets that the standardisation is measured on
WEAKEST = 1e-4  # eigenvalue; landmarks that repeat each other give smaller ones


@dataclass(frozen=True)
class Kernel:
    centre: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray  # standardised descriptions. With none, the classifier is linear

    def similarities(self, descriptions: np.ndarray) -> np.ndarray:
        points = (descriptions - self.centre) * self.scale
        return _gaussian(points, self.landmarks) if len(self.landmarks) else points


class FeatureMap(NamedTuple):
    """With a centre and a matrix that turn similarities into features of about unit length."""

    kernel: Kernel
    centre: np.ndarray
    whitener: np.ndarray

    def features(self, descriptions: np.ndarray) -> np.ndarray:
        centred = self.kernel.similarities(descriptions) - self.centre
        return np.asarray(centred @ self.whitener if len(self.kernel.landmarks) else centred)


def fit_kernel(
    descriptions: Sheet, spread: np.ndarray, least: np.ndarray, chance: np.ndarray, landmarks: int, seed: int
) -> FeatureMap:
    """Tracklets are drawn by their `chance`.

    The columns get standard deviations in proportion to `spread`, their own being taken as at least `least`.
    """
    random = np.random.default_rng(seed)
    drawn = np.argsort(random.exponential(size=len(chance)) / chance)
    rows = np.sort(drawn[:SAMPLE])
    sample = descriptions[rows]
    # Where most tracklets are drawn, weights have to do what chance would have.
    weight = np.maximum(chance[rows], chance.sum() / SAMPLE * (len(chance) > SAMPLE))
    centre, variance = _moments(sample, weight)
    varies = variance > np.square(1e-4 * centre)
    scale = np.where(varies, spread / np.maximum(np.sqrt(np.where(varies, variance, 1)), least), 0)
    scale = (scale / (np.linalg.norm(spread[varies]) or 1)).astype(np.float32)
    kernel = Kernel(centre, scale, (descriptions[np.sort(drawn[:landmarks])] - centre) * scale)
    if not landmarks:
        return FeatureMap(kernel, np.zeros_like(centre), np.eye(len(centre), dtype=np.float32))
    values, vectors = np.linalg.eigh(_gaussian(kernel.landmarks, kernel.landmarks).astype(float))
    whitener = (vectors / np.sqrt(np.maximum(values, WEAKEST))).astype(np.float32)
    similar = kernel.similarities(sample)
    length = np.sqrt(_moments(similar @ whitener, weight)[1].sum() + 1e-6)
    return FeatureMap(kernel, _moments(similar, weight)[0], whitener / length)


def _gaussian(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    lengths = [np.einsum("ij,ij->i", rows, rows) for rows in (points, landmarks)]
    exponent = points @ landmarks.T
    exponent -= lengths[0][:, None] / 2
    exponent -= lengths[1] / 2
    exponent *= 2 * SHARPNESS
    return np.asarray(np.exp(exponent, out=exponent))


def _moments(rows: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = (weight / weight.sum()).astype(np.float32)
    mean = share @ rows
    return mean, share @ np.square(rows - mean)
