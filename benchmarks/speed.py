"""From raw video to map.json, against benchmarks/baseline.py, in one run.

    python benchmarks/speed.py ucf5 --clips 64 --cores 2

The baseline costs the same on every frame, so it is timed on a few of the clips and scaled to all.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import h5py
import numpy as np
import yaml

from actloc import config
from actloc.demo.clips import write_video
from actloc.files import read_json
from actloc.video.decode import decode
from actloc.video.frames import decoded, open_video, read_frames
from actloc.workflow.inventory import open_dataset

HERE = Path(__file__).parent


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--configfile", type=Path, default=HERE / "config.yaml")
    parser.add_argument("--clips", type=int, default=64, help="evenly spread over the dataset")
    parser.add_argument("--baseline-clips", type=int, default=3)
    parser.add_argument("--cores", default="2")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, help="a new folder to run in, in place of a temporary one")
    parser.add_argument("--hd", action="store_true", help="enlarge the clips to 1920x1080; no baseline")
    options = parser.parse_args()
    if options.hd:
        options.baseline_clips = 0

    settings = config.load(config.read(options.configfile)).settings(options.dataset).model_dump()
    paths = open_dataset(settings).paths
    clips = [
        list(paths)[index] for index in np.unique(np.linspace(0, len(paths) - 1, options.clips, dtype=int))
    ]
    settings |= {name: str(Path(settings[name]).resolve()) for name in ("videos", "annotations")}
    settings |= {"subset": "clips.txt", "device": options.device}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "run")
        folder.mkdir()
        if options.hd:
            settings["videos"] = "videos"
            enlarge({clip: paths[clip] for clip in clips}, folder / "videos")
        (folder / "clips.txt").write_text("\n".join(clips))
        (folder / "config.yaml").write_text(yaml.safe_dump({"datasets": {"bench": settings}}))
        run = [sys.executable, "-m", "actloc", "run", "--cores", options.cores]
        ours, _ = timed([*run, "results/bench/video_level/map.json"], folder)
        idle, _ = timed([*run, "results/bench/video_level/map.json"], folder)
        (folder / "empty.smk").write_text("rule all:\n    input: 'empty.smk'\n")
        bare, _ = timed(
            [sys.executable, "-m", "snakemake", "--cores", "1", "--snakefile", "empty.smk"], folder
        )
        frames = report_jobs(folder / "results" / "bench", ours)
    print(f"actloc: {len(clips)} clips, {frames} frames in {ours:.0f} s, {frames / ours:.1f} frames/s")
    print(f"with nothing to do: {idle:.2f} s; Snakemake on a one-rule workflow: {bare:.2f} s")

    if sample := clips[:: -(-len(clips) // max(options.baseline_clips, 1))][: options.baseline_clips]:
        models = [settings["detection"]["model"], settings["features"]["model"]]
        script = [sys.executable, str(HERE / "baseline.py"), options.cores, options.device, *models]
        wall, printed = timed([*script, *(str(paths[clip]) for clip in sample)], Path.cwd())
        seen, working = map(float, printed.split()[-2:])
        theirs = wall - working + working * frames / seen
        print(f"baseline: {seen / working:.1f} frames/s on {seen:.0f} frames, so {theirs:.0f} s for all")
        print(f"actloc is {theirs / ours:.1f} times as fast")


def enlarge(paths: dict[str, Path], folder: Path) -> None:
    decoding = 0.0
    for clip, path in paths.items():
        timeline, large = decode(path), folder / f"{clip}.mp4"
        write_video(large, read_frames(path, (1920, 1080), range(len(timeline))), round(timeline.rate))
        began = time.perf_counter()
        with open_video(large) as stream:
            deque(decoded(stream), maxlen=0)
        decoding += time.perf_counter() - began
    print(f"decoding the enlarged clips once takes {decoding:.1f} s of one core")


def report_jobs(results: Path, wall: float) -> int:
    """Prints where the time went, and returns the number of frames."""
    working = 0.0
    for table in sorted(results.rglob("logs/*.tsv"), key=lambda path: path.stat().st_mtime):
        measured = dict(zip(*(line.split("\t") for line in table.read_text().splitlines()), strict=True))
        receipt = results / "jobs" / f"{table.stem}.done"
        on_videos = read_json(receipt)["seconds"] if receipt.exists() else 0
        working += on_videos
        seconds, memory = float(measured["s"]), measured["max_rss"]
        print(f"{table.stem:16} {seconds:7.1f} s {on_videos:7.1f} s on videos {memory:>8} MB")
    print(f"start-up, scheduling, training and scoring: {1 - working / wall:.1%} of the wall time")
    frames = 0
    for path in results.glob("timelines/**/*.h5"):
        with h5py.File(path) as file:
            frames += len(file["times"])
    return frames


if __name__ == "__main__":
    main()
