"""What became of each labelled instance and each detection in the test videos."""

import numpy as np
import pandas as pd

from actloc.evaluation.comparison import Comparison
from actloc.evaluation.precision import reaches
from actloc.labels import instances
from actloc.labels.columns import INSTANCE


def outcomes(
    labels: pd.DataFrame, tubes: pd.DataFrame, compared: Comparison, iou: float, confident: float
) -> pd.DataFrame:
    """A row for each, from frame `first` to `last` (NaN if it has no time), with its `outcome`.

    An instance is `found`, `missed` or `unscored`. A confident detection is a `hit`, a `mistake` or
    `unjudged`. Of the others only those are kept that would be hits, as `faint`.
    """
    hit, counted = compared.verdicts(iou)
    truth, found, matches = compared.truth.facts, compared.found.facts, compared.matches
    sure = (found.score >= confident).to_numpy()
    was_found = truth.index.isin(matches.truth[hit & sure])
    truth = truth.assign(outcome=np.select([truth.ignore, was_found], ["unscored", "found"], "missed"))
    found = found.assign(
        outcome=np.select([hit, counted], ["hit", "mistake"], "unjudged"),
        iou=matches.iou,
        judged_score=found.score,
        duplicate=reaches(matches.iou, iou) & counted & ~hit,
    )
    # Video-level AP judges a video's class, and so all of that class's rows alike.
    same = ["video", "label"] if compared.metric == "video_level_ap" else INSTANCE
    labelled = _extents(labels, (labels.split != "train") & (labels.label != "")).merge(
        truth[[*same, "outcome"]], "left", same
    )
    detected = _extents(tubes).merge(
        found[[*same, "outcome", "iou", "duplicate", "judged_score"]], "left", same
    )
    would_hit = (detected.outcome == "hit") & (detected.score == detected.judged_score)
    detected = detected[(detected.score >= confident) | would_hit]
    outcome = detected.outcome.fillna("unjudged").mask(detected.score < confident, "faint")
    sides = [labelled.fillna({"outcome": "unscored"}), detected.assign(outcome=outcome)]
    return pd.concat([sides[0].assign(labelled=True), sides[1].assign(labelled=False)], ignore_index=True)


def _extents(table: pd.DataFrame, wanted: pd.Series | None = None) -> pd.DataFrame:
    return pd.concat(map(_extents_of_batch, instances.in_batches(table, wanted)), ignore_index=True)


def _extents_of_batch(table: pd.DataFrame) -> pd.DataFrame:
    owners, facts = instances.gather(table)
    frames = table.frame.groupby(owners)
    first, last = facts.start_frame.fillna(frames.min()), facts.end_frame.fillna(frames.max())
    return facts[[*INSTANCE, "score"]].assign(first=first, last=last, vague=facts.within | first.isna())
