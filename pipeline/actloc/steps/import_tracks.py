"""Write tracks/{video}.h5 from a user's table."""

from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from actloc import store
from actloc.imported.boxes import read_boxes, tracks_of
from actloc.steps import Machine, caches, notes
from actloc.steps.shard import run_shard
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    def save(rows: pd.DataFrame, timeline: Timeline, file: h5py.File) -> None:
        tracks, names = tracks_of(rows, timeline, job.settings["tracking"]["max_gap"])
        tracks.save(file)
        store.put(file, "names", np.array(names, object), "what the imported table calls each track")

    import_boxes(job, machine, "tracks", save)


def import_boxes(
    job: Job, machine: Machine, kind: str, save: Callable[[pd.DataFrame, Timeline, h5py.File], None]
) -> None:
    timelines = caches.ByVideo(job.videos, lambda video: caches.timeline(job, video))
    table = read_boxes(Path(job.settings["imported"][kind]), timelines, tracked=kind == "tracks")
    absent = [video for video in job.videos if video not in table.positions]
    notes.report(job, {"videos without a row": absent, "videos that are not the dataset's": table.others})
    run_shard(
        job,
        machine,
        lambda _: lambda video, _, file: save(table.of(video), timelines[video], file),
        imported=table.fingerprint,
    )
