"""The rows of a label table, gathered into instances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from actloc.boxes import COLUMNS
from actloc.labels.dense import with_implied_bounds
from actloc.labels.instances import gather, in_batches


@dataclass(frozen=True)
class Instance:
    label: int
    bounds: tuple[int, int] | None  # first and last frame
    exact: bool  # it fills its bounds, rather than lying somewhere within them
    ambiguous: bool
    moments: np.ndarray  # the frames that its rows name, in order
    marked: np.ndarray  # those of them that have a box or a point
    marks: np.ndarray  # (marked, 4); a point is a box without area
    is_point: np.ndarray

    @property
    def timed(self) -> bool:
        """It is known to go on at some time, rather than somewhere in a stretch."""
        return self.exact or len(self.moments) > 0

    @property
    def dense(self) -> bool:
        """It has a box or a point on every frame."""
        return self.exact and self.bounds is not None and len(self.marked) > self.bounds[1] - self.bounds[0]


def instances_by_video(table: pd.DataFrame, classes: list[str]) -> dict[str, list[Instance]]:
    """Every video of the table, in order of id; one that shows none of the actions has no instances."""
    found: dict[str, list[Instance]] = {video: [] for video in sorted(table["video"].unique())}
    for rows in in_batches(table, table["label"] != ""):
        for video, instance in _instances(rows.sort_values("frame"), classes):
            found[video].append(instance)
    return found


def _instances(table: pd.DataFrame, classes: list[str]) -> Iterator[tuple[str, Instance]]:
    owners, facts = gather(table)
    facts = with_implied_bounds(table, owners, facts)
    frame, box, point = table["frame"].to_numpy(), table[COLUMNS].to_numpy(), table[["x", "y"] * 2].to_numpy()
    is_point = np.isnan(box[:, 0])
    marks = np.where(is_point[:, None], point, box)
    number, rows_of = {label: index for index, label in enumerate(classes)}, table.groupby(owners).indices
    for fact in facts.itertuples():
        rows = rows_of[fact.Index]
        marked = rows[~np.isnan(marks[rows, 0])]
        bounds = None if np.isnan(fact.start_frame) else (int(fact.start_frame), int(fact.end_frame))
        instance = Instance(
            label=number[fact.label],
            bounds=bounds,
            exact=bounds is not None and not fact.within,
            ambiguous=bool(fact.ignore),
            moments=frame[rows][~np.isnan(frame[rows])].astype(np.int64),
            marked=frame[marked].astype(np.int64),
            marks=marks[marked],
            is_point=is_point[marked],
        )
        yield fact.video, instance
