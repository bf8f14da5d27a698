"""One pass over a video that finds its timeline, size, rotation and shot cuts."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from actloc.errors import UserError
from actloc.video import damage, limits, threads
from actloc.video.frames import Scaler, decoded, open_video, read_frames
from actloc.video.probe import Probe, probe
from actloc.video.shots import THUMBNAIL, find_cuts
from actloc.video.timeline import Timeline

MOST_DAMAGED = 0.05  # of the frames


def decode(path: Path, salvage: bool = False) -> Timeline:
    """A file that has lost a stretch is refused. With `salvage`, its timeline's `damage` says so instead."""
    shown = probe(path)
    if not path.is_dir():
        return _read_through(path, shown, salvage, threads.available())
    cuts = find_cuts(read_frames(path, THUMBNAIL, range(shown.frames), "bgr24"), shown.rate)
    return _timeline(shown, np.arange(shown.frames) / shown.rate, cuts)


def _timeline(shown: Probe, times: np.ndarray, cuts: np.ndarray) -> Timeline:
    return Timeline(times, shown.rate, shown.width, shown.height, shown.rotation, cuts)


def _read_through(path: Path, shown: Probe, salvage: bool, decoders: int) -> Timeline:
    damaged: list[int] = []
    stamps, last_held, rate = array("d"), 0.0, shown.rate

    def thumbnails() -> Iterator[np.ndarray]:
        nonlocal last_held
        shrink = Scaler(THUMBNAIL, "bgr24")
        with open_video(path, decoders) as stream:
            for frame in decoded(stream, lambda: damaged.append(len(stamps))):
                if damaged and decoders > 1:
                    return
                stamps.append(np.nan if frame.time is None else frame.time)
                limits.check_length(path, len(stamps), stamps[-1] - stamps[0])
                last_held = float(frame.duration * (frame.time_base or 0))
                yield shrink(frame, 0)

    cuts = find_cuts(thumbnails(), rate)
    if damaged and decoders > 1:  # threads lose other frames around a bad one, and would number the rest anew
        return _read_through(path, shown, salvage, 1)
    if len(damaged) > max(MOST_DAMAGED * len(stamps), 1):
        raise UserError(f"{path}: is damaged: {len(damaged)} frames cannot be decoded, and {len(stamps)} can")
    timeline = _timeline(shown, _times(np.array(stamps), rate), cuts)
    limits.check_length(path, len(timeline), timeline.duration)
    reached = timeline.times[-1] + max(last_held, 1 / rate)
    lost = damage.losses(path, timeline.times, stamps[0], reached, rate)
    faults = " and ".join(([f"{len(damaged)} of its frames cannot be decoded"] if damaged else []) + lost)
    # A capture that starts between two key frames has bad ones before its first.
    in_a_row = np.bincount(np.array(damaged, int))[1:].max(initial=0)
    if not salvage and (lost or in_a_row > damage.slack(timeline.duration, rate) * rate):
        raise UserError(
            f"{path}: is damaged: {faults}. Copy it again, or keep what is left of it "
            "with `ffmpeg -i VIDEO NEW.mp4`."
        )
    numbers = timeline.stamped_at(np.array(stamps) - stamps[0])
    return replace(timeline, damage=faults, stamped=not faults and (numbers == np.arange(len(stamps))).all())


def _times(stamps: np.ndarray, rate: float) -> np.ndarray:
    """Seconds from the first frame, always increasing."""
    # AVI files with B-frames hand over the right timestamps in decoding order.
    steps = np.diff(stamps)
    if (steps > -1).all():
        steps = np.diff(np.sort(stamps))
    # Raw streams have no timestamps, and joined recordings start theirs again.
    steps[~(steps > 0)] = 1 / rate
    return np.concatenate([[0], np.cumsum(steps)])
