"""Running a step that looks at pixels over a shard of the videos, for those whose cache is not current."""

import time
import traceback
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import h5py
from threadpoolctl import threadpool_limits

from actloc import config, store
from actloc.errors import UserError, VideosFailed
from actloc.files import digest, write_json
from actloc.progress import Progress, say
from actloc.steps import Machine, caches
from actloc.video import content, threads
from actloc.workflow import receipts
from actloc.workflow.jobs import STEPS, Job

Work = Callable[[str, Path, h5py.File], None]  # fills the cache of one video, given its id and path


def run_shard(
    job: Job,
    machine: Machine,
    prepare: Callable[[int], Work],
    model: Mapping[str, str] | None = None,
    unread: tuple[str, ...] = (),
    imported: Callable[[str], str] | None = None,
) -> None:
    """`prepare` loads the model, given the threads that each video can have. It may never be called.

    `imported` is the fingerprint of what a user's own files say about a video.
    """
    step = STEPS[job.step]
    video_state = job.video_state()  # taken first, so that a video replaced during the job is noticed
    reads = [kind for kind in step.reads if kind not in unread]
    settings = _without_paths(config.without_later_settings(job.settings))
    recipe = [job.version, settings, model and model["revision"]]

    stamps: dict[str, str] = {}
    contents: dict[str, str | None] = {}  # each video's fingerprint, as it was when it was decoded

    def stamp(video: str) -> None:
        upstream = [_stamp_and_content(job.cache(kind, video)) for kind in reads]
        sources = [stamp for stamp, _ in upstream] + ([imported(video)] if imported else [])
        if not imported:
            contents[video] = upstream[0][1] if upstream else content.fingerprint(job.videos[video])
        stamps[video] = digest([recipe, sources or contents[video]])

    failures = _failures(stamp, job.videos, machine.threads)
    pending = [
        video for video in sorted(stamps) if store.stamp_of(job.cache(step.cache, video)) != stamps[video]
    ]
    print(f"{len(pending)} of {len(job.videos)} videos to do", flush=True)
    working = 0.0
    if pending:
        made_by = {
            "step_version": job.version,
            "settings": job.settings,
            **({"model": model} if model else {}),
        }
        work = prepare(machine.threads // min(machine.threads, len(pending)))

        def fill(video: str) -> None:
            print(f"beginning {video}", flush=True)  # the last word, if this one makes the job crash
            attributes = {"video": video, "stamp": stamps[video], **made_by}
            with store.create(job.cache(step.cache, video), step.cache, attributes) as file:
                work(video, Path(job.videos[video]), file)
                if known := contents.get(video):
                    if content.fingerprint(job.videos[video]) != known:
                        raise UserError(f"{job.videos[video]}: has changed since the run began")
                    file.attrs["video_fingerprint"] = known

        sizes = {
            video: len(caches.timeline(job, video)) if reads else content.size_of(job.videos[video])
            for video in pending
        }
        began = time.monotonic()
        try:
            each_video(fill, Progress(f"{job.step} {job.dataset}", sizes), machine.threads)
        except VideosFailed as failed:
            failures |= failed.failures
        working = time.monotonic() - began
    if failures:
        raise VideosFailed(failures)
    receipt = {
        "state": receipts.state(job, video_state),
        "computed": len(pending),
        "seconds": round(working, 2),
    }
    write_json(job.receipt, receipt)


def each_video(fill: Callable[[str], None], progress: Progress, cores: int) -> None:
    """A thread to a video, and the spare ones to the last videos. A bad video costs only itself."""

    def share() -> int:
        return cores // (len(progress.work) - progress.finished)

    def watched(video: str) -> None:
        with progress.on(video), threads.allowed(share):
            fill(video)

    cv2.setNumThreads(0)
    say(f"{progress.title}: {len(progress.work)} videos")
    longest_first = sorted(progress.work, key=progress.work.__getitem__, reverse=True)
    with threadpool_limits(1, "blas"):
        if failures := _failures(watched, longest_first, cores):
            raise VideosFailed(failures)


def _failures(do: Callable[[str], None], videos: Collection[str], workers: int) -> dict[str, str]:
    def attempt(video: str) -> str | None:
        try:
            do(video)
        except UserError as error:
            return str(error)
        except OSError, MemoryError:  # the machine's fault, which the next video would meet too
            raise
        except Exception as error:  # ours or a library's, and often brought out by one odd video
            traceback.print_exc()
            return f"{video}: failed unexpectedly ({type(error).__name__}: {error})"
        return None

    with ThreadPoolExecutor(workers) as pool:
        return {video: why for video, why in zip(videos, pool.map(attempt, videos), strict=True) if why}


def _without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model is known by its revision and a user's file by its content, wherever they are kept."""
    return {
        key: {**value, "model": None} if isinstance(value, dict) else value
        for key, value in settings.items()
        if key not in ("imported", "videos")
    }


def _stamp_and_content(path: Path) -> tuple[str, str | None]:
    with store.read(path) as file:
        return str(file.attrs["stamp"]), file.attrs.get("video_fingerprint")
