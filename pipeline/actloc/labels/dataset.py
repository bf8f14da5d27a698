"""A dataset: its annotations joined with its video files and split, before any video is decoded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from actloc import files
from actloc.errors import UserError, name_some
from actloc.files import unbarred
from actloc.labels import fit, instances, matching
from actloc.labels.cells import read_cells
from actloc.labels.clocks import has_clock, settle_clocks
from actloc.labels.columns import INSTANCE
from actloc.labels.compact import subset as rows_of
from actloc.labels.contradictions import check_classes
from actloc.labels.folders import read_folders
from actloc.labels.formats import readers
from actloc.labels.formats.annotations import Annotations
from actloc.labels.formats.sources import sources
from actloc.labels.holdout import held_out
from actloc.labels.mistakes import Mistakes
from actloc.labels.table import checked, complete
from actloc.video.catalog import find_videos
from actloc.video.probe import Probe

PUBLISHED = {
    "ucf101_24": "The videos are published at https://www.crcv.ucf.edu/data/UCF101.php, and finalAnnots.mat "
    "and pyannot.pkl at https://github.com/gurkirt/corrected-UCF101-Annots",
    "act": "J-HMDB's videos are published at http://jhmdb.is.tue.mpg.de/, and JHMDB-GT.pkl is in the archive "
    "linked from https://github.com/MCG-NJU/MOC-Detector/blob/master/readme/Dataset.md",
    "daly": "DALY is published at https://thoth.inrialpes.fr/daly/ as daly1.1.0.pkl and a list of YouTube "
    "videos. Name each video by its YouTube id.",
    "hmdb51": "HMDB51 is published at "
    "https://serre-lab.clps.brown.edu/resource/hmdb-a-large-human-motion-database/",
    "ucf101": "UCF101 and its lists are published at https://www.crcv.ucf.edu/data/UCF101.php",
    "hdd": "HDD is given on request at https://usa.honda-ri.com/hdd. Name each video by its drive, as in "
    "201702271017.mp4.",
}


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # with video ids and splits, but still in the annotations' own units
    paths: dict[str, Path]
    summary: dict[str, Any]
    source: Path  # the annotation file
    slots: bool = False  # as in Annotations
    sizes: dict[str, tuple[float, float]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)  # what the reader left out or had to judge
    probes: dict[str, Probe] = field(default_factory=dict)  # of the videos that were opened


def load_dataset(
    *,
    format: str,
    annotations: Path,
    videos: Path,
    split: int = 1,
    subset: Path | None = None,
    missing: str = "error",
    holdout: float = 0.2,
    labels: str = "complete",
    found: Mapping[str, Path] | None = None,
    open_videos: bool = False,
) -> Dataset:
    """Raises one error for all mistakes. `found` stands for the listing of `videos`.

    With `open_videos`, the labels are also checked against the videos' headers.
    """
    _check_present(format, annotations, videos, listed=found is not None)
    found = find_videos(videos) if found is None else found
    mistakes = Mistakes(annotations, numbered=format == "table")
    read = _read(format, annotations, split, found, mistakes)
    read = _as_far_as_known(read, labels) if format in readers.EXPORTS else read
    annotated = sorted(read.rows.video.unique())
    wanted = annotated if subset is None else matching.listed(subset, annotated, found, annotations)
    meanings = matching.meanings([name for name in wanted if name], found)
    ids = {name: meant[0] for name, meant in meanings.items() if len(meant) == 1}
    absent = [name for name, meant in meanings.items() if not meant]
    skipped = absent if missing == "skip" and ids else []

    # Rows whose video is unknown or not named stay, for their other mistakes to be found too.
    rows = rows_of(read.rows, read.rows.video.isin({*wanted, ""} - set(skipped)))
    _check_names(rows.video, meanings, format, videos, found, mistakes)
    rows = rows.assign(video=rows.video.map(lambda name: ids.get(name, name)))
    paths = {id_: found[id_] for id_ in sorted(ids.values())}
    opened = set(paths if open_videos else rows.video[has_clock(rows)])
    probes = fit.probe_all({id_: path for id_, path in paths.items() if id_ in opened}, mistakes)
    rows, as_minutes = settle_clocks(rows, fit.latest_times(rows.video[has_clock(rows)], probes), mistakes)
    if format == "table":
        table = checked(rows, mistakes)
        fit.check_pixels(mistakes.unspoilt(table), mistakes)
    else:
        table = complete(rows)
        check_classes(table.label, mistakes)
        fit.check_sizes(read.sizes, mistakes)
    if open_videos:
        fit.check_lengths(mistakes.unspoilt(table), probes, mistakes)
    if labels == "complete" and (glimpsed := [name for name in read.partly_watched if name in ids]):
        mistakes.add(
            f"cannot be complete, for only a part of {name_some(glimpsed)} was labelled. "
            "Use --partial, or `labels: partial` in the config."
        )
    mistakes.raise_if_any()

    table = table.reset_index(drop=True)
    test = set(table.video[table.split == "test"].unique())
    if table.split.isin([""]).all():
        test = held_out(table, holdout)
    table["split"] = pd.Categorical.from_codes(
        (~table.video.isin(test)).astype("int8"), ["test", "train"], True
    )
    summary = {
        "format": format,
        "annotations_sha256": _fingerprint(format, annotations, annotated),
        "videos_annotated": len(annotated) - (len(ids) - len(paths)),  # one video may go by several names
        "videos_used": len(paths),
        "videos_train": len(paths) - len(test),
        "videos_test": len(test),
        "missing_videos": absent,
        "other_files": len(found) - len(paths),
        "repairs": _repairs(read, ids),
    }
    sizes = {ids[name]: size for name, size in read.sizes.items() if name in ids}
    notes = read.notes | ({"time cells read as m:ss, not h:mm": as_minutes} if as_minutes else {})
    return Dataset(table, paths, summary, annotations, read.slots, sizes, notes, probes)


def _as_far_as_known(read: Annotations, labels: str) -> Annotations:
    """A tool lists every video that it was given. With partial labels, one without marks proves nothing."""
    unmarked = read.rows.label.isin([""])
    if labels == "complete" or unmarked.all() or not unmarked.any():
        return read
    notes = read.notes | {"videos without marks, left out": sorted(read.rows.video[unmarked].unique())}
    return replace(read, rows=read.rows[~unmarked], notes=notes)


def _check_present(format: str, annotations: Path, videos: Path, listed: bool) -> None:
    present = {annotations: unbarred(annotations).exists(), videos: listed or unbarred(videos).is_dir()}
    if not all(present.values()):
        absent = " and ".join(str(path) for path, there in present.items() if not there)
        raise UserError(
            f"Cannot find {absent}. Put the annotation file at {annotations} and the videos in the folder "
            f"{videos}. {PUBLISHED.get(format, '')}".strip()
        )
    if format == "table" and annotations.is_dir():
        raise UserError(f"{annotations}: is a folder, not a table. For class folders, set `format: folders`.")


def _read(format: str, path: Path, split: int, found: Mapping[str, Path], mistakes: Mistakes) -> Annotations:
    if format == "table":
        read = Annotations(read_cells(path, mistakes))
    elif format == "folders":
        read = read_folders(path, found)
    else:
        read = readers.read(format, path, split, found)
    if read.rows.empty:
        mistakes.raise_if_any()
        raise UserError(f"{path}: holds no labels.")
    return read


def _check_names(
    names: pd.Series,
    meanings: dict[str, list[str]],
    format: str,
    videos: Path,
    found: Mapping[str, Path],
    mistakes: Mistakes,
) -> None:
    mistakes.add_each(
        names[names.isin([name for name, meant in meanings.items() if len(meant) > 1])],
        lambda name: f"video '{name}' could be {' or '.join(sorted(meanings[name]))}. Name one in full.",
    )
    absent = names[names.isin([name for name, meant in meanings.items() if not meant])]
    if absent.empty:
        return
    if format in PUBLISHED:  # a benchmark's names are right, and its absent videos have near namesakes
        distinct = sorted(absent.unique())
        mistakes.add(
            f"names {len(distinct)} video{'s' * (len(distinct) > 1)} not found in {videos}: "
            f"{name_some(distinct)}."
        )
    else:
        mistakes.add_each(
            absent, lambda name: f"video not found in {videos}: {name}.{matching.nearest(name, found)}"
        )
    advice = "To go on without absent videos, set `missing: skip` (in `actloc init`, --skip-missing)."
    advice = advice if any(meanings.values()) else f"None of its videos is in {videos}."
    mistakes.advice.append(f"{advice} {PUBLISHED.get(format, '')}".strip())


def _fingerprint(format: str, annotations: Path, videos: Iterable[str]) -> str:
    if format == "folders":
        return files.digest(list(videos))
    hashes = [files.sha256(file) for file in sources(annotations)]
    return hashes[0] if len(hashes) == 1 else files.digest(hashes)


def _repairs(read: Annotations, ids: dict[str, str]) -> dict[str, list[str]]:
    used = {
        cause: [(ids[video], *rest) for video, *rest in cases if video in ids]
        for cause, cases in read.repairs.items()
    }
    return {
        cause: instances.names(pd.DataFrame(rows, columns=INSTANCE)) for cause, rows in used.items() if rows
    }
