"""The four-class task: is the motion in order, and is it from the same video as the frame?"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import nn

from actloc.errors import UserError
from actloc.twostream.clips import SHOWN, Clips, differences, disturbed, drawn
from actloc.twostream.flow import movements
from actloc.twostream.heads import OTHER_VIDEO, OUT_OF_ORDER, PretextNetwork
from actloc.twostream.loop import History, Schedule, train
from actloc.twostream.stored import Footage, Stretch

LOOK_WEIGHT, FLOW_WEIGHT = 10, 40  # of the cells' guesses in the loss, against the four classes
TRIALS, TRIALS_ON_CURVE, AT_ONCE = 2048, 256, 64  # clips


class Questions:
    """Clips, every other one out of order, each to be paired with the centre frames of all."""

    def __init__(self, footage: Sequence[Footage], clips: Clips, random: np.random.Generator) -> None:
        swapped, orders = np.arange(len(footage)) % 2 == 1, np.tile(np.arange(SHOWN), (len(footage), 1))
        at = random.integers(SHOWN - 1, size=swapped.sum())
        orders[swapped, at], orders[swapped, at + 1] = at + 1, at
        self.clips = clips.reordered(orders)
        shown = list(zip(footage, self.clips.numbers.tolist(), strict=True))
        self.vectors, self.grids = (
            np.stack([video.still_near(name, sum(numbers) / SHOWN) for video, numbers in shown])
            for name in ("vectors", "grids")
        )
        self.movements = movements(np.array([video.read("travel", numbers) for video, numbers in shown]))
        videos = np.array(list(map(id, footage)))
        other = videos[:, None] != videos
        self.answers = OUT_OF_ORDER * swapped[:, None] + OTHER_VIDEO * other
        # Each class counts a quarter. Another clip of the same video is neither a match nor a mismatch.
        own = np.eye(len(footage))
        self.weights = (own / own.sum() + other / max(other.sum(), 1)) / 2

    def answered(self, network: PretextNetwork) -> tuple[torch.Tensor, torch.Tensor]:
        """The network's scores, and its loss."""
        device = network.linear.weight.device
        vectors, grids, moved, crops, answers, weights = (
            torch.from_numpy(array).to(device)
            for array in (
                self.vectors,
                self.grids,
                self.movements,
                self.clips.crops,
                self.answers,
                self.weights,
            )
        )
        before, maps = network.motion.last_maps(differences(self.clips.frames, device))
        scores = network(maps, vectors)
        losses = nn.functional.cross_entropy(scores.permute(0, 2, 1), answers, reduction="none")
        look, flow = network.look_error(maps, grids, crops), network.flow_error(before, moved, crops)
        return scores, (losses * weights).sum() + LOOK_WEIGHT * look + FLOW_WEIGHT * flow


class Pool:
    """Draws stretches in proportion to the square root of their length, so no long one fills a batch."""

    def __init__(self, stretches: Sequence[Stretch], size: int) -> None:
        self.stretches, self.size = stretches, size
        self.shares = np.sqrt([last - first + 1 for _, first, last in stretches]).cumsum()

    @classmethod
    def of(cls, videos: Iterable[Footage], size: int) -> Self:
        """No clip crosses a cut, which would give its order away."""
        shots = [Stretch(video, first, last) for video in videos for first, last in video.shots.tolist()]
        shots = [shot for shot in shots if shot.last - shot.first >= SHOWN - 1]
        if (usable := len({shot.footage.path for shot in shots})) < 2:
            raise UserError(
                f"The pretext task needs two videos with {SHOWN} frames between cuts, and has {usable}. "
                "Add videos, or cut a long one into several."
            )
        return cls(shots, size)

    def lesson(self, count: int, random: np.random.Generator) -> Questions:
        """Half of the clips run backwards, which doubles the movements to learn from."""
        stretches, forwards = self._chosen(count, random), np.arange(SHOWN)
        orders = np.where(random.random((count, 1)) < 0.5, forwards, forwards[::-1])
        clips = disturbed(stretches, self.size, random).reordered(orders)
        return Questions([stretch.footage for stretch in stretches], clips, random)

    def exam(self, trials: int = TRIALS) -> Iterator[Questions]:
        """Clips as they were filmed, and the same every time."""
        random = np.random.default_rng(0)
        for _ in range(trials // AT_ONCE):
            stretches = self._chosen(AT_ONCE, random)
            yield Questions([one.footage for one in stretches], drawn(stretches, self.size, random), random)

    def _chosen(self, count: int, random: np.random.Generator) -> list[Stretch]:
        return [self.stretches[at] for at in self.shares.searchsorted(random.random(count) * self.shares[-1])]


@torch.no_grad()
def marks(network: PretextNetwork, exam: Iterator[Questions]) -> dict[str, float]:
    """Accuracy on the four classes, where chance is 1/4, and on each question, where it is 1/2."""
    found = []
    for questions in exam:
        scores, loss = questions.answered(network)
        wrong = scores.argmax(2).cpu().numpy() ^ questions.answers
        right = wrong == 0, wrong & OUT_OF_ORDER == 0, wrong & OTHER_VIDEO == 0
        found.append([*(np.average(one, weights=questions.weights) for one in right), loss.item()])
    return dict(zip(("accuracy", "order", "match", "loss"), np.mean(found, axis=0).tolist(), strict=True))


def pretrain(
    pool: Pool, batch: int, schedule: Schedule, device: torch.device
) -> tuple[PretextNetwork, History]:
    torch.manual_seed(schedule.seed)
    footage = pool.stretches[0].footage
    network = PretextNetwork(pool.size, footage.channels("vectors"), footage.channels("grids")).to(device)
    history = train(
        network,
        lambda random: pool.lesson(batch, random),
        lambda questions: questions.answered(network)[1],
        lambda: marks(network, pool.exam(TRIALS_ON_CURVE)),
        schedule,
    )
    return network, history
