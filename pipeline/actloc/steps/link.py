"""Write tracks/{video}.h5."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from actloc import store
from actloc.config import WHOLE_FRAME, Tracking, Tuning
from actloc.detection.detections import Detections
from actloc.errors import name_some
from actloc.progress import say
from actloc.steps import Machine, caches
from actloc.steps.shard import run_shard
from actloc.tracking import online
from actloc.tracking.link import link
from actloc.tracking.sightings import largest_crowd
from actloc.tracking.tracks import Tracks, whole_picture
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    crowds: dict[str, int] = {}

    def write(video: str, path: Path, file: h5py.File) -> None:
        tracks = _tracks(job, video, path)
        tracks.save(file)
        crowds[video] = tracks.crowd

    unread = ("detections",) if job.settings["subjects"] == WHOLE_FRAME else ()
    try:
        run_shard(job, machine, lambda _: write, unread=unread)
    finally:
        _mention_crowds(crowds, job.settings["tracking"]["max_tracks"])


def _mention_crowds(crowds: dict[str, int], most: int) -> None:
    if crowded := sorted(video for video, crowd in crowds.items() if crowd > most):
        say(
            f"{name_some(crowded, 3)}: up to {max(crowds.values())} subjects are seen at once, and only the "
            f"{most} most prominent are followed. Raise `tracking.max_tracks`, or --max-tracks in predict."
        )


def _tracks(job: Job, video: str, path: Path) -> Tracks:
    timeline = caches.timeline(job, video)
    if job.settings["subjects"] == WHOLE_FRAME:
        return whole_picture(timeline)
    settings, tuning = Tracking(**job.settings["tracking"]), Tuning(**job.settings["tuning"])
    with store.read(job.cache("detections", video), "detections") as file:
        detections = Detections.load(file)
    # To a tuned detector, a subject stays the same when its action changes.
    alike = replace(detections, subjects=np.zeros_like(detections.subjects)) if tuning.level else detections
    if tuning.level and tuning.linker == "online":
        tracks = online.link(timeline, detections, caches.model_record(job, "detection")["classes"], settings)
    else:
        tracks = link(path, timeline, alike, settings)
    return replace(tracks, crowd=largest_crowd(alike))
