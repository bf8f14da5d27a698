"""A dataset: its annotations joined with its video files and split, before any video is decoded."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from actloc import files
from actloc.errors import UserError, did_you_mean, name_some
from actloc.labels import instances
from actloc.labels.cells import read_cells
from actloc.labels.columns import BOX, INSTANCE
from actloc.labels.formats import act, daly, ucf101_24
from actloc.labels.formats.annotations import Annotations
from actloc.labels.holdout import held_out
from actloc.labels.table import checked, complete
from actloc.video.catalog import candidates, find_videos, resolve

READERS: dict[str, Callable[[Path, int], Annotations]] = {
    "ucf101_24": ucf101_24.read,
    "act": act.read,
    "daly": daly.read,
    "table": lambda path, _: Annotations(read_cells(path)),
}
PUBLISHED = {
    "ucf101_24": "The videos are published at https://www.crcv.ucf.edu/data/UCF101.php, and finalAnnots.mat "
    "and pyannot.pkl at https://github.com/gurkirt/corrected-UCF101-Annots",
    "act": "J-HMDB's videos are published at http://jhmdb.is.tue.mpg.de/, and JHMDB-GT.pkl is in the archive "
    "linked from https://github.com/MCG-NJU/MOC-Detector/blob/master/readme/Dataset.md",
    "daly": "DALY is published at https://thoth.inrialpes.fr/daly/ as daly1.1.0.pkl and a list of YouTube "
    "videos. Name each video by its YouTube id.",
}


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # with video ids and splits, but still in the annotations' own units
    paths: dict[str, Path]
    summary: dict[str, Any]
    source: Path  # the annotation file
    slots: bool = False  # as in Annotations
    sizes: dict[str, tuple[float, float]] = field(default_factory=dict)


def load_dataset(
    *,
    format: str,
    annotations: Path,
    videos: Path,
    split: int = 1,
    subset: Path | None = None,
    missing: str = "error",
    holdout: float = 0.2,
) -> Dataset:
    if format not in READERS:
        known = ", ".join(READERS)
        raise UserError(f"Unknown format '{format}'.{did_you_mean(format, READERS)} The formats are {known}.")
    _check_present(format, annotations, videos)
    read = _read(format, annotations, split)
    annotated = sorted(read.rows.video.unique())
    found = find_videos(videos)
    wanted = annotated if subset is None else _listed(subset, annotated, found, annotations)
    ids = resolve(wanted, found, annotations)
    absent = [name for name in wanted if name not in ids and name]
    if absent and (missing != "skip" or not ids):
        row = f", row {(read.rows.video == absent[0]).idxmax()}" if format == "table" else ""
        # A benchmark's names are right, and its absent videos have near namesakes.
        hint = did_you_mean(absent[0], found) if format == "table" else ""
        advice = "To go on without them, set `missing: skip`." if ids else "None of its videos is there."
        raise UserError(
            f"{annotations}{row}: names {len(absent)} video{'s' * (len(absent) > 1)} not found in {videos}: "
            f"{name_some(absent)}.{hint} {advice} {PUBLISHED.get(format, '')}".strip()
        )

    # Rows without a video stay, for the check to name them.
    rows = read.rows[read.rows.video.isin([*ids, ""])]
    rows = rows.assign(video=rows.video.map(lambda name: ids.get(name, "")))
    table = checked(rows, annotations) if format == "table" else complete(rows)
    if format == "table" and table[BOX].max().max() <= 1:
        raise UserError(f"{annotations}: the boxes look like fractions of the picture. Give them in pixels.")
    test = set(table.video[table.split == "test"].unique())
    if table.split.isin([""]).all():
        test = held_out(table, holdout)
    table["split"] = table.video.isin(test).map({True: "test", False: "train"}).astype("str")

    paths = {id_: found[id_] for id_ in sorted(ids.values())}
    summary = {
        "format": format,
        "annotations_sha256": files.sha256(annotations),
        "videos_annotated": len(annotated) - (len(ids) - len(paths)),  # one video may go by several names
        "videos_used": len(paths),
        "videos_train": len(paths) - len(test),
        "videos_test": len(test),
        "missing_videos": absent,
        "other_files": len(found) - len(paths),
        "repairs": _repairs(read, ids),
    }
    sizes = {ids[name]: size for name, size in read.sizes.items() if name in ids}
    return Dataset(table, paths, summary, annotations, read.slots, sizes)


def _check_present(format: str, annotations: Path, videos: Path) -> None:
    present = {annotations: annotations.is_file(), videos: videos.is_dir()}
    if not all(present.values()):
        absent = " and ".join(str(path) for path, there in present.items() if not there)
        raise UserError(
            f"Cannot find {absent}. Put the annotation file at {annotations} and the videos in the folder "
            f"{videos}. {PUBLISHED.get(format, '')}".strip()
        )


def _read(format: str, path: Path, split: int) -> Annotations:
    try:
        read = READERS[format](path, split)
    except UserError:
        raise
    except Exception as error:  # a file of another kind can fail a reader in any way at all
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(f"{path}: cannot be read in the format '{format}': {cause}") from error
    if read.rows.empty:
        raise UserError(f"{path}: holds no labels.")
    return read


def _listed(subset: Path, annotated: list[str], found: Collection[str], annotations: Path) -> list[str]:
    """The annotations' names for the videos that a subset file lists."""
    try:
        lines = [line.strip() for line in subset.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise UserError(f"{subset}: cannot be read as a list of videos: {error}") from error
    if not lines:
        raise UserError(f"{subset}: lists no video.")
    # Both files may spell a video in their own way, so they meet at its id where it has one.
    id_of = {name: ids[0] for name, ids in candidates([*annotated, *lines], found).items() if len(ids) == 1}
    known = {id_of.get(name, name) for name in annotated}
    meant = resolve([id_of.get(line, line) for line in lines], known, subset)
    if unknown := [line for line in lines if id_of.get(line, line) not in meant]:
        hint = did_you_mean(unknown[0], annotated)
        raise UserError(f"{subset}: lists videos that {annotations} does not: {name_some(unknown)}.{hint}")
    chosen = set(meant.values())
    return [name for name in annotated if id_of.get(name, name) in chosen]


def _repairs(read: Annotations, ids: dict[str, str]) -> dict[str, list[str]]:
    used = {
        cause: [(ids[video], *rest) for video, *rest in cases if video in ids]
        for cause, cases in read.repairs.items()
    }
    return {
        cause: instances.names(pd.DataFrame(rows, columns=INSTANCE)) for cause, rows in used.items() if rows
    }
