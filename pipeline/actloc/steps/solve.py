"""Write {level}/model.h5."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from actloc import config, models, store
from actloc.constraints import stored
from actloc.constraints.instances import Instance, instances_by_video
from actloc.constraints.layers import Layer
from actloc.features.seen import Seen
from actloc.files import digest, unbarred
from actloc.labels.compact import subset
from actloc.labels.table import read_table
from actloc.progress import say
from actloc.solver import HISTORY_COLUMNS, Solution
from actloc.steps import Machine, caches, calibrate
from actloc.training.examples import gather
from actloc.training.model import Model
from actloc.training.shape import Match, learn_shape, matches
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
            "tracklets": sum(len(video.forced) for video in solution.videos),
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
    shaped = settings.training.box_shape and job.settings["subjects"] != config.WHOLE_FRAME
    boxed = _boxed_instances(job, classes) if shaped else {}
    videos, matched = layers[0].videos, list[Match]()

    def read() -> Iterator[Seen]:
        for video in videos:
            seen = caches.seen(job, video.name)
            if video.name in boxed:
                matched.extend(
                    matches(boxed[video.name], seen.tracks, seen.timeline, job.settings["box_scale"])
                )
            yield seen

    # Beside the results: on a cluster, the temporary folder is often small or held in memory.
    examples = gather(read(), sum(map(len, videos)), settings, job.folder)
    directions = _name_directions(job, classes) if settings.training.names and examples.has_frames else None
    model, solution = train(classes, layers, examples, directions, settings)
    return replace(model, shape=learn_shape(matched, len(classes)) if matched else None), solution


def _boxed_instances(job: Job, classes: list[str]) -> dict[str, list[Instance]]:
    labels = read_table(job.labels)
    labels = subset(labels, labels["x1"].notna())
    return instances_by_video(labels, classes) if len(labels) else {}


def names_file(job: Job, classes: list[str]) -> Path:
    """Beside the models' records, so that only the first level waits for PyTorch."""
    revision = caches.model_record(job, "features")["revision"]
    return job.folder / "models" / f"names-{digest([job.version, revision, classes])}.h5"


def _name_directions(job: Job, classes: list[str]) -> np.ndarray | None:
    record, path = caches.model_record(job, "features"), names_file(job, classes)
    if store.stamp_of(path) is None:
        folder = models.locate(record["name"], record["revision"])
        if not unbarred(folder / "tokenizer.json").exists():
            say(f"{record['name']} has no tokenizer.json, so the meaning of the class names is not used")
            return None
        from actloc.features.names import name_directions

        with store.create(path, "names", {"stamp": path.stem, "settings": {"classes": classes}}) as file:
            store.put(file, "directions", name_directions(folder, classes), "a column for each class name")
    with store.read(path, "names") as file:
        return np.asarray(file["directions"][:])
