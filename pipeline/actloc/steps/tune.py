"""Write {level}/detector/, a model folder whose classes are the actions, and its record detector.json."""

import errno
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from actloc import config, models, store
from actloc.constraints.instances import instances_by_video
from actloc.errors import UserError, full_disk, name_some
from actloc.files import digest, write_json
from actloc.labels.table import read_table
from actloc.progress import say
from actloc.steps import Machine, caches
from actloc.tuning.examples import Example, choose
from actloc.workflow.jobs import Job

if TYPE_CHECKING:
    from actloc.tuning.learner import Learner


def run(job: Job, machine: Machine) -> None:
    classes, examples = _examples(job)
    base, folder = caches.model_record(job, "detection"), job.detector
    recipe = _recipe(job, base, classes, examples)

    def revision() -> str:
        return models.revision_of(str(folder), folder)

    # Many label edits change none of the examples, and a new detector would make all its caches stale.
    stamp = folder / "stamp"
    if not stamp.exists() or stamp.read_bytes() != digest([recipe, revision()]).encode():
        _tune(job, machine, base, classes, examples)
        stamp.write_text(digest([recipe, revision()]))
    record = {"name": str(folder), "revision": revision(), "classes": classes, "tuned_from": base}
    write_json(folder.with_suffix(".json"), record | {"frames": len(examples)})


def _examples(job: Job) -> tuple[list[str], list[Example]]:
    settings, labels = job.settings, read_table(job.labels)
    classes = sorted(set(labels["label"].unique()) - {""})
    most, complete = settings["tuning"]["frames"], settings["labels"] == "complete"
    instances = instances_by_video(labels, classes)
    examples = choose(instances, most, complete, settings["box_scale"], settings["seed"])
    shown = {classes[label] for example in examples for label in example.labels}
    if (unseen := sorted(set(classes) - shown)) or not examples:
        remedy = "Raise `tuning.frames`" if len(examples) == most else "Label a box of each action"
        raise UserError(
            f"{job.labels}: gives the detector no box of {name_some(unseen) or 'any action'}, so it "
            f"would never find it. {remedy}, or set `tuning.level: null`."
        )
    return classes, examples


def _recipe(job: Job, base: Mapping[str, Any], classes: list[str], examples: list[Example]) -> str:
    """A fingerprint of all that the weights depend on."""
    settings = job.settings
    videos = {
        video: store.stamp_of(job.cache("timelines", video)) for video in {one.video for one in examples}
    }
    shown = [
        [videos[one.video], one.frame, one.boxes.tolist(), one.labels.tolist(), one.exhaustive]
        for one in examples
    ]
    start = [base["revision"], settings["subjects"][0], settings["detection"]["pixels"]]
    return digest([job.version, start, settings["tuning"], settings["seed"], classes, shown])


def _tune(
    job: Job, machine: Machine, base: Mapping[str, Any], classes: list[str], examples: list[Example]
) -> None:
    import torch

    from actloc.tuning.lessons import Lesson, lessons_in
    from actloc.tuning.train import train

    torch.set_num_threads(machine.threads)
    learner, pixels = _learner(job, machine, base, classes), job.settings["detection"]["pixels"]

    def read(wanted: list[Example]) -> list[Lesson]:
        video = wanted[0].video
        return lessons_in(Path(job.videos[video]), caches.timeline(job, video), wanted, learner, pixels)

    by_video = [list(wanted) for _, wanted in groupby(examples, lambda example: example.video)]
    say(f"tune {job.dataset}: {len(examples)} frames of {len(by_video)} videos")
    with ThreadPoolExecutor(machine.threads) as pool:
        lessons = [lesson for some in pool.map(read, by_video) for lesson in some]
    train(learner, lessons, config.Tuning(**job.settings["tuning"]), job.settings["seed"])
    if job.detector.exists():
        rmtree(job.detector)
    job.detector.mkdir()
    try:
        learner.save(job.detector)
    except SafetensorError as error:  # it gives the system's error only as text
        if any(f"os error {code})" in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise UserError(full_disk(job.detector)) from error
        raise


def _learner(job: Job, machine: Machine, base: Mapping[str, Any], classes: list[str]) -> Learner:
    from actloc.device import claim_device

    subjects, device = job.settings["subjects"], claim_device(machine.device)
    if job.settings["detection"]["architecture"] == "faster_rcnn":
        from actloc.detection.faster_rcnn import locate
        from actloc.tuning.faster_rcnn import FasterRcnnLearner

        return FasterRcnnLearner(locate(base["name"]), subjects, classes, device)
    from actloc.tuning.detr import DetrLearner

    return DetrLearner(models.locate(base["name"], base["revision"]), subjects, classes, device)
