"""Drawing clips from stored footage, and turning them into stacks of differences."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch

from actloc import store

CLIP_FRAMES = 70
SHOWN = 6  # frames of a clip, evenly spaced
MARGIN = 4 / 3  # a stored frame's shorter side over the tower's input, which leaves room to crop
LEAST_STORED = 64  # pixels, so that a small tower's crops are not blurred
SHORTEST = 0.4  # a drawn clip's length, as a share of the longest that fits
TIGHTEST = 0.35  # a drawn crop's side, as a share of the frame's
NOISE = 1.0  # grey levels: a clip that changes by less is not amplified to look like motion


def grey_size(width: int, height: int, size: int) -> tuple[int, int]:
    scale = max(size * MARGIN, LEAST_STORED) / min(width, height)
    return round(width * scale), round(height * scale)


def to_grey(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, slots=True)
class Footage:
    """One video's file. Frames are read by their offset, which spares opening it as HDF5 for each clip."""

    path: Path
    stamp: str  # the same for two videos only if their files are
    frames: int
    height: int
    width: int
    shots: np.ndarray
    stills: int
    dimensions: int
    grid_shape: tuple[int, ...]
    offsets: tuple[int, ...]  # of the frames, the vectors and the grids

    @classmethod
    def at(cls, path: Path) -> Self:
        with store.read(path, "footage") as file:
            grey, vectors, grids = arrays = file["grey"], file["vectors"], file["grids"]
            offsets = tuple(array.id.get_offset() for array in arrays)
            (frames, height, width), (stills, dimensions) = grey.shape, vectors.shape
            stamp, shots = file.attrs["stamp"], file["shots"][:]
            return cls(
                path, stamp, frames, height, width, shots, stills, dimensions, grids.shape[1:], offsets
            )

    def grey(self, numbers: Sequence[int]) -> list[np.ndarray]:
        return self._read(self.offsets[0], (self.height, self.width), np.uint8, numbers)

    def vector(self, still: int) -> np.ndarray:
        return self._read(self.offsets[1], (self.dimensions,), np.float32, [still])[0]

    def grid(self, still: int) -> np.ndarray:
        return self._read(self.offsets[2], self.grid_shape, np.float16, [still])[0]

    def _read(self, offset: int, shape: tuple[int, ...], kind: type, rows: Sequence[int]) -> list[np.ndarray]:
        length = math.prod(shape) * np.dtype(kind).itemsize
        file = os.open(self.path, os.O_RDONLY)
        try:
            return [np.ndarray(shape, kind, os.pread(file, length, offset + row * length)) for row in rows]
        finally:
            os.close(file)

    def still_near(self, frame: float) -> int:
        return min(int((frame + 0.5) * self.stills / self.frames), self.stills - 1)


class Stretch(NamedTuple):
    """The frames that a clip may be drawn from."""

    footage: Footage
    first: int
    last: int


class Clips(NamedTuple):
    frames: np.ndarray  # (clips, SHOWN, size, size) bytes
    stills: list[int]  # the nearest to each clip's centre
    crops: np.ndarray  # left, top, right and bottom, as shares of the frame. A mirrored one's right is less


def drawn(stretches: Sequence[Stretch], size: int, random: np.random.Generator) -> Clips:
    """A clip from each, of any length, time and crop, and mirrored or inverted half of the time."""
    choices = random.random((len(stretches), 6))
    choices[:, 0] = SHORTEST + (1 - SHORTEST) * choices[:, 0]
    choices[:, 2:4] = TIGHTEST + (1 - TIGHTEST) * choices[:, 2:4]
    frames, stills, crops = _cut(stretches, size, choices.tolist())
    mirrored, inverted = random.random((2, len(frames))) < 0.5
    if mirrored.any():
        frames[mirrored] = cv2.flip(frames[mirrored].reshape(-1, size), 1).reshape(-1, *frames.shape[1:])
        crops[mirrored] = crops[mirrored][:, [2, 1, 0, 3]]
    frames[inverted] = ~frames[inverted]
    return Clips(frames, stills, crops)


def centred(stretches: Sequence[Stretch], size: int, when: float = 0.5) -> Clips:
    """A clip from each, of the middling length and crop. `when` goes from 0, the earliest, to 1."""
    side = (1 + TIGHTEST) / 2
    return _cut(stretches, size, [[(1 + SHORTEST) / 2, when, side, side, 0.5, 0.5]] * len(stretches))


def _cut(stretches: Sequence[Stretch], size: int, choices: list[list[float]]) -> Clips:
    clips = np.empty((len(stretches), SHOWN, size, size), np.uint8)
    stills, crops = [], []
    for clip, (footage, first, last), choice in zip(clips, stretches, choices, strict=True):
        length, when, wide, high, across, down = choice
        longest = min(CLIP_FRAMES - 1, last - first)
        # A whole step, or uneven gaps would look like a swap.
        step = min(max(round(length * longest / (SHOWN - 1)), 1), max(longest // (SHOWN - 1), 1))
        start = first + round(when * max(last - first - step * (SHOWN - 1), 0))
        numbers = [min(start + index * step, last) for index in range(SHOWN)]
        stills.append(footage.still_near((numbers[0] + numbers[-1]) / 2))
        width, height = round(wide * footage.width), round(high * footage.height)
        left, top = round(across * (footage.width - width)), round(down * (footage.height - height))
        for frame, scaled in zip(footage.grey(numbers), clip, strict=True):
            cv2.resize(frame[top : top + height, left : left + width], (size, size), scaled)
        right, bottom = (left + width) / footage.width, (top + height) / footage.height
        crops.append((left / footage.width, top / footage.height, right, bottom))
    return Clips(clips, stills, np.array(crops, np.float32))


def swap_neighbours(frames: np.ndarray, which: np.ndarray, random: np.random.Generator) -> None:
    """Puts the clips with these numbers out of order."""
    at = random.integers(SHOWN - 1, size=len(which))
    frames[which, at], frames[which, at + 1] = frames[which, at + 1], frames[which, at]


def differences(frames: np.ndarray, device: torch.device) -> torch.Tensor:
    """The motion tower's input. Each clip is scaled to one strength, so its contrast says nothing."""
    grey = torch.from_numpy(frames).to(device).float()
    stack = grey[:, 1:] - grey[:, :-1]
    strength = torch.linalg.vector_norm(stack, dim=(1, 2, 3), keepdim=True) / stack[0].numel() ** 0.5
    stack /= strength + NOISE
    # About the square root, which brings out the faint outlines that the match rests on.
    return (stack * (stack.abs() + 0.05).rsqrt()).contiguous(memory_format=torch.channels_last)
