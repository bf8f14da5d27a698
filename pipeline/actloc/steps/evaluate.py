"""Write {level}/map.json: the scores, and what a reviewer would ask about them."""

import json
from pathlib import Path
from typing import Any

from actloc import __version__, store
from actloc.config import HALFWAY
from actloc.files import digest, read_json, write_json
from actloc.steps import Machine, notes
from actloc.steps.scoring import evaluate_files
from actloc.training.model import Model
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    folder = job.folder / job.part
    ious, partial = job.settings["evaluation"]["iou"], job.settings["labels"] == "partial"
    scores = evaluate_files(job.folder / "truth.csv", folder / "tubes.csv", ious, partial=partial)
    truth, recall = read_json(job.folder / "truth.json"), read_json(job.recall)
    with store.read(folder / "model.h5", "model") as file:
        trained = {name: json.loads(file.attrs[name]) for name in ("models", "solver")}
        model = Model.load(file)
    localization = job.settings["localization"]
    thresholds = model.typical * _threshold_shares(model, localization)
    in_testing = {
        "test videos without a track": recall["videos_without_tracks"],
        "test instances that no track covers": recall["uncovered"],
        "test videos left out, as their labels are too weak for the metric": scores["videos_left_out"],
        "test classes that training never saw": sorted(set(scores["ap"]["0.5:0.95"]) - set(model.classes)),
        "classes that no test video shows": sorted(set(model.classes) - set(scores["ap"]["0.5:0.95"])),
    }
    level, _, experiment = job.part.partition("@")
    provenance = {
        "dataset": job.dataset,
        "level": level,
        "experiment": experiment or None,
        "synthetic": job.settings["format"] == "demo",
        "calibration": localization["calibration"],
        "calibration_method": _calibration_method(localization),
        "thresholds": dict(zip(model.classes, thresholds.tolist(), strict=True)),
        **trained,
        "annotations": truth["annotations"],
        "features_stamp": digest(
            [store.stamp_of(job.cache("features", one)) for one in truth["test_videos"]]
        ),
        "seed": job.settings["seed"],
        "settings": job.settings,
        "version": __version__,
        "skipped": truth["skipped"] | skipped_in_training(folder) | notes.report(job, in_testing),
    }
    write_json(folder / "map.json", scores | provenance)


def _threshold_shares(model: Model, localization: dict[str, Any]) -> Any:
    """By class, where a tube of the typical score ends, as a share of that."""
    if model.thresholds is not None:
        return model.thresholds
    learnt = localization["method"] == "default" and not localization["threshold"]
    return model.shares if learnt else localization["threshold"] or HALFWAY


def _calibration_method(localization: dict[str, Any]) -> str:
    if localization["calibration"] == "held_out":
        return (
            f"Each class's threshold gives its best AP at IoU {localization['calibration_iou']:g} on about "
            "10% of the training videos, with their full truth. They were kept out of training."
        )
    return (
        "Thresholds come from this level's labels alone. Each is for a tube of its class's typical score "
        "in training" + ("." if localization["method"] == "paper" else "; a weaker tube is cut lower.")
    )


def skipped_in_training(level: Path) -> dict[str, Any]:
    with store.read(level / "constraints.h5", "constraints") as file:
        return dict(read_json(level / "labels.json") | json.loads(file.attrs["skipped"]))
