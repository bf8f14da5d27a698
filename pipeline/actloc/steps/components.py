"""The detectors and backbones that the settings choose between: checking, fingerprinting and loading each.

A model's `record` is its name and revision. Each imports what it needs only when it is chosen.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
from safetensors import SafetensorError, safe_open

from actloc import models
from actloc.config import Detection, Features
from actloc.detection.detections import Detections
from actloc.errors import UserError
from actloc.files import digest, read_json, sha256
from actloc.imported.source import source_files
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

Detect = Callable[[Path, Timeline], Detections]
Describe = Callable[[h5py.File, Path, Timeline, Tubes], None]


def check_detector(architecture: str, model: str, subjects: list[str]) -> str:
    """Its revision, if it can find these subjects."""
    if architecture == "faster_rcnn":
        from actloc.detection import faster_rcnn

        path = faster_rcnn.locate(model)
        models.subject_ids(faster_rcnn.load(path, subjects)[1], subjects, model)
        return _checkpoint_revision(path)
    folder, described = _from_hub(model)
    if not any(kind.endswith("ForObjectDetection") for kind in described.get("architectures") or []):
        raise UserError(f"`detection.model`: {model} is not an object detector")
    models.subject_ids(described.get("id2label", {}), subjects, model)
    return models.revision_of(model, folder)


def check_backbone(backbone: str, model: str, layer: int) -> str:
    """Its revision, if it can be used."""
    if backbone == "xclip":
        folder, described = _from_hub(model)
        if described.get("model_type") != "xclip":
            raise UserError(f"`features.model`: {model} is not an X-CLIP model")
        if layer > (layers := described["vision_config"].get("num_hidden_layers", 12)):
            raise UserError(f"`features.layer` is {layer}, but {model} has {layers} layers")
        return models.revision_of(model, folder)
    if backbone == "i3d":
        from actloc.features import two_stream

        two_stream.load(two_stream.locate(model))
        return _i3d_revision(Path(model))
    from actloc.imported.backbone import load

    load(backbone)
    return _own_revision(backbone, model)


def check_tower(model: str) -> str:
    """Its revision, if it is a motion tower."""
    from actloc.twostream.tower import load_tower

    if not Path(model).is_file():
        raise UserError(f"`features.tower`: there is no file {model}. Pretrain first, in a run of its own.")
    load_tower(Path(model))
    return sha256(Path(model))


def detector(record: Mapping[str, Any], subjects: list[str], settings: Detection, device: str) -> Detect:
    _use_torch(1)
    subjects = record.get("classes", subjects)  # a tuned detector finds the actions
    if settings.architecture == "faster_rcnn":
        from actloc.detection import faster_rcnn

        path = faster_rcnn.locate(record["name"])
        _require(record, _checkpoint_revision(path))
        return faster_rcnn.FasterRcnnDetector(path, subjects, settings, device)
    from actloc.detection.detector import Detector

    return Detector(_hub_folder(record), subjects, settings, device)


def extractor(record: Mapping[str, Any], settings: Features, device: str, threads: int) -> Describe:
    if settings.backbone == "xclip":
        from actloc.features.xclip import Extractor

        _use_torch(1)
        return Extractor(_hub_folder(record), settings, device).write
    if settings.backbone == "i3d":
        from actloc.features import two_stream

        _use_torch(threads)
        checkpoints = two_stream.locate(record["name"])
        _require(record, _i3d_revision(Path(record["name"])))
        return two_stream.TwoStreamExtractor(checkpoints, settings, device).write
    from actloc.imported.backbone import OwnExtractor

    _require(record, _own_revision(settings.backbone, settings.model))
    return OwnExtractor(settings).write


def tower_stream(record: Mapping[str, Any], settings: Features, device: str, threads: int) -> Describe:
    from actloc.device import claim_device
    from actloc.twostream.stream import MotionStream

    _use_torch(1 if settings.backbone == "xclip" else threads)
    _require(record, check_tower(record["name"]))
    return MotionStream(Path(record["name"]), settings, claim_device(device)).write


def _use_torch(threads: int) -> None:
    """For each operation. Detectors and X-CLIP take one, and give whole frames to a video's threads."""
    import torch

    torch.set_num_threads(threads)


def _from_hub(name: str) -> tuple[Path, dict[str, Any]]:
    folder = models.locate(name)
    try:
        read_json(folder / "preprocessor_config.json")
        for weights in folder.glob("*.safetensors"):
            safe_open(weights, "numpy")  # reads the header, and checks the length against it
        return folder, read_json(folder / "config.json")
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(f"model {name}: is incomplete or damaged ({error})") from error


def _hub_folder(record: Mapping[str, Any]) -> Path:
    folder = models.locate(record["name"], record["revision"])
    _require(record, models.revision_of(record["name"], folder))
    return folder


def _checkpoint_revision(path: Path) -> str:
    return models.revision_of(str(path), path) if path.is_dir() else sha256(path)


def _i3d_revision(folder: Path) -> str:
    from actloc.features.two_stream import CHECKPOINTS

    return digest({file: sha256(folder / file) for file in CHECKPOINTS})


def _own_revision(backbone: str, model: str) -> str:
    return digest([sha256(file) for file in [*source_files(backbone), *models.local_files(model)]])


def _require(record: Mapping[str, Any], revision: str) -> None:
    if revision != record["revision"]:
        raise UserError(
            f"model {record['name']}: has changed since it was recorded, "
            f"from revision {record['revision'][:8]} to {revision[:8]}"
        )
