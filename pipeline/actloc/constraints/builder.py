"""The one constraint builder. It reads a video's instances for what they hold, and never hears of levels."""

from dataclasses import dataclass

import numpy as np

from actloc import config
from actloc.constraints.instances import Instance
from actloc.constraints.matching import match_tracklets, match_tracks
from actloc.features.tracklets import Tracklets
from actloc.solver import Bag, Constraints, feasible
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

Span = tuple[int, int]  # first and last frame


@dataclass(frozen=True)
class Scene:
    """What was seen in one video."""

    timeline: Timeline
    units: np.ndarray  # the time unit of each frame
    tracks: Tubes
    tracklets: Tracklets

    def inside(self, span: Span) -> np.ndarray:
        """The tracklets that lie more than half inside a span, or that cover most of a very short one."""
        rows = self.tracklets.between(self.units[span[0]], self.units[span[1]])
        start, end = self.tracklets.start[rows], self.tracklets.end[rows]
        shared = np.minimum(end, span[1]) - np.maximum(start, span[0]) + 1
        mostly = 2 * shared > end - start + 1
        return rows[mostly if mostly.any() else 2 * shared >= span[1] - span[0] + 1]

    def around(self, moments: np.ndarray, seconds: float) -> Span:
        times = self.timeline.times
        first, last = self.timeline.frame_at(times[moments[[0, -1]]] + np.array([-seconds, seconds]) / 2)
        return int(first), int(last)

    def seconds(self, span: Span) -> str:
        return f"{self.timeline.times[span[0]]:.2f}-{self.timeline.times[span[1]]:.2f} s"


@dataclass(frozen=True)
class Asked:
    """A video's constraints, with what its labels asked in vain."""

    constraints: Constraints
    tracked: list[tuple[Instance, Span, float]]  # with the share of the span that has any track
    uncovered: list[tuple[Instance, Span]]  # no tracklet can take its label
    given_up: list[tuple[int, Span]]  # the label and time of bags that contradict the rest


def build(
    video: str, instances: list[Instance], scene: Scene, classes: int, settings: config.Constraints
) -> Asked:
    tracklets, whole = scene.tracklets, (0, len(scene.timeline) - 1)
    # What instances without a box allow, and what those with one do: by tracklet, and for whole tracks.
    unboxed, boxed = np.zeros((2, len(tracklets), classes), bool)
    unboxed_anywhere, boxed_anywhere = np.zeros(classes, bool), np.zeros((len(scene.tracks), classes), bool)
    hits_some, misses_some = np.zeros((2, len(scene.tracks)), bool)
    forced, forced_fit = np.full(len(tracklets), -1), np.zeros(len(tracklets))
    demands: list[tuple[Instance, Span, np.ndarray]] = []
    tracked = []

    for instance in instances:
        label, span = instance.label, _span(instance, scene, settings.moment) or whole
        rows = candidates = scene.inside(span)
        bounded = scene.inside(instance.bounds) if instance.bounds else None
        fit = np.zeros(len(rows))
        if instance.ambiguous or not len(instance.marked):
            if bounded is None:
                unboxed_anywhere[label] = True
            else:
                unboxed[bounded, label] = True
        elif instance.dense:
            fit = match_tracklets(instance, scene.tracks, tracklets, rows, settings.match_iou)
            candidates = rows[fit > 0]
        else:
            track_fit, hits, misses = match_tracks(instance, scene.tracks, settings.match_iou)
            misses_some |= misses
            hits_some |= hits
            fit, candidates = track_fit[tracklets.track[rows]], rows[~misses[tracklets.track[rows]]]
            if bounded is None:
                boxed_anywhere[~misses, label] = True
            else:
                boxed[bounded[~misses[tracklets.track[bounded]]], label] = True
        better = fit > forced_fit[rows]
        forced[rows[better]], forced_fit[rows[better]] = label, fit[better]
        if not instance.ambiguous:
            demands.append((instance, span, candidates))
            units = len(np.unique(scene.units[span[0] : span[1] + 1]))
            tracked.append((instance, span, len(np.unique(tracklets.unit[rows])) / units))

    bystander = (misses_some & ~hits_some)[tracklets.track, None]
    actions = unboxed | unboxed_anywhere | ((boxed | boxed_anywhere[tracklets.track]) & ~bystander)
    allowed = np.hstack([actions, np.ones((len(tracklets), 1), bool)])
    allowed[forced >= 0] = np.eye(classes + 1, dtype=bool)[forced[forced >= 0]]

    bags, uncovered = {}, []
    for instance, span, rows in demands:
        rows = rows[allowed[rows, instance.label]]
        if not len(rows):
            uncovered.append((instance, span))
        elif not instance.dense:
            for bag in _bags(instance, rows, tracklets):
                bags[instance.label, bag.tobytes()] = Bag(instance.label, bag)
    asked = list(bags.values())
    constraints, dropped = feasible(Constraints(allowed, asked, video))
    given_up = [(asked[index].label, _extent(np.asarray(asked[index].rows), tracklets)) for index in dropped]
    return Asked(constraints, tracked, uncovered, given_up)


def _span(instance: Instance, scene: Scene, moment: float) -> Span | None:
    """Where in time the instance is asked for."""
    if instance.exact or not len(instance.moments):
        return instance.bounds
    first, last = scene.around(instance.moments, moment)
    return (
        (max(first, instance.bounds[0]), min(last, instance.bounds[1])) if instance.bounds else (first, last)
    )


def _bags(instance: Instance, rows: np.ndarray, tracklets: Tracklets) -> list[np.ndarray]:
    if instance.exact or len(instance.moments):
        return np.split(rows, np.flatnonzero(np.diff(tracklets.unit[rows])) + 1)
    return [rows]


def _extent(rows: np.ndarray, tracklets: Tracklets) -> Span:
    return int(tracklets.start[rows].min()), int(tracklets.end[rows].max())
