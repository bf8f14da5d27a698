"""What `actloc init` found, in words."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np
import pandas as pd
from rich.filesize import decimal

from actloc.errors import name_some
from actloc.labels import instances
from actloc.labels.columns import INSTANCE
from actloc.labels.dataset import Dataset
from actloc.labels.dense import on_every_frame
from actloc.labels.levels import refusals
from actloc.labels.names import LEVELS
from actloc.progress import spell_duration
from actloc.report.levels import report_levels
from actloc.report.words import counted
from actloc.setup import estimate
from actloc.video.images import DEFAULT_RATE, RATE_FILE, rate_file


def overview(dataset: Dataset, cores: int) -> str:
    summary, probes = dataset.summary, dataset.probes.values()
    actions = _actions(dataset)
    strengths = actions.strength.value_counts()
    refused = refusals(dataset.table)
    levels = report_levels(refused, has_test_videos=summary["videos_test"] > 0)
    footage, wait = sum(video.duration for video in probes), estimate.seconds(probes, len(levels), cores)
    lines = [
        f"{counted(len(probes), 'video')}, {spell_duration(footage)} in all: "
        f"{summary['videos_train']} to train on, {summary['videos_test']} held out for testing.",
        "",
        *_classes(actions),
        "",
        "Label strengths:",
        *(f"  {count:>6}  {strength}" for strength, count in strengths.items()),
        f"Levels that they allow: {', '.join(level for level in LEVELS if level not in refused)}.",
        "",
        *(f"Note: {note}" for note in _notes(dataset, actions)),
        f"Estimated time of the first run: about {spell_duration(wait)} on {counted(cores, 'core')} "
        "without a GPU.",
        f"Estimated disk: about {decimal(round(estimate.disk(probes)), precision=0)} in results/, and 1 GB "
        "for the models if they are not downloaded yet.",
    ]
    return "\n".join(lines)


def _actions(dataset: Dataset) -> pd.DataFrame:
    """A row per instance, with its split, its strength and, where that is known, its seconds."""
    rates = {video: found.rate for video, found in dataset.probes.items()}
    batches = instances.in_batches(dataset.table, dataset.table.label != "")
    return pd.concat([_of_batch(rows, rates) for rows in batches], ignore_index=True)


def _of_batch(table: pd.DataFrame, rates: dict[str, float]) -> pd.DataFrame:
    owners, facts = instances.gather(table)
    rate = facts.video.map(rates).astype(float)
    moments = table.time.fillna(table.frame / table.video.map(rates).astype(float))
    placed = moments.where(table.x1.notna() | table.x.notna())
    start, end = facts.start.fillna(facts.start_frame / rate), facts.end.fillna((facts.end_frame + 1) / rate)
    dense, exact = on_every_frame(table, owners, facts, placed.notna()), start.notna() & ~facts.within
    has = table[["x1", "x"]].assign(moment=moments).notna().groupby(owners).any()
    kinds = {
        "a box on every frame": dense & has.x1,
        "a point on every frame": dense,
        "start and end, with boxes": exact & has.x1,
        "start and end, with points": exact & has.x,
        "start and end": exact,
        "boxes at single moments": has.x1,
        "points at single moments": has.x,
        "a moment": has.moment,
        "somewhere within a stretch": facts.within,
    }
    covered = placed.groupby(owners).max() - placed.groupby(owners).min() + 1 / rate
    return facts[INSTANCE].assign(
        split=table.split.groupby(owners).first(),
        seconds=(end - start).where(exact).fillna(covered.where(dense)),
        strength=np.select(list(kinds.values()), list(kinds), "a class name for the video"),
    )


def _classes(actions: pd.DataFrame) -> Iterator[str]:
    width = max(len("class"), actions.label.str.len().max())
    yield f"{'class':{width}}  instances  videos  held out  median duration"
    for label, rows in actions.groupby("label"):
        median = f"{rows.seconds.median():.1f} s" if rows.seconds.notna().any() else "-"
        tested = rows.video[rows.split == "test"].nunique()
        yield f"{label:{width}}  {len(rows):9}  {rows.video.nunique():6}  {tested:8}  {median:>15}"


def _notes(dataset: Dataset, actions: pd.DataFrame) -> Iterator[str]:
    table, summary = dataset.table, dataset.summary
    if others := summary["other_files"]:
        yield f"{counted(others, 'other video')} without labels: not used, and not taken as free of actions."
    assumed = [video for video, path in dataset.paths.items() if path.is_dir() and not rate_file(path)]
    trained, tested = (set(actions.label[actions.split == split]) for split in ("train", "test"))
    cases = {
        "videos taken to show none of the actions": table.video[table.label == ""].unique(),
        "labelled videos that are missing, and skipped": summary["missing_videos"],
        "classes without a training video, which cannot be learnt": tested - trained,
        "classes without a held-out video, which cannot be scored": trained - tested,
        "classes in a single video that are spelt much like another": _slips(actions),
        "videos with boxes or points outside the picture (labelled at another size?)": _outside(dataset),
        f"image folders without an {RATE_FILE}, taken as {DEFAULT_RATE:g} frames/s": assumed,
    }
    listed = {cause: sorted(names) for cause, names in cases.items()} | summary["repairs"] | dataset.notes
    for cause, names in listed.items():
        if names:
            yield f"{cause.replace('_', ' ')}: {len(names)} ({name_some(names, 3)})."


def _slips(actions: pd.DataFrame) -> list[str]:
    videos = actions.groupby("label").video.nunique()
    usual = list(videos.index[videos > 1])
    return [
        f"'{label}' like '{other}'"
        for label in videos.index[videos == 1]
        for other in get_close_matches(label, usual, n=1, cutoff=0.75)
    ]


def _outside(dataset: Dataset) -> list[str]:
    """The videos in which the middle of a box, or a point, is off the picture."""
    table = dataset.table
    middles = pd.DataFrame(
        {axis: table[axis].fillna((table[f"{axis}1"] + table[f"{axis}2"]) / 2) for axis in "xy"}
    )
    sizes = {video: (found.width, found.height) for video, found in dataset.probes.items()} | dataset.sizes
    farthest = middles.groupby(table.video).max()
    return [video for video, x, y in farthest.itertuples() if x > sizes[video][0] or y > sizes[video][1]]
