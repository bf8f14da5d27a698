"""Boxes are arrays of shape (..., 4): x1, y1, x2, y2 in continuous pixels. Everything here broadcasts."""

import numpy as np

COLUMNS = ["x1", "y1", "x2", "y2"]


def sizes(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[..., 2] - boxes[..., 0], 0) * np.maximum(boxes[..., 3] - boxes[..., 1], 0)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # An axis at a time: numpy is slow along an axis of length 2.
    width, height = (
        np.maximum(np.minimum(a[..., axis + 2], b[..., axis + 2]) - np.maximum(a[..., axis], b[..., axis]), 0)
        for axis in (0, 1)
    )
    return width * height


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union; 0 for boxes without area. `iou(a[:, None], b)` compares all pairs."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def contains(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(axis=-1))


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def enlarge(boxes: np.ndarray, factor: float) -> np.ndarray:
    """Scale each side by `factor`, about the centre."""
    centre, half = centres(boxes), sizes(boxes) * (factor / 2)
    return np.concatenate([centre - half, centre + half], axis=-1)
