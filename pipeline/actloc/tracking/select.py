"""Choosing among a shot's trails: no two on one subject, and only so many at a time."""

from math import ceil

import numpy as np

from actloc import boxes
from actloc.tracking.trail import Trail, may_be_one, sameness

TERM = 10.0  # seconds for which a choice holds, so that whoever starts to act in a crowd gets a place
PART = 0.7  # mean share of a box that lies inside a chosen one of clearly higher score
PART_SCORE = 0.9  # a part scores at most this share of its whole
UNSEEN_WEIGHT = 0.3  # of activity where the score is lower, so that a crowd leaves room for a mover
LEAST_ROOM = 0.5  # share of a trail's steps that must have a free place
SHORTEST = 0.5  # seconds


def select(trails: list[Trail], shot: range, rate: float, max_tracks: int) -> list[Trail]:
    """The stretches of these trails that are kept. `shot` holds the steps, `rate` of them a second."""
    term = ceil(TERM * rate)
    pieces = [
        (number, trail.during(start, start + term))
        for number, trail in enumerate(trails)
        for start in shot[::term][(trail.first - shot.start) // term : ceil((trail.stop - shot.start) / term)]
    ]
    places = min(max_tracks, _most_at_once(trails))
    corners = np.zeros((len(shot), places, 4), np.float32)
    scores = np.zeros((len(shot), places), np.float32)
    subjects = np.zeros((len(shot), places), np.int16)
    filled = np.zeros(len(shot), int)
    kept = [np.zeros(len(trail), bool) for trail in trails]
    for number, piece in sorted(pieces, key=lambda entry: -_worth(entry[1])):
        rows = np.arange(piece.first, piece.stop) - shot.start
        free = filled[rows] < places
        rivals = corners[rows] * may_be_one(piece.subject, subjects[rows])[..., None]
        if free.mean() < LEAST_ROOM or _repeats(piece, rivals, scores[rows]):
            continue
        place = rows[free], filled[rows[free]]
        corners[place], scores[place], subjects[place] = piece.boxes[free], piece.scores[free], piece.subject
        filled[rows] += free
        kept[number][rows + shot.start - trails[number].first] = free
    stretches = (stretch for trail, flags in zip(trails, kept, strict=True) for stretch in trail.where(flags))
    return [stretch for stretch in stretches if len(stretch) >= min(SHORTEST * rate, len(shot))]


def _most_at_once(trails: list[Trail]) -> int:
    firsts, stops = np.sort([trail.first for trail in trails]), np.sort([trail.stop for trail in trails])
    return int((np.arange(1, len(trails) + 1) - np.searchsorted(stops, firsts, "right")).max(initial=0))


def _worth(trail: Trail) -> float:
    """Actors tend to be larger and livelier than onlookers."""
    appeal = trail.scores + np.maximum(trail.scores, UNSEEN_WEIGHT) * trail.activity
    return float(appeal @ np.sqrt(boxes.area(trail.boxes)))


def _repeats(trail: Trail, chosen: np.ndarray, scores: np.ndarray) -> bool:
    """Whether it shows what the boxes chosen on its steps show, or a part of that such as an arm."""
    own, own_scores = trail.boxes[:, None], trail.scores[:, None]
    same = sameness(own, chosen, np.minimum(own_scores, scores))
    inside = (PART_SCORE * scores > own_scores) * boxes.intersection(own, chosen) / boxes.area(own)
    overlap, share = (np.average(values.max(axis=1), weights=trail.scores) for values in (same, inside))
    return bool(overlap > 1 or share > PART)
