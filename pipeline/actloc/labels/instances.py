"""The rows of a label table, gathered by instance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from actloc.labels.columns import INSTANCE
from actloc.labels.compact import batches
from actloc.tubes import ranges

# Boxes that are placed by time count as being on every frame when they come at least this often.
DENSE_STEP = 0.201  # seconds


def gather(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The number of each row's instance, and a row per instance with what holds for all of it.

    Instances are numbered in the order of their names, whatever the order of the rows.
    """
    owners = pd.factorize(_keys(table), sort=True)[0]
    rows = np.zeros(owners.max(initial=-1) + 1, np.int64)
    rows[owners] = np.arange(len(owners))
    facts = table[INSTANCE].iloc[rows].reset_index(drop=True).astype("str")
    given = {name: table[name] for name in ("start", "end", "start_frame", "end_frame", "ignore", "score")}
    for name, column in (given | {"within": table.bounds == "within"}).items():
        values = column.to_numpy()
        highest = values[rows]
        np.fmax.at(highest, owners, values)
        facts[name] = highest
    return owners, facts


def in_batches(table: pd.DataFrame, wanted: pd.Series | None = None) -> Iterator[pd.DataFrame]:
    """Whole instances, in the order of their names, and so few that copies of their rows cost little."""
    parts = batches(_keys(table))
    if wanted is not None:
        parts = [kept for rows in parts if len(kept := rows[wanted.to_numpy()[rows]])] or [parts[0][:0]]
    return map(table.take, parts)


def _keys(table: pd.DataFrame) -> np.ndarray:
    """A number for each row that is in the order of its instance's name."""
    keys = np.zeros(len(table), np.int64)
    for name in INSTANCE:
        texts = table[name].astype("category").array
        keys *= len(texts.categories)
        keys += texts.codes
    return keys


def names(rows: pd.DataFrame) -> list[str]:
    """How messages and reports refer to the instances of these rows."""
    distinct = rows[INSTANCE].drop_duplicates().itertuples(index=False)
    return sorted(f"{video}: {label} {instance}" for video, label, instance in distinct)


def unbroken(
    owners: np.ndarray, moments: pd.Series, start: pd.Series, end: pd.Series, step: float | np.ndarray
) -> pd.Series:
    """Whether each instance has moments no more than `step` apart, from its start to its end if it has any.

    `moments` has a value or NaN per row; `start`, `end` and `step` go by instance.
    """
    marks = pd.DataFrame({"owner": owners, "at": moments.to_numpy()}).dropna().sort_values(["owner", "at"])
    marks["gap"] = marks.groupby("owner")["at"].diff()
    found = marks.groupby("owner").agg(first=("at", "min"), last=("at", "max"), gap=("gap", "max"))
    found = found.reindex(start.index)
    run = (found.gap > 0) & (found.gap <= step)
    falls_short = (found["first"] - start >= step) | (end - found["last"] >= step)
    return (run & ~falls_short) | ((found["first"] == start) & (start == end))


def interpolate(
    owners: np.ndarray, frames: np.ndarray, values: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Values for every frame of each instance: straight lines between the given ones, level beyond them.

    The given rows are sorted by owner and frame, lie within the bounds, and are at least one per instance.
    """
    lengths = end - start + 1
    if len(frames) == lengths.sum():
        return values
    shift = np.cumsum(lengths) - lengths - start
    given = shift[owners] + frames
    first = np.searchsorted(owners, np.arange(len(start)))
    last = np.searchsorted(owners, np.arange(len(start)), side="right") - 1
    wanted = ranges(start + shift, lengths).clip(given[first].repeat(lengths), given[last].repeat(lengths))
    return np.stack([np.interp(wanted, given, column) for column in values.T], axis=1)
