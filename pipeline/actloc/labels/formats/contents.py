"""Opening an export: plain, gzipped, or a workbook."""

import csv
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actloc.errors import UserError
from actloc.labels.limits import check_file, check_workbook, open_bytes

SEPARATORS = "\t,;"
HEAD = 2**16  # as much of a file's beginning as tells its kind


def load_json(path: Path) -> Any:
    check_file(path, "JSON")
    try:
        with open_bytes(path) as file:
            return json.load(file)
    except json.JSONDecodeError as error:
        raise UserError(f"is not whole JSON: {error}") from error


def sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name and rows of text. A text file is one sheet without a name."""
    if zipfile.is_zipfile(path):
        yield from _workbook(path)
        return
    check_file(path, "table")
    with path.open(encoding="utf-8-sig", newline="") as file:
        first = file.read(HEAD)
        file.seek(0)
        rows = csv.reader(file, delimiter=max(SEPARATORS, key=lambda mark: _cells(first, mark)))
        yield "", ([cell.strip() for cell in row] for row in rows)


def _cells(lines: str, separator: str) -> int:
    return sum(map(len, csv.reader(lines.splitlines(), delimiter=separator)))


def _workbook(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    from openpyxl import load_workbook  # slow to import

    check_workbook(path)
    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record them wrongly
            rows = sheet.iter_rows(values_only=True)
            yield sheet.title, (["" if cell is None else str(cell).strip() for cell in row] for row in rows)
