"""The ground-truth pickle of the ACT detector, in which J-HMDB is usually shared."""

from pathlib import Path

import numpy as np

from actloc.errors import UserError
from actloc.labels.columns import BOX
from actloc.labels.formats.annotations import Annotations, expand
from actloc.labels.formats.pickles import load_pickle

# Frames count from 1, and the far corner names the last pixel inside the box.
TO_OUR_CONVENTIONS = np.array([-1, 0, 0, 1, 1])


def read(path: Path, split: int) -> Annotations:
    data = load_pickle(path)
    if not 1 <= split <= len(data["test_videos"]):
        raise UserError(f"{path}: has splits 1 to {len(data['test_videos'])}, not {split}.")
    train, test = (data[f"{side}_videos"][split - 1] for side in ("train", "test"))
    if both := set(train) & set(test):
        raise UserError(f"{path}: video '{min(both)}' is in both train and test.")
    instances, marks, sizes = [], [], {}
    for video, side in (dict.fromkeys(train, "train") | dict.fromkeys(test, "test")).items():
        height, width = data["resolution"][video]
        sizes[video] = (float(width), float(height))
        by_class = data["gttubes"].get(video, {})
        if not any(len(tubes) for tubes in by_class.values()):
            instances.append({"video": video, "label": "", "instance": "", "split": side})
            marks.append(np.empty((0, 5)))
        for index, tubes in by_class.items():
            for number, tube in enumerate(tubes):
                rows = np.asarray(tube, float)[:, :5] + TO_OUR_CONVENTIONS
                name = {"video": video, "label": data["labels"][index], "instance": str(number)}
                bounds = {"start_frame": rows[:, 0].min(), "end_frame": rows[:, 0].max()}
                instances.append(name | bounds | {"split": side})
                marks.append(rows)
    return Annotations(expand(instances, marks, ["frame", *BOX]), sizes=sizes)
