"""All that is learnt at a level, and how it scores a video."""

from dataclasses import dataclass, fields
from typing import Any, Self

import h5py
import numpy as np

from actloc import boxes, store
from actloc.errors import UserError
from actloc.features.seen import Seen
from actloc.localization.cutting import Rules
from actloc.localization.growing import USUAL_SHARE
from actloc.training.description import describe
from actloc.training.familiarity import Scenes
from actloc.training.kernel import Kernel
from actloc.training.naming import Names
from actloc.training.shape import cues, reshaped
from actloc.training.sheet import chunks

FORMULA = "scores = (prominence * (similarities @ weights + offset + names' scores) + bias) / typical"
USUAL_SECONDS = 2.8  # for a model that holds no durations
LARGEST = 2**30  # bytes; the largest settings give about a tenth of that
REMOTE = 0.01  # similarity
PARTS = {"kernel": Kernel, "names": Names, "scenes": Scenes}
MEANINGS = {
    "classes": "the actions",
    "weights": "(similarities, classes). Without a kernel, the similarities are the stored features",
    "offset": "by class, added before weighting by prominence",
    "bias": "by class, added after it",
    "typical": "by class, the mean score where training put the class",
    "thresholds": "by class, the score at which tubes are cut, from held-out videos",
    "shares": "by class, the share of its own level at which a tube ends",
    "durations": "by class, the mean seconds of an example",
    "reliability": "by class, a factor on its tubes' strength: under 1 if it was hardly learnt",
    "layers": "by class. One subject can do actions of different layers at once",
    "motion": "whether a tracklet's description holds its motion after its features",
    "shape": "(classes, cues, 4): cues of a track's box @ this give its shift and the log of its stretch",
    "kernel_centre": "points = (descriptions - kernel_centre) * kernel_scale",
    "kernel_scale": "by column of the descriptions",
    "kernel_landmarks": "similarities = exp(-0.9 * |point - landmark|^2); with no landmarks, the points. "
    "Where all are under 0.01, the score fades with the largest",
    "names_weights": "names' scores = softmax([scene @ names_weights + names_offset, 1])[:-1] * names_trust",
    "names_offset": "by class",
    "names_trust": "by class; 0 where the labels do not bear the names out",
    "scenes_centres": "by class, the mean of its frames' tokens",
    "scenes_limits": "by class, the mean squared difference from that beyond which tubes are trusted less",
}


@dataclass(frozen=True)
class Model:
    classes: list[str]
    weights: np.ndarray
    offset: np.ndarray
    bias: np.ndarray
    typical: np.ndarray
    # The rest is there only if the settings asked for it.
    thresholds: np.ndarray | None = None
    shares: np.ndarray | None = None
    durations: np.ndarray | None = None
    reliability: np.ndarray | None = None
    layers: np.ndarray | None = None
    motion: bool = False
    shape: np.ndarray | None = None
    kernel: Kernel | None = None
    names: Names | None = None
    scenes: Scenes | None = None

    def scores(self, seen: Seen, prominence: np.ndarray) -> np.ndarray:
        """(tracklets, classes): about 0 for background, and about 1 for a typical example."""
        scores = np.empty((len(prominence), len(self.classes)))
        for rows, described in describe(seen, self.motion):
            similar = self.kernel.similarities(described) if self.kernel else described
            linear = similar @ self.weights.astype(np.float32) + self.offset
            if self.kernel and len(self.kernel.landmarks):
                # Far from every landmark only the offset is left, which is no evidence of an action.
                linear *= np.minimum(similar.max(axis=1, keepdims=True) / REMOTE, 1)
            if self.names:
                linear += self.names.scores(described[:, seen.scene])
            scores[rows] = (prominence[rows, None] * linear + self.bias) / self.typical
        return scores

    def familiarity(self, seen: Seen) -> np.ndarray:
        """(tracklets, classes): see `Scenes`."""
        familiar = np.ones((len(seen.tracklets), len(self.classes)), np.float32)
        if self.scenes:
            for rows in chunks(len(familiar)):
                familiar[rows] = self.scenes.familiarity(seen.features[rows][:, seen.scene])
        return familiar

    def rules(self, threshold: float | None) -> Rules:
        """A threshold, calibrated or given, takes the place of the learnt shares."""
        count = len(self.classes)
        ceilings = np.full(count, threshold or np.inf) if self.thresholds is None else self.thresholds
        learnt = self.shares is not None and np.isinf(ceilings).all()
        return Rules(
            shares=np.asarray(self.shares) if learnt else np.full(count, USUAL_SHARE),
            ceilings=ceilings,
            durations=np.full(count, USUAL_SECONDS) if self.durations is None else self.durations,
            reliability=np.ones(count) if self.reliability is None else self.reliability,
            layers=np.zeros(count) if self.layers is None else self.layers,
        )

    def drawn(self, seen: Seen, rows: np.ndarray, labels: np.ndarray, box_scale: float) -> np.ndarray:
        """These rows of the tracks' boxes, as the labels would draw them for these classes."""
        loose = boxes.enlarge(seen.tracks.tubes.boxes[rows], box_scale)
        if self.shape is not None:
            cues_of = cues(seen.tracks, seen.timeline)
            for part in chunks(len(rows)):
                changes = np.einsum("bc,bcs->bs", cues_of(rows[part]), self.shape[labels[part]])
                loose[part] = reshaped(loose[part], changes)
        return boxes.clip(loose, seen.timeline.width, seen.timeline.height)

    def save(self, file: h5py.File) -> None:
        file.attrs["formula"] = FORMULA
        for name, value in self._arrays().items():
            store.put(file, name, value, MEANINGS[name])

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        if sum(file[name].nbytes for name in MEANINGS if name in file) > LARGEST:
            raise UserError(f"{file.filename}: is larger than any model, at over {LARGEST >> 20} MB")
        values: dict[str, Any] = {
            field.name: file[field.name][()] for field in fields(cls) if field.name in file
        }
        for part, kind in PARTS.items():
            names = [f"{part}_{field.name}" for field in fields(kind)]
            if names[0] in file:
                values[part] = kind(*(file[name][()] for name in names))
        required = {name: file[name][:] for name in ("weights", "offset", "bias", "typical")}
        values |= required | {"classes": list(file["classes"].asstr()[:])}
        model = cls(**values)
        for name, value in model._arrays().items():
            by_class = name != "motion" and not name.startswith("kernel")
            sizes = np.shape(value)[-1:] if name.endswith("weights") else np.shape(value)[:1]
            if name != "classes" and (
                not np.isfinite(value).all() or (by_class and sizes != (len(model.classes),))
            ):
                raise UserError(
                    f"{file.filename}: is damaged (its `{name}` has the wrong size, or holds NaN)"
                )
        return model

    def _arrays(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if value is not None}
        for part in PARTS.keys() & values.keys():
            values |= {f"{part}_{name}": value for name, value in vars(values.pop(part)).items()}
        return values
