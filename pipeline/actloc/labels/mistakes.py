"""Gathering all that is wrong with a file of labels, to say it at once."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.labels.compact import subset

MOST_OF_A_KIND = 50  # lines; one more stands for the rest
MOST_RANGES = 20  # of rows, in one line


class Mistakes:
    """Rows are named by their index, which is their number in a spreadsheet if the file is `numbered`."""

    def __init__(self, path: Path, numbered: bool = True) -> None:
        self.path, self.numbered = path, numbered
        self.lines: list[tuple[int, str]] = []
        self.advice: list[str] = []
        self.spoilt: list[np.ndarray] = []  # rows that would only repeat their mistake in further checks

    def add(self, cause: str, rows: Iterable[int] = (), spoils: bool = False) -> None:
        numbers = np.unique(np.fromiter(rows, int))
        where = (
            f", row{'s' * (len(numbers) > 1)} {_ranges(numbers)}" if len(numbers) and self.numbered else ""
        )
        self.lines.append((numbers[0] if where else 0, f"{self.path}{where}: {cause}"))
        if spoils:
            self.spoilt.append(numbers)

    def add_each(self, cases: pd.Series, cause: Callable[[Any], str], spoils: bool = False) -> None:
        """A line for each distinct value in `cases`, with its rows."""
        codes, values = pd.factorize(cases)
        for code, value in enumerate(values[:MOST_OF_A_KIND]):
            self.add(cause(value), cases.index[codes == code], spoils)
        if len(values) > MOST_OF_A_KIND:
            rest = f"{len(values) - MOST_OF_A_KIND} more like this: {cause(values[MOST_OF_A_KIND])}"
            self.add(rest, cases.index[codes >= MOST_OF_A_KIND], spoils)

    def add_elsewhere(self, message: str) -> None:
        """A mistake in another file, which the message names."""
        self.lines.append((0, message))

    def unspoilt(self, table: pd.DataFrame) -> pd.DataFrame:
        return subset(table, ~table.index.isin(np.concatenate(self.spoilt))) if self.spoilt else table

    def raise_if_any(self) -> None:
        if self.lines:
            lines = [line for _, line in sorted(self.lines, key=lambda line: line[0])]
            count = [f"{len(lines)} mistakes:"] if len(lines) > 1 else []
            raise UserError("\n".join([*count, *lines, *self.advice]))


def _ranges(numbers: np.ndarray) -> str:
    """2, 3, 7-12."""
    ends = np.flatnonzero(np.diff(numbers, append=numbers[-1] + 2) > 1) + 1
    runs = np.split(numbers, ends[:MOST_RANGES])[:-1]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return ", ".join(texts) + f" and {len(ends) - len(runs)} more" * (len(ends) > len(runs))
