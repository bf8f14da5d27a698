"""Fine-tuning the motion tower to name the action in a stretch of video."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from actloc.twostream.clips import Clips, differences, disturbed, viewed
from actloc.twostream.examples import Examples
from actloc.twostream.loop import History, Schedule, train
from actloc.twostream.stored import Stretch
from actloc.twostream.tower import EMBEDDING, MotionTower

AT_ONCE = 64
VIEWS = 32  # clips of a stretch that its answer rests on
SMOOTHING = 0.1


class MotionClassifier(nn.Module):
    def __init__(self, tower: MotionTower, classes: int) -> None:
        super().__init__()
        self.tower, self.head = tower, nn.Linear(2 * EMBEDDING, classes)
        nn.init.zeros_(self.head.weight)  # a random head's first gradients would scramble the tower

    def forward(self, clips: Clips) -> torch.Tensor:
        """Half of the head is told whether a clip was mirrored, so that a left turn differs from a right."""
        seen = self.tower(differences(clips.frames, self.head.weight.device))
        sides = torch.from_numpy(np.sign(clips.crops[:, 2:3] - clips.crops[:, :1])).to(seen)
        return self.head(torch.hstack([seen, sides * seen]))

    @torch.no_grad()
    def chances(self, stretches: Sequence[Stretch], views: int = VIEWS) -> np.ndarray:
        found = []
        for first in range(0, len(stretches), AT_ONCE):
            clips = (
                viewed(stretches[first : first + AT_ONCE], self.tower.size, view) for view in range(views)
            )
            found.append(torch.stack([self(clip).softmax(1) for clip in clips]).mean(0).cpu())
        return torch.cat(found).numpy()


def fine_tune(
    tower: MotionTower,
    classes: int,
    training: Examples,
    test: Examples,
    batch: int,
    schedule: Schedule,
    device: torch.device,
) -> tuple[MotionClassifier, History]:
    """`test` is only drawn on the curve: the schedule is fixed, and the last weights are those kept."""
    model = MotionClassifier(deepcopy(tower), classes).requires_grad_().to(device)
    shown = {"train": training.some(), "test": test.some()}

    def draw(random: np.random.Generator) -> tuple[Clips, np.ndarray]:
        chosen = training.batch(batch, random)
        return disturbed(chosen.stretches, tower.size, random), chosen.labels

    def loss_of(given: tuple[Clips, np.ndarray]) -> torch.Tensor:
        labels = torch.from_numpy(given[1]).to(device)
        return nn.functional.cross_entropy(model(given[0]), labels, label_smoothing=SMOOTHING)

    def measure() -> dict[str, float]:
        marks = [some.marks(model.chances(some.stretches, views=1), name) for name, some in shown.items()]
        return marks[0] | marks[1]

    return model, train(model, draw, loss_of, measure, schedule)
