"""The places in one training video where a label could say more, and what a model makes of each."""

from dataclasses import dataclass

import numpy as np

from actloc.constraints.claims import Claim
from actloc.constraints.scene import Scene
from actloc.features.stored_rows import READ_WHOLE, StoredRows

FAINT = 1e-6  # stands in for the scores below it, so that every tracklet weighs something
LIKELY = 0.5  # the score from which unmarked time is worth a look
PAUSE = 1.0  # seconds that part one unmarked occurrence from the next


@dataclass(frozen=True)
class Candidate:
    video: str
    label: int
    needs: str  # in words; empty for an instance that has its bounds and a box
    time: float  # where the model sees it best
    box: np.ndarray  # and on whom
    who: float  # doubt about who does it, from 0 to 1
    when: float  # doubt about when
    look: np.ndarray  # its mean features


@dataclass(frozen=True)
class Scored:
    """One video, as a model sees it."""

    video: str
    scene: Scene
    features: np.ndarray | StoredRows
    scores: np.ndarray  # (tracklets, classes)

    def of_instances(self, claims: list[Claim], wants_boxes: bool) -> list[Candidate]:
        found = []
        for claim in claims:
            if len(claim.rows) and not claim.instance.ambiguous:
                lacks = {"start and end": not claim.instance.exact, "a box": wants_boxes and not claim.boxed}
                needs = ", and ".join(what for what in lacks if lacks[what])
                found.append(self._candidate(claim.instance.label, claim.rows, needs))
        return found

    def of_unmarked(self, doubtful: np.ndarray, wants_boxes: bool) -> list[Candidate]:
        """The stretches that look like an action, among the `doubtful` (tracklets, classes)."""
        needs = "if it is there: start and end" + ", and a box" * wants_boxes
        times, tracklets, found = self.scene.timeline.times, self.scene.tracklets, []
        for label, likely in enumerate((doubtful & (self.scores >= LIKELY)).T):
            if len(rows := np.flatnonzero(likely)):
                pauses = times[tracklets.start[rows[1:]]] - times[tracklets.end[rows[:-1]]] > PAUSE
                stretches = np.split(rows, np.flatnonzero(pauses) + 1)
                found += [self._candidate(label, stretch, needs) for stretch in stretches]
        return found

    def _candidate(self, label: int, rows: np.ndarray, needs: str) -> Candidate:
        tracklets, tracks = self.scene.tracklets, self.scene.tracks
        weight = np.maximum(self.scores[rows, label], FAINT) ** 2
        leading = np.maximum.reduceat(weight, np.flatnonzero(np.diff(tracklets.unit[rows], prepend=-1)))
        height = np.sqrt(leading / leading.max())
        best = rows[[weight.argmax()]]
        frame = (tracklets.start[best] + tracklets.end[best]) // 2
        return Candidate(
            self.video,
            label,
            needs,
            time=float(self.scene.timeline.times[frame[0]]),
            box=tracks.boxes[tracks.rows(tracklets.track[best], frame)[0]].copy(),
            who=float(1 - leading.sum() / weight.sum()),
            when=float(np.mean(4 * height * (1 - height))),
            look=self._weighted_sum(rows, (weight / weight.sum()).astype(np.float32)),
        )

    def _weighted_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the features of ascending rows, a part of the video at a time."""
        parts = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows // READ_WHOLE)) + 1)
        return np.sum([weights[part] @ self.features[rows[part]] for part in parts], axis=0)
