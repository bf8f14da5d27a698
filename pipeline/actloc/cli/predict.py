import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from actloc.cli import app
from actloc.errors import UserError


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(readable=False, help="A results/{dataset}/{level}/model.h5.")],
    videos: Annotated[
        list[Path],
        typer.Argument(readable=False, help="Videos, folders of them, or folders of numbered images."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for events.csv, summary.csv and tubes.csv.")],
    overlay: Annotated[bool, typer.Option("--overlay", help="Also draw the events on the videos.")] = False,
    min_score: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The score from which a tube is an event. By default, confident ones."
        ),
    ] = None,
    max_tracks: Annotated[
        int | None,
        typer.Option(min=1, help="How many subjects to follow at once. By default, as in training."),
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="All of them if not given.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:1.")] = "auto",
    backbone: Annotated[
        str | None, typer.Option(help="The module:callable that the model names, if you trust it to run.")
    ] = None,
) -> None:
    """Find a model's actions in new videos. After an interruption, the same command carries on."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Ctrl-C would otherwise wait for the videos in flight, and a killed run leaves nothing half done.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from actloc.prediction import run
    from actloc.report.words import counted
    from actloc.tubes import CONFIDENT

    found = run.predict(
        model,
        videos,
        out,
        overlay=overlay,
        min_score=CONFIDENT if min_score is None else min_score,
        cores=cores,
        device=device,
        backbone=backbone,
        max_tracks=max_tracks,
    )
    by_class = found.summary.groupby("label", sort=False)[["count", "total_seconds"]].sum()
    for label, count, seconds in by_class.itertuples():
        print(f"{label}: {count} ({seconds:.1f} s)")
    events, read = counted(len(found.events), "event"), counted(found.summary.video.nunique(), "video")
    print(f"{events} in {read}: {out / 'events.csv'}")
    if len(found.problems):
        raise UserError(
            f"{counted(len(found.problems), 'video')} could not be read in full: see {out / 'problems.csv'}"
        )
