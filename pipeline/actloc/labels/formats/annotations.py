"""What a reader hands back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from actloc.labels.columns import TEXT
from actloc.labels.limits import check_rows


@dataclass(frozen=True)
class Annotations:
    rows: pd.DataFrame  # some of the label table's columns, with videos named as the file names them
    slots: bool = False  # whether frame numbers count timestamp slots rather than decoded frames
    # The width and height that a video's boxes refer to, where the format says so.
    sizes: dict[str, tuple[float, float]] = field(default_factory=dict)
    # What the reader had to mend: video, label and instance of each case, by cause.
    repairs: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    # What the reader left out or had to assume, by cause, in words for the user.
    notes: dict[str, list[str]] = field(default_factory=dict)
    # Videos of which the tool showed only a stretch, so that their labels cannot be complete.
    partly_watched: list[str] = field(default_factory=list)


def expand(instances: list[dict[str, Any]], marks: list[np.ndarray], names: list[str]) -> pd.DataFrame:
    """A row for each row of each instance's `marks`, whose columns are `names`; one row if it has none."""
    marks = [rows if len(rows) else np.full((1, len(names)), np.nan) for rows in marks]
    check_rows(sum(map(len, marks)))
    facts = pd.DataFrame(instances)
    facts = facts.astype(dict.fromkeys(facts.columns.intersection(TEXT), "category"))
    facts = facts.loc[facts.index.repeat([len(rows) for rows in marks])].reset_index(drop=True)
    return facts.join(pd.DataFrame(np.concatenate(marks), columns=names, copy=False))
