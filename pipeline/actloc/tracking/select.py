"""Choosing the trails that become tracks: no two on one subject, and only so many at a time."""

import numpy as np
from scipy import ndimage

from actloc import boxes
from actloc.video.timeline import Timeline

ROUND = 10.0  # seconds for which a choice holds
DUPLICATE = 0.5
SHORTEST = 0.5  # seconds
SPEED_WEIGHT = 1.0
SIZE_POWER = 0.25


def select(trails: list[np.ndarray], timeline: Timeline, max_tracks: int) -> list[np.ndarray]:
    rounds = timeline.units(ROUND)
    pieces = []
    for number, trail in enumerate(trails):
        for piece in np.split(trail, np.flatnonzero(np.diff(rounds[trail["frame"]])) + 1):
            worth = (
                piece["score"] * boxes.area(piece["box"]) ** SIZE_POWER * (1 + SPEED_WEIGHT * piece["speed"])
            )
            pieces.append((worth.sum(), number, piece))
    taken = np.zeros((len(timeline), max_tracks, 4), np.float32)
    count = np.zeros(len(timeline), int)
    chosen = [np.zeros(len(trail), bool) for trail in trails]
    for _, number, piece in sorted(pieces, key=lambda entry: -entry[0]):
        frames = piece["frame"]
        overlap = boxes.iou(piece["box"][:, None], taken[frames]).max(axis=1)
        free = count[frames] < max_tracks
        if overlap.mean() > DUPLICATE or free.mean() < 0.5:
            continue
        frames = frames[free]
        taken[frames, count[frames]] = piece["box"][free]
        count[frames] += 1
        chosen[number][frames - trails[number]["frame"][0]] = True
    return [
        trail[run]
        for trail, mask in zip(trails, chosen, strict=True)
        for (run,) in ndimage.find_objects(ndimage.label(mask)[0])
        if run.stop - run.start >= min(SHORTEST * timeline.rate, len(trail))
    ]
