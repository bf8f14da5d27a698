"""torchvision's Faster R-CNN with a ResNet and a feature pyramid, as in the paper."""

from pathlib import Path

import numpy as np
import torch
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from actloc.config import Detection
from actloc.detection.scanner import InImage, Scanner
from actloc.device import claim_device
from actloc.errors import UserError
from actloc.files import read_json, sha256, unbarred
from actloc.models import subject_ids
from actloc.network import fold_batch_norms, load_weights, read_checkpoint, torchvision_file
from actloc.video.frames import fit
from actloc.video.timeline import Timeline

COCO = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
COCO_HASH = "258fb6c6"  # how its SHA-256 begins
RESNETS = {6: "resnet50", 23: "resnet101", 36: "resnet152"}  # by the blocks of their third stage
STRIDE = 32  # pixels, of the ResNet's last stage
ADVICE = (
    "`detection.model` must be the state dict of torchvision's FasterRCNN on a ResNet-50, 101 or 152 with a "
    f"feature pyramid, or `coco` for {COCO.url}"
)


def locate(name: str) -> Path:
    """A checkpoint file, or a folder with model.safetensors. `coco` is downloaded to PyTorch's cache."""
    if name == "coco":
        return torchvision_file(name, COCO.url)
    if not unbarred(Path(name)).exists():
        raise UserError(f"{name}: no such file. {ADVICE}")
    return Path(name)


def load(path: Path, subjects: list[str]) -> tuple[FasterRCNN, dict[int, str]]:
    """The plain model, and the name of each of its classes but the background, which is 0."""
    file = path / "model.safetensors" if path.is_dir() else path
    weights = read_checkpoint(file, ADVICE)
    blocks = {name.split(".")[3] for name in weights if name.startswith("backbone.body.layer3.")}
    count = len(weights.get("roi_heads.box_predictor.cls_score.bias", ()))
    if len(blocks) not in RESNETS or not count:
        raise UserError(f"{file}: holds another kind of model. {ADVICE}")
    model = FasterRCNN(resnet_fpn_backbone(backbone_name=RESNETS[len(blocks)], weights=None), count)
    load_weights(model, weights, file, ADVICE)
    if sha256(file).startswith(COCO_HASH):  # it was trained without an epsilon
        for module in model.modules():
            if isinstance(module, FrozenBatchNorm2d):
                module.eps = 0
    return model, class_names(path, count, subjects)


def class_names(path: Path, count: int, subjects: list[str]) -> dict[int, str]:
    """A state dict names no classes."""
    if unbarred(path / "config.json").exists():
        named = read_json(path / "config.json").get("id2label", {})
        return {int(number): name for number, name in named.items() if 0 < int(number) < count}
    coco = COCO.meta["categories"][1:]
    for names in coco, [name for name in coco if name != "N/A"], subjects:
        if len(names) + 1 == count:
            return dict(enumerate(names, 1))
    raise UserError(
        f"{path}: has {count - 1} classes, which are not COCO's. List them all in `subjects`, in its order."
    )


def input_size(timeline: Timeline, pixels: int) -> tuple[int, int]:
    """In whole strides, so that nothing is padded."""
    width, height = (max(round(side / STRIDE), 1) for side in fit(timeline.width, timeline.height, pixels))
    return width * STRIDE, height * STRIDE


class FasterRcnnDetector(Scanner):
    def __init__(self, path: Path, subjects: list[str], settings: Detection, device: str) -> None:
        model, classes = load(path, subjects)
        self.subject_of_class = subject_ids(classes, subjects, settings.model)
        self.device = claim_device(device)
        fold_batch_norms(model)
        model.roi_heads.score_thresh = settings.min_score
        self.model = model.to(self.device, memory_format=torch.channels_last)
        super().__init__(settings, self.device)

    def input_size(self, timeline: Timeline) -> tuple[int, int]:
        return input_size(timeline, self.settings.pixels)

    @torch.inference_mode()
    def detect(self, images: np.ndarray) -> list[InImage]:
        count, height, width = images.shape[:3]
        # The model's own forward pass would scale the images again.
        pixels = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2) / 255
        batch = ImageList(self.model.transform.normalize(pixels), [(height, width)] * count)
        maps = self.model.backbone(batch.tensors)
        proposals, _ = self.model.rpn(batch, maps)
        found = []
        for result in self.model.roi_heads(maps, proposals, batch.image_sizes)[0]:
            corners, scores, classes = (result[name].cpu().numpy() for name in ("boxes", "scores", "labels"))
            subjects = np.array([self.subject_of_class.get(number, -1) for number in classes], np.int64)
            corners, wanted = corners / np.array([width, height] * 2, np.float32), subjects >= 0
            found.append((corners[wanted], scores[wanted], subjects[wanted]))
        return found
