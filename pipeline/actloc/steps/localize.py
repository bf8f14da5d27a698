"""Write {level}/tubes.csv."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from actloc import config, store
from actloc.features.seen import Seen
from actloc.files import atomic, read_json
from actloc.localization import paper
from actloc.localization.cutting import HEADER, Found, Rules, find_tubes
from actloc.steps import Machine, caches
from actloc.training.model import Model
from actloc.training.prior import prominence
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    folder = job.folder / job.part
    with store.read(folder / "model.h5", "model") as file:
        model = Model.load(file)
    with atomic(folder / "tubes.csv") as written, written.open("w", encoding="utf-8", newline="") as table:
        table.write(HEADER)
        for video in read_json(job.folder / "truth.json")["test_videos"]:
            table.write(find(job, model, video).as_csv(video, model.classes))


def find(job: Job, model: Model, video: str) -> Found:
    settings = config.Localization(**job.settings["localization"])
    threshold = settings.threshold or config.HALFWAY if settings.method == "paper" else settings.threshold
    return cutter(job, model, video)(model.rules(threshold))


def cutter(job: Job, model: Model, video: str) -> Callable[[Rules], Found]:
    """Scores a video once, to cut its tubes by any rules."""
    seen, settings = caches.seen(job, video), config.Localization(**job.settings["localization"])
    scores = scores_of(job, model, seen)
    draw = partial(model.drawn, seen, box_scale=job.settings["box_scale"])
    if settings.method != "paper":
        return partial(find_tubes, seen, scores, model.familiarity(seen), draw=draw, settings=settings)
    tracks = caches.tracks_as_drawn(seen.tracks, seen.timeline, job.settings["box_scale"]).tubes
    may = paper.own_class(seen.tracks.labels, model.classes)

    def cut(rules: Rules) -> Found:
        found = paper.find_tubes(scores, seen.tracklets, tracks, rules.ceilings, settings.nms, may)
        tube = found.tubes.owners
        drawn = draw(tracks.rows(found.tracks[tube], found.tubes.frames), found.labels[tube])
        return replace(found, tubes=replace(found.tubes, boxes=drawn))

    return cut


def scores_of(job: Job, model: Model, seen: Seen) -> np.ndarray:
    """(tracklets, classes)."""
    return model.scores(seen, prominence(seen, config.Prior(**job.settings["prior"])))
