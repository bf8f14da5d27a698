"""The largest annotations that are read. Each is checked before the memory is taken."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from xml.parsers import expat

from actloc.errors import UserError

MOST_ROWS = 50_000_000  # a crowd of 50 for 8 hours has 36 million
MOST_COLUMNS = 1000
MOST_CLASSES = 1000  # Kinetics has 700
MB = BLOCK = 10**6
# Unpacked. JSON, pickles and workbooks take many times their size in memory.
MOST_BYTES = {
    "table": 10_000 * MB,
    "XML": 2000 * MB,
    "JSON": 1000 * MB,
    "pickle": 1000 * MB,
    "MATLAB file": 1000 * MB,
    "workbook": 100 * MB,  # some 2 million cells
}
MOST_PACKING, ANY_PACKING_BELOW = 300, 20 * MB  # real files unpack to a few dozen times their size
MOST_MERGED = 1_100_000  # cells of a workbook: a whole column has 1,048,576
LAST_SHEET_ROW = 2**20


class TooLarge(UserError):
    """Its message is the cause alone: the reader says which file."""


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def check_packing(path: Path, unpacked: int) -> None:
    if unpacked > max(MOST_PACKING * path.stat().st_size, ANY_PACKING_BELOW):
        raise TooLarge(f"unpacks to over the limit of {MOST_PACKING} times its size. Store it uncompressed")


def check_bytes(path: Path, unpacked: int, kind: str) -> None:
    check_packing(path, unpacked)
    if unpacked > MOST_BYTES[kind]:
        advice = "" if kind == "table" else ". Give so many labels as a CSV table"
        raise TooLarge(f"is over the limit of {MOST_BYTES[kind] // MB:,} MB for one {kind}, unpacked{advice}")


def check_rows(rows: float) -> None:
    if rows > MOST_ROWS:
        raise TooLarge(f"comes to over the limit of {MOST_ROWS:,} rows. Part it into several datasets")


def check_columns(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TooLarge(f"has over the limit of {MOST_COLUMNS:,} columns. Delete those that are not needed")


def check_file(path: Path, kind: str) -> None:
    """Plain or gzipped. A table's rows are counted too."""
    rows = 0
    for block in _blocks(path, kind):
        if kind == "table":
            rows += (lines := block.count(b"\n") or block.count(b"\r"))
            check_rows(rows)
            if len(block) == BLOCK and not lines:
                raise TooLarge(f"has a line of over the limit of {BLOCK // MB} MB, so it is no table")


def _blocks(path: Path, kind: str) -> Iterator[bytes]:
    check_bytes(path, path.stat().st_size, kind)
    with open_bytes(path) as file:
        while block := file.read(BLOCK):
            check_bytes(path, file.tell(), kind)
            yield block


def check_workbook(path: Path) -> None:
    """openpyxl makes every cell of a range that is merged, linked or commented on, and every row of a gap."""
    from openpyxl.utils import range_boundaries  # slow to import

    merged = 0

    def element(name: str, attributes: dict[str, str]) -> None:
        nonlocal merged
        name = name.rpartition(":")[2]
        if name == "row" and float(attributes.get("r", 0)) > LAST_SHEET_ROW:
            raise TooLarge(f"has a row beyond a sheet's last, {LAST_SHEET_ROW:,}")
        if name in ("mergeCell", "hyperlink", "comment") and ":" in (span := attributes.get("ref", "")):
            left, top, right, bottom = range_boundaries(span)
            merged += max((right or 2**14) - (left or 1) + 1, 0) * max((bottom or 2**20) - (top or 1) + 1, 0)
            if merged > MOST_MERGED:
                raise TooLarge(f"has over the limit of {MOST_MERGED:,} merged cells ({span}). Unmerge them")

    def entity(*_: object) -> None:
        raise TooLarge("declares XML entities, which no spreadsheet writes and are not read")

    with zipfile.ZipFile(path) as archive:
        check_bytes(path, sum(member.file_size for member in archive.infolist()), "workbook")
        for member in archive.infolist():
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.EntityDeclHandler = element, entity
            with archive.open(member) as file, suppress(expat.ExpatError):  # a picture, say
                while block := file.read(BLOCK):
                    parser.Parse(block)
