"""The label table: one format for labels, ground truth and predictions."""

import csv
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from actloc import files
from actloc.labels import columns
from actloc.labels.cells import read_cells
from actloc.labels.clocks import settle_clocks
from actloc.labels.compact import ROWS_AT_ONCE, subset
from actloc.labels.contradictions import check
from actloc.labels.mistakes import Mistakes
from actloc.labels.spreadsheet import guarded


def read_table(path: Path) -> pd.DataFrame:
    mistakes = Mistakes(path)
    cells = read_cells(Path(path), mistakes)
    cells, _ = settle_clocks(cells, pd.Series(dtype=float), mistakes)
    table = checked(cells, mistakes)
    mistakes.raise_if_any()
    return table.reset_index(drop=True)


def checked(cells: pd.DataFrame, mistakes: Mistakes) -> pd.DataFrame:
    """The complete table for the cells of a file, with their row numbers. Contradictions go to `mistakes`."""
    table = complete(cells).set_axis(cells.index)
    check(table, mistakes)
    return table


def side(table: pd.DataFrame, split: str) -> pd.DataFrame:
    """The `train` or the `test` rows."""
    return subset(table, table.split == split)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write the columns that say something, so that `read_table` gives the same table back."""
    table = complete(table)
    used = {"video", "label", *(name for name in columns.NUMBERS if table[name].notna().any())}
    used |= {name for name in ("split", "group") if (table[name] != "").any()}
    used |= {"bounds"} if (table.bounds == "within").any() else set()
    used |= {"ignore"} if table.ignore.any() else set()
    used |= set() if _has_only_automatic_instances(table) else {"instance"}
    names = [name for name in columns.ALL if name in used]
    opener: Callable[..., TextIO] = gzip.open if path.suffix == ".gz" else open
    with files.atomic(path) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        for first in range(0, len(table), ROWS_AT_ONCE):
            part = table.iloc[first : first + ROWS_AT_ONCE]
            writer.writerows(zip(*(_written(part[name]) for name in names), strict=True))


def _written(values: pd.Series) -> list[str]:
    """Each distinct value is spelt once, which makes this several times as fast as `to_csv`."""
    spell: Callable[[Any], str] = guarded if values.name in columns.TEXT else str
    if values.name in (*columns.FRAMES, "ignore"):
        spell = "{:.0f}".format
    codes, distinct = pd.factorize(values)
    return list(np.array([*map(spell, distinct.tolist()), ""], object)[codes])  # a missing value has code -1


def complete(partial: pd.DataFrame) -> pd.DataFrame:
    """A table with every column, in its type, with defaults for what is absent. The index starts afresh.

    Texts are categories, in the order of the alphabet.
    """
    partial = partial.reset_index(drop=True)
    empty, filled = pd.Series(np.nan, partial.index), {}
    for name in columns.ALL:
        values = partial.get(name, empty)
        if name in columns.TEXT:
            filled[name] = _text(values, "exact" if name == "bounds" else "")
        elif name == "ignore":
            filled[name] = values.astype(float) > 0
        else:
            filled[name] = values.astype(float) if values.notna().any() else empty
    table = pd.DataFrame(filled, index=partial.index, copy=False)
    if (alone := table.instance == "").any():
        automatic = _automatic_instances(subset(table, alone), table.instance.cat.categories)
        table["instance"] = _text(table.instance.astype(object).mask(alone, automatic), "")
    return table


def _text(values: pd.Series, default: str) -> pd.Series:
    if values.isna().all():
        codes, distinct = np.full(len(values), -1, np.int8), []
    elif isinstance(values.dtype, pd.CategoricalDtype):
        codes, distinct = values.array.codes, values.cat.categories.tolist()
    else:
        codes, distinct = pd.factorize(values)
    texts = np.array([*(str(value) or default for value in distinct), default], object)  # missing is code -1
    used = np.zeros(len(texts), bool)
    used[codes] = True
    categories = pd.Index(sorted(set(texts[used])), "str")
    renumbered = categories.get_indexer(texts).astype(np.int32)
    return pd.Series(pd.Categorical.from_codes(renumbered[codes], categories, ordered=True))


def _automatic_instances(rows: pd.DataFrame, taken: pd.Index) -> pd.Series:
    """#1, #2, ... within each video and label, counted in the order of what the rows say."""
    prefix = "#"
    while taken.str.startswith(prefix).any():
        prefix += "#"
    said = [
        *(name for name in columns.NUMBERS if rows[name].notna().any()),
        "bounds",
        "ignore",
        "split",
        "group",
    ]
    ordered = rows[["video", "label", *said]].sort_values(said)
    numbers = ordered.groupby(["video", "label"]).cumcount()
    names = np.array([f"{prefix}{number + 1}" for number in range(numbers.max() + 1)], object)
    return pd.Series(names[numbers], ordered.index, object)


def _has_only_automatic_instances(table: pd.DataFrame) -> bool:
    if not table.instance.cat.categories.str.startswith("#").all():
        return False
    return bool(complete(table.drop(columns="instance")).instance.equals(table.instance))
