"""What a short fine-tuning on one class's training clips does to the coverage of its test clips.

python benchmarks/tuning.py Diving
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from actloc import config, store
from actloc.config_file import read_config
from actloc.detection.detections import Detections
from actloc.evaluation.coverage import coverage
from actloc.files import read_json
from actloc.labels.table import read_table
from actloc.steps import caches
from actloc.tracking import online
from actloc.tracking.tracks import Tracks
from actloc.workflow.jobs import Job

HERE = Path(__file__).parent
IOUS = ("0.2", "0.5")
# Tuning also learns a class's margins, so both detectors get the scale that suits the training clips best.
SCALES = (1.2, 1.41, 1.6, 1.8, 2.0, 2.3)


def linked_online(job: Job, video: str) -> Tracks:
    with store.read(job.cache("detections", video)) as file:
        detections = Detections.load(file)
    return online.link(
        caches.timeline(job, video), detections, [""], config.Tracking(**job.settings["tracking"])
    )


def covered(job: Job, truth: pd.DataFrame, tracks: dict[str, Tracks]) -> str:
    timelines = {video: caches.timeline(job, video) for video in tracks}

    def recall(split: str, scale: float) -> list[float]:
        drawn = {
            video: caches.tracks_as_drawn(tracks[video], timelines[video], scale).tubes for video in tracks
        }
        return [coverage(truth[truth["split"] == split], drawn)["recall"][iou] for iou in IOUS]

    own = job.settings["box_scale"]
    best = max(SCALES, key=lambda scale: (sum(recall("train", scale)), -abs(scale - own)))
    crowd = sum(len(found.scores) for found in tracks.values()) / sum(map(len, timelines.values()))
    usual, fitted = (percent(recall("test", scale)) for scale in (own, best))
    return f"{usual} | {fitted} ({best}) | {crowd:.1f}"


def percent(shares: list[float]) -> str:
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", help="one of ucf5's classes")
    parser.add_argument("--level", default="temporal_3box")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--cores", default="1")
    options = parser.parse_args()

    name, folder = f"ucf5-{options.action}", Path("results", f"ucf5-{options.action}")
    folder.mkdir(parents=True, exist_ok=True)
    clips = [
        clip for clip in (HERE / "ucf5.txt").read_text().split() if clip.startswith(f"{options.action}/")
    ]
    (folder / "clips.txt").write_text("\n".join(clips))
    dataset = read_config(HERE / "config.yaml")["datasets"]["ucf5"] | {"subset": str(folder / "clips.txt")}
    tuned = {"tuning": {"level": "own", "steps": options.steps}}
    overlay = {"datasets": {name: dataset}, "experiments": {"tuned": tuned}}
    (folder / "config.yaml").write_text(yaml.safe_dump(overlay))
    levels = {"untuned": options.level, "tuned": f"{options.level}@tuned"}
    command = [sys.executable, "-m", "actloc", "run", "--cores", options.cores]
    command += [str(folder / level / "map.json") for level in levels.values()]
    subprocess.run([*command, "--configfile", folder / "config.yaml"], check=True)

    truth = read_table(folder / "truth.csv")
    print("| detector | linker | coverage | at the best scale | tracks a frame | AP |")
    for linker, tracks_of in {"default": caches.tracks, "online": linked_online}.items():
        for detector, level in levels.items():
            job = Job.read(folder / "jobs" / f"evaluate-{level}.json")
            tracks = {video: tracks_of(job, video) for video in truth["video"].unique()}
            scores = read_json(folder / level / "map.json")["map"]
            found = percent([scores[iou] for iou in IOUS]) if linker == "default" else ""
            print(f"| {detector} | {linker} | {covered(job, truth, tracks)} | {found} |", flush=True)


if __name__ == "__main__":
    main()
