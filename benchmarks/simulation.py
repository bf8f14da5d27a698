"""What partial.py and suggest.py share: their options, and which videos they train on and score."""

import argparse
from collections.abc import Iterable

import numpy as np

from actloc.training.model import Model
from trials import FOLDS, fold_of, job_for, mean_ap, truth_of


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("dataset")
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--crossval", action="store_true", help="score training videos, and no test video")
    options.add_argument("--try", dest="change", default="{}", help="settings, as YAML")
    return options


class Simulation:
    def __init__(self, options: argparse.Namespace) -> None:
        self.job = job_for(options.dataset, options.change)
        self.training = truth_of(self.job, "train")
        self.truth = self.training if options.crossval else truth_of(self.job, "test")
        videos = sorted(self.training["video"].unique())
        # The videos to train on and those to score, for each fold.
        self.folds = [(videos, sorted(self.truth["video"].unique()))]
        if options.crossval:
            folds = [[video for video in videos if fold_of(video) == fold] for fold in range(FOLDS)]
            self.folds = [(sorted(set(videos) - set(held)), held) for held in folds]

    def score(self, models: Iterable[Model]) -> np.ndarray:
        """Of a model for each fold, against the whole truth."""
        folds = zip(models, self.folds, strict=True)
        return mean_ap(self.job, self.truth, {video: model for model, (_, held) in folds for video in held})
