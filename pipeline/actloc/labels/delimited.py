"""The cells of a CSV or TSV file."""

import csv
import gzip
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from actloc.errors import UserError
from actloc.labels import columns, limits
from actloc.labels.compact import stack, subset
from actloc.labels.headings import HEADER_WITHIN, Grid, column_of, likeness, no_header
from actloc.labels.mistakes import Mistakes

SEPARATORS = ",;\t|"
CELLS_AT_ONCE = 1 << 20
TOO_LONG = "has more cells than the header. Put quotes around cells that hold the separator."


def read_delimited(path: Path, mistakes: Mistakes) -> Grid:
    try:
        limits.check_file(path, "table")
        header_row, separator, header = _find_header(path)
        limits.check_columns(len(header))
        cells = _read_below(path, header_row, separator, header, mistakes)
    except limits.TooLarge as error:
        raise UserError(f"{path}: {error}.") from error
    except UnicodeError as error:
        raise UserError(
            f"{path}: is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8' or as .xlsx."
        ) from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise UserError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
    return Grid(header, header_row, cells, separator)


def _open(path: Path) -> TextIO:
    opener: Callable[..., TextIO] = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    with _open(path) as file:
        lines = list(islice(file, HEADER_WITHIN))
    rows = [
        (row, separator, cells)
        for separator in SEPARATORS
        for row, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
    ]
    if not any(likeness(cells) for _, _, cells in rows):
        raise UserError(f"{path}: {no_header([line.strip() for line in lines[:1]])}")
    return max(rows, key=lambda row: likeness(row[2]))


def _read_below(
    path: Path, header_row: int, separator: str, header: list[str], mistakes: Mistakes
) -> pd.DataFrame:
    known = [position for position, cell in enumerate(header) if column_of(cell)]

    def parts(numeric: list[int], width: int) -> Iterator[pd.DataFrame]:
        with _open(path) as file, warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            list(islice(csv.reader(file, delimiter=separator, skipinitialspace=True), header_row))
            for part in pd.read_csv(
                file,
                sep=separator,
                names=range(width),
                index_col=False,
                dtype={position: float if position in numeric else object for position in range(width)},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=CELLS_AT_ONCE // width,
            ):
                beyond = part.iloc[:, len(header) :].notna().any(axis=1)
                yield part[known].assign(beyond=beyond.where(beyond))

    def read(numeric: list[int], width: int) -> pd.DataFrame:
        return stack(parts(numeric, width), texts=set(known) - set(numeric))

    # Plain numbers are left to pandas, which is fast. With semicolons, 1.000 may be a thousand.
    numeric = [i for i, cell in enumerate(header) if column_of(cell) in columns.NUMBERS and separator != ";"]
    try:
        try:
            cells = read(numeric, len(header) + 1)
        except ValueError, pd.errors.ParserWarning:
            # With room for a decimal comma in every cell, so that all rows that are too long are found.
            cells = read([], 2 * len(header) + 1)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if unclosed := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            row = header_row + int(unclosed[1]) + 1
            raise UserError(f"{path}, row {row}: a quotation mark is never closed.") from error
        line = re.search(r"in line (\d+)", str(error))
        raise UserError(f"{path}, row {header_row + (int(line[1]) if line else 1)}: {TOO_LONG}") from error
    cells.index += header_row + 1
    if (too_long := cells.pop("beyond").notna()).any():
        mistakes.add(TOO_LONG, cells.index[too_long])
    return subset(cells, ~too_long)
