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
    """Those that differ from the last one let through, or come `longest_wait` seconds after it."""
    seen, seen_at = np.zeros(()), -np.inf
    for number, image in frames:
        thumbnail = cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA).mean(axis=2)
        if timeline.times[number] - seen_at >= longest_wait or np.abs(thumbnail - seen).max() > STILL:
            seen, seen_at = thumbnail, timeline.times[number]
            yield number, image
