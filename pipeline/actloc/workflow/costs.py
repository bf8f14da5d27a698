"""The memory and time that a job takes, from its input's size. Fitted to docs/performance.md's tables."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from actloc.errors import UserError
from actloc.files import read_json
from actloc.video.content import size_of
from actloc.workflow.inventory import Inventory
from actloc.workflow.jobs import Job

if TYPE_CHECKING:
    from actloc.video.probe import Probe

THREADS_PER_VIDEO = {"decode": 1, "link": 1, "detect": 4, "features": 4, "footage": 4}  # that it keeps busy
GPU_CORES = 50  # what a GPU is taken to be worth: a guess
PROBES = 16  # the most videos of a job whose headers are read

DECODING = 0.003  # seconds a megapixel
FRAME_BUFFERS = 40  # megabytes a megapixel of a frame
USUAL_PIXELS = 320 * 240


class Cost(NamedTuple):
    megabytes: float
    seconds: float


class Looking(NamedTuple):
    """What a step does with videos, besides decoding them."""

    shared: float  # megabytes: libraries and models
    each: float  # megabytes for each video in flight
    seconds: Callable[["Probe"], float]  # of one core


# Megabytes and seconds to start, for a million rows of labels, and for a gigabyte of features.
TABLES = {
    "fetch": (Cost(1000, 600), Cost(0, 0), Cost(0, 0)),
    "spatial": (Cost(1000, 600), Cost(0, 0), Cost(0, 0)),
    "truth": (Cost(150, 3), Cost(1000, 30), Cost(0, 0)),
    "labels": (Cost(150, 2), Cost(600, 20), Cost(0, 0)),
    "recall": (Cost(150, 3), Cost(600, 60), Cost(100, 30)),
    "constraints": (Cost(250, 5), Cost(600, 30), Cost(100, 10)),
    "solve": (Cost(1200, 20), Cost(600, 30), Cost(1000, 60)),
    "localize": (Cost(250, 5), Cost(0, 0), Cost(500, 30)),
    "evaluate": (Cost(250, 3), Cost(600, 30), Cost(1000, 30)),
    "report": (Cost(400, 60), Cost(600, 60), Cost(1000, 60)),
}


def cost(job: Job, inventory: Inventory, threads: int, on_gpu: bool) -> Cost:
    if job.step in THREADS_PER_VIDEO:
        return _of_videos(job, threads, on_gpu)
    if job.step in TABLES:
        return _of_tables(job, inventory)
    if job.step.startswith("import_"):
        return _of_import(job)
    return _of_training(job, GPU_CORES if on_gpu else min(threads, 4))


def _of_videos(job: Job, threads: int, on_gpu: bool) -> Cost:
    """A thread takes a video, so a job lasts at least as long as its longest."""
    looking, sample = _looking(job.step, job.settings), _sample(tuple(job.videos.values()))
    workers = min(threads, len(job.videos))
    speed = GPU_CORES / workers if on_gpu else min(threads // workers, THREADS_PER_VIDEO[job.step])
    sizes = [video.width * video.height / 1e6 for video in sample]
    times = [
        DECODING * video.frames * size + looking.seconds(video) / speed
        for video, size in zip(sample, sizes, strict=True)
    ] or [0]
    return Cost(
        looking.shared + workers * (looking.each + FRAME_BUFFERS * max(sizes, default=0)),
        max(*times, sum(times) / len(times) * len(job.videos) / workers),
    )


def _looking(step: str, settings: dict[str, Any]) -> Looking:
    if step == "detect":
        detection = settings["detection"]
        area, interval = detection["pixels"] / USUAL_PIXELS, detection["interval"]
        a_frame = area * (0.6 if detection["architecture"] == "faster_rcnn" else 0.21)
        return Looking(
            1100, 100 * area, lambda video: a_frame * (1 + video.duration / max(interval, 1 / video.rate))
        )
    if step == "features" and settings["features"]["backbone"] == "i3d":
        return Looking(1100, 1000, lambda video: 0.26 * video.frames)
    if step == "features":
        return Looking(1200, 100, lambda video: 0.11 * (8 + video.duration / 0.32))
    if step == "footage":
        return Looking(800, 100, lambda video: 0.003 * video.frames)
    if step == "link":
        return Looking(200, 50, lambda video: 0.012 * video.frames)
    return Looking(100, 20, lambda video: 0.001 * video.frames)


@cache
def _sample(videos: tuple[str, ...]) -> list["Probe"]:
    """The largest file, and others evenly down from it. The job itself names those that cannot be read."""
    from actloc.video.probe import probe

    sample = []
    for video in sorted(videos, key=_size, reverse=True)[:: ceil(len(videos) / PROBES)]:
        with suppress(UserError, OSError):
            sample.append(probe(Path(video)))
    return sample


def _of_tables(job: Job, inventory: Inventory) -> Cost:
    start, of_rows, of_features = TABLES[job.step]
    rows = inventory.rows / 1e6
    features = _size_under(job.place("features")) / 1e9 if any(of_features) else 0
    features *= max(1, inventory.classes / 24) if job.step == "solve" else 1
    return Cost(*(a + rows * b + features * c for a, b, c in zip(start, of_rows, of_features, strict=True)))


def _of_import(job: Job) -> Cost:
    """A table is read whole, and features video by video."""
    kind = job.step.removeprefix("import_")
    source = Path(job.settings["videos"] if kind == "timelines" else job.settings["imported"][kind])
    table, features = (0, _size_under(source)) if source.is_dir() else (_size(source), 0)
    return Cost(1000 + 15 * table / 1e6, 0.05 * len(job.videos) + 0.5 * table / 1e6 + 30 * features / 1e9)


def _of_training(job: Job, cores: int) -> Cost:
    if job.step == "tune":
        tuning, area = job.settings["tuning"], job.settings["detection"]["pixels"] / USUAL_PIXELS
        a_frame = area * (1 if tuning["backbone"] else 0.25)
        return Cost(
            3500 + 300 * area * tuning["batch"],
            tuning["frames"] * (1 + 0.2 * area) + tuning["steps"] * tuning["batch"] * a_frame / cores,
        )
    asked = job.settings.get("pretraining" if job.step == "pretrain" else "recognition", {})
    clips = asked.get("steps", 1000) * asked.get("batch", 64)
    return Cost(2000, 0.0007 * clips * (_tower_size(job) / 32) ** 2 / cores)


def _tower_size(job: Job) -> int:
    record = job.folder / "pretraining" / "spatial.json"
    return read_json(record)["size"] if record.exists() else 32


def _size(path: str | Path) -> int:
    with suppress(OSError):
        return size_of(path)
    return 0


def _size_under(folder: Path) -> int:
    return sum(map(_size, folder.rglob("*.h5")))
