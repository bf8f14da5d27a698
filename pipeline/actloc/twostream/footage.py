"""Videos as training reads them: small grey frames, their flow, and what the spatial tower sees in a few."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np

from actloc import store
from actloc.twostream.flow import CELLS, MATCHED_AT, UNITS, Odometer
from actloc.twostream.spatial import SpatialTower
from actloc.video.decode import decode
from actloc.video.frames import read_frames

STILL_EVERY = 16  # frames between those that the spatial tower sees
STILLS_AT_ONCE = 8
MARGIN = 4 / 3  # a stored frame's shorter side over the tower's input, which leaves room to crop
LEAST_STORED = 64  # pixels, so that a small tower's crops are not blurred


def grey_size(width: int, height: int, size: int) -> tuple[int, int]:
    scale = max(size * MARGIN, LEAST_STORED) / min(width, height)
    return round(width * scale), round(height * scale)


def write_footage(file: h5py.File, path: Path, size: int, spatial: SpatialTower) -> None:
    timeline = decode(path)
    small = grey_size(timeline.width, timeline.height, size)
    read_at = max(small[0], spatial.size, MATCHED_AT), max(small[1], spatial.size, MATCHED_AT)
    frames = read_frames(path, read_at, range(len(timeline)), timeline=timeline)
    write_frames(file, frames, len(timeline), small, spatial)
    store.put(file, "shots", timeline.shots, "the first and last frame of each shot", units="frames")


def write_frames(
    file: h5py.File, frames: Iterator[np.ndarray], count: int, small: tuple[int, int], spatial: SpatialTower
) -> None:
    """`frames` are RGB. The arrays are neither chunked nor compressed, so a frame is read by its offset."""
    parts = max(round(count / STILL_EVERY), 1)
    stills = ((np.arange(parts) + 0.5) * count / parts).astype(np.int64)
    store.put(file, "stills", stills, "the frames that the spatial tower saw", units="frames")
    grey = file.create_dataset("grey", (count, small[1], small[0]), np.uint8)
    grey.attrs["description"] = "every frame, upright: (frames, height, width)"
    travel, odometer = file.create_dataset("travel", (count, CELLS, CELLS, 2), np.int16), Odometer()
    travel.attrs["description"] = "each cell's optical flow in x and y, as a running sum that wraps around"
    travel.attrs["units"] = f"1/{UNITS} of the frame's width and height"
    for first in range(0, parts, STILLS_AT_ONCE):
        chosen = stills[first : first + STILLS_AT_ONCE]
        start, stop = first * count // parts, (first + len(chosen)) * count // parts
        colour = [next(frames) for _ in range(start, stop)]
        plain = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in colour]
        grey[start:stop] = np.stack(
            [cv2.resize(frame, small, interpolation=cv2.INTER_AREA) for frame in plain]
        )
        travel[start:stop] = np.stack([odometer.after(frame) for frame in plain])
        square = spatial.size, spatial.size
        seen = spatial(np.stack([cv2.resize(colour[number - start], square) for number in chosen]))
        for name, rows in zip(("vectors", "grids"), seen, strict=True):
            array = file.require_dataset(name, (parts, *rows.shape[1:]), rows.dtype)
            array[first : first + len(chosen)] = rows
    file["vectors"].attrs["description"] = "the spatial tower's vector of each of `stills`"
    file["grids"].attrs["description"] = "its last feature map of each: (stills, rows, columns, channels)"
