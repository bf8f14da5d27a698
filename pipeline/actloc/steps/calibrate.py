"""Thresholds from the full truth of some training videos: all that a level ever sees beyond its own labels.

The solve step asks for them before it writes model.h5.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from actloc import config
from actloc.errors import name_some
from actloc.evaluation.precision import key
from actloc.evaluation.video_map import evaluate
from actloc.labels.calibration import held_out_videos
from actloc.labels.table import complete, read_table
from actloc.localization import paper
from actloc.localization.cutting import Found
from actloc.progress import say
from actloc.steps.localize import cutter
from actloc.training.model import Model
from actloc.workflow.jobs import Job

SHARES_OF_TYPICAL = np.linspace(0.1, 1, 10)


def held_out_thresholds(job: Job, model: Model) -> Model:
    """The model, with the threshold for each class that gives the best AP on the held-out videos."""
    settings = config.Localization(**job.settings["localization"])
    truth = read_table(job.folder / "truth.csv")
    training = truth[truth["split"] == "train"]
    videos = sorted(held_out_videos(training, job.settings["seed"]))
    truth = training[training["video"].isin(videos)].assign(split="test")

    def precisions(found: tuple[Found, ...]) -> list[float]:
        tubes = pd.concat(
            one.as_table(video, model.classes) for one, video in zip(found, videos, strict=True)
        )
        by_class = evaluate(truth, complete(tubes), [settings.calibration_iou])["ap"]
        return [by_class[key(settings.calibration_iou)].get(name, np.nan) for name in model.classes]

    candidates = _candidates(model, settings)
    trials = [replace(model, thresholds=thresholds).rules(None) for thresholds in candidates]
    by_video = [list(map(cutter(job, model, video), trials)) for video in videos]
    scores = np.array([precisions(found) for found in zip(*by_video, strict=True)])
    unseen = np.isnan(scores).any(axis=0)
    if unseen.any():
        names = name_some(np.array(model.classes)[unseen].tolist())
        say(f"no held-out video shows {names}, so nothing is calibrated there")
    best = candidates[scores.argmax(axis=0), np.arange(len(model.classes))]
    return replace(model, thresholds=np.where(unseen, settings.threshold or config.HALFWAY, best))


def _candidates(model: Model, settings: config.Localization) -> np.ndarray:
    """(candidates, classes), in the units of the model's scores. Of equally good ones the first is taken."""
    if settings.method == "paper":
        return np.asarray(paper.THRESHOLDS[:, None] / model.typical)
    nearest_first = sorted(
        SHARES_OF_TYPICAL, key=lambda share: abs(share - (settings.threshold or config.HALFWAY))
    )
    return np.outer(nearest_first, np.ones(len(model.classes)))
