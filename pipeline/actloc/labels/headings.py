"""Finding a label table's header among the first rows of a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from actloc.labels import columns

HEADER_WITHIN = 50  # rows
REQUIRED = ("video", "label")
UNITS = ("", "s", "sec", "secs", "seconds", "mss", "mmss", "hmmss", "hhmmss")
# Headings are compared by their letters and digits alone, so `Start (s)` is `starts`.
HEADINGS = {name.replace("_", ""): name for name in columns.ALL} | {
    name + word + unit: name for name in columns.SECONDS for word in ("", "time") for unit in UNITS
}


@dataclass(frozen=True)
class Grid:
    """A file's header, and the known columns' cells by row number and position: text, or floats."""

    header: list[str]
    header_row: int
    cells: pd.DataFrame
    separator: str = ","
    # For a workbook's time cells, which `cells` holds as seconds: their number formats, by position and row.
    clocks: dict[int, dict[int, str]] = field(default_factory=dict)


def column_of(heading: str) -> str | None:
    return HEADINGS.get(re.sub(r"[\W_]", "", heading.casefold()))


def likeness(row: Sequence[str]) -> int:
    """How much a row looks like the header. All that have the required columns do so equally."""
    names = set(map(column_of, row)) - {None}
    return len(columns.ALL) if is_header(row) else len(names)


def is_header(row: Sequence[str]) -> bool:
    return set(REQUIRED) <= set(map(column_of, row))


def no_header(first_row: Sequence[str]) -> str:
    begins = f"It begins with: {','.join(first_row)[:80]!r}" if first_row else "The file is empty."
    return f"needs a header row with the columns 'video' and 'label'. {begins}"
