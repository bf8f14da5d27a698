"""From a CSV file, as people and spreadsheets save it, to typed columns."""

import csv
import gzip
import logging
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.labels import columns
from actloc.labels.numbers import decimal_mark, parse_number, parse_time
from actloc.labels.spreadsheet import unguard

log = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
# Headings are compared by their letters and digits alone, so `Start (s)` is `starts`.
HEADINGS = {name.replace("_", ""): name for name in columns.ALL} | {
    name + suffix: name for name in columns.SECONDS for suffix in ("s", "sec", "seconds", "time", "times")
}
NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
CHOICES: dict[str, dict[str, Any]] = {
    "bounds": {"exact": "exact", "within": "within"},
    "split": {"train": "train", "test": "test"},
    "ignore": dict.fromkeys(["1", "1.0", "true", "yes", "y"], True)
    | dict.fromkeys(["0", "0.0", "false", "no", "n"], False),
}


def read_cells(path: Path) -> pd.DataFrame:
    """The label table's columns that the file has, indexed by row number as a spreadsheet shows it."""
    try:
        header_row, separator, header = _find_header(path)
        cells = _read_below(path, header_row, separator, header)
    except UnicodeError as error:
        raise UserError(f"{path}: is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise UserError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
    cells = _known_columns(cells, header, path)
    written = [name for name in cells if name in columns.NUMBERS and cells[name].dtype != float]
    mark = decimal_mark((text for name in written for text in cells[name].cat.categories), separator)
    for name in cells:
        if cells[name].dtype != float:
            cells[name] = _convert(cells[name], _parser(cells[name], mark), path)
    return cells


def _open(path: Path) -> TextIO:
    opener: Callable[..., TextIO] = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _column(heading: str) -> str | None:
    return HEADINGS.get(re.sub(r"[\W_]", "", heading.casefold()))


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    with _open(path) as file:
        lines = list(islice(file, HEADER_WITHIN))
    for separator in SEPARATORS:
        for row, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
            if {"video", "label"} <= set(map(_column, cells)):
                return row, separator, cells
    found = f"It begins with: {lines[0].strip()[:80]!r}" if lines else "The file is empty."
    raise UserError(f"{path}: needs a header row with the columns 'video' and 'label'. {found}")


def _read_below(path: Path, header_row: int, separator: str, header: list[str]) -> pd.DataFrame:
    """The cells under the header, by position, and one column more, to catch rows that are too long."""

    def read(numeric: list[int]) -> pd.DataFrame:
        positions = range(len(header) + 1)
        with _open(path) as file, warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            list(islice(csv.reader(file, delimiter=separator, skipinitialspace=True), header_row))
            return pd.read_csv(
                file,
                sep=separator,
                names=positions,
                index_col=False,
                dtype={position: float if position in numeric else object for position in positions},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )

    # Plain numbers are left to pandas, which is fast. With semicolons, 1.000 may be a thousand.
    numeric = [i for i, cell in enumerate(header) if _column(cell) in columns.NUMBERS and separator != ";"]
    try:
        try:
            cells = read(numeric)
        except ValueError:
            cells = read([])
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if unclosed := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            row = header_row + int(unclosed[1]) + 1
            raise UserError(f"{path}, row {row}: a quotation mark is never closed.") from error
        line = re.search(r"in line (\d+)", str(error))
        raise _too_long(path, header_row + (int(line[1]) if line else 1)) from error
    cells.index += header_row + 1
    if (overflow := cells.pop(len(header)).dropna()).size:
        raise _too_long(path, overflow.index[0])
    return cells


def _too_long(path: Path, row: int) -> UserError:
    return UserError(
        f"{path}, row {row}: has more cells than the header. Put quotes around cells that hold the separator."
    )


def _known_columns(cells: pd.DataFrame, header: list[str], path: Path) -> pd.DataFrame:
    names = {position: name for position, cell in enumerate(header) if (name := _column(cell))}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UserError(f"{path}: the header has {count} columns for '{name}'. Keep one.")
    if extra := [cell for cell in header if cell.strip() and not _column(cell)]:
        log.warning("%s: not columns of a label table, so not read: %s", path, ", ".join(extra))
    cells = cells[list(names)].rename(columns=names)
    # Only now: read_csv may turn the categories 007 and 7 into one number.
    cells = cells.astype({name: "category" for name in cells if cells[name].dtype != float})

    def holds(name: str, test: Callable[[str], bool]) -> pd.Series:
        return cells[name].isin([text for text in cells[name].cat.categories if test(text)])

    filled = [cells[name].notna() if cells[name].dtype == float else holds(name, _filled) for name in cells]
    # Files that were joined end to end repeat their header.
    repeat = holds("video", lambda text: _column(text) == "video")
    repeat &= holds("label", lambda text: _column(text) == "label")
    return cells[np.any(filled, axis=0) & ~repeat]


def _filled(text: str) -> bool:
    return bool(text.strip())


def _parser(column: pd.Series, mark: str | None) -> Callable[[str], Any]:
    """What turns a cell of this column into its value, or raises a ValueError that says why it cannot."""
    name = column.name
    if name == "label":
        spellings = _usual_spellings(column.value_counts().items())
        return lambda text: unguard(spellings.get(label_key(text), ""))
    if name in CHOICES:
        return lambda text: _choose(text, CHOICES[name], empty=False if name == "ignore" else "")
    if name in columns.NUMBERS:
        parse = parse_time if name in columns.SECONDS else parse_number
        return lambda text: np.nan if text.casefold() in NOTHING else parse(text, mark)
    return unguard


def label_key(label: str) -> str:
    """Labels that differ only in case or spacing are the same label."""
    return " ".join(label.casefold().split())


def _usual_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    uses: Counter[str] = Counter()
    for text, count in counts:
        uses[" ".join(text.split())] += count
    return {label_key(text): text for text in sorted(uses, key=lambda text: (uses[text], text))}


def _choose(text: str, choices: dict[str, Any], empty: Any) -> Any:
    if text.casefold() in NOTHING:
        return empty
    if text.casefold() not in choices:
        raise ValueError(f"is not one of {', '.join(choices)}")
    return choices[text.casefold()]


def _convert(column: pd.Series, parse: Callable[[str], Any], path: Path) -> pd.Series:
    """Parse each distinct cell once, in the order of first appearance."""
    codes, texts = pd.factorize(column, use_na_sentinel=False)
    values = []
    for code, cell in enumerate(texts):
        text = cell.strip() if isinstance(cell, str) else ""
        try:
            values.append(parse(text))
        except ValueError as error:
            row = column.index[np.argmax(codes == code)]
            raise UserError(f"{path}, row {row}: {column.name} '{text}' {error}.") from error
    kind = "category" if column.name in columns.TEXT else bool if column.name == "ignore" else float
    return pd.Series(values, dtype=kind).take(codes).set_axis(column.index)
