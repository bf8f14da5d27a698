"""What each job asks for: threads, memory, time and a GPU.

Snakemake asks again just before it starts a job, when the files that tell its size are there.
"""

import os
from collections.abc import Callable
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from actloc.workflow.costs import THREADS_PER_VIDEO, Cost, cost
from actloc.workflow.jobs import Job
from actloc.workflow.plan import Plan

ON_GPU = ("detect", "features", "tune", "footage", "pretrain", "recognise", "compare")
MEMORY_MARGIN, TIME_MARGIN = 1.5, 3  # other footage, slower processors
SNAKEMAKE_MEGABYTES, START_UP_MINUTES = 400, 10  # it runs twice around a job, perhaps from a slow disk


class Needs:
    """Functions for the rules' `threads` and `resources`. `workflow` is Snakemake's."""

    def __init__(self, plan: Callable[[str], Plan], workflow: Any) -> None:
        self.plan, self.workflow = plan, workflow
        self.job = cache(lambda request: Job.read(Path(request)))
        self.asked: dict[str, Callable[..., Any]] = {"device": self.device, "gpu": self.gpu}
        # Sizing a job reads files, so it is left out where nothing would heed the answer.
        heeded = workflow.resource_settings.nodes or "mem_mb" in workflow.global_resources
        if workflow.is_main_process and heeded:
            self.asked |= {"mem_mb": self.megabytes, "runtime": self.minutes}

    def threads(self, wildcards: Any, input: Any, rulename: str) -> int:
        plan = self.plan(wildcards.dataset)
        if rulename != "link" or len(plan.shards) == 1:
            return plan.settings.threads
        # Linking gains little from more, which other shards can use.
        return min(plan.settings.threads, THREADS_PER_VIDEO * len(self.job(input.request).videos))

    def gpu(self, wildcards: Any, rulename: str) -> int | None:
        return (
            1 if rulename in ON_GPU and self.plan(wildcards.dataset).settings.device[:4] == "cuda" else None
        )

    def device(self, wildcards: Any) -> str:
        """On a cluster, a job keeps to the GPU that it was given, which is always its first."""
        device = self.plan(wildcards.dataset).settings.device
        if not (self.workflow.remote_exec or self.workflow.non_local_exec):
            return device
        if device == "auto" and not os.environ.get("CUDA_VISIBLE_DEVICES"):
            return "cpu"
        return device.partition(":")[0]

    def megabytes(self, wildcards: Any, input: Any, rulename: str, threads: int, attempt: int) -> int:
        need = self._cost(wildcards, input, rulename, threads)
        return 100 * ceil((SNAKEMAKE_MEGABYTES + MEMORY_MARGIN * need.megabytes) / 100) * 2 ** (attempt - 1)

    def minutes(self, wildcards: Any, input: Any, rulename: str, threads: int, attempt: int) -> int:
        need = self._cost(wildcards, input, rulename, threads)
        return ceil(START_UP_MINUTES + TIME_MARGIN * need.seconds / 60) * 2 ** (attempt - 1)

    def _cost(self, wildcards: Any, input: Any, rulename: str, threads: int) -> Cost:
        job, inventory = self.job(input.request), self.plan(wildcards.dataset).inventory
        return cost(job, inventory, threads, on_gpu=bool(self.gpu(wildcards, rulename)))
