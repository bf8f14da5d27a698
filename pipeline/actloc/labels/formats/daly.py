"""DALY: daly1.1.0.pkl, with bounds in seconds and boxes on a few keyframes."""

from pathlib import Path

import numpy as np

from actloc.errors import UserError
from actloc.labels.columns import BOX
from actloc.labels.formats.annotations import Annotations, expand
from actloc.labels.formats.pickles import load_pickle
from actloc.video.catalog import without_extension


def read(path: Path, split: int) -> Annotations:
    data = load_pickle(path)
    if not 1 <= split <= len(data["splits"]):
        raise UserError(f"{path}: has no split {split}, only {len(data['splits'])}.")
    test = {without_extension(name) for name in data["splits"][split - 1]}
    instances, marks = [], []
    for video, entry in data["annot"].items():
        side = "test" if without_extension(video) in test else "train"
        if not any(entry["annot"].values()):
            instances.append({"video": video, "label": "", "instance": "", "split": side})
            marks.append(np.empty((0, 5)))
        for label, occurrences in entry["annot"].items():
            for number, found in enumerate(occurrences):
                name = {"video": video, "label": label, "instance": str(number)}
                bounds = {"start": float(found["beginTime"]), "end": float(found["endTime"])}
                instances.append(name | bounds | {"split": side, "ignore": found["flags"]["isAmbiguous"]})
                # By time, not frameNumber: copies of one YouTube video differ in their frame rate.
                keyframes = [[key["time"], *np.ravel(key["boundingBox"])] for key in found["keyframes"]]
                marks.append(np.array(keyframes, float).reshape(-1, 5))
    fractions = dict.fromkeys(data["annot"], (1.0, 1.0))
    return Annotations(expand(instances, marks, ["time", *BOX]), sizes=fractions)
