"""Which of a layer's labels each tracklet of a video may take."""

import numpy as np

from actloc.constraints.claims import Claim
from actloc.constraints.scene import Scene


def permitted(claims: list[Claim], scene: Scene, labels: list[int]) -> np.ndarray:
    """(tracklets, labels + 1), background last."""
    track = scene.tracklets.track
    unboxed, boxed = np.zeros((2, len(track), len(labels)), bool)
    hit, missed = np.zeros((2, len(scene.tracks)), bool)
    anywhere = np.zeros((2, len(scene.tracks), len(labels)), bool)  # by track: without boxes, and with
    for one in claims:
        column, bounds = labels.index(one.instance.label), one.instance.bounds
        hit[one.hit], missed[one.missed] = True, True
        if bounds is None:
            anywhere[int(one.boxed), np.delete(np.arange(len(scene.tracks)), one.missed), column] = True
        elif not (one.boxed and one.instance.dense):
            rows = scene.inside(bounds)
            (boxed if one.boxed else unboxed)[rows[~np.isin(track[rows], one.missed)], column] = True
    bystander = (missed & ~hit)[track, None]
    actions = unboxed | anywhere[0, track] | ((boxed | anywhere[1, track]) & ~bystander)
    return with_forced(actions, claims, labels)


def with_forced(actions: np.ndarray, claims: list[Claim], labels: list[int]) -> np.ndarray:
    """Adds background, and leaves each tracklet that boxes or points match only the label that fits best."""
    forced, best = np.full(len(actions), -1), np.zeros(len(actions))
    for one in claims:
        better = one.fit > best[one.rows]
        forced[one.rows[better]], best[one.rows[better]] = labels.index(one.instance.label), one.fit[better]
    allowed = np.hstack([actions, np.ones((len(actions), 1), bool)])
    allowed[forced >= 0] = np.eye(len(labels) + 1, dtype=bool)[forced[forced >= 0]]
    return allowed
