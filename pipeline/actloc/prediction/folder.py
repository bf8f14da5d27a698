"""The folder that results go to. It may be full of the user's files, and none of those is replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from actloc.errors import UserError
from actloc.files import PARTIAL, atomic, sha256
from actloc.workflow.locks import lock_run

WORK = ".actloc"


@dataclass(frozen=True)
class Output:
    folder: Path

    @property
    def work(self) -> Path:
        """Laid out as a dataset's results are."""
        return self.folder / WORK

    def overlay(self, video: str) -> Path:
        return self.folder / "overlays" / f"{video}.mp4"

    def check_free(self, name: str) -> None:
        path = self.folder / name
        if path.is_symlink() or (path.exists() and not (path.is_file() and self._mark(path).exists())):
            raise UserError(
                f"{path}: is in the way: actloc did not write it, or it has been edited since. "
                "Move it, or give another --out."
            )

    @contextmanager
    def table(self, name: str) -> Iterator[TextIO]:
        with atomic(self.folder / name) as partial:
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield file
            self.check_free(name)
            self._mark(partial).touch()

    def _mark(self, file: Path) -> Path:
        """It exists if we wrote a table with this content."""
        return self.work / "written" / sha256(file)


@contextmanager
def claim(folder: Path) -> Iterator[Output]:
    """For this run alone, however it ends, and cleared of what a killed run left half written."""
    output = Output(folder)
    try:
        (output.work / "written").mkdir(parents=True, exist_ok=True)
        lock = lock_run(folder, f"{WORK}/lock")
    except OSError as error:
        raise UserError(f"{folder}: cannot be written to ({error.strerror})") from error
    with lock:
        ours = f".{'[0-9a-f]' * 32}{PARTIAL}"
        for leftover in [*folder.glob(ours), *output.work.rglob(ours), *folder.glob(f"overlays/**/{ours}")]:
            leftover.unlink()
        yield output
