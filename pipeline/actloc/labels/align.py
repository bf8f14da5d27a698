"""From the annotations' own units to decoded frames and pixels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from actloc.errors import UserError, name_some
from actloc.labels import instances
from actloc.labels.columns import ALL, BOX, FRAMES, INSTANCE, POINT, SECONDS, TEXT
from actloc.labels.compact import stack
from actloc.labels.dataset import Dataset
from actloc.labels.fit import SPARE_FRAMES, TIMES_OVERRUN, spare_frames
from actloc.labels.table import complete
from actloc.tubes import ranges
from actloc.video.timeline import TIME_TOLERANCE, Timeline

# A frame's time that was written with two decimals still means that frame.
ROUNDING = 0.005  # seconds

Notes = dict[str, list[str]]  # the instances that were changed, by cause
Sizes = Mapping[str, tuple[float, float]]


def align(dataset: Dataset, timelines: Mapping[str, Timeline]) -> tuple[pd.DataFrame, Notes]:
    """The dataset's table in decoded frames and pixels, and notes on all that was clipped or dropped."""
    return to_frames(dataset.table, timelines, dataset.source, dataset.slots, dataset.sizes)


def to_frames(
    table: pd.DataFrame,
    timelines: Mapping[str, Timeline],
    source: Path | str = "labels",
    slots: bool = False,
    sizes: Sizes | None = None,
) -> tuple[pd.DataFrame, Notes]:
    """A table in decoded frames alone, and notes. Only videos with rows in seconds need a timeline.

    It is sorted, has one row per instance and frame, and repeats an instance's bounds on each of its rows.
    With `sizes`, of the pictures that were drawn on where they are known, boxes are fitted to the videos.
    """
    notes: Notes = defaultdict(list)
    too_late: dict[str, str] = {}

    def parts() -> Iterator[pd.DataFrame]:
        for rows in instances.in_batches(table):
            rows = _convert(rows.reset_index(drop=True), timelines, source, slots, notes, too_late)
            rows = _fill_holes(_one_row_per_frame(rows, notes), notes)
            yield (rows if sizes is None else _in_pixels(rows, sizes, notes))[ALL]

    aligned = complete(stack(parts(), TEXT))
    if too_late:
        late = [f"{video} ({how})" for video, how in too_late.items()]
        raise UserError(
            f"{source}: labels lie well past the end of {len(late)} video{'s' * (len(late) > 1)}: "
            f"{name_some(late)}. Check the units (milliseconds?), and that these are the files that "
            "were labelled."
        )
    return aligned, {cause: sorted(names) for cause, names in notes.items() if names}


def _note(notes: Notes, cause: str, rows: pd.DataFrame) -> None:
    notes[cause] += instances.names(rows)


def _in_pixels(table: pd.DataFrame, sizes: Sizes, notes: Notes) -> pd.DataFrame:
    codes, videos = pd.factorize(table.video)
    drawn = np.array([sizes.get(video, (np.nan, np.nan)) for video in videos]).reshape(-1, 2)[codes]
    shown = table[["width", "height"]].to_numpy()
    places = table[BOX + POINT].to_numpy() * np.tile(np.nan_to_num(shown / drawn, nan=1), 3)
    limits = np.tile(shown, 3)
    table[BOX + POINT] = places.clip(0, limits)
    _note(notes, "clipped_to_picture", table[((places < 0) | (places > limits)).any(axis=1)])
    # These match nothing, but they stay so that a dense tube has no holes.
    _note(notes, "boxes_without_area", table[(table.x1 >= table.x2) | (table.y1 >= table.y2)])
    return table


