"""From a table, as people and spreadsheets save it, to typed columns."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.labels import columns
from actloc.labels.clocks import CLOCK
from actloc.labels.compact import subset
from actloc.labels.delimited import read_delimited
from actloc.labels.headings import REQUIRED, Grid, column_of
from actloc.labels.mistakes import Mistakes
from actloc.labels.numbers import decimal_mark, parse_number, parse_time
from actloc.labels.spreadsheet import unguard

log = logging.getLogger(__name__)

NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
CHOICES: dict[str, dict[str, Any]] = {
    "bounds": {"exact": "exact", "within": "within"},
    "split": {"train": "train", "test": "test"},
    "ignore": dict.fromkeys(["1", "1.0", "true", "yes", "y"], True)
    | dict.fromkeys(["0", "0.0", "false", "no", "n"], False),
}


def read_cells(path: Path, mistakes: Mistakes) -> pd.DataFrame:
    """The label table's columns that the file has, indexed by row number as a spreadsheet shows it.

    What cannot be read goes to `mistakes`, and is left empty.
    """
    grid = _read_grid(path, mistakes)
    names = _known_columns(grid, mistakes)
    cells = _filled_rows(grid.cells[list(names)].rename(columns=names))
    written = [name for name in cells if name in columns.NUMBERS and cells[name].dtype != float]
    texts = (text for name in written for text in cells[name].cat.categories if isinstance(text, str))
    mark = decimal_mark(texts, grid.separator)
    for name in cells:
        if cells[name].dtype != float:
            cells[name] = _convert(cells[name], _parser(cells[name], mark), mistakes)
    if "video" not in cells:
        mistakes.raise_if_any()
    # A column's absence is one mistake, and the rest of each row is still checked.
    if "label" not in cells:
        cells["label"] = "?"
    for together in columns.TOGETHER:
        if not set(together) <= set(cells) and cells.filter(together).notna().any(axis=None):
            _add_absent([name for name in together if name not in cells], grid, mistakes)
            cells[together] = np.nan
    for position, formats in grid.clocks.items():
        cells[names[position] + CLOCK] = pd.Series(formats, dtype="str")
    return cells


def _read_grid(path: Path, mistakes: Mistakes) -> Grid:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise UserError(f"{path}: this kind of spreadsheet is not read. Save it as .xlsx or 'CSV UTF-8'.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from actloc.labels.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(path, mistakes)
    return read_delimited(path, mistakes)


def _known_columns(grid: Grid, mistakes: Mistakes) -> dict[int, str]:
    """Their names by position."""
    names = {position: name for position, cell in enumerate(grid.header) if (name := column_of(cell))}
    for name, count in Counter(names.values()).items():
        if count > 1:
            mistakes.add(f"the header has {count} columns for '{name}'. Keep one.", [grid.header_row])
    if absent := [name for name in REQUIRED if name not in names.values()]:
        _add_absent(absent, grid, mistakes)
    if extra := _other_headings(grid):
        log.warning("%s: not columns of a label table, so not read: %s", mistakes.path, ", ".join(extra))
    first = {name: position for position, name in reversed(names.items())}
    return {position: name for position, name in names.items() if first[name] == position}


def _other_headings(grid: Grid) -> list[str]:
    return [cell.strip() for cell in grid.header if cell.strip() and not column_of(cell)]


def _add_absent(names: list[str], grid: Grid, mistakes: Mistakes) -> None:
    others = ", ".join(_other_headings(grid))
    advice = f" If it goes by another name ({others}), rename it." if others else ""
    for name in names:
        mistakes.add(f"the column '{name}' is missing.{advice}", [grid.header_row])


def _filled_rows(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.astype({name: "category" for name in cells if cells[name].dtype != float})

    def holds(name: str, test: Callable[[str], bool]) -> pd.Series:
        return cells[name].isin([text for text in cells[name].cat.categories if test(str(text))])

    def is_heading(name: str) -> pd.Series:
        return holds(name, lambda text: column_of(text) == name)

    filled = [cells[name].notna() if cells[name].dtype == float else holds(name, _filled) for name in cells]
    # Files that were joined end to end repeat their header.
    repeat = is_heading("video") & is_heading("label") if set(REQUIRED) <= set(cells) else np.False_
    return subset(cells, np.any(filled, axis=0) & ~repeat)


def _filled(text: str) -> bool:
    return bool(text.strip())


def _parser(column: pd.Series, mark: str | None) -> Callable[[str], Any]:
    """What turns a cell of this column into its value, or raises a ValueError that says why it cannot."""
    name = column.name
    if name == "label":
        spellings = usual_spellings(column.value_counts().items())
        return lambda text: unguard(spellings.get(label_key(text), ""))
    if name in CHOICES:
        return lambda text: _choose(text, CHOICES[name], empty=False if name == "ignore" else "")
    if name in columns.NUMBERS:
        parse = parse_time if name in columns.SECONDS else parse_number
        return lambda text: np.nan if text.casefold() in NOTHING else parse(text, mark)
    return unguard


def label_key(label: str) -> str:
    """Labels that differ only in case, spacing or how a letter is encoded are the same label."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def usual_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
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


def _convert(column: pd.Series, parse: Callable[[str], Any], mistakes: Mistakes) -> pd.Series:
    """Parse each distinct cell once."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values, causes = [], {}
    for code, cell in enumerate(distinct):
        text = cell.strip() if isinstance(cell, str) else ""
        try:
            values.append(parse(text) if isinstance(cell, str) or np.isnan(cell) else cell)
        except ValueError as error:
            values.append(parse(""))
            causes[code] = f"{column.name} '{text}' {error}."
    if causes:
        mistakes.add_each(pd.Series(codes, column.index).map(causes).dropna(), str, spoils=True)
    kind = "category" if column.name in columns.TEXT else bool if column.name == "ignore" else float
    return pd.Series(pd.Series(values, dtype=kind).array.take(codes), column.index, copy=False)
