import os
import sys

import typer

from actloc.cli import app


@app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def run(context: typer.Context) -> None:
    """Run the workflow here, writing ./results. Takes Snakemake's arguments, and `--profile slurm`."""
    from actloc.config import workflow_folder

    folder = workflow_folder()
    words = ["--snakefile", str(folder / "Snakefile")]
    for word in context.args:
        words += word.split("=", 1) if word.startswith("--profile=") else [word]
        if words[-2:] == ["--profile", "slurm"]:
            words[-1] = str(folder / "profiles" / "slurm")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *words])
