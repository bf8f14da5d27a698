"""Ridge regression with a free intercept, on features that may be larger than memory."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack

from actloc.errors import UserError

DEFAULT_REGULARIZATION = 1e-4
CHUNK_VALUES = 2**22  # read at a time
KEPT_BYTES = 2**27  # features up to this size are read and converted only once
CHEAP_GRAM = 1e10  # multiplications; up to here float64 costs a fraction of a second
# Rounding errors grow with the features' summed variance inflation factors. This much suits float32.
MOST_INFLATION = 1e6


class Features(Protocol):
    """An (M, d) array, an h5py dataset, or anything else that slices by rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


class NonFiniteFeatures(UserError):
    def __init__(self, row: int) -> None:
        super().__init__(f"Row {row} of the features holds NaN or infinity.")
        self.row = row


class Ridge:
    """Minimises |XW + b - Y|² / 2M + λ|W|² / 2 for any targets Y, from one pass over X for its Gram matrix.

    Products with X are in `dtype`: float32 for large, well-conditioned features that came in no more than
    that, else float64. Sums across chunks, and all results, are float64.
    """

    def __init__(self, features: Features, regularization: float = DEFAULT_REGULARIZATION) -> None:
        if len(features.shape) != 2 or 0 in features.shape:
            raise UserError(f"Features must be a (tracklets, values) matrix, not of shape {features.shape}.")
        if not 0 < regularization < np.inf:
            raise UserError(f"The regularization must be positive, not {regularization}.")
        self.regularization = regularization
        self.shape = count, width = features.shape
        self.step = max(CHUNK_VALUES // width, 1)  # rows at a time
        self._features = features
        single = np.asarray(features[0:1]).itemsize <= 4 and count * width**2 > CHEAP_GRAM
        if not (single and self._factorize(np.float32)) and not self._factorize(np.float64):
            raise UserError(
                f"The features are too large for a regularization of {regularization}. "
                "Standardise them, or raise it."
            )

    def fit(self, targets: Features) -> tuple[np.ndarray, np.ndarray]:
        """The weights (d, columns) and bias (columns,) for targets (M, columns)."""
        if targets.shape[0] != self.shape[0]:
            raise ValueError(f"{targets.shape[0]} targets for {self.shape[0]} rows of features.")
        total = sum(np.sum(targets[rows], axis=0, dtype=np.float64) for rows in self._runs())
        target_mean = np.asarray(total) / self.shape[0]
        covariance = sum(
            self.covariance(chunk, targets[rows] - target_mean) for rows, chunk in self._chunks()
        )
        weights = self.weights(np.asarray(covariance))
        return weights, target_mean - self.mean @ weights

    def predict(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """XW + b, for the features that this was built on."""
        scores = np.empty((self.shape[0], weights.shape[1]))
        for rows, chunk in self._chunks():
            scores[rows] = thin_product(chunk, weights) + bias
        return scores

    def read(self, rows: np.ndarray) -> np.ndarray:
        """The features of some ascending rows, in `dtype`. It may be a view of the caller's array."""
        span = np.asarray(self._features[int(rows[0]) : int(rows[-1]) + 1])
        return np.asarray(span if len(span) == len(rows) else span[rows - rows[0]], dtype=self.dtype)

    def covariance(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """What some rows add to (X - mean)ᵀY / M."""
        product = thin_product(features.T, targets) - self.mean[:, None] * column_sums(targets)
        return product / self.shape[0]

    def weights(self, covariance: np.ndarray) -> np.ndarray:
        """The best weights, given (X - mean)ᵀY / M."""
        return thin_product(self._whitener.T, thin_product(self._whitener, covariance))

    def largest_residual_share(self) -> float:
        """The most that a fit leaves of any targets: 1, unless there are features enough to fit them all."""
        count, width = self.shape
        if not 1 < count <= width + 1:
            return 1.0
        centred = self.read(np.arange(count)) - self.mean
        # The smallest eigenvalue belongs to constant targets, which the intercept fits.
        weakest = max(np.linalg.eigvalsh(centred @ centred.T / count)[1], 0.0)
        return float(self.regularization / (self.regularization + weakest))

    def _runs(self) -> list[slice]:
        count = self.shape[0]
        return [slice(start, min(start + self.step, count)) for start in range(0, count, self.step)]

    def _chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        return ((rows, np.asarray(self._features[rows], dtype=self.dtype)) for rows in self._runs())

    def _factorize(self, dtype: type[np.floating]) -> bool:
        """Inverts the Cholesky factor of the regularised covariance. False if `dtype` is too coarse."""
        count, width = self.shape
        self.dtype = np.dtype(dtype)
        if count * width * self.dtype.itemsize <= KEPT_BYTES:
            self._features = np.ascontiguousarray(self._features[0:count], dtype=dtype)
        self.mean, matrix = self._moments()
        matrix[np.diag_indices(width)] += self.regularization
        if not np.isfinite(matrix).all():
            return False
        factor, failed = lapack.dpotrf(matrix, lower=True)
        if failed:
            return False
        self._whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        # Later products use uncentred features, so their means count towards the error too.
        inflation = (matrix.diagonal() + self.mean**2) @ np.square(self._whitener).sum(axis=0)
        return dtype is np.float64 or inflation <= MOST_INFLATION

    @np.errstate(invalid="ignore", over="ignore")
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean and covariance in one pass. Taking off the first chunk's mean avoids cancellation."""
        count, width = self.shape
        total, gram = np.zeros(width), np.zeros((width, width))
        for rows, chunk in self._chunks():
            if rows.start == 0:
                origin, buffer = chunk.mean(axis=0), np.empty(chunk.shape, self.dtype)
            centred = np.subtract(chunk, origin, out=buffer[: len(chunk)])
            total += column_sums(centred)
            if not np.isfinite(total).all() and len(bad := np.flatnonzero(~np.isfinite(chunk).all(axis=1))):
                raise NonFiniteFeatures(rows.start + int(bad[0]))
            gram += centred.T @ centred
        offset = total / count
        return origin + offset, gram / count - np.outer(offset, offset)


class Excerpt:
    """Some ascending rows of the features. A few are read once; a long video's, in parts for each use."""

    def __init__(self, ridge: Ridge, rows: np.ndarray) -> None:
        self.ridge, self.rows = ridge, rows
        self._whole = ridge.read(rows) if rows[-1] - rows[0] < ridge.step else None

    def times(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([thin_product(features, weights) for _, features in self._parts()])

    def covariance(self, targets: np.ndarray) -> np.ndarray:
        return np.asarray(sum(self.ridge.covariance(chunk, targets[part]) for part, chunk in self._parts()))

    def _parts(self) -> Iterator[tuple[slice, np.ndarray]]:
        if self._whole is not None:
            yield slice(None), self._whole
            return
        starts = np.flatnonzero(np.diff(self.rows // self.ridge.step, prepend=-1))
        for start, stop in pairwise([*starts, len(self.rows)]):
            yield slice(start, stop), self.ridge.read(self.rows[start:stop])


def column_sums(matrix: np.ndarray) -> np.ndarray:
    """On a tall, narrow matrix this is many times faster than sum(axis=0)."""
    return np.ones(len(matrix), matrix.dtype) @ matrix


def thin_product(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """matrix @ columns in the matrix's precision, returned as float64."""
    vectors = np.ascontiguousarray(columns.T, dtype=matrix.dtype)
    if len(vectors) > 3:
        return np.asarray(matrix @ vectors.T, dtype=np.float64)
    # BLAS repacks the matrix for a matrix product, which costs more than a few products with vectors.
    product = np.empty((len(matrix), len(vectors)))
    for column, vector in enumerate(vectors):
        product[:, column] = matrix @ vector
    return product
