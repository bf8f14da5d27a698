"""What the steps that handle labels cost, at the usual size and at ten times it.

python benchmarks/size/labels.py [--shapes clips intervals ...] [--scales 1 10] [--without STAGE ...]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
import measure
from actloc import config, store
from actloc.files import read_json, write_json
from actloc.report.levels import OWN, report_levels
from actloc.steps import Machine, import_tracks, labels, recall, report, truth
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline
from actloc.workflow.inventory import take_inventory
from actloc.workflow.jobs import Job

RATE, LENGTH = 25, 200  # frames a second, and frames of an instance
BOXES = (np.random.default_rng(0).normal([100, 50, 200, 200], 4, (LENGTH, 4))).round(2)
STAGES = ("inventory", "truth", "full", "temporal_3box", "recall", "evaluate", "report", "import_tracks")
FOLDER = Path("results/made")


class Shape(NamedTuple):
    videos: int
    frames: int  # of each
    instances: int  # in each
    classes: int
    boxed: bool = True  # on every frame; otherwise an instance is one row, with its start and end

    def __str__(self) -> str:
        rows = self.videos * self.instances * (LENGTH if self.boxed else 1)
        return f"{rows:,} rows, {self.videos:,} videos, {self.classes} class{'es' * (self.classes > 1)}"

    @property
    def starts(self) -> np.ndarray:
        return np.linspace(0, self.frames - 2 * LENGTH, self.instances).astype(int)


def shapes(scale: int) -> dict[str, Shape]:
    return {
        "clips": Shape(3000 * scale, 500, 1, 24 * scale),
        "intervals": Shape(3000 * scale, 1500, 2, 24 * scale, boxed=False),
        "8 hours": Shape(2, 8 * 3600 * RATE, 1500 * scale, 1),
        "crowd of 50": Shape(60 * scale, 500, 50, 1),
    }


def make(shape: Shape) -> None:
    """Labels, tracks and twice as many detections as test instances. All videos have the same caches."""
    names = [f"day {number % 100}/video {number}" for number in range(shape.videos)]
    tails = [",".join(map(str, box)) + "\n" for box in BOXES]

    def rows(head: str, start: int) -> str:
        return "".join(f"{head},{start + step},{tail}" for step, tail in enumerate(tails))

    (FOLDER / OWN).mkdir(parents=True)
    with (
        Path("labels.csv").open("w") as table,
        Path("tracks.csv").open("w") as tracks,
        (FOLDER / OWN / "tubes.csv").open("w") as tubes,
    ):
        table.write(f"video,label,instance,split,{'frame,x1,y1,x2,y2' if shape.boxed else 'start,end'}\n")
        tracks.write("video,track,frame,x1,y1,x2,y2\n")
        tubes.write("video,label,instance,score,frame,x1,y1,x2,y2\n")
        scores = np.random.default_rng(0)
        for number, name in enumerate(names):
            head, split = f"{name},class {number // 2 % shape.classes}", ("train", "test")[number % 2]
            for instance, start in enumerate(shape.starts.tolist()):
                if shape.boxed:
                    table.write(rows(f"{head},{instance},{split}", start))
                    tracks.write(rows(f"{name},{instance}", start))
                else:
                    table.write(f"{head},{instance},{split},{start / RATE},{(start + LENGTH) / RATE}\n")
                for late in [10, 150][: 1 + shape.boxed] if split == "test" else []:
                    tubes.write(rows(f"{head},{instance}+{late},{scores.random():.4f}", start + late))
    listed = "".join(f"{name},{shape.frames},{RATE},320,240\n" for name in names)
    Path("videos.csv").write_text("video,frames,rate,width,height\n" + listed)

    followed = Tubes.stack(shape.starts + 5, [BOXES.astype(np.float32)] * shape.instances)
    ones = np.ones(len(followed.boxes), np.float32)
    timeline = Timeline(np.arange(shape.frames) / RATE, RATE, 320, 240, 0, np.array([], int))
    caches: dict[str, Any] = {"timelines": timeline, "tracks": Tracks(followed, ones, ones)}
    for kind, cache in caches.items():
        with store.create(Path(f"{kind}.h5"), kind, {"stamp": "made"}) as file:
            cache.save(file)
        for name in names:
            (FOLDER / kind / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(f"{kind}.h5", FOLDER / kind / f"{name}.h5")


def make_levels(scores: str) -> None:
    """What the report reads of each level: all have the same scores, and the labels of one of two."""
    Path("scores.json").write_text(scores)
    nothing = {"count": 0, "names": []}
    made = {
        "models": {},
        "calibration": "",
        "settings": {"tuning": {"level": None}},
        "skipped": {"": nothing},
    }
    for level in report_levels(read_json(FOLDER / "jobs/inventory.json")["refusals"], True):
        write_json(FOLDER / level / "map.json", read_json(Path("scores.json")) | made)
        solver = {"objective": 1, "gap": 0, "converged": True}
        with store.create(FOLDER / level / "model.h5", "model", {"solver": solver}) as file:
            store.put(file, "history", [[0, 0]], "", columns=["steps", "gap"])
        like = "full" if level in (OWN, "spatial_points") else "temporal_3box"
        for name in ("labels.csv", "labels.json"):
            if not (FOLDER / level / name).exists():
                os.link(FOLDER / like / name, FOLDER / level / name)


def run(stage: str, boxed: bool, folder: str) -> None:
    settings: dict[str, Any] = config.defaults() | {"videos": "videos.csv", "annotations": "labels.csv"}
    del settings["recognition"]
    settings["imported"]["tracks"] = "tracks.csv"
    with chdir(folder), Path("log").open("a") as log, redirect_stdout(log):
        if stage == "inventory":
            take_inventory(settings, FOLDER / "jobs/inventory.json")
            return
        inventory = read_json(FOLDER / "jobs/inventory.json")
        settings["levels"] = report_levels(inventory["refusals"], True)
        steps = {"truth": truth, "recall": recall, "report": report, "import_tracks": import_tracks}
        # Intervals supply no level with boxes, so the nearest ones stand in.
        level = stage if boxed else {"full": OWN, "temporal_3box": "temporal_point"}.get(stage, "")
        job = Job(stage if stage in steps else "labels", 0, FOLDER.name, level, settings, inventory["videos"])
        steps.get(stage, labels).run(job, Machine())
        if stage not in steps and not boxed:
            (FOLDER / stage).symlink_to(level)


def costs(shape: Shape, stages: list[str]) -> Iterator[measure.Cost]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make(shape)
        for stage in stages:
            if stage == "evaluate":
                tables = FOLDER / "truth.csv", FOLDER / OWN / "tubes.csv"
                yield (cost := measure.command(sys.executable, "-m", "actloc", "evaluate", *tables))
                make_levels(cost.result)
            else:
                yield measure.function(run, stage, shape.boxed, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(shapes(1)), choices=list(shapes(1)))
    parser.add_argument("--scales", nargs="+", default=[1, 10], type=int)
    parser.add_argument("--without", nargs="+", default=[], choices=STAGES, help="stages to leave out")
    options = parser.parse_args()
    stages = [stage for stage in STAGES if stage not in options.without]

    def row(name: str, shape: Shape) -> list[str]:
        wanted = [stage for stage in stages if shape.boxed or stage != "import_tracks"]
        cells = [f"{cost.cpu:.1f} s, {cost.memory:,.0f} MB" for cost in costs(shape, wanted)]
        return [f"{name}: {shape}", *cells, *[""] * (len(stages) - len(cells))]

    rows = (row(name, shapes(scale)[name]) for name in options.shapes for scale in options.scales)
    measure.table(["input", *stages], rows)


if __name__ == "__main__":
    main()
