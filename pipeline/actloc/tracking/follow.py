"""Following everyone through one shot: carried by flow, and corrected wherever they are seen again."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from actloc import boxes
from actloc.tracking.flow import Step, pixels_in
from actloc.tracking.sightings import UNKNOWN, Sightings

CARRY = 1.0  # seconds that a trail reaches beyond its first and last sighting
FADE = 0.5  # seconds from the nearest sighting in which a box's score halves
REACH = 1.5  # boxes are enlarged by this before they are compared
LEAST_MATCH = 0.1
LOOK_POWER = 2
LOOK_MEMORY = 0.7
SURE_POWER = 0.5
LEAST_MOVES = 3
MOVER_SIZE = 0.3
STAY = 0.8

ROW = np.dtype([("frame", np.int32), ("box", np.float32, 4), ("score", np.float32), ("speed", np.float32)])


@dataclass
class Trail:
    """One subject so far: settled up to its last sighting, and carried since."""

    subject: int
    look: np.ndarray
    settled: list[np.ndarray]  # of ROW
    ahead: list[np.ndarray]  # its box at the last sighting and at each step since
    seen_at: float
    score: float
    best: float
    count: int = 1
    missed_at: float = np.inf
    frames: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)


def follow(
    steps: Iterable[tuple[Step, Sightings | None]], start_score: float, max_gap: float
) -> Iterator[np.ndarray]:
    live: list[Trail] = []
    window: deque[Step] = deque()
    for step, seen in steps:
        window.append(step)
        while step.time - window[0].time > CARRY:
            window.popleft()
        if live:
            for trail, box in zip(
                live, step.forward.carry(np.array([t.ahead[-1] for t in live])), strict=True
            ):
                trail.ahead.append(box)
                trail.frames.append(step.frame)
                trail.times.append(step.time)
        if seen is None:
            continue
        behind = [seen.boxes]
        for earlier in list(window)[:0:-1]:
            behind.append(earlier.backward.carry(behind[-1]))
        paths = np.stack(behind[::-1], axis=1)
        speeds = step.backward.own.take(pixels_in(seen.boxes, step.image.shape)).mean(axis=1)
        pairs = _match(live, seen, paths)
        for trail in live:
            trail.missed_at = min(trail.missed_at, step.time)
        for i, path in enumerate(paths):
            score = seen.scores[i]
            if i in pairs:
                trail = pairs[i]
                ahead = np.array(trail.ahead)
                path = path[np.maximum(np.arange(-len(ahead), 0), -len(path))]
                if seen.subjects[i] == UNKNOWN:
                    size = MOVER_SIZE * boxes.sizes(path) + (1 - MOVER_SIZE) * boxes.sizes(ahead)
                    path = np.hstack([boxes.centres(path) - size / 2, boxes.centres(path) + size / 2])
                times = np.array(trail.times)
                share = ((times - times[0]) / (times[-1] - times[0]))[:, None]
                path = ahead * (1 - share) + path * share
                scores = np.maximum(_faded(trail.score, times - times[0]), _faded(score, times[-1] - times))
                trail.settled.append(_rows(trail.frames, path, scores, speeds[i])[1:])
                trail.look = LOOK_MEMORY * trail.look + (1 - LOOK_MEMORY) * seen.looks[i]
                trail.look /= np.linalg.norm(trail.look)
                trail.subject = max(trail.subject, seen.subjects[i])
                trail.count += 1
            else:
                ages = step.time - np.array([s.time for s in window])
                rows = _rows([s.frame for s in window], path, _faded(score, ages), speeds[i])
                trail = Trail(seen.subjects[i], seen.looks[i], [rows], [], step.time, score, score)
                live.append(trail)
            trail.ahead, trail.frames, trail.times = [path[-1]], [step.frame], [step.time]
            trail.score, trail.best, trail.missed_at = score, max(trail.best, score), np.inf
        over = [
            step.time - t.missed_at >= (max_gap if t.best >= start_score or t.count > 1 else 0) for t in live
        ]
        yield from _finish([t for t, done in zip(live, over, strict=True) if done], start_score)
        live = [t for t, done in zip(live, over, strict=True) if not done]
    yield from _finish(live, start_score)


def _match(live: list[Trail], seen: Sightings, paths: np.ndarray) -> dict[int, Trail]:
    if not live or not len(paths):
        return {}

    def near(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return boxes.iou(boxes.enlarge(a, REACH), boxes.enlarge(b, REACH))

    back = np.minimum([len(t.ahead) for t in live], paths.shape[1])
    now = np.array([t.ahead[-1] for t in live])[:, None]
    then = np.array([t.ahead[-n] for t, n in zip(live, back, strict=True)])[:, None]
    last = np.array([t.ahead[0] for t in live])[:, None]
    place = (near(now, seen.boxes) + near(then, paths[:, -back].swapaxes(0, 1))) / 2
    place = np.maximum(place, STAY * near(last, seen.boxes))
    match = place * (np.array([t.look for t in live]) @ seen.looks.T) ** LOOK_POWER
    subjects = np.array([t.subject for t in live])[:, None]
    match *= (subjects == seen.subjects) | (subjects == UNKNOWN) | (seen.subjects == UNKNOWN)
    match *= match >= LEAST_MATCH
    match *= np.outer([t.best for t in live], seen.scores) ** SURE_POWER
    return {
        j: live[i]
        for i, j in zip(*linear_sum_assignment(match, maximize=True), strict=True)
        if match[i, j] > 0
    }


def _finish(trails: list[Trail], start_score: float) -> Iterator[np.ndarray]:
    for trail in trails:
        if trail.best >= start_score or trail.count >= LEAST_MOVES:
            ages = np.array(trail.times) - trail.times[0]
            tail = _rows(trail.frames, np.array(trail.ahead), _faded(trail.score, ages), 0)
            yield np.concatenate([*trail.settled, tail[(ages > 0) & (ages <= CARRY)]])


def _faded(score: float, ages: np.ndarray) -> np.ndarray:
    return score * 0.5 ** (ages / FADE)


def _rows(frames: list[int], corners: np.ndarray, scores: np.ndarray, speed: float) -> np.ndarray:
    rows = np.empty(len(frames), ROW)
    rows["frame"], rows["box"], rows["score"], rows["speed"] = frames, corners, scores, speed
    return rows
