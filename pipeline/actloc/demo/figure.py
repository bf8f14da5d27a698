"""An articulated figure, seen from the front, and the actions that it can do."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

Colour = tuple[int, ...]


@dataclass(frozen=True)
class Pose:
    """Degrees outwards from hanging straight down, for the upper and the lower part of a limb."""

    arms: tuple[tuple[float, float], tuple[float, float]] = ((10, 5), (10, 5))
    legs: tuple[float, float] = (4, 2)


def idle(phase: float) -> Pose:
    sway = 3 * np.sin(phase / 3)
    return Pose(arms=((10 + sway, 5), (10 - sway, 5)))


def wave(phase: float) -> Pose:
    return Pose(arms=((10, 5), (125, 170 + 25 * np.sin(phase))))


def jumping_jack(phase: float) -> Pose:
    spread = (1 + np.sin(phase)) / 2
    arm = (85 + 60 * spread, 90 + 70 * spread)
    return Pose(arms=(arm, arm), legs=(12 + 14 * spread, 12 + 14 * spread))


def squat(phase: float) -> Pose:
    depth = (1 + np.sin(phase)) / 2
    return Pose(arms=((45, -50), (45, -50)), legs=(50 + 25 * depth, -15 - 10 * depth))


ACTIONS: dict[str, Callable[[float], Pose]] = {"jumping_jack": jumping_jack, "squat": squat, "wave": wave}


@dataclass(frozen=True)
class Figure:
    height: float  # pixels
    skin: Colour
    shirt: Colour
    trousers: Colour

    def draw(self, image: np.ndarray, pose: Pose, feet: np.ndarray) -> np.ndarray:
        """Draws it standing on the point `feet`, and returns its box."""
        corners: list[np.ndarray] = []

        def stroke(start: np.ndarray, end: np.ndarray, width: float, colour: Colour) -> None:
            radius = width * self.height / 2
            ends = [tuple(np.rint(point * 16).astype(int).tolist()) for point in (start, end)]
            cv2.line(image, *ends, colour, max(round(2 * radius), 1), cv2.LINE_AA, shift=4)
            corners.extend([start - radius, start + radius, end - radius, end + radius])

        def at(origin: np.ndarray, across: float, down: float) -> np.ndarray:
            return np.asarray(origin + np.array([across, down]) * self.height)

        def reach(origin: np.ndarray, side: int, angle: float, length: float) -> np.ndarray:
            return at(origin, side * length * np.sin(np.radians(angle)), length * np.cos(np.radians(angle)))

        hips = at(feet, 0, -0.24 * np.cos(np.radians(pose.legs)).sum())
        neck, dark = at(hips, 0, -0.32), (35, 28, 25)
        for side in (-1, 1):
            hip = at(hips, side * 0.045, 0)
            knee = reach(hip, side, pose.legs[0], 0.24)
            ankle = reach(knee, side, pose.legs[1], 0.24)
            stroke(hip, knee, 0.085, self.trousers)
            stroke(knee, ankle, 0.065, self.trousers)
            stroke(ankle, at(ankle, side * 0.04, 0.01), 0.045, dark)
        stroke(neck, at(neck, 0, -0.06), 0.05, self.skin)
        for side, (upper, lower) in zip((-1, 1), pose.arms, strict=True):
            shoulder = at(neck, side * 0.095, 0.03)
            elbow = reach(shoulder, side, upper, 0.16)
            stroke(at(neck, side * 0.05, 0.04), at(hips, side * 0.04, -0.04), 0.11, self.shirt)
            stroke(elbow, reach(elbow, side, lower, 0.17), 0.045, self.skin)
            stroke(shoulder, elbow, 0.06, self.shirt)
        head = at(neck, 0, -0.1)
        stroke(at(head, 0, -0.025), at(head, 0, -0.015), 0.115, dark)
        stroke(head, at(head, 0, 0.02), 0.095, self.skin)
        for side in (-1, 1):
            stroke(at(head, side * 0.02, 0), at(head, side * 0.021, 0), 0.012, dark)
        return np.concatenate([np.min(corners, axis=0), np.max(corners, axis=0)])
