"""The four-class task: is the motion in order, and is it from the same video as the frame?"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn

from actloc.errors import UserError
from actloc.network import load_weights, read_checkpoint
from actloc.twostream.clips import SHOWN, Clips, Footage, Stretch, differences, drawn, swap_neighbours
from actloc.twostream.loop import History, Schedule, train
from actloc.twostream.tower import EMBEDDING, MotionTower

OTHER_VIDEO, OUT_OF_ORDER = 1, 2  # a class is the sum of those that hold
CELLS_WEIGHT = 10  # of the cells' guesses in the loss, against the four classes
TRIALS, TRIALS_ON_CURVE, AT_ONCE = 2048, 256, 64  # clips


class PretextNetwork(nn.Module):
    def __init__(self, size: int, dimensions: int, channels: int) -> None:
        """`dimensions` are those of the spatial tower's vectors, and `channels` those of its grids."""
        super().__init__()
        self.motion = MotionTower(size)
        self.guess, self.standard = (
            nn.Linear(self.motion.width, channels),
            nn.BatchNorm1d(channels, affine=False),
        )
        self.spatial = nn.Sequential(
            nn.BatchNorm1d(dimensions, affine=False),
            nn.Dropout(0.5),
            nn.Linear(dimensions, EMBEDDING, bias=False),
            nn.BatchNorm1d(EMBEDDING, affine=False),
        )
        # No linear function of a difference can tell whether it is small, so its squares are given too.
        self.linear, self.squares = nn.Linear(EMBEDDING, 4), nn.Linear(EMBEDDING, 4, bias=False)
        with torch.no_grad():
            self.squares.weight.zero_()[[OTHER_VIDEO, OTHER_VIDEO + OUT_OF_ORDER]] = 4 / EMBEDDING

    def forward(self, maps: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
        """Scores for every clip's feature maps with every frame's vector: (clips, frames, 4)."""
        fused = self.motion.dense(maps)[:, None] - self.spatial(vectors)
        return self.linear(fused) + self.squares(fused.square() - 1.5)

    def misfit(self, maps: torch.Tensor, grids: torch.Tensor, crops: torch.Tensor) -> torch.Tensor:
        """How badly each cell of the motion tower guesses what the spatial tower sees in its place."""
        guessed = self.guess(maps.permute(0, 2, 3, 1).flatten(0, 2))
        seen = self.standard(under_cells(grids, crops, maps.shape[-1]).flatten(0, 1))
        lengths = torch.linalg.vector_norm(guessed, dim=1) * torch.linalg.vector_norm(seen, dim=1)
        return 1 - (torch.linalg.vecdot(guessed, seen) / lengths.clamp(min=1e-6)).mean()


def under_cells(grids: torch.Tensor, crops: torch.Tensor, side: int) -> torch.Tensor:
    """Each grid, interpolated at the centres of its crop's cells: (clips, side * side, channels)."""
    count = grids.shape[1]
    centres = (torch.arange(side, device=grids.device) + 0.5) / side
    places = torch.lerp(crops[:, :2, None], crops[:, 2:, None], centres) * count - 0.5
    distances = places.clamp(0, count - 1)[..., None] - torch.arange(count, device=grids.device)
    across, down = (1 - distances.abs()).relu().unbind(1)
    shares = torch.einsum("nir,njc->nijrc", down, across).reshape(len(grids), side * side, -1)
    return shares @ grids.flatten(1, 2).float()


def load_pretext(path: Path) -> PretextNetwork:
    advice = "`actloc run` makes it anew."
    weights = read_checkpoint(path, advice)
    dimensions, channels = (len(weights[f"{layer}.running_mean"]) for layer in ("spatial.0", "standard"))
    network = PretextNetwork(int(weights["motion.input_size"]), dimensions, channels)
    load_weights(network, weights, path, advice)
    return network


class Questions:
    """Clips, every other one out of order, each to be paired with the centre frames of all."""

    def __init__(self, stretches: Sequence[Stretch], size: int, random: np.random.Generator) -> None:
        self.clips: Clips = drawn(stretches, size, random)
        shown = list(zip(stretches, self.clips.stills, strict=True))
        self.vectors = np.stack([stretch.footage.vector(still) for stretch, still in shown])
        self.grids = np.stack([stretch.footage.grid(still) for stretch, still in shown])
        swapped = np.arange(len(stretches)) % 2 == 1
        swap_neighbours(self.clips.frames, np.flatnonzero(swapped), random)
        videos = np.array([id(stretch.footage) for stretch in stretches])
        other = videos[:, None] != videos
        self.answers = OUT_OF_ORDER * swapped[:, None] + OTHER_VIDEO * other
        # Each class counts a quarter. Another clip of the same video is neither a match nor a mismatch.
        own = np.eye(len(stretches))
        self.weights = (own / own.sum() + other / max(other.sum(), 1)) / 2

    def answered(self, network: PretextNetwork) -> tuple[torch.Tensor, torch.Tensor]:
        """The network's scores, and its loss."""
        device = network.linear.weight.device
        vectors, grids, crops, answers, weights = (
            torch.from_numpy(array).to(device)
            for array in (self.vectors, self.grids, self.clips.crops, self.answers, self.weights)
        )
        maps = network.motion.convolutions(differences(self.clips.frames, device))
        scores = network(maps, vectors)
        losses = nn.functional.cross_entropy(scores.permute(0, 2, 1), answers, reduction="none")
        return scores, (losses * weights).sum() + CELLS_WEIGHT * network.misfit(maps, grids, crops)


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

    def questions(self, count: int, random: np.random.Generator) -> Questions:
        chosen = self.shares.searchsorted(random.random(count) * self.shares[-1])
        return Questions([self.stretches[index] for index in chosen], self.size, random)

    def exam(self, trials: int = TRIALS) -> Iterator[Questions]:
        """The same every time."""
        random = np.random.default_rng(0)
        return (self.questions(AT_ONCE, random) for _ in range(trials // AT_ONCE))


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
    network = PretextNetwork(pool.size, footage.dimensions, footage.grid_shape[-1]).to(device)
    history = train(
        network,
        lambda random: pool.questions(batch, random),
        lambda questions: questions.answered(network)[1],
        lambda: marks(network, pool.exam(TRIALS_ON_CURVE)),
        schedule,
    )
    return network, history
