"""The frozen ImageNet tower: any timm or torchvision classifier, without its last layer."""

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from actloc import models
from actloc.errors import UserError, did_you_mean
from actloc.network import load_weights, read_checkpoint, read_saved, torchvision_file

GRID = 7  # cells a side, at most
ADVICE = "`pretraining.spatial` takes a timm model's hub name or folder, or a torchvision model's name."


def revision_of(name: str) -> str:
    """Downloads the model if it must."""
    if _is_timm(name):
        return models.revision_of(name, models.locate(name))
    _from_torchvision(name)
    return str(_torchvision_weights(name))


class SpatialTower:
    """Turns RGB frames, (frames, size, size, 3) bytes, into a vector and a grid of features each."""

    def __init__(self, name: str, revision: str, size: int, device: torch.device) -> None:
        model, about = _from_timm(name, revision) if _is_timm(name) else _from_torchvision(name)
        self.model = model.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)
        self.size = about["input_size"][-1] if about.get("fixed_input_size") else size
        self.mean, self.std = (255 * torch.tensor(about[key], device=device) for key in ("mean", "std"))
        self.latest = threading.local()  # each thread has a video of its own
        for layer in self.model.modules():
            layer.register_forward_hook(self._keep_map)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = (torch.from_numpy(frames).to(self.mean.device) - self.mean) / self.std
        self.latest.map = pixels = pixels.permute(0, 3, 1, 2)
        vectors = self.model(pixels).flatten(1)
        grids = nn.functional.adaptive_avg_pool2d(self.latest.map, min(self.latest.map.shape[-1], GRID))
        return vectors.cpu().numpy(), grids.permute(0, 2, 3, 1).half().cpu().numpy()

    def _keep_map(self, _layer: nn.Module, _given: Any, output: Any) -> None:
        """Whatever the architecture, its last square feature map. A transformer's is its patches' tokens."""
        if not torch.is_tensor(output) or output.ndim < 3 or len(output) != len(self.latest.map):
            return
        if output.ndim == 3:  # the class tokens come first
            side = math.isqrt(output.shape[1])
            output = output[:, -(side**2) :].unflatten(1, (side, side))
        if output.ndim == 4 and output.shape[1] == output.shape[2] != output.shape[3]:  # channels last
            output = output.permute(0, 3, 1, 2)
        if output.ndim == 4 and output.shape[2] == output.shape[3] > 1:
            self.latest.map = output


def _is_timm(name: str) -> bool:
    return "/" in name or Path(name).is_dir()


def _from_timm(name: str, revision: str) -> tuple[Any, dict[str, Any]]:
    import timm

    folder = models.locate(name, revision)
    try:
        model: Any = timm.create_model(f"local-dir:{folder}", pretrained=False)
    except Exception as error:  # timm raises many kinds for another library's config.json
        raise UserError(f"model {name}: is not one of timm's ({error!r}). {ADVICE}") from error
    file = max(
        (path for path in models.model_files(folder) if path.suffix != ".json"), key=lambda p: p.suffix
    )
    load_weights(model, read_checkpoint(file, ADVICE), file, ADVICE)
    model.reset_classifier(0)
    return model, model.pretrained_cfg


def _torchvision_weights(name: str) -> Any:
    from torchvision import models as zoo

    if name not in (known := zoo.list_models(zoo)):
        raise UserError(f"torchvision has no classifier '{name}'.{did_you_mean(name, known)} {ADVICE}")
    return zoo.get_model_weights(name)["DEFAULT"]


def _from_torchvision(name: str) -> tuple[Any, dict[str, Any]]:
    from torchvision import models as zoo

    weights = _torchvision_weights(name)
    file, advice = torchvision_file(name, weights.url), f"Delete it, or replace it with {weights.url}"
    weights.get_state_dict = lambda **_: read_saved(file, advice)  # torchvision's own would run its code
    try:
        model = zoo.get_model(name, weights=weights)
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{file}: holds no weights of {name}. {advice}") from error
    if linear := [path for path, layer in model.named_modules() if isinstance(layer, nn.Linear)]:
        model.set_submodule(linear[-1], nn.Identity())
    shown = weights.transforms()
    fixed = hasattr(model, "image_size") or name.startswith("maxvit")
    return model, {
        "mean": shown.mean,
        "std": shown.std,
        "input_size": shown.crop_size,
        "fixed_input_size": fixed,
    }
