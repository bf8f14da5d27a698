"""A frame-based label table as arrays: a span of frames for each instance, and its boxes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.labels import instances
from actloc.labels.columns import BOX, FRAMES, SECONDS
from actloc.labels.limits import MOST_ROWS
from actloc.overlap import Keyframes, in_group
from actloc.tubes import Tubes


@dataclass(frozen=True)
class Spans:
    # A row per instance: `timed` if its span is known, `boxed` if it has boxes too, `lone` if it is one box.
    facts: pd.DataFrame
    keyframes: Keyframes

    @classmethod
    def of(cls, table: pd.DataFrame, role: str) -> Self:
        """An instance without bounds spans its first to its last box."""
        if (table[SECONDS].notna().to_numpy() & table[FRAMES].isna().to_numpy()).any():
            raise UserError(
                f"The {role} give times in seconds, and it takes the videos to find their frames."
            )
        owners, facts = instances.gather(table)
        rows = np.flatnonzero(table.x1.notna())
        frames = table.frame.to_numpy()[rows].astype(np.int64)
        if (np.diff(in_group(owners[rows], frames)) <= 0).any():
            first = np.unique(in_group(owners[rows], frames), return_index=True)[1]
            rows, frames = rows[first], frames[first]
        owners, corners = owners[rows], np.empty((len(rows), 4))
        for column, name in enumerate(BOX):
            corners[:, column] = table[name].to_numpy()[rows]

        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        lasts = np.flatnonzero(np.diff(owners, append=-1))
        start = facts.start_frame.fillna(pd.Series(frames[firsts], owners[firsts]))
        end = facts.end_frame.fillna(pd.Series(frames[lasts], owners[lasts]))
        timed = start.notna() & ~facts.within
        lone = facts.start_frame.isna() & (start == end)
        facts = facts.assign(timed=timed, boxed=timed & facts.index.isin(owners[firsts]), lone=lone)
        start, end = (bound.fillna(0).to_numpy(np.int64) for bound in (start, end))
        return cls(facts, Keyframes(start, end, owners, frames, corners))

    def select(self, wanted: pd.Series) -> Self:
        if wanted.all():
            return self
        keep, old = wanted.to_numpy(), self.keyframes
        rows, renumbered = keep[old.owners], np.cumsum(keep) - 1
        new = Keyframes(
            old.start[keep], old.end[keep], renumbered[old.owners[rows]], old.frames[rows], old.boxes[rows]
        )
        return type(self)(self.facts[keep].reset_index(drop=True), new)

    def edges(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the ends, on an axis along which spans of different groups never meet."""
        return in_group(groups, self.keyframes.start), in_group(groups, self.keyframes.end)

    @property
    def box_counts(self) -> np.ndarray:
        return np.bincount(self.keyframes.owners, minlength=len(self.facts))

    @property
    def sparse(self) -> np.ndarray:
        """Whether each instance has frames without a box."""
        return np.asarray(self.box_counts <= self.keyframes.end - self.keyframes.start)

    def tubes(self) -> Tubes:
        """With a box on every frame, interpolated where there was none. All instances must be boxed."""
        known = self.keyframes
        lengths = known.end - known.start + 1
        if lengths.sum() > MOST_ROWS:
            longest = instances.names(self.facts.iloc[[lengths.argmax()]])[0]
            raise UserError(
                f"The tubes span {lengths.sum():,} frames in all, and the limit is {MOST_ROWS:,}. "
                f"The longest is {longest}, with {lengths.max():,}."
            )
        boxes = instances.interpolate(known.owners, known.frames, known.boxes, known.start, known.end)
        return Tubes(known.start, known.end, boxes)
