"""What the steps of pretraining and recognition share: reading the footage, and naming checkpoints."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import pandas as pd

from actloc.files import digest, read_json
from actloc.labels.table import read_table
from actloc.twostream.examples import Labelled, labelled
from actloc.twostream.stored import Footage
from actloc.workflow.jobs import Job


def size(job: Job) -> int:
    return int(read_json(job.folder / "pretraining" / "spatial.json")["size"])


def truth(job: Job) -> pd.DataFrame:
    return read_table(job.folder / "truth.csv")


def footage(job: Job, videos: Iterable[str]) -> dict[str, Footage]:
    cv2.setNumThreads(0)  # its threads only slow such small pictures
    return {video: Footage.at(job.cache("footage", video)) for video in sorted(set(videos))}


def examples(job: Job, table: pd.DataFrame) -> Labelled:
    return labelled(table, footage(job, table.video.unique()))


def checkpoint(job: Job, *sources: Any) -> Path:
    """Named after all that training depends on. The job's checkpoints under other names are removed."""
    path = (
        job.folder / "checkpoints" / f"{job.request.stem}.{digest([job.version, job.settings, sources])}.h5"
    )
    for other in path.parent.glob(f"{job.request.stem}.*.h5"):
        if other != path:
            other.unlink()
    return path