def _convert(
    table: pd.DataFrame,
    timelines: Mapping[str, Timeline],
    source: Path | str,
    slots: bool,
    notes: Notes,
    too_late: dict[str, str],
) -> pd.DataFrame:
    """Adds `given`, the moment as it was written, `step`, for `_fill_holes`, and `width` and `height`."""
    seconds, numbers = table[SECONDS].to_numpy(), table[FRAMES].to_numpy()
    frames, step = numbers.copy(), np.ones(len(table))
    clipped, shown = np.zeros(len(table), bool), np.full((len(table), 2), np.nan)
    for video, rows in table.groupby("video").indices.items():
        timed = ~np.isnan(seconds[rows])
        if (timeline := timelines.get(video)) is None:
            if timed.any():
                raise UserError(
                    f"{source}: gives times in seconds for '{video}', but that video is not there."
                )
            continue
        shown[rows] = timeline.width, timeline.height
        numbering = timeline.slots if slots else np.arange(len(timeline))
        frames_over = np.nan_to_num(numbers[rows]).max(axis=1) - numbering[-1]
        seconds_over = np.nan_to_num(seconds[rows]).max(axis=1) - timeline.duration
        clipped[rows] = (frames_over > 0) | (seconds_over > ROUNDING)
        if frames_over.max() > spare_frames(timeline.rate):
            too_late[video] = f"frame {np.nanmax(numbers[rows]):.0f}, but it ends at {numbering[-1]}"
        elif seconds_over.max() >= TIMES_OVERRUN:
            too_late[video] = f"{np.nanmax(seconds[rows]):g} s, but it ends at {timeline.duration:g} s"

        by_number = np.searchsorted(numbering, numbers[rows], side="right") - 1
        by_time = np.where(timed, _frames_at(seconds[rows], timeline), np.nan)
        frames[rows] = np.where(np.isnan(numbers[rows]), by_time, np.maximum(by_number, 0))
        if (np.abs(frames[rows] - by_time) > SPARE_FRAMES).any():
            raise UserError(f"{source}: the seconds and the frames given for '{video}' disagree. Keep one.")
        from_time = timed[:, 2] & np.isnan(numbers[rows, 2])
        step[rows] = np.where(from_time, max(instances.DENSE_STEP * timeline.rate + 1, 1), 2 if slots else 1)
    _note(notes, "clipped_at_end", table[clipped])
    table = table.assign(
        given=table.frame.fillna(table.time), step=step, width=shown[:, 0], height=shown[:, 1]
    )
    table[FRAMES], table[SECONDS] = frames, np.nan
    return table


def _frames_at(seconds: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Frames for rows of start, end and time. An interval does not hold the frame that appears as it ends."""
    margin = min(ROUNDING, 0.25 / timeline.rate)
    frames = timeline.frame_at(seconds + np.array([margin, -margin - 2 * TIME_TOLERANCE, margin]))
    frames[:, 1] = frames[:, :2].max(axis=1)
    return frames


def _one_row_per_frame(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    owners, facts = instances.gather(table)
    facts = facts.drop(columns=INSTANCE).iloc[owners].set_axis(table.index)
    table = table.assign(owner=owners, start_frame=facts.start_frame, end_frame=facts.end_frame)
    bounds = pd.Categorical.from_codes(facts.within.astype(int), ["exact", "within"])
    table = table.assign(bounds=bounds, ignore=facts.ignore, score=facts.score)

    # A moment at the very end of an interval lands one frame after it.
    outside = np.maximum(table.start_frame - table.frame, table.frame - table.end_frame)
    stray = outside > SPARE_FRAMES
    _note(notes, "moments_outside_bounds_dropped", table[stray])
    table.loc[stray, ["frame", *BOX, *POINT]] = np.nan
    table["frame"] = table.frame.clip(table.start_frame, table.end_frame)

    # Of the rows that fall on one frame, a box beats a point, and then the one nearest to the frame wins.
    table = table.assign(early=(outside > 0), plain=table.x1.isna(), bare=table.x.isna())
    table = table.sort_values(["owner", "frame", "plain", "bare", "early", "given"])
    repeated = table.duplicated(["owner", "frame"])
    _note(notes, "merged_on_one_frame", table[repeated & table.frame.notna()])
    says_nothing_new = table.frame.isna() & table.owner.duplicated()
    return table[~repeated & ~says_nothing_new]


def _fill_holes(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Where boxes or points came at about every frame, interpolate those that the conversion skipped."""
    owners = table.owner.to_numpy()
    facts = table.groupby("owner")[["start_frame", "end_frame", "step"]].max()
    exact = facts.where(table.bounds.isin(["exact"]).groupby(owners).all(), axis=0)
    added = []
    for place in (BOX, POINT):
        moments = table.frame.where(table[place[0]].notna())
        dense = instances.unbroken(owners, moments, exact.start_frame, exact.end_frame, facts.step.to_numpy())
        known = table[dense.to_numpy()[owners] & moments.notna()]
        numbers, distinct = pd.factorize(known.owner)
        start = exact.start_frame[distinct].fillna(known.groupby("owner").frame.min()).to_numpy(int)
        end = exact.end_frame[distinct].fillna(known.groupby("owner").frame.max()).to_numpy(int)
        if len(known) < (end - start + 1).sum():
            filled = known.drop_duplicates("owner").iloc[np.arange(len(start)).repeat(end - start + 1)].copy()
            filled["frame"] = ranges(start, end - start + 1)
            frames = known.frame.to_numpy(int)
            filled[place] = instances.interpolate(numbers, frames, known[place].to_numpy(), start, end)
            added.append(filled)
    if not added:
        return table
    joined = pd.concat([table, *added], ignore_index=True).drop_duplicates(["owner", "frame"])
    _note(notes, "interpolated", joined.iloc[len(table) :])
    return joined.sort_values(["owner", "frame"])
