import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from actloc import progress
from actloc.cli import app
from actloc.errors import UserError


@app.command()
def step(
    request: Annotated[Path, typer.Argument(exists=True, help="A file under results/{dataset}/jobs/.")],
    threads: int = 1,
    device: str = "auto",
    log: Annotated[Path | None, typer.Option(help="Send all but progress to this file.")] = None,
) -> None:
    """Do one job of the workflow. The first line of each job's log is this command."""
    from actloc.steps import Machine
    from actloc.steps.runner import perform
    from actloc.workflow.jobs import Job
    from actloc.workflow.locks import lock_job
    from actloc.workflow.receipts import DAMAGED, FINISHED

    if log:
        _send_output_to(log)
        print(shlex.join(["actloc", "step", str(request), f"--threads={threads}", f"--device={device}"]))
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(threads)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Ctrl-C would otherwise wait for the videos in flight, and a killed job leaves nothing half done.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        job = Job.read(request)
        job.request.stat()
    except DAMAGED as error:
        raise UserError(f"{request}: is not a request of the workflow in this folder") from error
    with lock_job(job.folder):
        perform(job, Machine(threads, device))
    print(FINISHED)


def _send_output_to(log: Path) -> None:
    """By file descriptor, to catch what compiled libraries print too."""
    progress.consoles.append(os.fdopen(os.dup(2), "w", errors="replace"))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout = sys.stderr
