"""HDF5 files that explain themselves to someone with only h5py, and in which no damage goes unnoticed."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from actloc import __version__
from actloc.errors import UserError
from actloc.files import atomic, sizes_and_dates

FORMAT_VERSION = 2
# A file begins with a checksum of the rest, in the "user block" that HDF5's readers skip.
SEAL, SEAL_LENGTH = b"actloc sha256 ", 512
UNREADABLE = (OSError, RuntimeError, KeyError, ValueError, TypeError)  # what h5py makes of damage


class Unreadable(UserError):
    """Absent, damaged, or not HDF5."""


@contextmanager
def create(path: Path, kind: str, made_by: Mapping[str, Any]) -> Iterator[h5py.File]:
    """A new file, in place only once it is whole. `made_by` becomes attributes; mappings as JSON text."""
    with atomic(path) as partial:
        with _Disk(partial, "w+") as disk, h5py.File(disk, "w", userblock_size=SEAL_LENGTH) as file:
            file.attrs.update(kind=kind, format_version=FORMAT_VERSION, actloc_version=__version__)
            for name, value in made_by.items():
                text = isinstance(value, Mapping)
                file.attrs[name] = json.dumps(value, ensure_ascii=False) if text else value
            yield file
        with partial.open("r+b") as written:
            seal = _seal(written)
            written.seek(0)
            written.write(seal)


class _Disk(io.FileIO):
    """Keeps a failed write from HDF5, which may ignore it or crash, and raises it on closing."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        try:
            while left and not self.failure:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = error
        return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure:
            raise self.failure


def _seal(file: Any) -> bytes:
    file.seek(SEAL_LENGTH)
    return SEAL + hashlib.file_digest(file, "sha256").hexdigest().encode()


def put(group: h5py.Group, name: str, values: Any, description: str, **attributes: Any) -> None:
    """Store an array, or a list of strings, with what it means."""
    array = np.asarray(values)
    if array.dtype.kind in "UO":
        array = array.astype(h5py.string_dtype())
    group.create_dataset(name, data=array).attrs.update(description=description, **attributes)


@contextmanager
def read(path: Path, kind: str | None = None) -> Iterator[h5py.File]:
    with ExitStack() as stack:
        try:
            # Files are replaced, never changed, so a reader needs no lock.
            file = stack.enter_context(h5py.File(path, "r", locking=False))
            if (version := int(file.attrs.get("format_version", 0))) > FORMAT_VERSION:
                raise UserError(
                    f"{path}: has format version {version}, and this actloc reads up to "
                    f"{FORMAT_VERSION}. Upgrade actloc."
                )
            _check_seal(path.absolute(), sizes_and_dates([path]))
        except UNREADABLE as error:
            if path.suffix == ".h5":
                with suppress(OSError):  # a failing disk changes no date, and the next run goes by dates
                    path.chmod(path.stat().st_mode)
            raise Unreadable(f"{path}: cannot be read as HDF5 ({error})") from error
        if kind and file.attrs.get("kind") != kind:
            raise UserError(f"{path}: is not one of actloc's {kind} files")
        yield file


@lru_cache(64)  # a long video's features are opened again for each few rows
def _check_seal(path: Path, _state: str) -> None:
    """Other programs' files have none, nor have our older ones."""
    with path.open("rb") as file:
        head = file.read(SEAL_LENGTH)
        if head.startswith(SEAL) and not head.startswith(_seal(file)):
            raise ValueError("it is damaged or edited. `actloc run` makes its own files anew")


def stamp_of(path: Path) -> str | None:
    """The fingerprint of all that made a cache; None if the file is missing or damaged."""
    with suppress(Unreadable, *UNREADABLE), read(path) as file:
        return file.attrs.get("stamp")
    return None


def refuse_if_newer(path: Path) -> None:
    """For a file that is about to be replaced."""
    with suppress(Unreadable), read(path):
        pass


def describe(path: Path) -> str:
    with read(path) as file:
        lines = [f"{name}: {value}" for name, value in sorted(file.attrs.items())]
        for name, array in file.items():
            if isinstance(array, h5py.Dataset):
                kind = "text" if h5py.check_string_dtype(array.dtype) else array.dtype
                lines += ["", f"{name}: {kind} {array.shape}"]
                lines += [f"  {key}: {value}" for key, value in array.attrs.items()]
    return "\n".join(lines)
