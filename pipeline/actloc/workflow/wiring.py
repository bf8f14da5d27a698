"""The rules' input functions and the run's closing words."""

import atexit
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actloc import config
from actloc.errors import ERROR_PREFIX, UserError, disk_errors
from actloc.labels.names import check_level
from actloc.workflow import postmortem
from actloc.workflow.plan import WHOLE, Inputs, Plan
from actloc.workflow.summary import summarise

BENCHMARKS = ("daly", "ucf101_24", "jhmdb")
DEMO_LEVELS = ("video_level", "temporal_point", "full")

InputFunction = Callable[[Any], Any]


class Wiring:
    def __init__(self, overrides: Mapping[str, Any], leads: bool, files: Iterable[Path] = ()) -> None:
        """`overrides` is what --config says, and `files` are those of --configfile."""
        with _messages():
            self.config = config.for_run(files, overrides)
        self.leads = leads
        self.plans: dict[str, Plan] = {}
        self.scores: dict[Path, Path] = {}  # each map.json that was asked for, and its request
        self.reports: dict[Path, Path] = {}
        self.started = self.ended = False
        atexit.register(self._leave)
        logging.raiseExceptions = False  # on a full disk, each line of Snakemake's log would be a traceback

    def default_targets(self, _: Any) -> list[str]:
        """A report on each of the user's own datasets; without any, the demo."""
        own = [
            name
            for name, entry in self.config.datasets.items()
            if name != "demo" and (name not in BENCHMARKS or entry["videos"] != f"data/{name}/videos")
        ]
        targets = [f"results/{name}/report.html" for name in own]
        return targets or [f"results/demo/{level}/map.json" for level in DEMO_LEVELS]

    def shard(self, step: str) -> InputFunction:
        return self._ask(lambda plan, job: plan.shard_inputs(step, job.shard, job.get("variant", "")))

    def imported(self) -> InputFunction:
        return self._ask(lambda plan, job: plan.shard_inputs(f"import_{job.kind}", WHOLE, job.variant))

    def model_request(self) -> InputFunction:
        return self._ask(lambda plan, job: plan.model_request(job.role + job.variant))

    def truth(self) -> InputFunction:
        return self._ask(lambda plan, _: plan.truth_inputs())

    def recall(self) -> InputFunction:
        return self._ask(lambda plan, job: plan.recall_inputs(job.variant))

    def tune(self) -> InputFunction:
        return self._ask(lambda plan, job: plan.tune_inputs(job.level))

    def level(self, step: str) -> InputFunction:
        def inputs(plan: Plan, job: Any) -> Inputs:
            found = plan.level_inputs(step, job.level)
            if step == "evaluate":
                self.scores[plan.folder / job.level / "map.json"] = Path(str(found["request"]))
            return found

        return self._ask(inputs)

    def report(self) -> InputFunction:
        def inputs(plan: Plan, _: Any) -> Inputs:
            found = plan.report_inputs()
            self.reports[plan.folder / "report.html"] = Path(str(found["request"]))
            return found

        return self._ask(inputs)

    def two_stream(self, step: str) -> InputFunction:
        return self._ask(lambda plan, job: plan.two_stream_inputs(step, job.get("run", "")))

    def start(self, remote: bool) -> None:
        """`remote` jobs may have no network."""
        with _messages():
            for plan in self.plans.values() if remote else []:
                plan.download_recorded_models()
        self.started = True

    def print_scores(self) -> None:
        """Only those that are current: --until and the like stop short of the others."""
        self.ended = True
        for causes in (postmortem.failed_videos, postmortem.spoilt_results):
            if self._tell(causes):
                raise SystemExit(1)
        if current := [path for path, request in self.scores.items() if _is_newer(path, request)]:
            print("\n" + summarise(current), flush=True)
        for path, request in self.reports.items():
            if _is_newer(path, request):
                print(f"\nThe report: {path}", flush=True)

    def print_errors(self) -> None:
        self.ended = True
        self._tell(postmortem.failed_jobs)
        self._tell(postmortem.failed_videos)

    def _tell(self, causes: Callable[[Plan], list[str]]) -> bool:
        messages = dict.fromkeys(message for plan in self.plans.values() for message in causes(plan))
        for message in messages:
            print(f"\n{ERROR_PREFIX}{message}", file=sys.stderr, flush=True)
        return bool(messages)

    def _ask(self, question: Callable[[Plan, Any], Any]) -> InputFunction:
        def answer(wildcards: Any) -> Any:
            with _messages():
                if level := wildcards.get("level"):
                    check_level(level.partition("@")[0])
                return question(self.plan(wildcards.dataset), wildcards)

        return answer

    def plan(self, dataset: str) -> Plan:
        if dataset not in self.plans:
            self.plans[dataset] = Plan(self.config, dataset, self.leads)
        return self.plans[dataset]

    def _leave(self) -> None:
        if not self.started:  # a dry run with other settings must not make finished results look stale
            for plan in self.plans.values():
                plan.withdraw_requests()
        elif not self.ended:  # Snakemake itself failed, as it does on a full disk
            self.print_errors()


def _is_newer(result: Path, request: Path) -> bool:
    return result.exists() and result.stat().st_mtime >= request.stat().st_mtime


@contextmanager
def _messages() -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except UserError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None  # Snakemake would wrap any other exception in a traceback
