"""A folder of numbered images as a video. Standard library only, to start quickly."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from actloc.errors import UserError
from actloc.files import unbarred
from actloc.video.limits import FASTEST, SLOWEST

EXTENSIONS = frozenset({"bmp", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp"})
RATE_FILE = "fps.txt"
DEFAULT_RATE = 25.0
NUMBER = re.compile(r"[0-9]+")


def series(names: Iterable[str]) -> list[list[str]]:
    """The runs of two or more images whose names differ only in their numbers, each in order."""
    by_pattern = defaultdict(list)
    for name in names:
        stem, _, extension = name.rpartition(".")
        if extension.lower() in EXTENSIONS and NUMBER.search(stem) and not name.startswith("."):
            by_pattern[NUMBER.sub("0", stem)].append(([int(n) for n in NUMBER.findall(stem)], name))
    return [[name for _, name in sorted(run)] for _, run in sorted(by_pattern.items()) if len(run) > 1]


def numbered(folder: Path) -> list[Path]:
    """The frames of a folder, in order."""
    try:
        runs = series(os.listdir(folder))  # noqa: PTH208
    except OSError as error:
        raise UserError(f"{folder}: cannot be read ({error.strerror})") from error
    if not runs:
        raise UserError(f"{folder}: holds no numbered images")
    # 1.jpg beside 1.png is a frame and its mask or its copy, not two frames.
    twins = (
        [[name] for name in runs[0][:2]] if len({Path(name).stem for name in runs[0]}) < len(runs[0]) else []
    )
    if len(runs) > 1 or twins:
        first, second = (run[0] for run in (twins or runs)[:2])
        raise UserError(
            f"{folder}: holds more than one series of images, such as {first} and {second}. "
            "Give each a folder of its own."
        )
    return [folder / name for name in runs[0]]


def rate_file(folder: Path) -> Path | None:
    """In the folder, or the nearest above it, so that one file can serve a whole dataset."""
    whole = Path(os.path.normpath(folder.absolute()))
    places = (above / RATE_FILE for above in (whole, *whole.parents))
    return next((file for file in places if unbarred(file).is_file()), None)


def rate_of(folder: Path) -> float:
    if not (file := rate_file(folder)):
        return DEFAULT_RATE
    try:
        rate = float(Fraction(file.read_text("utf-8-sig").strip()))
    except OSError, ValueError, ArithmeticError:
        rate = 0
    if not SLOWEST <= rate <= FASTEST:
        raise UserError(f"{file}: must hold only the frames per second, such as 30, 29.97 or 30000/1001")
    return rate
