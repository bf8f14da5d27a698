"""Reading the tables that other programs write, and naming all that is wrong with one at once."""

import csv
import hashlib
import io
import warnings
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from actloc.errors import UserError, name_some
from actloc.labels import limits
from actloc.labels.compact import stack, subset
from actloc.labels.delimited import CELLS_AT_ONCE
from actloc.labels.spreadsheet import unguard
from actloc.progress import say

TEXT = ("video", "track", "cuts")
SEPARATORS = ",;\t"
# Without its score, a detector's faintest guess would count as certain.
SYNONYMS = dict.fromkeys(["scores", "conf", "confidence", "probability"], "score")


class Table:
    """`rows` is indexed by row number, as a spreadsheet shows it. An empty number is NaN."""

    def __init__(self, path: Path, required: Collection[str], optional: Collection[str] = ()) -> None:
        self.path = path
        self.mistakes: list[str] = []
        self.rows = _read(path, required, optional)
        unreadable = pd.Series(False, self.rows.index)
        for name, cells in self.rows.items():
            if name in TEXT:
                texts = [*(unguard(text.strip()) for text in cells.cat.categories), ""]  # missing is code -1
                self.rows[name] = pd.Categorical(texts).take(cells.cat.codes)
            else:
                wrong = np.isinf(cells)
                self.forbid(wrong, f"`{name}` is not a number")
                unreadable |= wrong
        # A row with such a cell is named once, and not for all that follows from it.
        self.rows = subset(self.rows, ~unreadable)

    def forbid(self, wrong: pd.Series, cause: str) -> None:
        if count := int(wrong.sum()):
            first = ", ".join(map(str, wrong.index[wrong][:5]))
            more = f" and {count - 5} more" * (count > 5)
            self.mistakes.append(f"row{'s' * (count > 1)} {first}{more}: {cause}")

    def refuse_mistakes(self) -> None:
        if self.mistakes:
            raise UserError("\n".join(f"{self.path}, {mistake}." for mistake in self.mistakes))


def row_hashes(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(pd.util.hash_pandas_object(rows[sorted(set(rows) - {"video"})], index=False))


def fingerprint(hashes: np.ndarray) -> str:
    """Of what some rows say, in any order."""
    return hashlib.sha256(np.sort(hashes).tobytes()).hexdigest()


def _column_names(
    path: Path, header: list[str], required: Collection[str], optional: Collection[str]
) -> list[str]:
    names = [cell.strip().casefold() for cell in header]
    names = [SYNONYMS[name] if name in SYNONYMS and SYNONYMS[name] not in names else name for name in names]
    wrong = [name for name in required if names.count(name) != 1]
    wrong += [name for name in optional if names.count(name) > 1]
    if wrong:
        raise UserError(
            f"{path}: its first row must name the columns {', '.join(required)}, once each. "
            f"Check {name_some(wrong, 8)}. It has: {','.join(header)[:120]}"
        )
    if others := [name for name in names if name and name not in (*required, *optional)]:
        say(f"{path}: columns that are not read: {name_some(others, 8)}")
    return names


def _read(path: Path, required: Collection[str], optional: Collection[str]) -> pd.DataFrame:
    try:
        limits.check_file(path, "table")
        headers = {mark: _header(path, mark) for mark in SEPARATORS}
        separator, header = max(headers.items(), key=lambda item: len(item[1]))
        limits.check_columns(len(header))
        names = _column_names(path, header, required, optional)
        known = {position: name for position, name in enumerate(names) if name in (*required, *optional)}
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such cells are named later
            parts = pd.read_csv(
                path,
                sep=separator,
                decimal="," if separator == ";" else ".",
                header=0,
                names=range(len(names)),
                index_col=False,
                dtype={position: object for position, name in enumerate(names) if name in TEXT},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=CELLS_AT_ONCE // len(names),
            )
            rows = stack((_typed(part[list(known)].rename(columns=known)) for part in parts), TEXT)
    except limits.TooLarge as error:
        raise UserError(f"{path}: {error}.") from error
    except (OSError, EOFError, ValueError, zlib.error, csv.Error, pd.errors.ParserWarning) as error:
        raise UserError(f"{path}: cannot be read as a UTF-8 CSV table ({str(error).strip()})") from error
    return subset(rows.set_axis(rows.index + 2), rows.notna().any(axis=1))


def _header(path: Path, separator: str) -> list[str]:
    with io.TextIOWrapper(limits.open_bytes(path), "utf-8-sig") as file:
        return next(csv.reader(file, delimiter=separator), [])


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    """What should be a number and is none becomes infinity."""
    for name in cells.columns.difference(TEXT):
        numbers = pd.to_numeric(cells[name], errors="coerce").astype(float)
        cells[name] = numbers.mask(cells[name].notna() & numbers.isna(), np.inf)
    return cells
