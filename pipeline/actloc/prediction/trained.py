"""All that a model.h5 says about how to look at a video, checked before any slow work."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from actloc import config, store
from actloc.errors import UserError
from actloc.files import unbarred
from actloc.steps.components import check_backbone, check_detector, check_tower
from actloc.training.model import Model

COMMIT = re.compile("[0-9a-f]{40}")  # the revision of a network on the hub
TORCHVISION = "coco"  # the name of its own Faster R-CNN


@dataclass(frozen=True)
class Trained:
    model: Model
    settings: config.Settings
    networks: dict[str, dict[str, Any]]  # by role, the name and revision

    def following(self, max_tracks: int) -> Self:
        """For footage with more subjects at once than the model's own had."""
        if max_tracks < 1:
            raise UserError(f"max_tracks is {max_tracks}, and must be 1 or more")
        tracking = self.settings.tracking.model_copy(update={"max_tracks": max_tracks})
        return replace(self, settings=self.settings.model_copy(update={"tracking": tracking}))


def load_trained(path: Path, backbone: str | None) -> Trained:
    if not unbarred(path).is_file():
        raise UserError(f"{path}: is not a file. The model comes first, as results/NAME/LEVEL/model.h5")
    with store.read(path, "model") as file:
        try:
            model = Model.load(file)
            stored, records = (json.loads(file.attrs[name]) for name in ("settings", "models"))
        except (KeyError, ValueError, OSError) as error:
            raise UserError(f"{path}: is incomplete or damaged ({error})") from error
    settings = _settings(stored, path)
    if imported := [kind for kind, source in settings.imported if source]:
        raise UserError(
            f"{path}: learnt from imported {imported[0]}, which actloc cannot make for new videos"
        )
    if ":" in (code := settings.features.backbone) and backbone != code:
        raise UserError(
            f"{path}: its features come from the Python code {code}. "
            f"If you trust that, give --backbone {code} to run it."
        )
    roles = config.models_used(settings.model_dump())
    if missing := set(roles) - set(records):
        raise UserError(f"{path}: is incomplete or damaged (it names no network for {min(missing)})")
    return Trained(model, settings, {role: _located(path, role, records[role], settings) for role in roles})


def _settings(stored: dict[str, Any], path: Path) -> config.Settings:
    """Whole sections, so that a setting newer than the model takes the value that changes nothing."""
    today = config.load({}).common | {"videos": ".", "annotations": "."}
    defaults = {key: today[key] for key, field in config.Settings.model_fields.items() if field.is_required()}
    try:
        return config.Settings.model_validate(defaults | stored)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{path}: this actloc does not understand its `{key}`. Upgrade actloc.") from error


def _located(
    model_file: Path, role: str, record: dict[str, Any], settings: config.Settings
) -> dict[str, Any]:
    """The record of the very network that the model learnt from: another would give wrong scores."""
    features, name, revision = settings.features, record["name"], record["revision"]
    is_code = role == "features" and ":" in features.backbone

    def revision_at(place: str) -> str:
        if role == "tower":
            return check_tower(place)
        if role == "detection":
            subjects = record.get("classes", settings.subjects)  # a tuned detector finds the actions
            return check_detector(settings.detection.architecture, place, subjects)
        return check_backbone(features.backbone, features.model if is_code else place, features.layer)

    if COMMIT.fullmatch(revision):
        places = [f"{name.partition('@')[0]}@{revision}"]
    elif is_code or name == TORCHVISION:
        places = [name]
    else:
        # A path from where the training ran, which is some folder above the model.
        above = model_file.absolute().parents
        paths = [*(folder / name for folder in above), above[0] / Path(name).name, Path(name).absolute()]
        places = [str(path) for path in dict.fromkeys(paths) if path.exists()]
    for place in places:
        if revision_at(place) == revision:
            return record | {"name": place}
    if places:
        raise UserError(f"{model_file}: learnt from {places[0]} as it was before a change. Train again.")
    raise UserError(f"{model_file}: needs the network {name}, which is not here. Copy it beside the model.")
