"""Write tracks/{video}.h5."""

from pathlib import Path

import h5py

from actloc import store
from actloc.config import WHOLE_FRAME, Tracking
from actloc.detection.detections import Detections
from actloc.steps import Machine, caches
from actloc.steps.shard import run_shard
from actloc.tracking.link import link
from actloc.tracking.tracks import whole_picture
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    def follow_picture(video: str, path: Path, file: h5py.File) -> None:
        whole_picture(caches.timeline(job, video)).save(file)

    def follow_subjects(video: str, path: Path, file: h5py.File) -> None:
        with store.read(job.cache("detections", video), "detections") as found:
            detections = Detections.load(found)
        link(path, caches.timeline(job, video), detections, Tracking(**job.settings["tracking"])).save(file)

    if job.settings["subjects"] == WHOLE_FRAME:
        run_shard(job, machine, lambda _: follow_picture, unread=("detections",))
    else:
        run_shard(job, machine, lambda _: follow_subjects)
