"""Check videos and labels, say what they hold, and write the config."""

import sys
from functools import partial
from pathlib import Path

from rich.prompt import Prompt

from actloc.errors import UserError
from actloc.files import unbarred
from actloc.labels.columns import FRAMES, SECONDS
from actloc.labels.dataset import Dataset, load_dataset
from actloc.labels.formats.readers import EXPORTS
from actloc.labels.formats.recognise import recognise
from actloc.setup.entry import CONFIG, dataset_name, location, write_config
from actloc.setup.overview import overview
from actloc.steps import usable_cores

CHOICE = (
    "  complete: every occurrence is marked, so unmarked time in a labelled video shows none of the actions\n"
    "  partial:  only some are marked, so unmarked time may show them too"
)


def start(videos: Path, labels: Path | None, completeness: str | None, skip_missing: bool) -> None:
    if not unbarred(videos).is_dir():
        cause = "is not a folder" if videos.exists() else "there is no such folder"
        raise UserError(f"{videos}: {cause}. Give the folder of videos first, then the labels.")
    if labels and not unbarred(labels).exists():
        raise UserError(f"{labels}: there is no such file.")
    format = recognise(labels) if labels and not labels.samefile(videos) else "folders"
    load = partial(
        load_dataset,
        format=format,
        annotations=labels or videos,
        videos=videos,
        missing="skip" if skip_missing else "error",
        open_videos=True,
    )
    # Until they are said to be complete, labels claim the least.
    dataset = load(labels=completeness or "partial")
    if not completeness:
        completeness = _ask(dataset)
        if completeness == "complete" and format in EXPORTS:
            dataset = load(labels=completeness)
    _check_trainable(dataset)
    cores = usable_cores()
    print(overview(dataset, cores), flush=True)
    if format == "folders" and Path.cwd().is_relative_to(videos.resolve()):
        print("Note: any folder of videos that is written here, such as overlays, will count as a class.")

    name = dataset_name(videos)
    entry = {"format": format, "videos": location(videos), "annotations": location(labels or videos)}
    write_config(name, entry | {"labels": completeness} | ({"missing": "skip"} if skip_missing else {}))
    print(f"\nWrote {CONFIG}, with the dataset '{name}'. Next:\n  actloc run --cores {cores}")


def _check_trainable(dataset: Dataset) -> None:
    table = dataset.table
    if table.label[(table.split == "train") & ~table.ignore].isin([""]).all():
        raise UserError(f"{dataset.source}: no training video has a label, so there is nothing to learn.")


def _ask(dataset: Dataset) -> str:
    """Labels without times leave no time unmarked, so there is nothing to ask."""
    if dataset.table[SECONDS + FRAMES].isna().all(axis=None):
        return "complete"
    if sys.stdin and sys.stdin.isatty():
        print(f"The labels have times. Are they complete or partial?\n{CHOICE}")
        try:
            return Prompt.ask("Labels", choices=["complete", "partial"], case_sensitive=False)
        except EOFError:
            print()
    raise UserError(
        f"{dataset.source}: has times, so say which they are with --complete or --partial.\n{CHOICE}"
    )
