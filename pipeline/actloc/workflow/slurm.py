"""Stopping the Slurm jobs that a killed run left behind."""

import shutil
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

from actloc.progress import say

LOGS = Path(".snakemake", "slurm_logs")  # there once this folder has submitted a job
PATIENCE = 120  # seconds for cancelled jobs to end


def cancel_orphans(locked: Collection[str], datasets: Collection[str]) -> None:
    """This run has `locked` some of the `datasets`, so any job on those belongs to a run that is gone.

    Left alone, it would overwrite this run's results, perhaps from older settings.
    """
    if not (LOGS.is_dir() and shutil.which("squeue")):
        return

    def orphans() -> list[str]:
        return [job for job, wildcards in _jobs_here() if _dataset(wildcards, datasets) in locked]

    if left := orphans():
        say(f"Cancelling the Slurm jobs of an earlier run: {' '.join(left)}")
        subprocess.run(["scancel", *left])
        deadline = time.monotonic() + PATIENCE
        while orphans() and time.monotonic() < deadline:
            time.sleep(2)


def _jobs_here() -> list[tuple[str, str]]:
    """The id and the wildcards of each that the executor plugin submitted from this folder."""
    listed = subprocess.run(
        ["squeue", "--me", "--noheader", "--format=%i|%k|%Z"], stdout=subprocess.PIPE, text=True
    )
    rows = [line.split("|", 2) for line in listed.stdout.splitlines()]
    return [(row[0], row[1].partition("_wildcards_")[2]) for row in rows if row[2:] == [str(Path.cwd())]]


def _dataset(wildcards: str, datasets: Collection[str]) -> str:
    """It is the first wildcard, but underscores both join them and occur in names."""
    return max((name for name in datasets if f"{wildcards}_".startswith(f"{name}_")), key=len, default="")
