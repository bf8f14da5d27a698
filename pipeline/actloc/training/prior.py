"""Who is likely to be acting, before any label is seen: whoever the camera is on."""

import numpy as np

from actloc import boxes, config
from actloc.features.tracklets import Tracklets
from actloc.tracking.tracks import Tracks
from actloc.video.timeline import Timeline

LONG_TRACK = 5.0  # seconds; a longer track is no likelier
STILL = 0.1  # activity; less is noise


def prominence(tracks: Tracks, tracklets: Tracklets, timeline: Timeline, weights: config.Prior) -> np.ndarray:
    """For each tracklet, from `weights.floor` to 1 for the most prominent of its moment."""
    tubes, size = tracks.tubes, np.array([timeline.width, timeline.height])
    first, last = tubes.rows(tracklets.track, tracklets.start), tubes.rows(tracklets.track, tracklets.end)
    whole = tubes.offsets[tracklets.track], (tubes.offsets + tubes.lengths - 1)[tracklets.track]
    box = tubes.boxes[(first + last) // 2]
    seconds = timeline.times[tubes.end] - timeline.times[tubes.start] + 1 / timeline.rate
    evidence = (
        weights.confidence * (_means(tracks.scores, first, last) + _means(tracks.scores, *whole)) / 2
        + weights.size * np.log(boxes.area(box) + 1) / 2
        - weights.centre * np.abs(boxes.centres(box) / size - 0.5).sum(axis=1)
        + weights.motion * np.log(_means(tracks.activity, *whole) + STILL)
        + weights.duration * np.log(np.minimum(seconds, LONG_TRACK))[tracklets.track]
    )
    best = np.full(tracklets.unit.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, tracklets.unit, evidence)
    return np.asarray(weights.floor + (1 - weights.floor) * np.exp(evidence - best[tracklets.unit]))


def _means(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    summed = np.concatenate([[0], np.cumsum(values, dtype=float)])
    return np.asarray((summed[last + 1] - summed[first]) / (last - first + 1))
