"""KLT against the default linker, on a seeded sample of the training clips of a dataset that has been run.

python benchmarks/linkers.py ucf5 --clips 40
python benchmarks/linkers.py ucf5 --clips 6 --longest 130 --every-frame
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from actloc import config, models, store
from actloc.config_file import read_config
from actloc.detection.detections import Detections
from actloc.evaluation.coverage import coverage
from actloc.labels.table import read_table
from actloc.steps import caches
from actloc.tracking.link import link
from actloc.video.timeline import Timeline

Clips = dict[str, tuple[Path, Timeline]]


def cached(folder: Path, video: str) -> Detections:
    with store.read(folder / "detections" / f"{video}.h5", "detections") as file:
        return Detections.load(file)


def on_every_frame(clips: Clips, settings: config.Settings) -> dict[str, Detections]:
    from actloc.detection.detector import Detector

    dense = settings.detection.model_copy(update={"interval": 0, "still_interval": 0})
    detect = Detector(models.locate(dense.model), settings.subjects, dense, settings.device)
    return {video: detect(*clip) for video, clip in clips.items()}


def compare(
    clips: Clips, found: dict[str, Detections], truth: pd.DataFrame, settings: config.Settings
) -> None:
    frames = sum(len(timeline) for _, timeline in clips.values())
    for linker, motion in ("flow", True), ("flow", False), ("klt", True), ("klt", False):
        tracking, tubes = settings.tracking.model_copy(update={"linker": linker, "motion": motion}), {}
        began = time.process_time()
        for video, (path, timeline) in clips.items():
            tracks = link(path, timeline, found[video], tracking)
            tubes[video] = caches.tracks_as_drawn(tracks, timeline, settings.box_scale).tubes
        seconds, covered = time.process_time() - began, coverage(truth, tubes)
        print(
            f"{linker}, motion {motion}: of {covered['instances']} instances",
            *(f"{100 * share:.1f}% at {iou}," for iou, share in covered["recall"].items()),
            f"{sum(map(len, tubes.values())) / len(clips):.1f} tracks a clip,",
            f"{sum(len(own.boxes) for own in tubes.values()) / frames:.1f} a frame,",
            f"{1000 * seconds / frames:.1f} CPU-ms a frame",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--configfile", type=Path, default=Path(__file__).with_name("config.yaml"))
    parser.add_argument("--clips", type=int, default=40)
    parser.add_argument("--longest", type=float, default=np.inf, help="frames")
    parser.add_argument("--every-frame", action="store_true", help="also detect anew, on every frame")
    options = parser.parse_args()
    settings = config.load(read_config(options.configfile)).settings(options.dataset)
    folder = Path("results", options.dataset)
    truth = read_table(folder / "truth.csv").query("split == 'train'")
    timelines = {
        video: caches.read_timeline(folder / "timelines" / f"{video}.h5")
        for video in sorted({*truth["video"]})
    }
    short = [video for video, timeline in timelines.items() if len(timeline) <= options.longest]
    clips = {
        video: (next(Path(settings.videos).glob(f"{video}.*")), timelines[video])
        for video in np.random.default_rng(0).permutation(short)[: options.clips].tolist()
    }
    truth = truth[truth["video"].isin(clips)]
    cv2.setNumThreads(0)
    print(f"{len(clips)} clips, {sum(len(timelines[video]) for video in clips)} frames. Cached detections:")
    compare(clips, {video: cached(folder, video) for video in clips}, truth, settings)
    if options.every_frame:
        print("Detections on every frame:")
        compare(clips, on_every_frame(clips, settings), truth, settings)


if __name__ == "__main__":
    main()
