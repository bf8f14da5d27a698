"""Which frames are worth the detector's time. The tracker fills in the rest."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from actloc.video.timeline import Timeline

THUMBNAIL = (64, 48)
STILL = 12  # grey levels: no cell of the thumbnail of an unchanged picture differs by more


def candidates(timeline: Timeline, interval: float) -> np.ndarray:
    """Frames about `interval` seconds apart, spread evenly over each shot; every frame if it is 0."""
    if interval == 0:
        return np.arange(len(timeline))
    frames = []
    for first, last in timeline.shots:
        begin, end = timeline.times[first], timeline.times[last]
        count = max(round((end - begin) / interval), 2)
        frames.append(timeline.frame_at(begin + (np.arange(count) + 0.5) * (end - begin) / count))
    return np.unique(np.concatenate(frames))


def changed(
    frames: Iterable[tuple[int, np.ndarray]], timeline: Timeline, longest_wait: float
) -> Iterator[tuple[int, np.ndarray]]:
    """Each shot's first, and those that differ from the last let through or come `longest_wait` after it."""
    seen, seen_at, seen_shot = np.zeros(()), 0.0, -1
    for number, image in frames:
        thumbnail = cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA).mean(axis=2)
        time, shot = timeline.times[number], int(np.searchsorted(timeline.cuts, number, "right"))
        if shot != seen_shot or time - seen_at >= longest_wait or np.abs(thumbnail - seen).max() > STILL:
            seen, seen_at, seen_shot = thumbnail, time, shot
            yield number, image
