"""Whatever a step skips or mends is counted and named, in its log and in map.json."""

from collections.abc import Mapping
from typing import Any

from actloc.errors import name_some
from actloc.progress import say
from actloc.workflow.jobs import Job


def report(job: Job, skipped: Mapping[str, list[str]]) -> dict[str, Any]:
    for what, names in skipped.items():
        if names:
            say(
                f"{job.step} {job.dataset} {job.part}".strip()
                + f": {what}: {len(names)} ({name_some(names, 2)})"
            )
            print(*names, sep="\n")
    return {what: {"count": len(names), "names": names} for what, names in skipped.items()}
