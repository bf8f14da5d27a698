"""Writing files so that none ever looks whole before it is, and fingerprinting them."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, renamed to it on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        with suppress(AttributeError):  # PyAV's errors cannot be changed
            error.filename = error.filename or str(path)
        raise
    finally:
        with suppress(OSError):  # it must not hide why the writing failed
            partial.unlink()


def unbarred(path: Path) -> Path:
    """`path`, unless the user may not look at it. To `exists` and its kin, such a path is simply absent."""
    try:
        path.stat()
    except PermissionError:
        raise
    except OSError, ValueError:
        pass
    return path


def remove_partial_files(folder: Path) -> None:
    """What killed jobs left half written."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if name.startswith(".") and name.endswith(PARTIAL):
                Path(parent, name).unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(value: Any) -> str:
    """A fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sizes_and_dates(paths: Iterable[str | Path]) -> str:
    """A quick fingerprint that changes whenever one of these files is written, replaced or deleted."""
    states: list[tuple[int, int, int] | None] = []
    for path in paths:
        try:
            state = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
            states.append((state.st_size, state.st_mtime_ns, state.st_ctime_ns))
        except OSError:
            states.append(None)
    return digest(states)
