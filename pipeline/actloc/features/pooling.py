"""Averaging a grid of tokens inside boxes."""

import numpy as np


def box_weights(boxes: np.ndarray, grid: int) -> np.ndarray:
    """The share of each box (in fractions of the picture) that lies on each cell: (boxes, grid * grid)."""
    edges = np.arange(grid + 1) / grid

    def shares(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        low = np.clip(low, 0, 1 - 1e-4)[:, None]
        high = np.clip(high[:, None], low + 1e-4, 1)  # a box without area still has a cell
        return np.diff(np.clip(edges, low, high), axis=1) / (high - low)

    across, down = shares(boxes[:, 0], boxes[:, 2]), shares(boxes[:, 1], boxes[:, 3])
    return (down[:, :, None] * across[:, None, :]).reshape(len(boxes), grid * grid).astype(np.float32)
