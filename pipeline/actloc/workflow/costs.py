"""The memory and time that a job takes, from its input's size. Fitted to docs/performance.md's tables."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any, NamedTuple

from actloc.errors import UserError
from actloc.files import read_json, sizes_and_dates
from actloc.video.content import size_of
from actloc.workflow.inventory import Inventory
from actloc.workflow.jobs import Job
from actloc.workflow.two_stream import CPU_SIZE

if TYPE_CHECKING:
    from actloc.video.probe import Probe

LOOKING = ("decode", "detect", "link", "features", "footage")
THREADS_PER_VIDEO = 4  # that any of those steps is sure to keep busy
GPU_CORES = 50  # what a GPU is taken to be worth: a guess
PROBES = 16  # the most videos of a job whose headers are read

DECODING = 0.006  # seconds a megapixel
FRAME_BUFFERS = 40  # megabytes a megapixel of a frame, for each thread
BOXES = 0.001  # megabytes a frame of a video in flight
TRACKLETS = 312_000  # in a gigabyte of features
PER_VIDEO = 0.01  # seconds to open its caches
USUAL_PIXELS = 320 * 240


class Cost(NamedTuple):
    megabytes: float
    seconds: float


class Looking(NamedTuple):
    """What a step does with videos, besides decoding them."""

    shared: float  # megabytes: libraries and models
    each: float  # megabytes for each thread
    seconds: Callable[[Probe], float]  # of one core


# Megabytes and seconds to start, for a million rows of labels, and for a gigabyte of features.
TABLES = {
    "fetch": (Cost(1000, 600), Cost(0, 0), Cost(0, 0)),
    "spatial": (Cost(1000, 600), Cost(0, 0), Cost(0, 0)),
    "truth": (Cost(250, 3), Cost(600, 20), Cost(0, 0)),  # a table takes a quarter of this, JSON more
    "labels": (Cost(250, 2), Cost(170, 4), Cost(0, 0)),
    "recall": (Cost(250, 3), Cost(170, 3), Cost(0, 10)),
    "constraints": (Cost(250, 3), Cost(170, 10), Cost(20, 10)),
    "solve": (Cost(1000, 15), Cost(170, 10), Cost(250, 160)),  # it may load X-CLIP's text tower
    "localize": (Cost(270, 3), Cost(0, 0), Cost(160, 50)),
    "evaluate": (Cost(250, 3), Cost(230, 8), Cost(160, 10)),
    "report": (Cost(400, 30), Cost(240, 7), Cost(160, 60)),
}


def cost(job: Job, inventory: Inventory, threads: int, on_gpu: bool) -> Cost:
    if job.step in LOOKING:
        return _of_videos(job, threads, on_gpu)
    if job.step in TABLES:
        return _of_tables(job, inventory)
    if job.step.startswith("import_"):
        return _of_import(job)
    return _of_training(job, GPU_CORES if on_gpu else min(threads, 4))


def _of_videos(job: Job, threads: int, on_gpu: bool) -> Cost:
    looking, sample = _looking(job.step, job.settings), _sample(tuple(job.videos.values()))
    if not sample:
        return Cost(looking.shared + threads * looking.each, 0)
    in_flight, share = min(threads, len(job.videos)), threads / GPU_CORES if on_gpu else 1
    sizes = [video.width * video.height / 1e6 for video in sample]
    times = [
        DECODING * video.frames * size + share * looking.seconds(video)
        for video, size in zip(sample, sizes, strict=True)
    ]
    boxes = BOXES * in_flight * max(video.frames for video in sample)
    return Cost(
        looking.shared + boxes + threads * (looking.each + FRAME_BUFFERS * max(sizes)),
        max(max(times) / min(threads, THREADS_PER_VIDEO), mean(times) * len(job.videos) / threads),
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
        return Looking(800, 100, lambda video: 0.007 * video.frames)
    if step == "link":
        return Looking(200, 50, lambda video: 0.012 * video.frames)
    return Looking(100, 20, lambda video: 0.001 * video.frames)


@cache
def _sample(videos: tuple[str, ...]) -> list[Probe]:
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
    receipts = sizes_and_dates(sorted(job.folder.glob("jobs/*features-*.done")))
    files = _sizes_under(job.place("features").absolute(), receipts) if any(of_features) else []
    megabytes, seconds = (
        a + rows * b + sum(files) / 1e9 * c for a, b, c in zip(start, of_rows, of_features, strict=True)
    )
    if job.step in ("constraints", "solve", "localize"):  # they hold one video's scores
        megabytes += max(files, default=0) / 1e9 * TRACKLETS * (1000 + 25 * inventory.classes) / 1e6
    return Cost(megabytes, seconds + PER_VIDEO * len(inventory.videos))


def _of_import(job: Job) -> Cost:
    """A table is read whole, and features video by video."""
    kind = job.step.removeprefix("import_")
    source = Path(job.settings["videos"] if kind == "timelines" else job.settings["imported"][kind])
    table, features = (0, sum(_sizes_under(source))) if source.is_dir() else (_size(source), 0)
    return Cost(500 + 3 * table / 1e6, 0.05 * len(job.videos) + 0.05 * table / 1e6 + 30 * features / 1e9)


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
    return read_json(record)["size"] if record.exists() else CPU_SIZE


def _size(path: str | Path) -> int:
    with suppress(OSError):
        return size_of(path)
    return 0


@cache
def _sizes_under(folder: Path, state: str = "") -> list[int]:
    """Every level asks, so the folder is listed again only for a new `state`."""
    return [_size(file) for file in folder.rglob("*.h5")]
