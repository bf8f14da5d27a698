"""From the shapes that tools draw on keyframes to an upright box on every frame."""

import numpy as np

from actloc.errors import UserError
from actloc.video.limits import MOST_FRAMES


def check_frames(frames: np.ndarray, first: int) -> None:
    wrong = ~((frames >= first) & (frames <= MOST_FRAMES) & (frames == np.floor(frames)))
    if wrong.any():
        raise UserError(
            f"frame {frames[wrong][0]:.10g} is not a whole number from {first} to {MOST_FRAMES:,}"
        )


def check_numbers(frames: np.ndarray, values: np.ndarray) -> None:
    if (wrong := ~np.isfinite(values).all(axis=1)).any():
        raise UserError(f"frame {frames[wrong][0]:.0f} has a shape without numbers")


def on_every_frame(frames: np.ndarray, values: np.ndarray, last: float) -> tuple[np.ndarray, np.ndarray]:
    """Frames from the first keyframe to `last`, and their values: straight lines, then level."""
    every = np.arange(frames[0], last + 1)
    return every, np.stack([np.interp(every, frames, column) for column in values.T], axis=1)


def around(corners: np.ndarray, pivots: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The upright boxes around rectangles that are turned clockwise, as on a screen, about their pivots."""
    x, y = corners[:, [0, 2, 2, 0]] - pivots[:, :1], corners[:, [1, 1, 3, 3]] - pivots[:, 1:]
    cos, sin = np.cos(np.radians(degrees))[:, None], np.sin(np.radians(degrees))[:, None]
    turned = np.stack([x * cos - y * sin, x * sin + y * cos], axis=2) + pivots[:, None]
    return np.hstack([turned.min(axis=1), turned.max(axis=1)]).round(6)
