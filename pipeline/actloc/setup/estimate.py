"""Roughly what a first run with the default settings costs. docs/performance.md has the rates."""

from collections.abc import Collection
from math import ceil

from actloc.video.probe import Probe

START_UP = 25.0  # seconds
PER_LEVEL, LEVEL_PER_VIDEO, LEVEL_PER_SECOND = 6.0, 0.03, 0.001
# Seconds of one core: the models see a fixed number of small frames a second, but decoding sees every pixel.
PER_VIDEO, PER_SECOND, PER_MEGAPIXEL = 0.45, 0.95, 0.01
BYTES_PER_VIDEO, BYTES_PER_SECOND = 40_000, 50_000


def seconds(videos: Collection[Probe], levels: int, cores: int) -> float:
    """A video, or a level of the report, is worked on by one core."""
    costs = [
        PER_VIDEO
        + PER_SECOND * video.duration
        + PER_MEGAPIXEL * video.frames * video.width * video.height / 1e6
        for video in videos
    ]
    level = PER_LEVEL + sum(LEVEL_PER_VIDEO + LEVEL_PER_SECOND * video.duration for video in videos)
    return START_UP + max(sum(costs) / cores, *costs) + level * ceil(levels / cores)


def disk(videos: Collection[Probe]) -> float:
    return sum(BYTES_PER_VIDEO + BYTES_PER_SECOND * video.duration for video in videos)
