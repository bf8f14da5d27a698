"""From the solver's shares to who does what when, and from that, where a class's tubes end.

With weak labels the solver spreads each bag thinly over all that might fill it. A classifier that is fitted
again to definite answers is sharper.
"""

from dataclasses import dataclass

import numpy as np

from actloc.constraints.layers import Asked, Layer
from actloc.localization.growing import USUAL_SHARE, Paths
from actloc.training.examples import Examples
from actloc.training.sheet import Sheet

RIVAL = 0.7  # of the best score in a bag: a stretch this strong is taken as another instance
LEAST_SHARE = 0.5  # of its level, where such a stretch ends: an example is better short than wrong
UNMARKED = 0.6  # the score from which unmarked time is taken to show an action
SHARES = np.linspace(0.3, 0.85, 12)
PULL = 0.3  # towards the usual share, where the labels hardly tell
FAINT_TRACK = 0.3


@dataclass(frozen=True)
class Piece:
    """One video in one layer."""

    rows: slice
    labels: list[int]
    asked: Asked
    paths: Paths

    def read(self, sheet: Sheet) -> np.ndarray:
        values = sheet[self.rows]
        return values if len(self.labels) == values.shape[1] else values[:, self.labels]

    def write(self, sheet: Sheet, values: np.ndarray) -> None:
        whole = sheet[self.rows]
        whole[:, self.labels] = values
        sheet[self.rows] = whole

    def known(self, scores: np.ndarray) -> np.ndarray:
        """What is forced, and the likeliest subject of each moment that must hold a label."""
        allowed = self.asked.allowed
        found = allowed[:, :-1] & ~allowed[:, -1:]
        for bag in self.asked.bags:
            rows = np.asarray(bag.rows)
            if self.paths.simultaneous(rows) and not found[rows, bag.label].any():
                found[rows[scores[rows, bag.label].argmax()], bag.label] = True
        return np.asarray(found)


def pieces(layers: list[Layer], examples: Examples) -> list[Piece]:
    return [
        Piece(rows, layer.labels, video, paths)
        for layer in layers
        for rows, video, paths in zip(examples.rows, layer.videos, examples.paths, strict=True)
    ]


def decide_bags(pieces: list[Piece], assignments: Sheet, scores: Sheet) -> None:
    """In place. Doubtful time is cleared, and what else no bag speaks of stays as the solver left it."""
    ends = np.maximum(shares(pieces, scores), LEAST_SHARE)
    for piece in pieces:
        paths, own = piece.paths, piece.read(scores)
        chosen, decided, may = piece.known(own), piece.asked.doubtful, piece.asked.allowed
        wide: dict[int, list[np.ndarray]] = {}
        for bag in piece.asked.bags:
            decided[bag.rows, bag.label] = True
            if not paths.simultaneous(np.asarray(bag.rows)):
                wide.setdefault(bag.label, []).append(np.asarray(bag.rows))
        for column, bags in wide.items():
            allowed = own[:, column] * may[:, column]
            level, seeds = paths.level(allowed), np.zeros(len(own), bool)
            for rows in bags:
                seeds[rows] |= level[rows] > RIVAL * level[rows].max()
                chosen[rows[level[rows].argmax()], column] = True
            chosen[paths.grow(allowed, level, seeds, ends[piece.labels[column]] * level)[0], column] = True
        piece.write(assignments, np.where(decided | chosen, chosen, piece.read(assignments)))


def extend_moments(pieces: list[Piece], assignments: Sheet, scores: Sheet) -> None:
    """In place: each lone moment grows into the doubtful time around it."""
    ends = shares(pieces, scores)
    for piece in pieces:
        doubtful, assigned, scored = piece.asked.doubtful, piece.read(assignments), piece.read(scores)
        for column in np.flatnonzero(doubtful.any(axis=0) & (assigned == 1).any(axis=0)):
            seeds = assigned[:, column] == 1
            own = scored[:, column] * (seeds | doubtful[:, column])
            level = piece.paths.level(own)
            assigned[piece.paths.grow(own, level, seeds, ends[piece.labels[column]] * level)[0], column] = 1
        piece.write(assignments, assigned)


def find_unmarked(pieces: list[Piece], assignments: Sheet, scores: Sheet) -> None:
    """In place. Marked or not, an occurrence scores alike with a classifier that has not seen it."""
    least = np.maximum(shares(pieces, scores), UNMARKED)
    for piece in pieces:
        likely = piece.paths.smooth(piece.read(scores)) > least[piece.labels]
        piece.write(assignments, np.where(piece.asked.doubtful & likely, 1, piece.read(assignments)))


def shares(pieces: list[Piece], scores: Sheet) -> np.ndarray:
    """For each class, the share of a track's best score above which the action goes on.

    It maximises recall² / (share of the tracks kept), which is precision times recall but for a constant,
    and needs no negatives. So one click in each instance is enough.
    """
    # Each sum has one more column, for a share that keeps everything.
    (recalled, kept), tracks = np.zeros((2, scores.shape[1], len(SHARES) + 1)), np.zeros((scores.shape[1], 1))
    for piece in pieces:
        paths, track, scored = piece.paths, piece.paths.tracklets.track, piece.read(scores)
        acting = piece.known(scored)
        for column in np.flatnonzero(acting.any(axis=0)):
            label, peak = piece.labels[column], np.zeros(track.max() + 1)
            own = scored[:, column]
            np.maximum.at(peak, track, paths.level(own))
            used = np.isin(track, track[acting[:, column]]) & (peak[track] > FAINT_TRACK)
            above = np.pad(
                paths.smooth(own)[:, None] > peak[track, None] * SHARES, [(0, 0), (0, 1)], constant_values=1
            )
            weight = used / np.sqrt(np.bincount(track))[track]  # so that a few long tracks do not decide
            recalled[label] += (weight * acting[:, column]) @ above
            kept[label] += weight @ above
            tracks[label] += len(np.unique(track[used]))
    recall, kept = (sums[:, :-1] / (sums[:, -1:] + 1e-9) for sums in (recalled, kept))
    # Less what luck could give: a few clicks may all fall on high scores by chance.
    recall = np.maximum(recall - np.sqrt(np.abs(kept * (1 - kept)) / np.maximum(tracks, 1)), 0)
    merit = np.log(recall**2 / (kept + 1e-9) + 1e-9) - PULL * (SHARES - USUAL_SHARE) ** 2
    return np.asarray(SHARES[merit.argmax(axis=1)])


def durations(pieces: list[Piece], assignments: Sheet) -> np.ndarray:
    """By class, the mean seconds of an unbroken stretch of a track."""
    seconds, starts = np.zeros((2, assignments.shape[1]))
    for piece in pieces:
        own, [before] = piece.read(assignments), piece.paths.tracklets.further(np.array([-1]))
        follows = (before != np.arange(len(own)))[:, None]
        seconds[piece.labels] += piece.paths.seconds.astype(np.float32) @ own
        starts[piece.labels] += np.maximum(own - follows * own[before], 0).sum(axis=0)
    return np.asarray(seconds / (starts + 1e-9))
