"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import json
import os
import shlex
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from actloc import __version__, progress
from actloc.errors import ERROR_PREFIX, UserError

app = typer.Typer(
    help=f"actloc {__version__}: learn to find actions in video from whatever labels you can afford.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def run(context: typer.Context) -> None:
    """Run the workflow here, writing ./results. Takes Snakemake's arguments."""
    from actloc.config import workflow_folder

    snakefile = str(workflow_folder() / "Snakefile")
    os.execv(
        sys.executable, [sys.executable, "-P", "-m", "snakemake", "--snakefile", snakefile, *context.args]
    )


@app.command()
def evaluate(
    truth: Annotated[
        Path, typer.Argument(help="A label table. If it has a split column, its test rows count.")
    ],
    detections: Annotated[Path, typer.Argument(help="A label table with a score column.")],
    iou: Annotated[list[float] | None, typer.Option(min=0.01, max=1, help="Repeat it for more.")] = None,
    timelines: Annotated[
        Path | None, typer.Option(help="A results/{dataset}/timelines folder, for tables in seconds.")
    ] = None,
) -> None:
    """Score anyone's detections, and print what map.json holds."""
    from actloc.steps.evaluate import evaluate_files

    print(json.dumps(evaluate_files(truth, detections, iou, timelines), indent=1, ensure_ascii=False))


@app.command()
def inspect(file: Annotated[Path, typer.Argument(help="Any HDF5 file under results/.")]) -> None:
    """Show what an HDF5 file holds and how it was made."""
    from actloc.store import describe

    print(describe(file))


@app.command()
def scores(map_files: Annotated[list[Path], typer.Argument(exists=True, help="map.json files.")]) -> None:
    """Print the scores of some levels side by side."""
    from actloc.workflow.summary import summarise

    print(summarise(map_files))


@app.command()
def step(
    request: Annotated[Path, typer.Argument(exists=True, help="A file under results/{dataset}/jobs/.")],
    threads: int = 1,
    device: str = "auto",
    log: Annotated[Path | None, typer.Option(help="Send all but progress to this file.")] = None,
) -> None:
    """Do one job of the workflow. The first line of each job's log is this command."""
    from actloc.steps import Machine
    from actloc.workflow.jobs import Job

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
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{request}: is not a request of the workflow in this folder") from error
    import_module(f"actloc.steps.{job.step}").run(job, Machine(threads, device))


def _send_output_to(log: Path) -> None:
    """By file descriptor, to catch what compiled libraries print too."""
    progress.consoles.append(os.fdopen(os.dup(2), "w", errors="replace"))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout = sys.stderr


def main() -> None:
    try:
        app(prog_name="actloc")
    except UserError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        sys.exit(2)
