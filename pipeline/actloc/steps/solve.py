"""Write {level}/model.h5."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from actloc import config, models, store
from actloc.constraints import stored
from actloc.constraints.instances import instances_by_video
from actloc.constraints.layers import Layer
from actloc.files import atomic, digest
from actloc.labels.table import read_table
from actloc.progress import say
from actloc.solver import HISTORY_COLUMNS, Solution
from actloc.steps import Machine, caches, calibrate
from actloc.training.examples import gather
from actloc.training.model import Model
from actloc.training.shape import learn_shape
from actloc.training.train import train
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    folder = job.folder / job.part
    with store.read(folder / "constraints.h5", "constraints") as file:
        model, solution = learn(job, *stored.load_layers(file))
    if not solution.converged and not job.settings["solver"]["steps"]:
        say(f"solve {job.dataset} {job.part}: stopped short of the tolerance, at a gap of {solution.gap:.2g}")
    if job.settings["localization"]["calibration"] == "held_out":
        model = calibrate.held_out_thresholds(job, model)
    made_by = {
        "settings": job.settings,
        "models": caches.model_records(job),
        "solver": {
            "tracklets": len(solution.assignments),
            "objective": float(solution.objective),
            "gap": float(solution.gap),
            "converged": bool(solution.converged),
        },
    }
    with store.create(folder / "model.h5", "model", made_by) as file:
        model.save(file)
        store.put(file, "history", solution.history, "the solver's progress", columns=list(HISTORY_COLUMNS))


def learn(job: Job, classes: list[str], layers: list[Layer]) -> tuple[Model, Solution]:
    settings = config.Learning(**{key: job.settings[key] for key in config.Learning.model_fields})
    videos = [video.name for video in layers[0].videos]
    # Beside the results: on a cluster, the temporary folder is often small or held in memory.
    with TemporaryFile(dir=job.folder) as described, TemporaryFile(dir=job.folder) as mapped:
        examples = gather(videos, partial(caches.seen, job), settings, described)
        directions = (
            _name_directions(job, classes) if settings.training.names and examples.frames.size else None
        )
        model, solution = train(classes, layers, examples, directions, settings, mapped)
    if settings.training.box_shape and job.settings["subjects"] != config.WHOLE_FRAME:
        model = replace(model, shape=_shape(job, classes, videos))
    return model, solution


def _shape(job: Job, classes: list[str], videos: list[str]) -> np.ndarray | None:
    labels = read_table(job.labels)
    labels = labels[labels["x1"].notna() & labels["video"].isin(videos)]
    boxed = (
        (instances, caches.tracks(job, video), caches.timeline(job, video))
        for video, instances in instances_by_video(labels, classes).items()
    )
    return learn_shape(boxed, len(classes), job.settings["box_scale"]) if len(labels) else None


def names_file(job: Job, classes: list[str]) -> Path:
    """Beside the models' records, so that only the first level waits for PyTorch."""
    revision = caches.model_record(job, "features")["revision"]
    return job.folder / "models" / f"names-{digest([job.version, revision, classes])}.npy"


def _name_directions(job: Job, classes: list[str]) -> np.ndarray | None:
    record, path = caches.model_record(job, "features"), names_file(job, classes)
    if not path.exists():
        folder = models.locate(record["name"], record["revision"])
        if not (folder / "tokenizer.json").exists():
            say(f"{record['name']} has no tokenizer.json, so the meaning of the class names is not used")
            return None
        from actloc.features.names import name_directions

        with atomic(path) as written, written.open("wb") as file:
            np.save(file, name_directions(folder, classes))
    return np.asarray(np.load(path))
