from pathlib import Path
from typing import Annotated

import typer

from actloc.cli import app
from actloc.errors import UserError
from actloc.files import unbarred


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="Any HDF5 file under results/.")],
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Draw detections or tracks on their video.")
    ] = False,
    video: Annotated[Path | None, typer.Option(help="The video, if it has moved since the run.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The overlay's file: ./NAME.KIND.mp4 if not given.")
    ] = None,
) -> None:
    """Show what a cached file holds and how it was made."""
    if (video or out) and not overlay:
        raise UserError("--video and --out go with --overlay")
    if not unbarred(file).is_file():
        raise UserError(f"{file}: is not a file")
    if overlay:
        from actloc.prediction.inspection import draw_cache

        print(draw_cache(file, video, out))
    else:
        from actloc.store import describe

        print(describe(file))
