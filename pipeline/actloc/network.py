"""Loading a pretrained PyTorch model and feeding it frames, on a CPU or a GPU."""

from argparse import Namespace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from actloc.errors import UserError, name_some
from actloc.old_checkpoints import is_old, load_old


def load_pretrained(model_class: Any, folder: Path) -> tuple[Any, Any]:
    """A model in inference mode and its image processor. Nothing in the folder is run as code."""
    from transformers import AutoImageProcessor, logging  # takes seconds; checkpoint files do without it

    if not any(folder.glob("*.safetensors")) and any(map(is_old, folder.glob("pytorch_model*.bin"))):
        raise UserError(f"{folder}: has weights from before PyTorch 1.6. Convert them to model.safetensors.")
    logging.set_verbosity_error()  # of its report only the missing weights matter, and they are checked here
    logging.disable_progress_bar()
    try:
        model, loading = model_class.from_pretrained(
            folder, trust_remote_code=False, weights_only=True, output_loading_info=True, dtype=torch.float32
        )
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # transformers raises many kinds for a damaged or foreign checkpoint
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"{folder}: cannot be loaded as {model_class.__name__} ({reason})") from error
    if missing := sorted(loading["missing_keys"]):
        # transformers would go on with random weights.
        raise UserError(f"{folder}: the checkpoint has no weights for {name_some(missing, 3)}")
    return model.eval().requires_grad_(False), processor


def torchvision_file(name: str, url: str) -> Path:
    """Downloaded to PyTorch's cache, unless it is there."""
    path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            checksum = path.stem.rpartition("-")[2]  # how its SHA-256 begins
            torch.hub.download_url_to_file(url, str(path), checksum, progress=False)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"model {name}: could not be downloaded ({error}). Fetch {url} elsewhere, and save it as {path}."
        ) from error
    return path


def read_saved(path: Path, advice: str) -> Any:
    """What PyTorch or safetensors saved. It runs no code."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        if is_old(path):
            return load_old(path)
        with torch.serialization.safe_globals([Namespace]):  # training scripts save their options too
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many kinds, and its messages advise running the file's code
        raise UserError(f"{path}: is damaged, or holds something other than weights. {advice}") from error


def read_checkpoint(path: Path, advice: str) -> dict[str, torch.Tensor]:
    """The weights in a state dict, alone or as torchvision's training scripts wrap it."""
    saved = read_saved(path, advice)
    weights = saved.get("model", saved) if isinstance(saved, dict) else None
    if not (isinstance(weights, dict) and all(map(torch.is_tensor, weights.values()))):
        raise UserError(f"{path}: holds no state dict. {advice}")
    return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}


def load_weights(model: torch.nn.Module, weights: dict[str, torch.Tensor], path: Path, advice: str) -> None:
    """Sets every parameter, uses every weight, and leaves the model ready for inference."""
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    if misshapen := [
        name for name, tensor in weights.items() if shapes.get(name, tensor.shape) != tensor.shape
    ]:
        raise UserError(f"{path}: has weights of another shape for {name_some(misshapen, 3)}. {advice}")
    missing, unused = model.load_state_dict(weights, strict=False)
    if missing:
        raise UserError(f"{path}: has no weights for {name_some(missing, 3)}. {advice}")
    if unused:
        raise UserError(f"{path}: has weights of another model: {name_some(unused, 3)}. {advice}")
    model.eval().requires_grad_(False)


def fold_batch_norms(model: torch.nn.Module) -> None:
    """Merge each frozen batch norm of a ResNet backbone into the convolution before it."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                frozen = dict(norm.named_buffers())
                mean, variance = frozen["running_mean"], frozen["running_var"]
                epsilon = getattr(norm, "eps", 1e-5)
                conv.weight, conv.bias = torch.nn.utils.fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, epsilon, frozen["weight"], frozen["bias"]
                )
                setattr(parent, name, torch.nn.Identity())


class Pixels:
    """Turns RGB frames, (frames, height, width, 3) bytes, into what a model was trained on."""

    def __init__(self, processor: Any, device: torch.device) -> None:
        self.device = device
        self.dtype = torch.float32 if device.type == "cpu" else torch.float16
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        unit = processor.rescale_factor if processor.do_rescale else 1
        self.mean = torch.tensor(mean, device=device) / unit
        self.std = torch.tensor(std, device=device) / unit

    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        normalised = (torch.from_numpy(frames).to(self.device) - self.mean) / self.std
        return normalised.to(self.dtype).permute(0, 3, 1, 2)
