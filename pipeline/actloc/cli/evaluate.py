import json
from pathlib import Path
from typing import Annotated

import typer

from actloc.cli import app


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
    partial: Annotated[
        bool, typer.Option("--partial", help="Only some occurrences are marked: unmarked time is not judged.")
    ] = False,
) -> None:
    """Score anyone's detections, and print what map.json holds."""
    from actloc.steps.scoring import evaluate_files

    scores = evaluate_files(truth, detections, iou, timelines, partial)
    print(json.dumps(scores, indent=1, ensure_ascii=False))
