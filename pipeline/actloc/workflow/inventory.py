"""Which videos a dataset has and which levels its labels allow, remembered between runs."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actloc import __version__
from actloc.errors import UserError
from actloc.files import digest, read_json, sha256, sizes_and_dates, write_json
from actloc.labels.formats.sources import sources
from actloc.progress import say
from actloc.video.catalog import check_count, find_videos
from actloc.video.content import size_of
from actloc.workflow.jobs import STEPS, results_folder
from actloc.workflow.receipts import DAMAGED

if TYPE_CHECKING:
    from actloc.labels.dataset import Dataset

BYTES_PER_SHARD = 2**30
VIDEOS_PER_SHARD = 2000
MOST_SHARDS = 256  # Snakemake plans slowly with many thousands of jobs


@dataclass(frozen=True)
class Inventory:
    content: str  # a fingerprint that survives copying and touching
    videos: dict[str, str]
    test_videos: int
    rows: int  # of the label table
    classes: int
    shards: int
    refusals: dict[str, str]


def open_dataset(source: Mapping[str, Any], without: Collection[str] = ()) -> Dataset:
    from actloc.labels.dataset import load_dataset

    videos, found = Path(source["videos"]), None
    if videos.is_file():
        from actloc.imported.timelines import listed_videos

        found = listed_videos(videos)
        check_count(len(found), videos)
    dataset = load_dataset(
        format="table" if source["format"] == "demo" else source["format"],
        annotations=Path(source["annotations"]),
        videos=videos,
        split=source["split"],
        subset=source["subset"] and Path(source["subset"]),
        missing=source["missing"],
        holdout=source["holdout"],
        labels=source.get("labels", "complete"),
        found=found,
    )
    if not without:
        return dataset
    paths = {video: path for video, path in dataset.paths.items() if video not in without}
    notes = dataset.notes | {"videos that cannot be read, left out for now": sorted(without)}
    table = dataset.table[dataset.table["video"].isin(paths)].reset_index(drop=True)
    return replace(dataset, table=table, paths=paths, notes=notes)


def read_inventory(memo: Path) -> Inventory:
    stored = read_json(memo)
    del stored["state"]
    return Inventory(**stored)


def take_inventory(source: Mapping[str, Any], memo: Path) -> Inventory:
    """Reads the annotations, and so finds their mistakes, only if they or the video folder have changed."""
    videos, annotations = Path(source["videos"]), Path(source["annotations"])
    if source["format"] == "demo":
        _render_demo(videos, annotations, memo.with_name("demo.json"))
    files = [] if source["format"] == "folders" else sources(annotations)  # their labels are the listing
    files += [Path(source["subset"])] if source["subset"] else []
    files += [videos] if videos.is_file() else []
    listing = sorted(map(str, find_videos(videos).values())) if videos.is_dir() else []
    state = digest(
        [
            __version__,
            source,
            sizes_and_dates(files),
            listing,
            STEPS["truth"].version,
            STEPS["labels"].version,
        ]
    )
    with suppress(*DAMAGED):
        known = {**read_json(memo)}
        if known.pop("state") == digest([state, known]):
            return Inventory(**known)

    from actloc.labels.levels import refusals

    dataset = open_dataset(source)
    size = sum(map(size_of, dataset.paths.values())) if videos.is_dir() else 0
    shards = 1 + max(size // BYTES_PER_SHARD, len(dataset.paths) // VIDEOS_PER_SHARD)
    inventory = Inventory(
        content=digest([[sha256(file) for file in files], listing]),
        videos={video: str(path) for video, path in sorted(dataset.paths.items())},
        test_videos=dataset.summary["videos_test"],
        rows=len(dataset.table),
        classes=len(set(dataset.table["label"].unique()) - {""}),
        shards=min(shards, MOST_SHARDS, len(dataset.paths)),
        refusals=refusals(dataset.table),
    )
    write_json(memo, {"state": digest([state, vars(inventory)]), **vars(inventory)})
    return inventory


def _render_demo(videos: Path, annotations: Path, record: Path) -> None:
    """Under results/ the footage is ours, and is rendered again, the same, if any of it is damaged."""

    def content() -> str:
        return digest([sha256(file) for file in [annotations, *find_videos(videos).values()]])

    if annotations.exists():
        if not annotations.resolve().is_relative_to(results_folder("").resolve()):
            return
        with suppress(*DAMAGED, UserError):
            if read_json(record) == content():
                return
    from actloc.demo.clips import render_demo

    say(f"Rendering the demo's footage in {videos}")
    render_demo(videos, annotations)
    write_json(record, content())
