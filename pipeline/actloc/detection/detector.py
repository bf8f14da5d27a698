"""A Hugging Face object detector."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForObjectDetection

from actloc.config import Detection
from actloc.detection.scanner import InImage, Scanner
from actloc.device import claim_device
from actloc.models import subject_ids
from actloc.network import Pixels, fold_batch_norms, load_pretrained
from actloc.video.frames import fit
from actloc.video.timeline import Timeline


def input_size(processor: Any, timeline: Timeline, pixels: int) -> tuple[int, int]:
    fixed = processor.size
    if fixed.get("width") and fixed.get("height"):
        return fixed["width"], fixed["height"]
    return fit(timeline.width, timeline.height, pixels)


class Detector(Scanner):
    def __init__(self, folder: Path, subjects: list[str], settings: Detection, device: str) -> None:
        model, self.processor = load_pretrained(AutoModelForObjectDetection, folder)
        self.tuned = getattr(model.config, "classes_are_actions", False)
        self.subject_of_class = subject_ids(model.config.id2label, subjects, settings.model)
        self.pixels = Pixels(self.processor, claim_device(device))
        fold_batch_norms(model)
        self.model = model.to(self.pixels.device, self.pixels.dtype, memory_format=torch.channels_last)
        super().__init__(settings, self.pixels.device)

    def input_size(self, timeline: Timeline) -> tuple[int, int]:
        return input_size(self.processor, timeline, self.settings.pixels)

    @torch.inference_mode()
    def detect(self, images: np.ndarray) -> list[InImage]:
        outputs = self.model(pixel_values=self.pixels(images))
        logits, (centre, size) = outputs.logits.float(), outputs.pred_boxes.float().split(2, dim=-1)
        # A detector with a "no object" class shares out one probability; the others judge each class alone.
        chances = logits.softmax(-1) if logits.shape[-1] > self.model.config.num_labels else logits.sigmoid()
        # A blurred person counts even where the detector's first guess is a bird.
        followed = chances[..., list(self.subject_of_class)]
        best = followed.max(-1)
        # Actions that look alike in one frame share their chance, and each could be too faint to follow.
        sure = followed.sum(-1) if self.tuned else best.values
        all_corners = torch.cat([centre - size / 2, centre + size / 2], dim=-1).clamp(0, 1).cpu().numpy()
        all_subjects = np.array(list(self.subject_of_class.values()))[best.indices.cpu().numpy()]
        found = []
        for corners, scores, subjects in zip(all_corners, sure.cpu().numpy(), all_subjects, strict=True):
            order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= self.settings.min_score)]
            found.append((corners[order], scores[order], subjects[order]))
        return found
