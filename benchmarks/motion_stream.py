"""What the pretrained motion tower adds to localization, by cross-validation on the training videos.

    python benchmarks/motion_stream.py ucf5 results/jhmdb/pretraining/motion.safetensors video_level full

It appends the stream to a copy of the dataset's feature caches, so the backbone is not run again.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from actloc import store
from actloc.config import Features
from actloc.files import read_json
from actloc.steps import caches
from actloc.twostream.stream import MotionStream
from trials import held_out_models, job_for, mean_ap, print_row, truth_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("tower", type=Path)
    parser.add_argument("levels", nargs="+")
    options = parser.parse_args()
    plain = job_for(options.dataset)
    truth, paths = truth_of(plain, "train"), read_json(plain.folder / "jobs" / "inventory.json")["videos"]
    stream = MotionStream(options.tower, Features(**plain.settings["features"]), torch.device("cpu"))
    with tempfile.TemporaryDirectory(dir=plain.folder) as folder:
        added = replace(plain, moved={"features": Path(folder).name})
        for video in truth["video"].unique():
            with (
                store.read(plain.cache("features", video)) as old,
                store.create(added.cache("features", video), "features", {}) as new,
            ):
                new.attrs.update(old.attrs)
                for name in old:
                    old.copy(name, new)
                tracks = caches.tracks(plain, video).tubes
                stream.write(new, Path(paths[video]), caches.timeline(plain, video), tracks)
        for title, job in {"default": plain, "with the tower": added}.items():
            print_row(
                title, (mean_ap(job, truth, held_out_models(job, truth, level)) for level in options.levels)
            )


if __name__ == "__main__":
    main()
