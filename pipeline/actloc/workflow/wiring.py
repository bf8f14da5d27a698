"""The rules' input functions and the run's closing words."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actloc import config
from actloc.errors import ERROR_PREFIX, UserError
from actloc.labels.names import check_level
from actloc.workflow.plan import Plan
from actloc.workflow.summary import summarise

DEMO_LEVELS = ("video_level", "temporal_point", "full")

InputFunction = Callable[[Any], Any]


class Wiring:
    def __init__(self, user_config: Mapping[str, Any], leads: bool) -> None:
        with _messages():
            self.config = config.load(user_config)
        self.leads = leads
        self.plans: dict[str, Plan] = {}
        self.scores: dict[Path, None] = {}  # the map.json files asked for, in order
        self.began = time.time()

    def default_targets(self) -> list[str]:
        """The user's own datasets as they are labelled; without any, the demo."""
        own = [name for name in self.config.datasets if name not in config.defaults()["datasets"]]
        return [f"results/{name}/as_labelled/map.json" for name in own] or [
            f"results/demo/{level}/map.json" for level in DEMO_LEVELS
        ]

    def shard(self, step: str) -> InputFunction:
        return self._ask(lambda plan, job: plan.shard_inputs(step, job.shard))

    def model_request(self) -> InputFunction:
        return self._ask(lambda plan, job: plan.model_request(job.role))

    def dataset_request(self, step: str) -> InputFunction:
        return self._ask(lambda plan, _: plan.dataset_request(step))

    def level_request(self, step: str) -> InputFunction:
        def request(plan: Plan, job: Any) -> str:
            if step == "evaluate":
                self.scores[plan.folder / job.level / "map.json"] = None
            return plan.level_request(step, job.level)

        return self._ask(request)

    def all_shards(self, step: str) -> InputFunction:
        return self._ask(lambda plan, _: plan.receipts(step))

    def models(self) -> InputFunction:
        return self._ask(lambda plan, _: list(plan.models().values()))

    def setting(self, name: str) -> InputFunction:
        return self._ask(lambda plan, _: getattr(plan.settings, name))

    def tidy(self) -> None:
        for plan in self.plans.values():
            plan.remove_partial_files()

    def print_scores(self) -> None:
        if self.scores:
            print("\n" + summarise(list(self.scores)), flush=True)

    def print_errors(self) -> None:
        """What the failed jobs of this run wrote in their logs, each message once."""
        messages: dict[str, None] = {}
        for plan in self.plans.values():
            for log in [*plan.folder.glob("logs/*.log"), *plan.folder.glob("*/logs/*.log")]:
                if log.stat().st_mtime >= self.began:
                    _, prefix, message = log.read_text("utf-8", "replace").partition(ERROR_PREFIX)
                    messages[prefix + message.strip()] = None
        print("\n".join(["", *filter(None, messages)]), file=sys.stderr)

    def _ask(self, question: Callable[[Plan, Any], Any]) -> InputFunction:
        def answer(wildcards: Any) -> Any:
            with _messages():
                if level := wildcards.get("level"):
                    check_level(level.partition("@")[0])
                if wildcards.dataset not in self.plans:
                    self.plans[wildcards.dataset] = Plan(self.config, wildcards.dataset, self.leads)
                return question(self.plans[wildcards.dataset], wildcards)

        return answer


@contextmanager
def _messages() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None  # Snakemake would wrap any other exception in a traceback
