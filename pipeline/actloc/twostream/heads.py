"""The motion tower with the layers that answer the pretext questions, and that guess at each of its cells."""

from pathlib import Path

import torch
from torch import nn

from actloc.network import load_weights, read_checkpoint
from actloc.twostream.clips import SHOWN
from actloc.twostream.tower import EMBEDDING, MotionTower

OTHER_VIDEO, OUT_OF_ORDER = 1, 2  # a class is the sum of those that hold
PARTS = 2  # a side of each cell, whose movements are guessed apart
SLIGHT = 0.005  # of a crop's side: a larger movement counts by about its square root
STILL = 0.05  # keeps the error finite when nothing in a batch moves


class PretextNetwork(nn.Module):
    def __init__(self, size: int, dimensions: int, channels: int) -> None:
        """`dimensions` are those of the spatial tower's vectors, and `channels` those of its grids."""
        super().__init__()
        self.motion = MotionTower(size)
        self.flow = nn.Conv2d(self.motion.width_before, PARTS**2 * (SHOWN - 1) * 2, 1)
        self.guess = nn.Linear(self.motion.width, channels)
        self.standard = nn.BatchNorm1d(channels, affine=False)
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
        """Scores for every clip's last feature maps with every frame's vector: (clips, frames, 4)."""
        fused = self.motion.dense(maps)[:, None] - self.spatial(vectors)
        return self.linear(fused) + self.squares(fused.square() - 1.5)

    def look_error(self, maps: torch.Tensor, grids: torch.Tensor, crops: torch.Tensor) -> torch.Tensor:
        """How badly each cell guesses what the spatial tower sees in its place."""
        guessed = self.guess(maps.permute(0, 2, 3, 1).flatten(0, 2))
        seen = self.standard(under_cells(grids, crops, maps.shape[-1]).flatten(0, 2))
        # PyTorch's cosine_similarity divides every value, and this only each sum.
        lengths = torch.linalg.vector_norm(guessed, dim=1) * torch.linalg.vector_norm(seen, dim=1)
        return 1 - (torch.linalg.vecdot(guessed, seen) / lengths.clamp(min=1e-6)).mean()

    def flow_error(self, maps: torch.Tensor, movements: torch.Tensor, crops: torch.Tensor) -> torch.Tensor:
        """How badly each cell guesses how things move in its place. Guessing stillness scores about 1."""
        guessed = nn.functional.pixel_shuffle(self.flow(maps), PARTS).permute(0, 2, 3, 1)
        moved = against_camera(movements, crops, guessed.shape[1])
        lengths = moved.square().sum(-1, keepdim=True).sqrt()
        wanted = (moved / (4 * SLIGHT * (lengths + SLIGHT)).sqrt()).flatten(3)
        return nn.functional.mse_loss(guessed, wanted) / wanted.square().mean().clamp(min=STILL)


def against_camera(movements: torch.Tensor, crops: torch.Tensor, side: int) -> torch.Tensor:
    """The movements in each crop's cells, in shares of the crop, less their median."""
    moved = under_cells(movements.flatten(3), crops, side).unflatten(3, (-1, 2))
    moved = moved / (crops[:, 2:] - crops[:, :2])[:, None, None, None]  # which mirrors them too
    return moved - moved.flatten(1, 2).median(1).values[:, None, None]


def under_cells(grids: torch.Tensor, crops: torch.Tensor, side: int) -> torch.Tensor:
    """Each grid, interpolated at the centres of its crop's cells: (clips, side, side, channels)."""
    count = grids.shape[1]
    centres = (torch.arange(side, device=grids.device) + 0.5) / side
    places = torch.lerp(crops[:, :2, None], crops[:, 2:, None], centres) * count - 0.5
    distances = places.clamp(0, count - 1)[..., None] - torch.arange(count, device=grids.device)
    across, down = (1 - distances.abs()).relu().unbind(1)
    return across[:, None] @ (down @ grids.flatten(2).float()).unflatten(2, (count, -1))


def load_pretext(path: Path) -> PretextNetwork:
    advice = "`actloc run` makes it anew."
    weights = read_checkpoint(path, advice)
    dimensions, channels = (len(weights[f"{layer}.running_mean"]) for layer in ("spatial.0", "standard"))
    network = PretextNetwork(int(weights["motion.input_size"]), dimensions, channels)
    load_weights(network, weights, path, advice)
    return network
