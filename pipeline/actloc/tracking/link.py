"""From a video's detections to its tracks."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from actloc import boxes
from actloc.detection.detections import Detections
from actloc.tracking import flow
from actloc.tracking.follow import ROW, follow
from actloc.tracking.select import select
from actloc.tracking.sightings import Sightings, sightings
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.frames import fit, read_frames
from actloc.video.timeline import Timeline

SMOOTHING = 0.1  # seconds
LEAST_VISIBLE = 0.3


def link(
    path: Path,
    timeline: Timeline,
    detections: Detections,
    *,
    max_tracks: int = 8,
    start_score: float = 0.5,
    max_gap: float = 1.0,
    motion: bool = True,
) -> Tracks:
    width, height = (
        max(side, flow.SMALLEST_SIDE) for side in fit(timeline.width, timeline.height, flow.PIXELS)
    )
    scale = np.array([timeline.width / width, timeline.height / height] * 2, np.float32)
    regular = np.flatnonzero(np.diff(timeline.units(flow.INTERVAL), prepend=-1))
    wanted = np.unique(np.concatenate([regular, detections.examined, timeline.shots.ravel()])).astype(int)
    frames = zip(
        wanted, timeline.times[wanted], read_frames(path, (width, height), wanted, "rgb24"), strict=True
    )
    examined = set(detections.examined.tolist())

    def with_sightings(steps: Iterable[flow.Step]) -> Iterator[tuple[flow.Step, Sightings | None]]:
        for step in steps:
            rows = slice(*np.searchsorted(detections.frames, [step.frame, step.frame + 1]))
            found = detections.boxes[rows] / scale, detections.scores[rows], detections.subjects[rows]
            yield step, sightings(step, *found, motion) if step.frame in examined else None

    trails = []
    for count in np.diff(np.searchsorted(wanted, [0, *timeline.cuts, len(timeline)])):
        for trail in follow(with_sightings(flow.steps(islice(frames, count))), start_score, max_gap):
            trail["box"] *= scale
            trails.append(_on_every_frame(trail, timeline))
    tracks = select([t for t in trails if len(t)], timeline, max_tracks)
    tracks.sort(key=lambda track: track["frame"][0])
    tubes = Tubes.stack([track["frame"][0] for track in tracks], [track["box"] for track in tracks])
    return Tracks(tubes, np.concatenate([np.empty(0, np.float32), *(track["score"] for track in tracks)]))


def _on_every_frame(trail: np.ndarray, timeline: Timeline) -> np.ndarray:
    inside = boxes.area(boxes.clip(trail["box"], timeline.width, timeline.height))
    visible = trail["frame"][inside >= LEAST_VISIBLE * boxes.area(trail["box"])]
    frames = np.arange(visible[0], visible[-1] + 1) if len(visible) else np.empty(0, int)

    def between(values: np.ndarray) -> np.ndarray:
        return np.interp(frames, trail["frame"], values)

    rows = np.empty(len(frames), ROW)
    rows["frame"], rows["score"], rows["speed"] = frames, between(trail["score"]), between(trail["speed"])
    corners = np.stack([between(side) for side in trail["box"].T], axis=1)
    corners = ndimage.gaussian_filter1d(corners, SMOOTHING * timeline.rate, axis=0, mode="nearest")
    rows["box"] = boxes.clip(corners, timeline.width, timeline.height)
    return rows
