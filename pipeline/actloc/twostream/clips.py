"""Drawing clips from stored footage, and turning them into stacks of differences."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from actloc.twostream.stored import Stretch

CLIP_FRAMES = 70
SHOWN = 6  # frames of a clip, evenly spaced
SHORTEST = 0.4  # a drawn clip's length, as a share of the longest that fits
TIGHTEST = 0.35  # a drawn crop's side, as a share of the frame's
PAN, JITTER = 0.6 / 48, 0.2 / 48  # of a crop's side, from one frame shown to the next, in the worst shake
NOISE = 1.0  # grey levels: a clip that changes by less is not amplified to look like motion
WARPING = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
# A view is seven shares: a clip's length and time, its crop's width, height and place, and its mirroring.
STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17])  # their multiples spread evenly over all views


class Clips(NamedTuple):
    frames: np.ndarray  # (clips, SHOWN, size, size) bytes
    numbers: np.ndarray  # (clips, SHOWN): which frames of the video those are
    crops: np.ndarray  # left, top, right and bottom, as shares of the frame. A mirrored one's right is less

    def reordered(self, orders: np.ndarray) -> Clips:
        chosen = np.arange(len(orders))[:, None], orders
        return Clips(self.frames[chosen], self.numbers[chosen], self.crops)


def viewed(stretches: Sequence[Stretch], size: int, view: int) -> Clips:
    """The same view of each. The first is central, and of middling length and crop."""
    return _cut(stretches, size, np.tile((0.5 + view * STRIDES) % 1, (len(stretches), 1)))


def drawn(stretches: Sequence[Stretch], size: int, random: np.random.Generator) -> Clips:
    return _cut(stretches, size, random.random((len(stretches), len(STRIDES))))


def disturbed(stretches: Sequence[Stretch], size: int, random: np.random.Generator) -> Clips:
    """For training: half as if the camera shook, and most in other tones. Neither changes what moves."""
    count = len(stretches)
    pans = (np.arange(SHOWN)[:, None] - (SHOWN - 1) / 2) * random.normal(0, PAN, (count, 1, 2))
    strengths = random.uniform(-1, 1, (count, 1, 1)).clip(0)
    shakes = strengths * (pans + random.normal(0, JITTER, (count, SHOWN, 2)))
    clips = _cut(stretches, size, random.random((count, len(STRIDES))), shakes)
    for frames, tones in zip(clips.frames.reshape(count, -1, size), _tones(count, random), strict=True):
        cv2.LUT(frames, tones, frames)
    return clips


def _tones(count: int, random: np.random.Generator) -> np.ndarray:
    """What each grey level becomes: half follow a stretch of a sine wave, and a quarter are inverted."""
    levels = np.linspace(0, 1, 256)
    waves = np.sin(levels * random.uniform(1, 7, (count, 1)) + random.uniform(0, 2 * np.pi, (count, 1)))
    waves = (waves - waves.min(axis=1, keepdims=True)) / np.ptp(waves, axis=1, keepdims=True)
    tones = np.choose(random.integers(4, size=(count, 1)), [waves, waves, 1 - levels, levels])
    return np.rint(255 * tones).astype(np.uint8)


def _cut(
    stretches: Sequence[Stretch], size: int, views: np.ndarray, shakes: np.ndarray | None = None
) -> Clips:
    timings, tightness, places, mirrored = np.split(views, [2, 4, 6], axis=1)
    sides = TIGHTEST + (1 - TIGHTEST) * tightness
    corners = places * (1 - sides)
    crops = np.hstack([corners, corners + sides])
    crops = np.where(mirrored > 0.5, crops[:, [2, 1, 0, 3]], crops)
    spans = (crops[:, 2:] - crops[:, :2])[:, None]
    starts = crops[:, None, :2] + spans * (np.zeros((SHOWN, 2)) if shakes is None else shakes)
    # From a clip's pixels to its video's, for each frame.
    stored = np.array([stretch.footage.size for stretch in stretches])[:, None]
    scales, warps = spans * stored / size, np.zeros((len(stretches), SHOWN, 2, 3))
    warps[..., [0, 1], [0, 1]], warps[..., 2] = scales, starts * stored + (scales - 1) / 2

    numbers = [_spaced(one, *timing) for one, timing in zip(stretches, timings.tolist(), strict=True)]
    clips = np.empty((len(stretches), SHOWN, size, size), np.uint8)
    for stretch, shown, clip, its_warps in zip(stretches, numbers, clips, warps, strict=True):
        for frame, cropped, warp in zip(stretch.footage.read("grey", shown), clip, its_warps, strict=True):
            cv2.warpAffine(frame, warp, (size, size), cropped, WARPING, cv2.BORDER_REPLICATE)
    return Clips(clips, np.array(numbers), crops.astype(np.float32))


def _spaced(stretch: Stretch, length: float, when: float) -> list[int]:
    """By a whole step, or uneven gaps would look like a swap."""
    room, gaps = stretch.last - stretch.first, SHOWN - 1
    longest = min(CLIP_FRAMES - 1, room)
    step = max(min(round((SHORTEST + (1 - SHORTEST) * length) * longest / gaps), longest // gaps), 1)
    start = stretch.first + round(when * max(room - step * gaps, 0))
    return [min(start + index * step, stretch.last) for index in range(SHOWN)]


def differences(frames: np.ndarray, device: torch.device) -> torch.Tensor:
    """The motion tower's input. Each clip is scaled to one strength, so its contrast says nothing."""
    grey = torch.from_numpy(frames).to(device).float()
    stack = grey[:, 1:] - grey[:, :-1]
    strength = torch.linalg.vector_norm(stack, dim=(1, 2, 3), keepdim=True) / stack[0].numel() ** 0.5
    stack /= strength + NOISE
    # About the square root, which brings out the faint outlines that the match rests on.
    return (stack * (stack.abs() + 0.05).rsqrt()).contiguous(memory_format=torch.channels_last)
