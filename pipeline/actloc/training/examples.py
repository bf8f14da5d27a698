"""The training videos' tracklets: their descriptions in a file, and the rest in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actloc import config
from actloc.errors import UserError
from actloc.features.seen import Seen
from actloc.localization.growing import Paths
from actloc.training.description import Scales, column_scales, describe
from actloc.training.prior import prominence
from actloc.training.sheet import Sheet


@dataclass(frozen=True)
class Examples:
    descriptions: Sheet
    scales: Scales
    scene: slice
    prominence: np.ndarray
    confidence: np.ndarray  # the detector's
    paths: list[Paths]  # by video
    rows: list[slice]  # by video

    def __len__(self) -> int:
        return len(self.prominence)

    @property
    def has_frames(self) -> bool:
        return bool(self.scene.stop > self.scene.start)

    def frames(self, rows: slice) -> np.ndarray:
        return self.descriptions[rows][:, self.scene]


def gather(videos: Iterable[Seen], count: int, settings: config.Learning, folder: Path) -> Examples:
    """`count` is the tracklets of all the videos, and `folder` takes training's temporary files."""
    if not count:
        raise UserError("no training video has a track. Check `subjects`.")
    prominences, confidences, paths, rows, start = [], [], [], [], 0
    for number, seen in enumerate(videos):
        if number == 0:
            scales = column_scales(seen, settings.training.motion)
            descriptions = Sheet(folder, count, len(scales.spread))
        for part, described in describe(seen, settings.training.motion):
            descriptions[start + part.start : start + part.stop] = described
        prominences.append(prominence(seen, settings.prior))
        confidences.append(seen.by_track(seen.tracks.scores))
        paths.append(Paths(seen, settings.localization.smoothing))
        rows.append(slice(start, start := start + len(seen.tracklets)))
    return Examples(
        descriptions,
        scales,
        seen.scene,
        np.concatenate(prominences),
        np.concatenate(confidences),
        paths,
        rows,
    )
