"""The rows of a label table, gathered by instance."""

import numpy as np
import pandas as pd

from actloc.labels.columns import INSTANCE
from actloc.tubes import ranges

# Boxes that are placed by time count as being on every frame when they come at least this often.
DENSE_STEP = 0.201  # seconds


def gather(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The number of each row's instance, and a row per instance with what holds for all of it.

    Instances are numbered in the order of their names, whatever the order of the rows.
    """
    owners = table.groupby(INSTANCE).ngroup().to_numpy()
    facts = table[["start", "end", "start_frame", "end_frame", "ignore", "score"]]
    facts = facts.assign(within=table.bounds.isin(["within"]), row=np.arange(len(table)))
    instances = facts.groupby(owners).max().reset_index(drop=True)
    return owners, table[INSTANCE].iloc[instances.pop("row")].reset_index(drop=True).join(instances)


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
    return (run & ~falls_short) | ((found["first"] == start) & (found["last"] == end))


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
