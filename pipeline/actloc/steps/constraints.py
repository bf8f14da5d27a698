"""Write {level}/constraints.h5."""

from actloc import config, store
from actloc.constraints import stored
from actloc.constraints.builder import build
from actloc.constraints.instances import instances_by_video
from actloc.constraints.scene import Scene
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.features.units import time_units
from actloc.labels.table import read_table
from actloc.steps import Machine, caches, notes
from actloc.tracking.tracks import Tracks
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    folder = job.folder / job.part
    labels = read_table(folder / "labels.csv")
    classes = sorted(set(labels["label"].unique()) - {""})
    if not classes:
        raise UserError(f"{folder / 'labels.csv'}: no training video shows any action")
    instances = instances_by_video(labels, classes)
    scenes = caches.ByVideo(instances, lambda video: scene_of(job, video))
    # An empty label says that a video shows none of the actions, even in a partial table.
    partial = {video for video in instances if instances[video] and job.settings["labels"] == "partial"}
    layers, tally = build(instances, scenes, classes, settings_of(job), partial)
    tally.check(job.settings["subjects"])
    made_by = {"settings": job.settings, "skipped": notes.report(job, tally.skipped)}
    with store.create(folder / "constraints.h5", "constraints", made_by) as file:
        stored.save(file, classes, layers)


def settings_of(job: Job) -> config.Constraints:
    settings = config.Constraints(**job.settings["constraints"])
    if job.settings["subjects"] == config.WHOLE_FRAME:
        return settings.model_copy(update={"match_iou": 0})  # the whole picture holds every box
    return settings


def scene_of(job: Job, video: str) -> Scene:
    return scene_from(
        job, caches.timeline(job, video), caches.tracks(job, video), caches.tracklets(job, video)
    )


def scene_from(job: Job, timeline: Timeline, tight: Tracks, tracklets: Tracklets) -> Scene:
    tracks = caches.tracks_as_drawn(tight, timeline, job.settings["box_scale"])
    units = time_units(timeline, config.Features(**job.settings["features"]))
    return Scene(timeline, units, tracks.tubes, tracklets)
