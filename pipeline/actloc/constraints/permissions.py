"""Which labels each tracklet of a video may take, gathered instance by instance."""

import numpy as np

from actloc.constraints.instances import Instance
from actloc.constraints.matching import match_tracklets, match_tracks
from actloc.constraints.scene import Scene, Span


class Permissions:
    def __init__(self, scene: Scene, classes: int) -> None:
        self.scene, self.classes = scene, classes
        tracklets, tracks = len(scene.tracklets), len(scene.tracks)
        # What instances without a box allow, and what those with one do: by tracklet, and at any time.
        self.unboxed, self.boxed = np.zeros((2, tracklets, classes), bool)
        self.unboxed_anywhere = np.zeros(classes, bool)
        self.boxed_anywhere = np.zeros((tracks, classes), bool)
        self.hits_some, self.misses_some = np.zeros((2, tracks), bool)
        self.forced, self.forced_fit = np.full(tracklets, -1), np.zeros(tracklets)

    def grant(self, instance: Instance, span: Span, match_iou: float) -> tuple[np.ndarray, bool]:
        """Returns the tracklets in `span` that may be the instance, and False if its boxes hit no track."""
        scene, label = self.scene, instance.label
        rows, track = scene.inside(span), scene.tracklets.track
        bounded = scene.inside(instance.bounds) if instance.bounds else None
        if instance.ambiguous or not len(instance.marked):
            if bounded is None:
                self.unboxed_anywhere[label] = True
            else:
                self.unboxed[bounded, label] = True
            return rows, True
        if instance.dense:
            fit = match_tracklets(instance, scene.tracks, scene.tracklets, rows, match_iou)
            self._force(rows, label, fit)
            return rows[fit > 0], True
        fit, hits, misses = match_tracks(instance, scene.tracks, match_iou)
        self.hits_some |= hits
        self.misses_some |= misses
        if bounded is None:
            self.boxed_anywhere[~misses, label] = True
        else:
            self.boxed[bounded[~misses[track[bounded]]], label] = True
        self._force(rows, label, fit[track[rows]])
        return rows[~misses[track[rows]]], bool(hits.any())

    def allowed(self) -> np.ndarray:
        """(tracklets, classes + 1), background last."""
        track, forced = self.scene.tracklets.track, self.forced >= 0
        bystander = (self.misses_some & ~self.hits_some)[track, None]
        actions = (
            self.unboxed | self.unboxed_anywhere | ((self.boxed | self.boxed_anywhere[track]) & ~bystander)
        )
        allowed = np.hstack([actions, np.ones((len(track), 1), bool)])
        allowed[forced] = np.eye(self.classes + 1, dtype=bool)[self.forced[forced]]
        return allowed

    def _force(self, rows: np.ndarray, label: int, fit: np.ndarray) -> None:
        better = fit > self.forced_fit[rows]
        self.forced[rows[better]], self.forced_fit[rows[better]] = label, fit[better]
