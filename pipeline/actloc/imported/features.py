"""A folder of {video}.h5 files whose rows each describe a stretch of a track, or of the whole picture."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from actloc.errors import UserError, name_some
from actloc.features.tracklets import Tracklets
from actloc.labels.limits import TooLarge, check_packing
from actloc.overlap import in_group, meeting
from actloc.video.catalog import resolve


@dataclass(frozen=True)
class Folder:
    files: dict[str, Path]  # of the videos that have tracks
    width: int


@dataclass(frozen=True)
class Rows:
    path: Path
    values: np.ndarray
    start: np.ndarray
    end: np.ndarray
    track: np.ndarray | None  # as text; None where the rows describe the whole picture
    tracks_stamp: str | None


def survey(folder: Path, videos: Collection[str], needed: Collection[str]) -> Folder:
    """Each needed video's file, once all that their headers can show to be wrong has been ruled out."""
    found = {
        file.relative_to(folder).as_posix().removesuffix(".h5"): file for file in folder.rglob("[!.]*.h5")
    }
    files = {video: found[name] for name, video in resolve(found, videos, folder).items()}
    files |= {video: found[video] for video in videos if video in found}
    files = {video: file for video, file in files.items() if video in needed}
    mistakes: dict[str, list[str]] = defaultdict(list)
    widths: dict[int, list[str]] = defaultdict(list)
    for video in videos:
        if video in files:
            causes, width = _header(files[video])
            for cause in causes:
                mistakes[cause].append(video)
            if not causes:
                widths[width].append(video)
        elif video in needed:
            mistakes["there is no {video}.h5"].append(video)
    usual = max(widths, key=lambda width: len(widths[width]), default=1)
    for width in sorted(widths.keys() - {usual}):
        mistakes[f"`features` has {width} columns, where most have {usual}"] = widths[width]
    if mistakes:
        raise UserError(
            "\n".join(f"{folder}, for {name_some(names)}: {cause}." for cause, names in mistakes.items())
        )
    return Folder(files, usual)


def read_rows(path: Path) -> Rows:
    with _opened(path) as file, np.errstate(over="ignore"):
        track = file.get("track")
        if track is not None:
            # h5py marks NumPy's strings of fixed length as ASCII, whatever they hold.
            track = (track.asstr("utf-8") if h5py.check_string_dtype(track.dtype) else track)[:].astype(str)
        start, end = (file[name][:].astype(np.int64) for name in ("start_frame", "end_frame"))
        return Rows(
            path,
            file["features"][:].astype(np.float32, copy=False),
            start,
            end,
            track,
            file.attrs.get("tracks_stamp"),
        )


def averaged(rows: Rows, tracklets: Tracklets, names: list[str], frames: int) -> np.ndarray:
    """For each tracklet the mean of the rows that overlap it, weighted by the frames that they share."""
    known = pd.Index(names, dtype=object).unique()
    if rows.track is None:
        of_row, of_tracklet = np.zeros_like(rows.start), np.zeros_like(tracklets.start)
    else:
        of_row, of_tracklet = known.get_indexer(rows.track), known.get_indexer(names)[tracklets.track]
    row_start, row_end = (in_group(of_row, edge.clip(0, frames - 1)) for edge in (rows.start, rows.end))
    start, end = (in_group(of_tracklet, edge) for edge in (tracklets.start, tracklets.end))
    tracklet, row = meeting(start, end, row_start, row_end)
    shared = np.minimum(end[tracklet], row_end[row]) - np.maximum(start[tracklet], row_start[row]) + 1
    weights = sparse.csr_array(
        (shared.clip(0).astype(np.float32), (tracklet, row)), (len(start), len(of_row))
    )
    totals = weights.sum(axis=1)

    wrong = {
        "hold NaN or infinity": ~np.isfinite(rows.values).all(axis=1),
        "end before they start": rows.end < rows.start,
        f"lie outside the video's frames, 0 to {frames - 1}": (rows.end < 0) | (rows.start >= frames),
        f"name a track that the video lacks (it has {name_some(known) or 'none'})": of_row < 0,
    }
    mistakes = [
        f"rows {name_some([*map(str, np.flatnonzero(which))])} (from 0) {cause}"
        for cause, which in wrong.items()
        if which.any()
    ]
    if bare := [
        f"frames {tracklets.start[i]}-{tracklets.end[i]} of track {names[tracklets.track[i]]}"
        for i in np.flatnonzero(totals == 0)
    ]:
        mistakes.append(f"no row covers {name_some(bare, 3)}")
    if mistakes:
        raise UserError(f"{rows.path}: {'; '.join(mistakes)}.")
    return np.asarray(weights @ rows.values / totals[:, None])


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """Damage, or a compression that h5py lacks, may show only when an array is read."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, RuntimeError, UnicodeError) as error:
        raise UserError(f"{path}: cannot be read as HDF5 ({error})") from error


def _header(path: Path) -> tuple[list[str], int]:
    """What is wrong with a file's arrays, and their width."""
    try:
        with _opened(path) as file:
            arrays = {name: _shape_and_kind(entry) for name, entry in file.items()}
            for entry in map(file.get, ["features", "start_frame", "end_frame", "track"]):
                if isinstance(entry, h5py.Dataset):  # one that was never written takes no room in the file
                    check_packing(Path(entry.file.filename), entry.nbytes)
    except TooLarge as error:
        return [f"the file {error}"], 0
    except UserError:
        return ["the file cannot be read as HDF5"], 0
    shape, kind = arrays.get("features", ((), ""))
    if len(shape) != 2 or not shape[1] or kind not in ("f", "i", "u"):
        return ["`features` must be an array of numbers, (rows, width)"], 0
    whole = [(shape[:1], "i"), (shape[:1], "u")]
    causes = [
        f"`{name}` must be an integer for each row of `features`"
        for name in ("start_frame", "end_frame")
        if arrays.get(name) not in whole
    ]
    if arrays.get("track") not in [None, *whole, (shape[:1], "text")]:
        causes.append("`track` must be an integer or a text for each row of `features`")
    return causes, shape[1]


def _shape_and_kind(entry: object) -> tuple[tuple[int, ...], str]:
    if not isinstance(entry, h5py.Dataset):
        return (), ""
    return entry.shape or (), "text" if h5py.check_string_dtype(entry.dtype) else entry.dtype.kind
