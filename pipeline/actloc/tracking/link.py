"""From a video's detections to its tracks."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from scipy import ndimage

from actloc import boxes
from actloc.config import Tracking
from actloc.detection.detections import Detections
from actloc.tracking import flow, klt
from actloc.tracking.follow import Follower
from actloc.tracking.merge import merge
from actloc.tracking.movers import Movers
from actloc.tracking.select import select
from actloc.tracking.tracks import Tracks
from actloc.tracking.trail import Trail
from actloc.tubes import Tubes
from actloc.video.frames import fit, read_frames
from actloc.video.timeline import Timeline

FAST = 40  # frames a second
SHORTEST_STEP = 0.06  # seconds, into a sighting in so fast a video
PLACE_SMOOTHING = 0.08  # seconds
SIZE_SMOOTHING = 0.4  # seconds
SIZE_ORDER = 8  # of the mean of sizes. It leans to the large ones: detectors often see only part of a person
LEAST_VISIBLE = 0.3  # of a box: with less in the picture, its subject has left


def link(path: Path, timeline: Timeline, detections: Detections, settings: Tracking) -> Tracks:
    """Tracks with a box on every frame, none across a cut."""
    width, height = (
        max(side, flow.SMALLEST_SIDE) for side in fit(timeline.width, timeline.height, flow.PIXELS)
    )
    scale = np.array([timeline.width / width, timeline.height / height] * 2, np.float32)
    detections = replace(detections, boxes=detections.boxes / scale)
    frames = _step_frames(timeline, detections.examined)
    examined = np.isin(frames, detections.examined)
    rate = len(frames) / timeline.duration
    zoom, linker = (klt.ZOOM, klt.PointFollower) if settings.linker == "klt" else (1, Follower)
    pictures = read_frames(path, (zoom * width, zoom * height), frames, timeline=timeline)
    images = zip(range(len(frames)), timeline.times[frames], pictures, strict=True)

    def draft(steps: Iterable[flow.Step]) -> list[Trail]:
        follower, movers = linker(settings.start_score, settings.max_gap), Movers(rate)
        for step in steps:
            follower.advance(step)
            if examined[step.number]:
                rows = slice(*np.searchsorted(detections.frames, frames[step.number] + np.arange(2)))
                follower.observe(detections.boxes[rows], detections.scores[rows], detections.subjects[rows])
            if settings.motion:
                movers.advance(step)
        return follower.finish() + (movers.finish() if settings.motion else [])

    trails = []
    for first, stop in pairwise(np.searchsorted(frames, [0, *timeline.cuts, len(timeline)])):
        visible = [
            part
            for trail in merge(draft(flow.steps(islice(images, stop - first), (width, height))))
            for part in _in_picture(_smooth(trail, rate), width, height)
        ]
        trails += select(visible, range(first, stop), rate, settings.max_tracks)
    return _on_every_frame(trails, frames, scale, timeline)


def _step_frames(timeline: Timeline, examined: np.ndarray) -> np.ndarray:
    regular = np.flatnonzero(np.diff(timeline.units(flow.INTERVAL), prepend=-1))
    if timeline.rate > FAST:
        # A subject's activity is that of the step into its sighting, and a frame or two show next to none.
        sighted = np.append(timeline.times[examined], np.inf)[np.searchsorted(examined, regular)]
        regular = regular[sighted - timeline.times[regular] >= SHORTEST_STEP]
    return np.unique(np.concatenate([regular, examined, timeline.shots.ravel()])).astype(np.int64)


def _smooth(trail: Trail, rate: float) -> Trail:
    def blur(values: np.ndarray, seconds: float) -> np.ndarray:
        return ndimage.gaussian_filter1d(values, seconds * rate, axis=0, mode="nearest")

    centres, weights = blur(boxes.centres(trail.boxes), PLACE_SMOOTHING), trail.scores[:, None]
    powers = blur(weights * boxes.sizes(trail.boxes) ** SIZE_ORDER, SIZE_SMOOTHING)
    sizes = (powers / blur(weights, SIZE_SMOOTHING)) ** (1 / SIZE_ORDER)
    return replace(trail, boxes=np.hstack([centres - sizes / 2, centres + sizes / 2]))


def _in_picture(trail: Trail, width: int, height: int) -> list[Trail]:
    inside = boxes.clip(trail.boxes, width, height)
    return replace(trail, boxes=inside).where(boxes.area(inside) > LEAST_VISIBLE * boxes.area(trail.boxes))


def _on_every_frame(trails: list[Trail], frames: np.ndarray, scale: np.ndarray, timeline: Timeline) -> Tracks:
    start, end = frames[np.array([(trail.first, trail.stop - 1) for trail in trails], int).reshape(-1, 2).T]
    count = (end - start + 1).sum()
    tracks = Tracks(Tubes(start, end, np.empty((count, 4), np.float32)), *np.empty((2, count), np.float32))
    for trail, offset in zip(trails, tracks.tubes.offsets, strict=True):
        known = frames[trail.first : trail.stop]
        times = timeline.times[known[0] : known[-1] + 1]
        columns = *(trail.boxes * scale).T, trail.scores, trail.activity
        values = np.array([np.interp(times, timeline.times[known], column) for column in columns], np.float32)
        rows = slice(offset, offset + len(times))
        tracks.tubes.boxes[rows] = boxes.clip(values[:4].T, timeline.width, timeline.height)
        tracks.scores[rows], tracks.activity[rows] = values[4:]
    return tracks
