"""Loading a pretrained PyTorch model and feeding it frames, on a CPU or a GPU."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor

from actloc.errors import UserError, name_some


def load_pretrained(model_class: Any, folder: Path) -> tuple[Any, Any]:
    """A model in inference mode and its image processor. Nothing in the folder is run as code."""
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
