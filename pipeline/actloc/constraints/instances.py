"""The rows of a label table, gathered into instances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from actloc.boxes import COLUMNS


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
    def dense(self) -> bool:
        """It has a box or a point on every frame."""
        return self.exact and self.bounds is not None and len(self.marked) > self.bounds[1] - self.bounds[0]


def instances_by_video(table: pd.DataFrame, classes: list[str]) -> dict[str, list[Instance]]:
    """Every video of the table, in order of id; one that shows none of the actions has no instances."""
    found: dict[str, list[Instance]] = {video: [] for video in sorted(table["video"].unique())}
    table = table[table["label"] != ""].sort_values("frame")
    frame, start, end = (table[name].to_numpy() for name in ("frame", "start_frame", "end_frame"))
    box, point = table[COLUMNS].to_numpy(), table[["x", "y", "x", "y"]].to_numpy()
    is_point = np.isnan(box[:, 0])
    marks = np.where(is_point[:, None], point, box)
    within, ambiguous = (table["bounds"] == "within").to_numpy(), table["ignore"].to_numpy()
    number = {label: index for index, label in enumerate(classes)}
    for (video, label, _), rows in sorted(table.groupby(["video", "label", "instance"]).indices.items()):
        marked = rows[~np.isnan(marks[rows, 0])]
        frames = frame[marked].astype(np.int64)
        bounded = rows[~np.isnan(start[rows])]
        bounds = None
        if len(bounded):
            bounds = int(start[bounded].min()), int(end[bounded].max())
        elif len(frames) > 1 and frames[-1] - frames[0] == len(frames) - 1:
            bounds = int(frames[0]), int(frames[-1])
        instance = Instance(
            label=number[label],
            bounds=bounds,
            exact=bounds is not None and not within[bounded].any(),
            ambiguous=bool(ambiguous[rows].any()),
            moments=frame[rows][~np.isnan(frame[rows])].astype(np.int64),
            marked=frames,
            marks=marks[marked],
            is_point=is_point[marked],
        )
        found[video].append(instance)
    return found
