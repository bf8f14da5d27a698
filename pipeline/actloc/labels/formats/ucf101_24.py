"""UCF101-24: finalAnnots.mat or pyannot.pkl, the corrected boxes of Singh, Saha and colleagues."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from actloc.errors import UserError
from actloc.labels.columns import BOX
from actloc.labels.formats.annotations import Annotations, expand
from actloc.labels.formats.matlab import load_mat
from actloc.labels.formats.pickles import load_pickle

SPLITS = 3
GROUPS_PER_SPLIT = 7  # split 1 tests on groups 1-7, split 2 on 8-14, split 3 on 15-21

Tube = tuple[int, int, Any]  # first and last slot, counted from 0, and the boxes as stored


def read(path: Path, split: int) -> Annotations:
    if not 1 <= split <= SPLITS:
        raise UserError(f"{path}: UCF101 has splits 1 to {SPLITS}, not {split}.")
    instances, marks, repairs = [], [], defaultdict(list)
    for video, tubes in _from_mat(path) if path.suffix.lower() == ".mat" else _from_pickle(path):
        label = video.partition("/")[0]
        side = "test" if (_group(video) - 1) // GROUPS_PER_SPLIT == split - 1 else "train"
        for number, (first, last, stored) in enumerate(tubes):
            # Most are stored as uint8, in which x + w overflows.
            x, y, width, height = np.asarray(stored, float).reshape(-1, 4).T
            length = min(len(x), last - first + 1)
            if len(x) != last - first + 1:
                repairs["box_count_differs_from_bounds"].append((video, label, str(number)))
            if length > 0:
                bounds = {"start_frame": first, "end_frame": first + length - 1}
                instances.append({"video": video, "label": label, "instance": number, "split": side} | bounds)
                corners = [x - 1, y - 1, x - 1 + width, y - 1 + height]
                marks.append(np.column_stack([first + np.arange(len(x)), *corners])[:length])
    return Annotations(expand(instances, marks, ["frame", *BOX]), slots=True, repairs=repairs)


def _group(video: str) -> int:
    match = re.search(r"_g(\d+)_c\d+", video)
    if not match:
        raise ValueError(f"'{video}' is not named like Class/v_Class_g01_c01")
    return int(match[1])


def _from_mat(path: Path) -> Iterator[tuple[str, list[Tube]]]:
    for video in load_mat(path)["annot"].ravel():
        tubes = video["tubes"].ravel()
        yield (
            video["name"].item(),
            [(int(t["sf"].item()) - 1, int(t["ef"].item()) - 1, t["boxes"]) for t in tubes],
        )


def _from_pickle(path: Path) -> Iterator[tuple[str, list[Tube]]]:
    for name, video in load_pickle(path).items():
        yield name, [(int(tube["sf"]), int(tube["ef"]) - 1, tube["boxes"]) for tube in video["annotations"]]
