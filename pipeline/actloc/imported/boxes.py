"""Tables of detections and of tracks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from actloc import boxes
from actloc.detection.detections import Detections
from actloc.errors import UserError, name_some
from actloc.imported.table import Table, fingerprint, row_hashes
from actloc.labels.compact import subset
from actloc.labels.instances import interpolate
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.catalog import resolve
from actloc.video.timeline import Timeline

BOX = list(boxes.COLUMNS)


@dataclass(frozen=True)
class Boxes:
    """A checked table, and which of its rows are each video's."""

    rows: pd.DataFrame
    hashes: np.ndarray  # of the rows
    positions: dict[str, np.ndarray]
    others: list[str]  # videos in the table that the dataset does not have

    def of(self, video: str) -> pd.DataFrame:
        return self.rows.iloc[self.positions.get(video, [])]

    def fingerprint(self, video: str) -> str:
        return fingerprint(self.hashes[self.positions.get(video, [])])


def read_boxes(path: Path, timelines: Mapping[str, Timeline], tracked: bool) -> Boxes:
    table = Table(path, ["video", *["track"] * tracked, "frame", *BOX], ["score"])
    table.forbid(table.rows.video == "", "`video` is empty")
    named = [name for name in table.rows.video.unique() if name]
    ids = resolve(named, timelines, path)
    if not ids and not table.mistakes:
        raise UserError(
            f"{path}: has no row for any of the dataset's videos, such as {name_some(timelines, 2)}. "
            f"It names: {name_some(named, 2) or 'none'}."
        )
    rows = subset(table.rows, table.rows.video.isin(ids))
    rows = rows.assign(
        video=rows.video.map(ids).astype("category").cat.remove_unused_categories(),
        score=rows.get("score", 1.0),
    )
    _check(table, rows, timelines, tracked)
    positions = {str(video): found for video, found in rows.groupby("video").indices.items()}
    return Boxes(rows, row_hashes(rows), positions, sorted(set(named) - set(ids)))


def detections_of(rows: pd.DataFrame, timeline: Timeline) -> Detections:
    found = rows.dropna(subset=BOX).sort_values(
        ["frame", "score", *BOX], ascending=[True, False, *[True] * 4]
    )
    corners = boxes.clip(found[BOX].to_numpy(np.float32), timeline.width, timeline.height)
    visible = boxes.area(corners) > 0
    frames, scores = found.frame.to_numpy(np.int64)[visible], found.score.to_numpy(np.float32)[visible]
    examined = np.unique(rows.frame.to_numpy(np.int64))
    return Detections(examined, frames, corners[visible], scores, np.zeros_like(frames))


def tracks_of(rows: pd.DataFrame, timeline: Timeline, max_gap: float) -> tuple[Tracks, list[str]]:
    """The tracks and their names. A gap of up to `max_gap` seconds is filled; a longer one parts a track."""
    codes, frames = rows.track.array.codes, rows.frame.to_numpy(np.int64)  # in the order of the names
    order = np.lexsort((frames, codes))
    codes, frames = codes[order], frames[order]
    begins = (np.diff(codes, prepend=-1) > 0) | ((np.diff(frames, prepend=0) - 1) / timeline.rate > max_gap)
    owners, start, end = np.cumsum(begins) - 1, frames[begins], frames[np.roll(begins, -1)]
    given = np.column_stack([rows[name].to_numpy()[order] for name in [*BOX, "score"]])
    values = interpolate(owners, frames, given, start, end).astype(np.float32)
    tubes = Tubes(start, end, boxes.clip(values[:, :4], timeline.width, timeline.height))
    names = rows.track.array.categories[codes[begins]].tolist()
    return Tracks(tubes, values[:, 4], np.zeros_like(values[:, 4])), names


def _check(table: Table, rows: pd.DataFrame, timelines: Mapping[str, Timeline], tracked: bool) -> None:
    shown = map(timelines.__getitem__, rows.video.cat.categories)
    shapes = np.array([(len(timeline), timeline.width, timeline.height) for timeline in shown], np.int32)
    length, width, height = shapes.reshape(-1, 3)[rows.video.cat.codes].T
    given = rows[BOX].notna().sum(axis=1)
    table.forbid(~(rows.frame >= 0) | (rows.frame % 1 > 0), "`frame` must be a whole number from 0")
    table.forbid(rows.frame >= length, "`frame` is past the video's last; frames count from 0")
    table.forbid((given < 4) & (tracked | (given > 0)), "a corner of the box is empty")
    table.forbid((rows.x2 < rows.x1) | (rows.y2 < rows.y1), "x2,y2 is before x1,y1; give corners, not sizes")
    table.forbid((given == 4) & ~rows.score.between(0, 1), "`score` must be from 0 to 1")
    if tracked:
        table.forbid(rows.track == "", "`track` is empty")
        table.forbid(
            rows.duplicated(["video", "track", "frame"]), "the track has a box on this frame already"
        )
    # A tracker may carry a few boxes out of the picture, but not most of a video's.
    outside = ((rows.x1 + rows.x2 > 2 * width) | (rows.y1 + rows.y2 > 2 * height))[given == 4]
    mostly = outside.groupby(rows.video).transform("mean") > 0.5
    table.forbid(
        outside & mostly, "the box is outside the picture, as are most of this video's; give its pixels"
    )
    if np.fmax.reduce([rows[name].max() for name in BOX]) <= 1.5:
        table.mistakes.append("all rows: the boxes look like fractions of the picture; give pixels")
    table.refuse_mistakes()
