"""What the jobs of pretraining and recognition depend on."""

from dataclasses import replace
from pathlib import Path

from actloc import models
from actloc.config import Settings
from actloc.errors import UserError
from actloc.files import digest, sizes_and_dates, unbarred
from actloc.video.catalog import find_videos
from actloc.workflow.inventory import Inventory
from actloc.workflow.jobs import Job

COMPARISON = "recognition/comparison.json"
STARTS = ("random", "pretrained")
CPU_SIZE = 48  # of the motion tower's input
UNLABELLED = ".unlabelled"  # begins the ids of such videos. No dataset's can, as hidden files are not videos.


def completed(job: Job, settings: Settings, inventory: Inventory) -> tuple[Job, dict[str, list[str]]]:
    """The job with its videos and sources, and those of its inputs that depend on the settings."""
    inputs = []
    if job.step in ("recognise", "compare") and not inventory.test_videos:
        raise UserError(
            f"{job.dataset} has no test videos to compare on. Set `holdout` above 0, mark some in a "
            f"`split` column, or ask for {job.folder / 'pretraining/motion.safetensors'}."
        )
    if job.step == "spatial":
        job = replace(job, sources=sizes_and_dates(models.local_files(settings.pretraining.spatial)))
    elif job.step == "footage":
        more = _unlabelled(settings.pretraining.unlabelled) if job.part == "unlabelled" else None
        job = replace(job, videos=inventory.videos if more is None else more)
    elif job.step == "pretrain":
        job = replace(job, videos=_unlabelled(settings.pretraining.unlabelled))
        inputs = ["jobs/footage-unlabelled.done"] if job.videos else []
    elif job.step == "recognise":
        inputs = ["pretraining/motion.safetensors"] if job.part.startswith("pretrained") else []
    else:
        seeds = seeds_of(settings.seed, settings.recognition.seeds)
        inputs = [f"recognition/runs/{start}-{seed}.h5" for start in STARTS for seed in seeds]
    if job.step in ("pretrain", "recognise", "compare"):
        shards = ["jobs/footage-dataset.done", *(name for name in inputs if name.endswith(".done"))]
        job = replace(job, after=[f"{job.folder}/{name}" for name in shards])
    return job, {"more": [f"{job.folder}/{name}" for name in inputs]}


def seeds_of(seed: int, count: int) -> range:
    return range(seed, seed + count)


def _unlabelled(folders: list[str]) -> dict[str, str]:
    videos: dict[str, str] = {}
    for folder in map(Path, folders):
        if not (found := unbarred(folder).is_dir() and find_videos(folder)):
            raise UserError(f"`pretraining.unlabelled`: {folder} is not a folder with videos in it")
        prefix = f"{UNLABELLED}/{digest(str(folder))[:8]}"
        videos |= {f"{prefix}/{video}": str(path) for video, path in found.items()}
    return videos
