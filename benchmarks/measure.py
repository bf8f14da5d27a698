"""What a command or a function costs in a fresh process, and a Markdown table to say it in."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, user and system, of the process and of the children that it waited for
    memory: float  # peak resident MB of the largest of those processes
    result: Any = None  # what the command printed, or the function returned


def command(*words: object, cwd: os.PathLike | None = None, env: Mapping[str, str] | None = None) -> Cost:
    """Runs a command, start-up included. `env` adds to the environment. A failure ends the benchmark."""
    # A child inherits its parent's peak memory, so this file, run as a small script, starts it.
    launcher = [sys.executable, "-I", __file__, *map(str, words)]
    done = subprocess.run(
        launcher, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stdout}{done.stderr}")
    printed, _, figures = done.stdout.rstrip().rpartition("\n")
    wall, cpu, memory = map(float, figures.split())
    return Cost(wall, cpu, memory, printed)


def function(work: Callable[..., Any], *arguments: Any) -> Cost:
    """Calls a top-level function. Its module's imports count towards the memory, but not the time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_call, work, *arguments).result()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as it is there, with floats rounded."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"
    return str(value)


def _call(work: Callable[..., Any], *arguments: Any) -> Cost:
    began, before = time.perf_counter(), sum(os.times()[:4])
    result = work(*arguments)
    wall, cpu = time.perf_counter() - began, sum(os.times()[:4]) - before
    return Cost(wall, cpu, max(_peak(resource.RUSAGE_SELF), _peak(resource.RUSAGE_CHILDREN)), result)


def _peak(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    cost = _call(subprocess.call, sys.argv[1:])
    print(f"\n{cost.wall} {cost.cpu} {_peak(resource.RUSAGE_CHILDREN)}")
    sys.exit(cost.result)
