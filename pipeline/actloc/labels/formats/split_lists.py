"""The official splits of HMDB51 and UCF101: folders of text files that give each video a class and a side."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from actloc.errors import UserError
from actloc.files import unbarred
from actloc.labels.formats.annotations import Annotations
from actloc.labels.formats.faults import explained
from actloc.video.catalog import without_extension

HMDB51_LINE = re.compile(r"(?P<file>.*\S)\s+(?P<code>[012])")
HMDB51_SIDES = {"1": "train", "2": "test"}  # 0 is in neither
UCF101_LINE = re.compile(r"(?P<label>[^/\\]+)[/\\](?P<file>.+?)(\s+\d+)?")  # test lists have no class number

Row = tuple[str, str, str]  # video, label, split


def read_hmdb51(folder: Path, split: int) -> Annotations:
    ending, rows = f"_test_split{split}.txt", []
    if not (files := sorted(folder.glob(f"[!.]*{ending}"))):
        raise UserError(f"{folder}: is not a folder with HMDB51's lists for split {split}, CLASS{ending}.")
    for file in files:
        label = file.name.removesuffix(ending)
        lines = _lines(file, HMDB51_LINE, "a file name and 0, 1 or 2")
        rows += [(line["file"], label, HMDB51_SIDES[line["code"]]) for line in lines if line["code"] != "0"]
    return _annotations(rows, folder)


def read_ucf101(folder: Path, split: int) -> Annotations:
    rows = []
    for side in ("train", "test"):
        if not (file := unbarred(folder / f"{side}list{split:02}.txt")).is_file():
            raise UserError(f"{folder}: is not a folder with UCF101's list {file.name}.")
        rows += [(line["file"], line["label"], side) for line in _lines(file, UCF101_LINE, "CLASS/FILE")]
    return _annotations(rows, folder)


def _lines(file: Path, shape: re.Pattern[str], wanted: str) -> Iterator[re.Match[str]]:
    with explained(file):
        lines = [line.strip() for line in file.read_text("utf-8-sig").splitlines()]
    for number, line in enumerate(lines, 1):
        if found := shape.fullmatch(line):
            yield found
        elif line:
            raise UserError(f"{file}, line {number}: should be {wanted}, but is {line[:80]!r}.")


def _annotations(rows: list[Row], folder: Path) -> Annotations:
    """Both sets keep each video in its class's folder."""
    named = [(f"{label}/{without_extension(file)}", label, side) for file, label, side in rows]
    table = pd.DataFrame(named, columns=["video", "label", "split"]).drop_duplicates(ignore_index=True)
    if not (both := table.video[table.video.duplicated()]).empty:
        raise UserError(f"{folder}: video '{both.iloc[0]}' is in both train and test.")
    return Annotations(table)
