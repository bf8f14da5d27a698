"""The cells of an .xlsx file."""

import datetime
import re
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from actloc.errors import UserError
from actloc.labels import columns, limits
from actloc.labels.headings import HEADER_WITHIN, Grid, column_of, is_header, likeness, no_header
from actloc.labels.mistakes import Mistakes

Sheet = dict[int, dict[int, Any]]  # the cells that hold something, by row number and position


def read_workbook(path: Path, mistakes: Mistakes) -> Grid:
    """The one visible sheet that has the header."""
    book = _load(path, data_only=False)
    sheets = {sheet.title: _filled(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    headers = {title: _likeliest_header(sheet) for title, sheet in sheets.items() if sheet}
    tables = [
        title for title, (row, header) in headers.items() if is_header(header) and max(sheets[title]) > row
    ]
    if len(tables) > 1:
        raise UserError(f"{path}: has labels on several sheets ({', '.join(tables)}). Put them all on one.")
    title = tables[0] if tables else max(headers, key=lambda title: likeness(headers[title][1]), default="")
    header_row, header = headers.get(title, (0, []))
    if not likeness(header):
        raise UserError(f"{path}: {no_header(header)}")

    names = {position: name for position, heading in enumerate(header) if (name := column_of(heading))}
    below = {
        (row, position): cell
        for row, cells in sorted(sheets[title].items())
        for position, cell in cells.items()
        if row > header_row and position in names
    }
    if formulas := {place: cell for place, cell in below.items() if cell.data_type == "f"}:
        below |= _results(formulas, _load(path, data_only=True)[title], mistakes)
    values: dict[int, dict[int, str | float]] = defaultdict(dict)
    clocks: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, position), cell in below.items():
        if names[position] in columns.SECONDS and (seconds := _seconds(cell.value)) is not None:
            values[row][position], clocks[position][row] = seconds, cell.number_format
        elif names[position] in columns.NUMBERS and type(cell.value) in (int, float):
            values[row][position] = float(cell.value)
        else:
            values[row][position] = _text(cell)
    cells = pd.DataFrame(list(values.values()), list(values), list(names), dtype=object)
    return Grid(header, header_row, cells, clocks=dict(clocks))


def _load(path: Path, data_only: bool) -> Any:
    try:
        limits.check_workbook(path)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it leaves out
            return openpyxl.load_workbook(path, data_only=data_only, keep_links=False)
    except limits.TooLarge as error:
        raise UserError(f"{path}: {error}.") from error
    except Exception as error:  # a damaged file can fail the library in any way at all
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: cannot be read as a workbook ({cause}). Save it as .xlsx again.") from error


def _filled(sheet: Any) -> Sheet:
    """A merged cell's value stands in each of its rows."""
    filled: Sheet = defaultdict(dict)
    # The public iterators make every cell up to the last styled one, which may be in row 1,048,576.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            filled[row][column - 1] = cell
    for merged in sheet.merged_cells.ranges:
        if cell := filled.get(merged.min_row, {}).get(merged.min_col - 1):
            for row in range(merged.min_row, merged.max_row + 1):
                filled[row][merged.min_col - 1] = cell
    return dict(filled)


def _likeliest_header(sheet: Sheet) -> tuple[int, list[str]]:
    rows = [
        (row, [_text(sheet[row][i]) if i in sheet[row] else "" for i in range(max(sheet[row]) + 1)])
        for row in sorted(sheet)[:HEADER_WITHIN]
    ]
    return max(rows, key=lambda row: likeness(row[1]))


def _results(
    formulas: dict[tuple[int, int], Any], saved: Any, mistakes: Mistakes
) -> dict[tuple[int, int], Any]:
    """What the spreadsheet last worked out. A script that writes a formula saves no result."""
    results = {place: saved[cell.coordinate] for place, cell in formulas.items()}
    if rows := [row for (row, _), cell in results.items() if cell.value is None and cell.data_type == "n"]:
        mistakes.add("a formula has no saved result. Open the file in a spreadsheet and save it.", rows, True)
    return results


def _seconds(value: Any) -> float | None:
    """Of a time cell. One of 24 hours or more is a day in January 1900, unless it is shown as a duration."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    elif isinstance(value, datetime.datetime) and (value.year, value.month) == (1900, 1):
        value -= datetime.datetime(1899, 12, 31)
    return value.total_seconds() if isinstance(value, datetime.timedelta) else None


def _text(cell: Any) -> str:
    """As it was most likely typed."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and value % 1 == 0:
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value)
