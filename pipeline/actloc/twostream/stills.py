"""Naming an action from the frozen spatial tower's vectors, and the remedies for its overfitting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from actloc.twostream.examples import Examples
from actloc.twostream.loop import History, Schedule, train
from actloc.twostream.stored import Stretch

BATCH, RATE = 64, 1e-2
STEPS, PASSES = 400, 10  # whichever is more
TIMES = (0.0, 0.25, 0.5, 0.75, 1.0)  # when in a stretch the frames are that its answer rests on


class Remedies(NamedTuple):
    any_frame: bool = False  # rather than only the middle one
    dropout: float = 0.0
    decay: float = 0.0


REMEDIES = {
    "none": Remedies(),
    "more frames": Remedies(any_frame=True),
    "dropout": Remedies(dropout=0.5),
    "weight decay": Remedies(decay=2.0),
    "all three": Remedies(True, 0.5, 2.0),
}
USED = "all three"


class StillClassifier(nn.Sequential):
    def __init__(self, dimensions: int, classes: int, dropout: float) -> None:
        super().__init__(
            nn.BatchNorm1d(dimensions, affine=False), nn.Dropout(dropout), nn.Linear(dimensions, classes)
        )

    @torch.no_grad()
    def chances(self, stretches: Sequence[Stretch], times: Sequence[float] = TIMES) -> np.ndarray:
        seen = [self(_vectors(stretches, [when] * len(stretches))).softmax(1) for when in times]
        return torch.stack(seen).mean(0).numpy()


def learn_stills(
    training: Examples, test: Examples, classes: int, remedies: Remedies, seed: int
) -> tuple[StillClassifier, History]:
    """One linear layer, so always on the CPU. `test` is only drawn on the curve."""
    torch.manual_seed(seed)
    model = StillClassifier(training.stretches[0].footage.channels("vectors"), classes, remedies.dropout)
    shown = {"train": training.some(), "test": test.some()}

    def draw(random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        chosen = training.batch(BATCH, random)
        times = random.random(BATCH).tolist() if remedies.any_frame else [0.5] * BATCH
        return _vectors(chosen.stretches, times), torch.from_numpy(chosen.labels)

    def measure() -> dict[str, float]:
        marks = [some.marks(model.chances(some.stretches, [0.5]), name) for name, some in shown.items()]
        return marks[0] | marks[1]

    steps = max(STEPS, PASSES * len(training.labels) // BATCH)
    schedule = Schedule("the spatial tower's classifier", steps, RATE, seed, decay=remedies.decay)
    return model, train(
        model, draw, lambda given: nn.functional.cross_entropy(model(given[0]), given[1]), measure, schedule
    )


def _vectors(stretches: Sequence[Stretch], times: Sequence[float]) -> torch.Tensor:
    vectors = [
        footage.still_near("vectors", first + when * (last - first))
        for (footage, first, last), when in zip(stretches, times, strict=True)
    ]
    return torch.from_numpy(np.stack(vectors))
