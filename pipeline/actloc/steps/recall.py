"""Write tracks/recall.json: the most that any level can find."""

from typing import Any

import pandas as pd

from actloc.evaluation.coverage import coverage
from actloc.files import write_json
from actloc.labels.table import read_table, side
from actloc.steps import Machine, caches
from actloc.tubes import Tubes
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    truth = read_table(job.folder / "truth.csv")
    test, train = (_recall(job, side(truth, split)) for split in ("test", "train"))
    write_json(job.recall, {**test, "train": train})


def _recall(job: Job, truth: pd.DataFrame) -> dict[str, Any]:
    counts: dict[str, tuple[int, int]] = {}
    crowded = []

    def load(video: str) -> Tubes:
        timeline, tracks = caches.timeline(job, video), caches.tracks(job, video)
        if tracks.crowd > job.settings["tracking"]["max_tracks"]:
            crowded.append(video)
        tubes = caches.tracks_as_drawn(tracks, timeline, job.settings["box_scale"]).tubes
        counts[video] = len(tubes.boxes), len(timeline)
        return tubes

    tracks = caches.ByVideo(truth["video"].unique(), load)
    covered = coverage(truth, tracks, job.settings["evaluation"]["iou"])
    for video in tracks.keys() - counts.keys():
        load(video)
    frames = sum(frames for _, frames in counts.values())
    return covered | {
        "tracks_per_frame": sum(boxes for boxes, _ in counts.values()) / max(frames, 1),
        "videos_without_tracks": sorted(video for video, (boxes, _) in counts.items() if not boxes),
        "crowded_videos": sorted(crowded),
    }
