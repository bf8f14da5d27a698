"""Scoring a file of detections, for `actloc evaluate` and the evaluate step. It imports little at first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from actloc.errors import UserError
from actloc.evaluation.video_map import evaluate
from actloc.labels.columns import SECONDS
from actloc.labels.table import read_table
from actloc.tubes import CONFIDENT
from actloc.video.catalog import resolve


def evaluate_files(
    truth: Path,
    detections: Path,
    ious: Sequence[float] | None,
    timelines: Path | None = None,
    partial: bool = False,
) -> dict[str, Any]:
    if not ious:
        from actloc.config import defaults

        ious = defaults()["evaluation"]["iou"]
    return evaluate(_in_frames(truth, timelines), _in_frames(detections, timelines), ious, partial, CONFIDENT)


def _in_frames(path: Path, timelines: Path | None) -> pd.DataFrame:
    table = read_table(path)
    if not len(timed := table["video"][table[SECONDS].notna().any(axis=1)].unique()):
        return table
    if timelines is None:
        raise UserError(
            f"{path}: gives times in seconds, and scores are counted in frames. Give frames, or the "
            "videos' timelines: --timelines results/{dataset}/timelines"
        )
    from actloc.labels.align import to_frames
    from actloc.steps.caches import ByVideo, read_timeline

    known = [file.relative_to(timelines).with_suffix("").as_posix() for file in timelines.rglob("*.h5")]
    ids = resolve(timed, known, path)
    return to_frames(table, ByVideo(ids, lambda name: read_timeline(timelines / f"{ids[name]}.h5")), path)[0]
