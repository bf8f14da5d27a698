import os
import sys
from argparse import ArgumentParser
from pathlib import Path

import typer

from actloc.cli import app


@app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def run(context: typer.Context) -> None:
    """Run the workflow here, writing ./results. Takes Snakemake's arguments, and `--profile slurm`."""
    from actloc import config
    from actloc.config_file import read_config

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", action="extend", type=Path, default=[])
    for file in parser.parse_known_args(context.args)[0].configfile:
        read_config(file)  # first, as Snakemake would write out its aliases, however many
    folder = config.workflow_folder()
    # Named, as Snakemake would prefer a user's folder called `default`.
    words = ["--workflow-profile", str(folder / "profiles/default"), "--snakefile", str(folder / "Snakefile")]
    for word in context.args:
        words += word.split("=", 1) if word.startswith("--profile=") else [word]
        if words[-2:] == ["--profile", "slurm"]:
            words[-1] = str(folder / "profiles" / "slurm")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *words])
