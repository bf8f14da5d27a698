"""The motion tower: AlexNet over a stack of differences, narrower for a smaller input."""

from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from actloc.errors import UserError
from actloc.files import atomic
from actloc.network import load_weights, read_checkpoint
from actloc.twostream.clips import SHOWN

PUBLISHED_SIZE = 227
WIDTHS = (96, 256, 384, 384, 256)
HIDDEN = 4096
EMBEDDING = 128
ADVICE = "Give a pretraining/motion.safetensors that actloc wrote."


class MotionTower(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, scale, full = size, min(size / PUBLISHED_SIZE, 1), size >= 128
        one, two, three, four, five = (8 * max(round(width * scale / 8), 1) for width in WIDTHS)
        self.width, self.width_before = five, four  # of the last convolution, and of its input
        pool = nn.MaxPool2d(3, 2) if full else nn.MaxPool2d(2, ceil_mode=True)
        self.convolutions = nn.Sequential(
            *_layer(nn.Conv2d(SHOWN - 1, one, *((11, 4, 0) if full else (5, 2, 2)), bias=False), pool),
            *_layer(nn.Conv2d(one, two, 5 if full else 3, padding="same", bias=False), pool),
            *_layer(nn.Conv2d(two, three, 3, padding=1, bias=False)),
            *_layer(nn.Conv2d(three, four, 3, padding=1, bias=False)),
            *_layer(nn.Conv2d(four, five, 3, padding=1, bias=False)),
        )
        with torch.no_grad():
            cells = pool(self.convolutions.eval()(torch.zeros(1, SHOWN - 1, size, size))).numel()
        hidden = max(round(HIDDEN * scale**2), EMBEDDING)
        self.dense = nn.Sequential(
            *(pool, nn.Flatten()),
            *(nn.Dropout(0.2), nn.Linear(cells, hidden, bias=False), nn.BatchNorm1d(hidden), nn.ReLU()),
            *(nn.Dropout(0.2), nn.Linear(hidden, hidden, bias=False), nn.BatchNorm1d(hidden), nn.ReLU()),
            *(nn.Linear(hidden, EMBEDDING, bias=False), nn.BatchNorm1d(EMBEDDING, affine=False)),
        )
        self.register_buffer("input_size", torch.tensor(size))
        self.train().to(memory_format=torch.channels_last)

    def forward(self, stacks: torch.Tensor) -> torch.Tensor:
        return self.dense(self.convolutions(stacks))

    def last_maps(self, stacks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The feature maps before the last convolution, and those after it, its norm and its ReLU."""
        before = self.convolutions[:-3](stacks)
        return before, self.convolutions[-3:](before)


def save_weights(model: nn.Module, path: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with atomic(path) as partial:
        partial.write_bytes(save(weights))


def load_tower(path: Path) -> MotionTower:
    weights = read_checkpoint(path, ADVICE)
    if "input_size" not in weights:
        raise UserError(f"{path}: holds no motion tower. {ADVICE}")
    tower = MotionTower(int(weights["input_size"]))
    load_weights(tower, weights, path, ADVICE)
    return tower


def _layer(convolution: nn.Conv2d, *pool: nn.Module) -> list[nn.Module]:
    """Pooling comes first, which leaves a quarter of the values to normalise."""
    return [convolution, *pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]
