"""A Hugging Face object detector, run over a video."""

from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForObjectDetection

from actloc.config import Detection
from actloc.detection import schedule
from actloc.detection.detections import Detections
from actloc.device import batched, claim_device
from actloc.models import subject_ids
from actloc.network import Pixels, load_pretrained
from actloc.video.frames import fit, read_frames
from actloc.video.timeline import Timeline

PIXELS_AT_ONCE = 64 * 320 * 240  # on a GPU


class Detector:
    def __init__(self, folder: Path, subjects: list[str], settings: Detection, device: str) -> None:
        self.settings = settings
        model, self.processor = load_pretrained(AutoModelForObjectDetection, folder)
        self.subject_of_class = subject_ids(model.config.id2label, subjects, settings.model)
        self.pixels = Pixels(self.processor, claim_device(device))
        fold_batch_norms(model)
        self.model = model.to(self.pixels.device, self.pixels.dtype, memory_format=torch.channels_last)
        # A CPU core is as fast on one frame as on many.
        most = 1 if self.pixels.device.type == "cpu" else max(PIXELS_AT_ONCE // settings.pixels, 1)
        self.batch_size = max(most // 4, 1)
        self.detect_shared = batched(self.detect, self.pixels.device, most)

    def __call__(self, path: Path, timeline: Timeline) -> Detections:
        wanted = schedule.candidates(timeline, self.settings.interval)
        frames = zip(wanted, read_frames(path, self.input_size(timeline), wanted), strict=True)
        worthwhile = schedule.changed(frames, timeline, self.settings.still_interval)
        examined, found = [], []
        while batch := list(islice(worthwhile, self.batch_size)):
            numbers, images = zip(*batch, strict=True)
            examined += numbers
            found += self.detect_shared(np.stack(images))
        corners, scores, subjects = (np.concatenate(column) for column in zip(*found, strict=True))
        size = np.array([timeline.width, timeline.height] * 2, np.float32)
        frame_of = np.repeat(examined, [len(frame_scores) for _, frame_scores, _ in found])
        return Detections(np.array(examined), frame_of, corners * size, scores, subjects)

    def input_size(self, timeline: Timeline) -> tuple[int, int]:
        fixed = self.processor.size
        if fixed.get("width") and fixed.get("height"):
            return fixed["width"], fixed["height"]
        return fit(timeline.width, timeline.height, self.settings.pixels)

    @torch.inference_mode()
    def detect(self, images: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each image its subjects' boxes (as fractions of its size), scores and kinds, best first."""
        outputs = self.model(pixel_values=self.pixels(images))
        logits, (centre, size) = outputs.logits.float(), outputs.pred_boxes.float().split(2, dim=-1)
        # A detector with a "no object" class shares out one probability; the others judge each class alone.
        chances = logits.softmax(-1) if logits.shape[-1] > self.model.config.num_labels else logits.sigmoid()
        # A blurred person counts even where the detector's first guess is a bird.
        best = chances[..., list(self.subject_of_class)].max(-1)
        all_corners = torch.cat([centre - size / 2, centre + size / 2], dim=-1).clamp(0, 1).cpu().numpy()
        all_subjects = np.array(list(self.subject_of_class.values()))[best.indices.cpu().numpy()]
        found = []
        for corners, scores, subjects in zip(
            all_corners, best.values.cpu().numpy(), all_subjects, strict=True
        ):
            order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= self.settings.min_score)]
            found.append((corners[order], scores[order], subjects[order]))
        return found


def fold_batch_norms(model: torch.nn.Module) -> None:
    """Merge each frozen batch norm of a ResNet backbone into the convolution before it."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                frozen = dict(norm.named_buffers())
                mean, variance = frozen["running_mean"], frozen["running_var"]
                conv.weight, conv.bias = torch.nn.utils.fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, 1e-5, frozen["weight"], frozen["bias"]
                )
                setattr(parent, name, torch.nn.Identity())
