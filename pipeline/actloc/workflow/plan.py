"""Deciding what must run again, by keeping each job's request file up to date.

Snakemake compares only dates of files here. It cannot see settings, step versions, videos or caches, so the
rules' input functions look at those and rewrite a job's request when its result no longer stands.
"""

import fcntl
import os
import time
import zlib
from pathlib import Path
from typing import IO, Any

from actloc.config import Config, model_roles
from actloc.errors import UserError
from actloc.files import PARTIAL, read_json, sizes_and_dates, write_json
from actloc.labels.names import levels_in
from actloc.models import model_files
from actloc.workflow.inventory import Inventory, take_inventory
from actloc.workflow.jobs import SOURCE, STEPS, Job, results_folder


class Plan:
    """One dataset's jobs. Only the main Snakemake process `leads`: one on a compute node writes nothing."""

    def __init__(self, config: Config, dataset: str, leads: bool) -> None:
        self.config, self.dataset, self.leads = config, dataset, leads
        self.settings = config.settings(dataset)
        self.folder = results_folder(dataset)
        self.stale: dict[Path, bool] = {}
        self.replaced: dict[Path, tuple[bytes, int]] = {}
        memo = self.folder / "jobs" / "inventory.json"
        if leads:
            self.lock = _lock(self.folder)
            self.inventory = take_inventory(self.settings.model_dump(include=set(SOURCE)), memo)
        else:
            self.inventory = Inventory(**read_json(memo))
        count = self.settings.shards or self.inventory.shards
        self.shards: dict[str, dict[str, str]] = {}
        for video, path in self.inventory.videos.items():
            self.shards.setdefault(str(zlib.crc32(video.encode()) % count), {})[video] = path

    def receipts(self, step: str) -> list[str]:
        return [f"{self.folder}/jobs/{step}-{shard}.done" for shard in self.shards]

    def models(self) -> dict[str, str]:
        return {role: f"{self.folder}/models/{role}.json" for role in model_roles(self.settings.subjects)}

    def shard_inputs(self, step: str, shard: str) -> dict[str, str | list[str]]:
        job = self._job(step, shard, self._settings_of(step), videos=self.shards[shard])
        inputs: dict[str, str | list[str]] = {"request": self._request(job)}
        inputs["caches"] = [
            f"{self.folder}/jobs/{name}-{shard}.done"
            for name, other in STEPS.items()
            if other.cache in STEPS[step].reads and (name != "detect" or "detection" in self.models())
        ]
        inputs["model"] = [path for role, path in self.models().items() if role in job.settings]
        if step != "decode" and self.stale.get(job.request):
            # Slow work waits for the labels and the models to pass their checks, but is not redone for them.
            inputs["checks"] = [f"{self.folder}/truth.csv", *self.models().values()]
        return inputs

    def model_request(self, role: str) -> str:
        name = getattr(self.settings, role).model
        # What the model is asked for is checked as it is fetched, before any slow work.
        asked = {"subjects": self.settings.subjects} if role == "detection" else {}
        layer = {"layer": self.settings.features.layer} if role == "features" else {}
        files = sizes_and_dates(model_files(Path(name))) if Path(name).is_dir() else ""
        return self._request(self._job("fetch", role, {"model": name, **asked, **layer}, sources=files))

    def dataset_request(self, step: str) -> str:
        return self._request(self._job(step, "", self._settings_of(step), sources=self.inventory.content))

    def level_request(self, step: str, folder: str) -> str:
        level, at, experiment = folder.partition("@")
        for plain in levels_in(level):
            if reason := self.inventory.refusals.get(plain):
                raise UserError(f"the labels of {self.dataset} cannot supply the level {level}: {reason}")
        if step == "evaluate" and not self.inventory.test_videos:
            raise UserError(
                f"{self.dataset} has no test videos to score. Set `holdout` above 0, mark some in a "
                f"`split` column, or ask for {self.folder / folder / 'model.h5'}."
            )
        if at and not experiment:
            raise UserError(f"'{folder}' names no experiment after the @")
        return self._request(self._job(step, folder, self._settings_of(step, experiment)))

    def withdraw_requests(self) -> None:
        for request, (content, date) in self.replaced.items():
            request.write_bytes(content)
            os.utime(request, ns=(date, date))

    def remove_partial_files(self) -> None:
        for leftover in self.folder.rglob(f".*{PARTIAL}"):
            leftover.unlink()

    def _settings_of(self, step: str, experiment: str = "") -> dict[str, Any]:
        return self.config.settings(self.dataset, experiment).model_dump(include=set(STEPS[step].settings))

    def _job(self, step: str, part: str, settings: dict[str, Any], **more: Any) -> Job:
        return Job(step, STEPS[step].version, self.dataset, part, settings, **more)

    def _request(self, job: Job) -> str:
        if self.leads and job.request not in self.stale:
            self.stale[job.request] = not _stands(job)
            if self.stale[job.request]:
                if job.request.exists():
                    self.replaced[job.request] = job.request.read_bytes(), job.request.stat().st_mtime_ns
                # With the time in it, the file differs even to a Snakemake that compares checksums.
                write_json(job.request, {"job": vars(job), "requested": time.time()})
        return str(job.request)


def _stands(job: Job) -> bool:
    try:
        if Job.read(job.request) != job:
            return False
        return not job.videos or read_json(job.receipt)["state"] == job.shard_state(job.video_state())
    except (OSError, ValueError, KeyError, TypeError):  # absent, damaged, or from another version
        return False


def _lock(folder: Path) -> IO[str]:
    """Held until the process ends, however it ends."""
    path = folder / "jobs" / "lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(f"another run is working in {folder}. Wait for it to end, or stop it.") from None
    return file
