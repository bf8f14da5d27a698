"""The one constraint builder. It reads a video's instances for what they hold, and never hears of levels."""

from dataclasses import dataclass

import numpy as np

from actloc import config
from actloc.constraints.instances import Instance
from actloc.constraints.permissions import Permissions
from actloc.constraints.scene import Scene, Span
from actloc.solver import Bag, Constraints, feasible


@dataclass(frozen=True)
class Asked:
    """A video's constraints, with what its labels asked in vain."""

    constraints: Constraints
    covered: list[tuple[Instance, Span, float]]  # with the share of the span that has a track for it
    given_up: list[tuple[int, Span]]  # the label and time of demands that contradict the rest


def build(
    video: str, instances: list[Instance], scene: Scene, classes: int, settings: config.Constraints
) -> Asked:
    permissions, whole = Permissions(scene, classes), (0, len(scene.timeline) - 1)
    demands = []
    for instance in instances:
        span = _span(instance, scene, settings.moment) or whole
        candidates, found = permissions.grant(instance, span, settings.match_iou)
        if not instance.ambiguous:
            demands.append((instance, span, candidates, found))
    allowed, units = permissions.allowed(), scene.tracklets.unit

    bags, covered, given_up = {}, [], []
    for instance, span, candidates, found in demands:
        label = instance.label
        share = len(np.unique(units[candidates])) / len(np.unique(scene.units[span[0] : span[1] + 1]))
        covered.append((instance, span, share if found else 0))
        taken = []
        for rows in _bags(instance, candidates, units):
            if not len(free := rows[allowed[rows, label]]):
                taken.append(rows)
            elif not instance.dense:
                bags[label, free.tobytes()] = Bag(label, free)
        if taken:
            given_up.append((label, scene.extent(np.concatenate(taken))))
    asked = list(bags.values())
    constraints, dropped = feasible(Constraints(allowed, asked, video))
    given_up += [(asked[index].label, scene.extent(np.asarray(asked[index].rows))) for index in dropped]
    return Asked(constraints, covered, given_up)


def _span(instance: Instance, scene: Scene, moment: float) -> Span | None:
    """Where in time the instance is asked for."""
    if instance.exact or not len(instance.moments):
        return instance.bounds
    first, last = scene.around(instance.moments, moment)
    return (
        (max(first, instance.bounds[0]), min(last, instance.bounds[1])) if instance.bounds else (first, last)
    )


def _bags(instance: Instance, rows: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    if not len(rows):
        return []
    if instance.exact or len(instance.moments):
        return np.split(rows, np.flatnonzero(np.diff(units[rows])) + 1)
    return [rows]
