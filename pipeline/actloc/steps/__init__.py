"""The workflow's steps: each reads files, calls the package's functions and writes files.

`actloc.steps.<name>.run(job, machine)` does the step of that name, so a step imports only what it uses.
"""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    """What a job may use. Unlike its settings, this does not change its result."""

    threads: int = 1
    device: str = "auto"


def usable_cores() -> int:
    """A cluster's job may have fewer than its machine."""
    return os.process_cpu_count() or 1
