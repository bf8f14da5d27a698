"""The Honda driving dataset: data_info.json, and target/{drive}.npy with a class number for each step."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.files import unbarred
from actloc.labels.formats.annotations import Annotations
from actloc.labels.formats.contents import load_json
from actloc.labels.formats.faults import explained

STEPS_PER_SECOND = 3
INFO = "data_info.json"


def read(folder: Path, split: int) -> Annotations:
    if not unbarred(folder / INFO).is_file():
        raise UserError(f"{folder}: is not a folder with HDD's {INFO} and target/ in it.")
    if split != 1:
        raise UserError(f"{folder}: has one split, not {split}.")
    with explained(folder / INFO):
        info = load_json(folder / INFO)["HDD"]
        names, train, test = (info[key] for key in ("class_index", "train_session_set", "test_session_set"))
    if both := set(train) & set(test):
        raise UserError(f"{folder / INFO}: drive '{min(both)}' is in both train and test.")
    rows, absent = [], []
    for drive, side in (dict.fromkeys(train, "train") | dict.fromkeys(test, "test")).items():
        if not (file := unbarred(folder / "target" / f"{drive}.npy")).is_file():
            absent.append(str(drive))
            continue
        with explained(file):  # mapped, so that no room is made for a shape that the file only claims
            found = _intervals(np.lib.format.open_memmap(file, "r"), names)
        rows += [{"video": str(drive), "split": side} | one for one in found or [{"label": ""}]]
    return Annotations(
        pd.DataFrame(rows), notes={"drives without an array in target/": absent} if absent else {}
    )


def _intervals(steps: np.ndarray, names: list[str]) -> list[dict[str, str | float]]:
    """One for each run of a class but the first, which is background."""
    if steps.ndim != 1 or not np.isin(steps, range(len(names))).all():
        raise UserError(f"should hold one class number, from 0 to {len(names) - 1}, for each step")
    edges = np.flatnonzero(np.diff(steps.astype(int), prepend=-1, append=-1))
    return [
        {"label": names[int(steps[start])], "start": start / STEPS_PER_SECOND, "end": end / STEPS_PER_SECOND}
        for start, end in pairwise(edges)
        if steps[start]
    ]
