"""Few videos, meaningless names and a single class, by cross-validation on the training videos.

python benchmarks/few_labels.py jhmdb --videos 5
python benchmarks/few_labels.py ucf5 --single video_level temporal
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from actloc.labels.table import complete
from actloc.training.model import Model
from actloc.workflow.jobs import Job
from trials import FOLDS, fold_of, held_out_models, job_for, labels_at, mean_ap, print_row, train, truth_of


def from_few(job: Job, truth: pd.DataFrame, count: int) -> np.ndarray:
    """Each fold is scored by a model of `count` videos a class, drawn from the other folds."""
    videos = truth.groupby("video").label.first().sample(frac=1, random_state=job.settings["seed"])
    folds = videos.index.map(fold_of)
    models: dict[str, Model] = {}
    labels = labels_at(job, truth, "video_level")
    for fold in range(FOLDS):
        few = videos[folds != fold].groupby(videos).head(count).index
        models |= dict.fromkeys(videos.index[folds == fold], train(job, labels, few))
    return mean_ap(job, truth, models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--videos", type=int, help="a class, with video labels")
    parser.add_argument("--single", nargs="+", default=[], metavar="LEVEL", help="each class on its own")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    job = job_for(options.dataset)
    truth = truth_of(job, "train")
    if options.videos:
        meaningless = truth.assign(label=[f"c{number + 1}" for number in pd.factorize(truth.label)[0]])
        for title, rows, change in [
            ("real names", truth, "{}"),
            ("`c1`, `c2`, ...", meaningless, "{}"),
            ("`names: false`", truth, "training: {names: false}"),
        ]:
            job = job_for(options.dataset, change)
            seeded = (replace(job, settings=job.settings | {"seed": seed}) for seed in range(options.seeds))
            print_row(title, [[from_few(one, rows, options.videos) for one in seeded]])
    for level in options.single:
        # Training has no negative video, but all the classes' clips are searched.
        job, scores = job_for(options.dataset), []
        for _, own in truth.groupby("label"):
            models = held_out_models(job, truth, level, own)
            scores.append(
                mean_ap(job, pd.concat([own, as_empty(truth[~truth.video.isin(own.video)])]), models)
            )
        print_row(f"one class, `{level}`", [np.mean(scores, axis=0)])


def as_empty(rows: pd.DataFrame) -> pd.DataFrame:
    return complete(pd.DataFrame({"video": rows.video.unique(), "label": ""}))


if __name__ == "__main__":
    main()
