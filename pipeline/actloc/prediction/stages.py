"""The workflow's steps that look at pixels, on videos outside any dataset."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from actloc.errors import UserError, VideosFailed
from actloc.files import write_json
from actloc.prediction.folder import WORK
from actloc.prediction.inputs import printable
from actloc.prediction.trained import Trained
from actloc.progress import say
from actloc.steps import Machine, decode, detect, features, link
from actloc.video import images
from actloc.video.probe import probe
from actloc.workflow.jobs import STEPS, Job


@dataclass(frozen=True)
class JobIn(Job):
    """A job whose `dataset` is the folder that the results go to."""

    @property
    def folder(self) -> Path:
        return Path(self.dataset, WORK)


def job_for(step: str, trained: Trained, out: Path, videos: dict[str, Path]) -> Job:
    settings = STEPS[step].given(trained.settings)
    paths = {video: str(path) for video, path in videos.items()}
    return JobIn(step, STEPS[step].version, str(out), "", settings, paths)


def look_at(videos: dict[str, Path], trained: Trained, out: Path, machine: Machine) -> dict[str, str]:
    """Brings the videos' caches up to date. Returns why that failed, for each that it did."""
    for role, record in trained.networks.items():
        write_json(out / WORK / "models" / f"{role}.json", record)
    whereabouts = {video: printable(str(path.absolute())) for video, path in videos.items()}
    write_json(out / WORK / "jobs" / "decode.json", {"job": {"videos": whereabouts}})  # for `actloc inspect`
    failures = {video: fault for video, path in videos.items() if (fault := _fault(path))}
    for fault in failures.values():
        say(f"skipping {fault}")
    steps: dict[str, Callable[[Job, Machine], None]] = {
        "decode": partial(decode.run, salvage=True),  # events in what is left of a video are still events
        "detect": detect.run,
        "link": link.run,
        "features": features.run,
    }
    for step, run in steps.items():
        if step == "detect" and "detection" not in trained.networks:
            continue
        sound = {video: path for video, path in videos.items() if video not in failures}
        job = job_for(step, trained, out, sound)
        try:
            with redirect_stdout(io.StringIO()):  # a step's standard output is for its log
                run(job, machine)
        except VideosFailed as error:
            failures |= error.failures
    return failures


def _fault(path: Path) -> str:
    """What shows at a glance, so that nobody waits for hours to hear it."""
    if path.suffix[1:].lower() in images.EXTENSIONS and path.is_file():
        return f"{path}: is one image. Give the folder of a video's numbered images."
    try:
        probe(path)
    except UserError as error:
        return str(error)
    return ""
