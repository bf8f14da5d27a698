"""The command line: a module per command. Each imports what it needs as it runs, so all start quickly."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module

import typer

from actloc import __version__
from actloc.errors import ERROR_PREFIX, UserError, disk_errors

app = typer.Typer(
    help=f"actloc {__version__}: learn to find actions in video from whatever labels you can afford.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    # Searching all that the libraries hold for garbage, as they load and at exit, is a fifth of a start-up.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    for command in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{command.name}")
    try:
        if sys.platform == "win32":
            raise UserError("Windows lacks the POSIX file locks that actloc needs. Run it under WSL.")
        with disk_errors():
            app(prog_name="actloc")
    except UserError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        sys.exit(2)
