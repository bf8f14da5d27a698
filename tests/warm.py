"""Running actloc, and each job of its workflow, as a fork of a process that has imported everything.

A small job spends nearly all of its time importing. Only that is saved: the rules, their commands and the
steps are the real ones.
"""

import atexit
import multiprocessing
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from types import SimpleNamespace

from actloc import steps
from actloc.cli import main

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *("snakemake.cli", "snakemake.workflow", "snakemake.shell", "actloc.workflow.wiring", "actloc.cli"),
        *(f"actloc.steps.{step.name}" for step in pkgutil.iter_modules(steps.__path__)),
        *("actloc.video.decode", "actloc.detection.detector", "actloc.features.xclip", "timm"),
        *("transformers.models.detr.modeling_detr", "transformers.models.detr.image_processing_detr"),
    ]
)


def actloc(folder, arguments, setup=()):
    """Standard output and error come together."""
    with tempfile.NamedTemporaryFile("r") as output:
        process = start(folder, arguments, output.name, setup)
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, Path(output.name).read_text())


def start(folder, arguments, output=os.devnull, setup=()):
    """In a process group of its own, which first calls each function in `setup`."""
    process = SERVER.Process(target=_run, args=(folder, [*map(str, arguments)], output, setup))
    process.start()
    return process


def _run(folder, arguments, output, setup):
    os.setsid()
    for function in setup:
        function()
    os.chdir(folder)
    with Path(output).open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.execv = _snakemake  # how `actloc run` hands over
    sys.argv = ["actloc", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()


def _snakemake(_, command):
    import snakemake.cli

    sys.modules["snakemake.shell"].sp = SimpleNamespace(**vars(subprocess) | {"Popen": _Job})
    sys.argv = command[command.index("snakemake") :]
    snakemake.cli.main()


class _Job:
    forking = threading.Lock()  # filelock refuses a fork while another thread is in one

    def __init__(self, command, **_):
        words = shlex.split(command)
        with self.forking:
            self.pid = os.fork()
        if not self.pid:
            _close_inherited_files()
            sys.argv, status = words[words.index("actloc") :], 1
            try:
                main()
            except SystemExit as end:
                status = end.code
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stderr.flush()
                os._exit(status)

    def wait(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _close_inherited_files():
    """As a real job does not hold Snakemake's lock. Their numbers stay taken, for Python still has them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        if number > 2:
            os.dup2(nothing, number)
