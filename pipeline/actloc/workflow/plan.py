"""Deciding what must run again, by keeping each job's request file up to date.

Snakemake compares only dates of files here. It cannot see settings, step versions, videos or caches, so the
rules' input functions look at those and rewrite a job's request when its result no longer stands.
"""

import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from actloc import models
from actloc.config import WHOLE_FRAME, Config
from actloc.errors import UserError
from actloc.files import atomic, read_json, remove_partial_files, sizes_and_dates, unbarred, write_json
from actloc.imported.source import source_files
from actloc.labels.names import levels_in, strong_share
from actloc.report.levels import OWN, report_levels
from actloc.workflow import locks, receipts, two_stream
from actloc.workflow.inventory import read_inventory, take_inventory
from actloc.workflow.jobs import SOURCE, STEPS, Job, results_folder
from actloc.workflow.views import View, asked_of, tuning_level_in

Inputs = dict[str, str | list[str]]

WITH_BOXES = ("one_box", "temporal_1box", "temporal_3box", "full")
MINUTE = 60 * 10**9
WHOLE = "all"  # the one shard of an import, which reads a table of all the videos


class Plan:
    """One dataset's jobs. Only the main Snakemake process `leads`: one on a compute node writes nothing."""

    def __init__(self, config: Config, dataset: str, leads: bool) -> None:
        self.config, self.dataset, self.leads = config, dataset, leads
        self.settings = config.settings(dataset)
        self.folder = results_folder(dataset)
        self.jobs: list[Job] = []
        self.stale: dict[Path, bool] = {}
        self.replaced: dict[Path, tuple[bytes, int]] = {}
        self.views: dict[tuple[str, str | None], View] = {}  # in the order in which they were asked for
        self.video_states: dict[str, str] = {}  # by shard
        memo = self.folder / "jobs" / "inventory.json"
        if leads:
            self._check_labels_are_safe()
            self.lock = locks.lock_run(self.folder)
            with locks.wait_for_jobs(self.folder) as idle:
                remove_partial_files(self.folder)
                os.utime(idle.name)
                self.began = os.fstat(idle.fileno()).st_mtime_ns  # by the disk's clock, as files are dated
            self.inventory = take_inventory(self.settings.model_dump(include=set(SOURCE)), memo)
        else:
            self.inventory = read_inventory(memo)
        count = self.settings.shards or self.inventory.shards
        self.shards: dict[str, dict[str, str]] = {}
        for video, path in self.inventory.videos.items():
            self.shards.setdefault(str(zlib.crc32(video.encode()) % count), {})[video] = path

    def shard_inputs(self, step: str, shard: str, variant: str = "") -> Inputs:
        kind = STEPS[step].cache
        view = self._shard_view(step, variant)
        _check_pixels(view, step)
        settings = STEPS[step].given(view.settings)
        reads = [other for other in STEPS[step].reads if other in view.makers]
        # The online linker needs the tuned detector's classes.
        roles = [*settings, *(["detection"] if step == "link" and view.settings.tuning.level else [])]
        roles += ["tower"] if step == "features" else []
        records = {role: record for role, record in view.records().items() if role in roles}
        job = self._job(
            step,
            shard + variant,
            settings,
            videos=self.inventory.videos if shard == WHOLE else self.shards[shard],
            sources=_imported_state(view, kind) if shard == WHOLE else "",
            moved=view.moved([kind, *reads], records),
            after=[receipt for other in reads for receipt in self._receipts(view, other, shard)],
        )
        inputs: Inputs = {
            "request": self._request(job),
            "caches": job.after,
            "model": self._paths(*records.values()),
        }
        if reads and shard != WHOLE and self.stale.get(job.request):
            # Slow work waits for the labels and the models to pass their checks, but is not redone for them.
            inputs["checks"] = self._paths("truth.csv", *view.records(tuned=False).values())
        return inputs

    def model_request(self, name: str) -> str:
        role = name.partition("+")[0]
        view = self._find(f"models/{name}", lambda view: view.pretrained.get(role) == name)
        asked = asked_of(view.settings, role)
        if role == "tower":
            _refuse_among_results(Path(asked["model"]))
        files = models.local_files(asked["model"])
        files += source_files(asked["backbone"]) if ":" in asked.get("backbone", "") else []
        return self._request(self._job("fetch", name, asked, sources=sizes_and_dates(files)))

    def truth_inputs(self) -> Inputs:
        settings, plain = STEPS["truth"].given(self.settings), View(self.settings, self.settings)
        job = self._job("truth", "", settings, sources=self.inventory.content)
        return self._after(job, plain, "timelines")

    def recall_inputs(self, variant: str) -> Inputs:
        view = self._find(
            f"tracks{variant}", lambda view: view.variants["tracks"] == variant, tuning_level_in(variant)
        )
        settings, moved = STEPS["recall"].given(self.settings), view.moved(["tracks"], {})
        job = self._job("recall", variant, settings, sources=self.inventory.content, moved=moved)
        return self._after(job, view, "tracks")

    def tune_inputs(self, folder: str) -> Inputs:
        view = self._level_view(folder)
        records = view.records(tuned=False)
        moved = view.moved([], {"detection": records["detection"]})
        job = self._job(
            "tune", folder, STEPS["tune"].given(view.settings), videos=self.inventory.videos, moved=moved
        )
        inputs = self._after(job, view, "timelines") | {"model": self._paths(records["detection"])}
        if self.stale.get(job.request):
            inputs["checks"] = self._paths(*records.values())
        return inputs

    def level_inputs(self, step: str, folder: str) -> Inputs:
        if step == "evaluate" and not self.inventory.test_videos:
            raise UserError(
                f"{self.dataset} has no test videos to score. Set `holdout` above 0, mark some in a "
                f"`split` column, or ask for {self.folder / folder / 'model.h5'}."
            )
        view = self._level_view(folder)
        settings = STEPS[step].given(view.settings)
        if step == "labels":
            return self._after(self._job(step, folder, settings), view, "timelines")
        job = self._job(step, folder, settings, moved=view.moved(list(view.makers), view.records()))
        inputs = self._after(job, view, "features")
        if step == "solve":
            held_out = view.settings.localization.calibration == "held_out"
            inputs["sources"] = self._paths(*view.records().values(), *(["truth.csv"] if held_out else []))
        if step == "evaluate":
            inputs["recall"] = str(job.recall)
        return inputs

    def report_inputs(self) -> Inputs:
        scored = bool(self.inventory.test_videos)
        levels = report_levels(self.inventory.refusals, scored)
        settings = STEPS["report"].given(self.settings) | {"levels": levels}
        # Pretraining is slow, so the report shows it only once it has been asked for.
        comparing = self._job("compare", "", {}).request in self.stale
        asked = comparing or (self.folder / two_stream.COMPARISON).exists()
        settings |= {"recognition": True} if scored and asked else {}
        of_each = ["labels.csv", "model.h5", *(["map.json"] if scored else [])]
        of_own = ["labels.json", "constraints.h5", *(["tubes.csv"] if scored else [])]
        return {
            "request": self._request(self._job("report", "", settings, sources=self.inventory.content)),
            "levels": self._paths(*(f"{level}/{file}" for level in levels for file in of_each)),
            "own": self._paths(*(f"{OWN}/{file}" for file in of_own)),
            "recognition": self._paths(two_stream.COMPARISON) if "recognition" in settings else [],
        }

    def two_stream_inputs(self, step: str, part: str) -> Inputs:
        _check_pixels(View(self.settings, self.settings), "footage")
        job = self._job(step, part, STEPS[step].given(self.settings))
        job, inputs = two_stream.completed(job, self.settings, self.inventory)
        return {"request": self._request(job), **inputs}

    def download_recorded_models(self) -> None:
        """Those whose jobs stand, for the results may have come from another machine, without the models."""
        for job in self.jobs:
            if job.step in ("fetch", "spatial") and not self.stale[job.request]:
                record = read_json(receipts.outputs(job)[0])
                if "/" in record["name"] and not Path(record["name"]).exists():  # one from the hub
                    models.locate(record["name"], record["revision"])

    def withdraw_requests(self) -> None:
        for request, (content, date) in self.replaced.items():
            with suppress(OSError), atomic(request) as partial:  # at worst, the job runs again
                partial.write_bytes(content)
                os.utime(partial, ns=(date, date))

    def _check_labels_are_safe(self) -> None:
        """Were they truth.csv, say, Snakemake would delete them before the job that reads them."""
        if self.settings.format != "demo" and (labels := Path(self.settings.annotations)).is_file():
            _refuse_among_results(labels, self.dataset)

    def _shard_view(self, step: str, variant: str) -> View:
        kind = STEPS[step].cache
        return self._find(
            kind + variant,
            lambda view: view.makers.get(kind) == step and view.variants[kind] == variant,
            tuning_level_in(variant),
        )

    def _level_view(self, folder: str) -> View:
        level, at, experiment = folder.partition("@")
        self._check_supplied(level)
        if at and not experiment:
            raise UserError(f"'{folder}' names no experiment after the @")
        if experiment.startswith("tuned+"):
            return self._find(folder, lambda view: view.tuning_folder == folder, level)
        settings = self.config.settings(self.dataset, experiment)
        tuned_on = settings.tuning.level
        if tuned_on == "own":
            # A few strong videos may show no box of some class, and the paper's mixes are untuned.
            tuned_on = level if all(self._boxed_parts(level)) and settings.can_be_tuned else None
        elif tuned_on:
            self._check_supplied(tuned_on)
            if not any(self._boxed_parts(tuned_on)):
                raise UserError(f"`tuning.level` is {tuned_on}, which has no boxes to tune a detector on")
        return self._view(experiment, tuned_on)

    def _check_supplied(self, level: str) -> None:
        for plain in levels_in(level):
            if reason := self.inventory.refusals.get(plain):
                raise UserError(f"the labels of {self.dataset} cannot supply the level {level}: {reason}")

    def _boxed_parts(self, level: str) -> list[bool]:
        parts = levels_in(level)
        if len(parts) == 2 and (share := strong_share(level)) in (0, 1):
            parts = [parts[int(share)]]
        boxed = (*WITH_BOXES, *([] if "one_box" in self.inventory.refusals else ["as_labelled"]))
        return [part in boxed for part in parts]

    def _view(self, experiment: str, tuned_on: str | None) -> View:
        if (experiment, tuned_on) not in self.views:
            settings = self.config.settings(self.dataset, experiment)
            self.views[experiment, tuned_on] = View.of(settings, self.settings, tuned_on)
        return self.views[experiment, tuned_on]

    def _find(self, name: str, fits: Callable[[View], bool], tuned_on: str | None = None) -> View:
        """The view that a file's name stands for. One that a target asked for comes first."""
        for experiment, level in [
            *self.views,
            *((name, tuned_on) for name in ["", *self.config.experiments]),
        ]:
            with suppress(UserError):  # an experiment for another dataset
                if fits(view := self._view(experiment, level)):
                    return view
        raise UserError(f"{self.folder / name} is not needed under this config, so nothing makes it")

    def _receipts(self, view: View, kind: str, shard: str = WHOLE) -> list[str]:
        step = view.makers[kind]
        shards = [WHOLE] if STEPS[step].imports else self.shards if shard == WHOLE else [shard]
        return self._paths(*(f"jobs/{step}-{one}{view.variants[kind]}.done" for one in shards))

    def _after(self, job: Job, view: View, kind: str) -> Inputs:
        """Those of a job that needs all the videos' caches of this kind."""
        job = replace(job, after=self._receipts(view, kind))
        return {"request": self._request(job), kind: job.after}

    def _paths(self, *names: str) -> list[str]:
        return [f"{self.folder}/{name}" for name in names]

    def _job(self, step: str, part: str, settings: dict[str, Any], **more: Any) -> Job:
        return Job(step, STEPS[step].version, self.dataset, part, settings, **more)

    def _request(self, job: Job) -> str:
        if self.leads and job.request not in self.stale:
            self.jobs.append(job)
            self.stale[job.request] = not self._stands(job)
            if self.stale[job.request]:
                if job.request.exists():
                    self.replaced[job.request] = job.request.read_bytes(), job.request.stat().st_mtime_ns
                # With the time in it, the file differs even to a Snakemake that compares checksums.
                write_json(job.request, {"job": vars(job), "requested": time.time()})
        return str(job.request)

    def _stands(self, job: Job) -> bool:
        results = receipts.outputs(job)
        for path in results:
            if path.suffix == ".h5":
                from actloc.store import refuse_if_newer

                refuse_if_newer(path)  # now, for Snakemake deletes a job's outputs before it starts
        files = [path for path in (job.request, job.receipt, *results) if path.exists()]
        # From a machine whose clock was ahead. To Snakemake, no request would ever be newer.
        ahead = [path for path in files if path.stat().st_mtime_ns > self.began]
        for path in ahead:
            os.utime(path, ns=(self.began - MINUTE,) * 2)
        return not ahead and job.receipt in files and receipts.stands(job, self._video_state(job))

    def _video_state(self, job: Job) -> str:
        if not STEPS[job.step].cache:
            return ""
        if (shard := job.part.partition("+")[0]) not in self.video_states:
            self.video_states[shard] = job.video_state()
        return self.video_states[shard]


def _check_pixels(view: View, step: str) -> None:
    looks = step in ("detect", "features", "footage") or (
        step == "link" and view.settings.subjects != WHOLE_FRAME
    )
    if looks and view.makers["timelines"] != "decode":
        raise UserError(
            f"`videos` is the list {view.settings.videos}, but the step {step} looks at pixels. Give the "
            "folder of the videos, or both `imported.tracks` and `imported.features`."
        )


def _imported_state(view: View, kind: str) -> str:
    source = Path(view.settings.videos if kind == "timelines" else getattr(view.settings.imported, kind))
    if not (unbarred(source).is_dir() if kind == "features" else source.is_file()):
        raise UserError(
            f"`imported.{kind}`: there is no {'folder' if kind == 'features' else 'file'} {source}"
        )
    _refuse_among_results(source)
    return sizes_and_dates(sorted(source.rglob("[!.]*.h5")) if source.is_dir() else [source])


def _refuse_among_results(source: Path, dataset: str = "") -> None:
    if source.resolve().is_relative_to(results_folder(dataset).resolve()):
        raise UserError(f"{source}: is under results/, where a run may overwrite it. Copy it elsewhere.")
