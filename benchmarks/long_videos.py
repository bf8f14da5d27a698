"""Videos of minutes with rare actions, joined from the clips of ucf5 and J-HMDB after the workflow has run.

    python benchmarks/long_videos.py video_level shot_level temporal_point temporal

Each video holds two clips each of two of three classes, among unlabelled clips of other classes. No clip is
used twice. The clips' caches are joined rather than their pixels: tracks end at a cut either way.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from actloc import store
from actloc.features.seen import Seen
from actloc.features.tracklets import Tracklets
from actloc.steps import caches
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job
from trials import job_for, labels_at, mean_ap, print_row, train, truth_of

CLASSES = ["Basketball", "Biking", "Diving"]
SAME_ACTION = ["shoot_ball"]  # J-HMDB's name for Basketball
VIDEOS = {"train": 16, "test": 9}


def join(clips: list[Seen], job: Job, video: str) -> np.ndarray:
    """Writes the caches of the clips played one after another. Returns each clip's first frame."""
    unit = clips[0].unit
    frames = np.cumsum([0, *(len(clip.timeline) for clip in clips)])
    units = np.cumsum([0, *(clip.timeline.units(unit)[-1] + 1 for clip in clips)])
    tracks = np.cumsum([0, *(len(clip.tracks.tubes) for clip in clips)])
    parts = [
        (
            clip.timeline.times + first_unit * unit,
            np.append(0, clip.timeline.cuts) + frame,
            *(clip.tracks.tubes.start + frame, clip.tracks.tubes.end + frame, clip.tracks.tubes.boxes),
            *(clip.tracks.scores, clip.tracks.activity),
            *(clip.tracklets.track + track, clip.tracklets.unit + first_unit),
            *(clip.tracklets.start + frame, clip.tracklets.end + frame),
            *(clip.features, clip.motion),
        )
        for clip, frame, first_unit, track in zip(clips, frames, units, tracks, strict=False)
    ]
    times, cuts, start, end, boxes, scores, activity, *cut, features, motion = map(
        np.concatenate, zip(*parts, strict=True)
    )
    with store.create(job.cache("timelines", video), "timelines", {}) as file:
        Timeline(times, len(times) / times[-1], 320, 240, 0, cuts[1:]).save(file)
    with store.create(job.cache("tracks", video), "tracks", {}) as file:
        Tracks(Tubes(start, end, boxes), scores, activity).save(file)
    with store.create(job.cache("features", video), "features", {}) as file:
        Tracklets(*cut).save(file)
        file["features"], file["motion"] = features, motion
        file["features"].attrs["scene_columns"] = clips[0].scene.start, clips[0].scene.stop
    return frames


def build(job: Job, split: str, random: np.random.Generator) -> pd.DataFrame:
    sources = {name: job_for(name) for name in ("ucf5", "jhmdb")}
    truths = {name: truth_of(source, split) for name, source in sources.items()}
    clips = [
        (name, *clip)
        for name, truth in truths.items()
        for clip in truth.groupby("video").label.first().items()
    ]
    clips = [clips[index] for index in random.permutation(len(clips))]
    others = [clip for clip in clips if clip[2] not in CLASSES + SAME_ACTION]
    pools = {label: [clip for clip in clips if clip[2] == label] for label in CLASSES}
    rows = []
    for number in range(VIDEOS[split]):
        shown = [label for label in CLASSES if label != CLASSES[number % len(CLASSES)]]
        chosen = others[number :: VIDEOS[split]] + [pools[label].pop() for label in shown * 2]
        chosen, video = [chosen[index] for index in random.permutation(len(chosen))], f"{split}{number}"
        firsts = join([caches.seen(sources[name], clip) for name, clip, _ in chosen], job, video)
        for (name, clip, label), first in zip(chosen, firsts, strict=False):
            if label in CLASSES:
                own = truths[name][truths[name].video == clip]
                moved = {column: own[column] + first for column in ("frame", "start_frame", "end_frame")}
                rows.append(own.assign(video=video, instance=f"{first}-" + own.instance, **moved))
    truth = pd.concat(rows, ignore_index=True)
    timelines = [caches.timeline(job, video) for video in truth.video.unique()]
    share = len(truth.drop_duplicates(["video", "frame"])) / sum(map(len, timelines))
    print(f"{split}: {np.mean([one.duration for one in timelines]):.0f} s a video, {share:.0%} labelled")
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    scores: dict[str, list[np.ndarray]] = {level: [] for level in options.levels}
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory(dir="results") as folder:
            source, random = job_for("ucf5", f"seed: {seed}"), np.random.default_rng(seed)
            job = replace(source, dataset=Path(folder).name)
            shutil.copytree(source.folder / "models", job.folder / "models")
            training, test = (build(job, split, random) for split in VIDEOS)
            for level in options.levels:
                model = train(job, labels_at(job, training, level))
                scores[level].append(mean_ap(job, test, dict.fromkeys(test.video.unique(), model)))
    for level, runs in scores.items():
        print_row(f"`{level}`", [runs])


if __name__ == "__main__":
    main()
