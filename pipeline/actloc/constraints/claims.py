"""What each instance of a video lays claim to, before the labels of one layer are weighed together."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from actloc.constraints.instances import Instance
from actloc.constraints.matching import match_tracklets, match_tracks
from actloc.constraints.scene import Scene, Span


@dataclass(frozen=True)
class Claim:
    instance: Instance
    span: Span  # where in time it is asked for
    rows: np.ndarray  # the tracklets in the span that may be it
    fit: np.ndarray  # for each of them: above 0 where its boxes or points force the label
    hit: np.ndarray  # the tracks that sparse boxes or points hit
    missed: np.ndarray  # those that meet them and miss

    @property
    def boxed(self) -> bool:
        return len(self.instance.marked) > 0 and not self.instance.ambiguous

    @property
    def timed(self) -> bool:
        """It goes on throughout its span, rather than somewhere in it."""
        return self.instance.timed

    def likeliest(self, units: np.ndarray) -> np.ndarray:
        """A mask of `rows`: the best fit of each time unit, or all of a unit where nothing fits."""
        unit = units[self.rows] - units[self.rows[:1]]
        best = np.zeros(unit.max(initial=0) + 1)
        np.maximum.at(best, unit, self.fit)
        return np.asarray(self.fit == best[unit])


def claim(instance: Instance, scene: Scene, moment: float, match_iou: float) -> Claim:
    span = span_of(instance, scene, lambda moments: scene.around(moments, moment))
    rows, none = scene.inside(span), np.empty(0, np.int64)
    if instance.ambiguous or not len(instance.marked):
        return Claim(instance, span, rows, np.zeros(len(rows)), none, none)
    if instance.dense:
        fit = match_tracklets(instance, scene.tracks, scene.tracklets, rows, match_iou)
        return Claim(instance, span, rows[fit > 0], fit[fit > 0], none, none)
    fit, hits, misses = match_tracks(instance, scene.tracks, match_iou)
    track = scene.tracklets.track
    rows = rows[~misses[track[rows]]]
    return Claim(instance, span, rows, fit[track[rows]], np.flatnonzero(hits), np.flatnonzero(misses))


def without_neighbours(claims: list[Claim], scene: Scene) -> list[Claim]:
    """A box that also overlaps the subject of another box, beside its own, does not force that one."""
    likeliest = [one.likeliest(scene.tracklets.unit) for one in claims]
    owner = np.full(len(scene.tracklets), -1)
    for one, best in zip(claims, likeliest, strict=True):
        owner[one.rows[best & (one.fit > 0)]] = one.instance.label
    return [
        replace(one, fit=np.where(best | np.isin(owner[one.rows], [-1, one.instance.label]), one.fit, 0))
        for one, best in zip(claims, likeliest, strict=True)
    ]


def span_of(instance: Instance, scene: Scene, around: Callable[[np.ndarray], Span]) -> Span:
    bounds = instance.bounds or (0, len(scene.timeline) - 1)
    if instance.exact or not len(instance.moments):
        return bounds
    first, last = around(instance.moments)
    return max(first, bounds[0]), min(last, bounds[1])
