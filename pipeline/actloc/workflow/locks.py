"""Keeping runs out of each other's way, with locks that end with their process, however it ends."""

import fcntl
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from actloc.errors import UserError
from actloc.progress import say


def lock_run(folder: Path, name: str = "jobs/lock") -> IO[str]:
    """The folder is this process's for as long as the file stays open."""
    if not (lock := _take(folder / name, fcntl.LOCK_EX | fcntl.LOCK_NB)):
        raise UserError(f"another run is working in {folder}. Wait for it to end, or stop it.")
    return lock


@contextmanager
def lock_job(folder: Path) -> Iterator[None]:
    """Held by every job. On a cluster whose nodes have no locks, a job works without."""
    lock = None
    with suppress(UserError):
        lock = _take(folder / "jobs" / "working", fcntl.LOCK_SH)
    with lock or nullcontext():
        yield


def wait_for_jobs(folder: Path) -> IO[str]:
    """Jobs outlive a Snakemake that is killed, and what they finish counts. None starts until it closes."""
    working, waiting = folder / "jobs" / "working", fcntl.LOCK_EX | fcntl.LOCK_NB
    with ExitStack() as stack:
        while not (lock := _take(working, waiting)):
            # Snakemake plans under asyncio, which would put Ctrl-C off until the wait is over.
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
            say(
                f"Jobs of an earlier run are still working in {folder}. Waiting for them to end, or be "
                "stopped. `squeue --me` lists them on a cluster, and `pgrep -fl 'actloc step'` here."
            )
            waiting = fcntl.LOCK_EX
    return lock


def _take(path: Path, how: int) -> IO[str] | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("w+")  # over NFS, a shared lock needs reading and an exclusive one writing
    try:
        fcntl.flock(file, how)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            return None
        raise UserError(
            f"{path}: cannot be locked ({error.strerror}). Work on a file system that has `flock`."
        ) from error
    return file
