"""The largest video that is read. Standard library only, to start quickly."""

from pathlib import Path

from actloc.errors import UserError

MOST_PIXELS = 80_000_000  # of a frame: 8K has 33 million
MOST_OBLONG = 200  # the longer side over the shorter
MOST_FRAMES = 10_000_000  # a day at 100 a second
MOST_DAYS = 7
SLOWEST, FASTEST = 0.001, 10_000  # frames per second


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise too_large(path)
    if max(width, height) > MOST_OBLONG * min(width, height):
        raise UserError(
            f"{path}: its picture is {width}x{height}, and one side can be at most "
            f"{MOST_OBLONG} times the other"
        )


def too_large(path: Path) -> UserError:
    return UserError(f"{path}: its picture has more than the limit of {MOST_PIXELS:,} pixels. Scale it down.")


def check_length(path: Path, frames: int, seconds: float) -> None:
    if seconds > MOST_DAYS * 86_400:
        raise UserError(
            f"{path}: lasts over the limit of {MOST_DAYS} days. Cut it into parts or, if it is not so long, "
            "mend its timestamps or its frame rate."
        )
    if frames > MOST_FRAMES:
        raise UserError(f"{path}: has more than the limit of {MOST_FRAMES:,} frames. Cut it into parts.")


def check_rate(path: Path, rate: float) -> None:
    if not SLOWEST <= rate <= FASTEST:
        raise UserError(f"{path}: has {rate:g} frames a second, and the limits are {SLOWEST} and {FASTEST:,}")
