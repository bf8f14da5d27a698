"""A user's own function as the backbone: `describe(frames, boxes)` gives a vector for each box."""

import sys
import threading
import traceback
from collections.abc import Callable
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from actloc.config import Features
from actloc.errors import UserError
from actloc.features.tracklets import Tracklets
from actloc.features.units import time_units
from actloc.tubes import Tubes
from actloc.video.frames import read_frames
from actloc.video.timeline import Timeline


def load(backbone: str) -> Callable[[np.ndarray, np.ndarray], Any]:
    module, _, name = backbone.partition(":")
    sys.path.insert(0, str(Path.cwd()))
    sys.dont_write_bytecode = True  # Python would miss an edit within the same second
    try:
        function = getattr(import_module(module), name)
    except (Exception, SystemExit) as error:  # a script that reads its own command line exits
        raise _failed(backbone, "cannot be imported", error) from error
    if not callable(function):
        raise UserError(f"`features.backbone`: {backbone} is not a function")
    return function


class OwnExtractor:
    def __init__(self, settings: Features) -> None:
        self.settings, self.function = settings, load(settings.backbone)
        self.lock = threading.Lock()  # it need not be written for threads
        self.width = 0

    def write(self, file: h5py.File, path: Path, timeline: Timeline, tracks: Tubes) -> None:
        units = time_units(timeline, self.settings)
        tracklets = Tracklets.cut(tracks, units)
        tracklets.save(file)
        size = timeline.width, timeline.height
        if not self.width:  # which a video without tracks needs too
            self.describe(
                path,
                np.stack(list(read_frames(path, size, np.flatnonzero(units == units[0])))),
                np.array([[0, 0, *size]]),
            )
        features = file.create_dataset("features", (len(tracklets), self.width), np.float32)
        features.attrs["description"] = f"a row per tracklet, from {self.settings.backbone}"
        boxes = tracks.boxes[tracks.rows(tracklets.track, (tracklets.start + tracklets.end) // 2)]
        wanted = np.flatnonzero(np.isin(units, tracklets.unit))
        frames = read_frames(path, size, wanted, timeline=timeline)
        for unit, count in zip(*np.unique(units[wanted], return_counts=True), strict=True):
            rows = tracklets.between(unit, unit)
            features[rows[0] : rows[-1] + 1] = self.describe(
                path, np.stack(list(islice(frames, count))), boxes[rows]
            )

    def describe(self, path: Path, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        backbone = self.settings.backbone
        with self.lock:
            try:
                vectors = np.array(self.function(frames, boxes.astype(np.float32)), np.float32)
            except (Exception, SystemExit) as error:
                raise _failed(backbone, f"failed on {path}", error) from error
            width = self.width or (vectors.shape[1] if vectors.ndim == 2 else 0)
            if not width or vectors.shape != (len(boxes), width):
                raise UserError(
                    f"`features.backbone`: {backbone} gave the shape {vectors.shape} on {path}, "
                    f"and must give a row for each box: ({len(boxes)}, {width or 'width'})"
                )
            self.width = width
        if not np.isfinite(vectors).all():
            raise UserError(f"`features.backbone`: {backbone} gave NaN or infinity on {path}")
        return vectors


def _failed(backbone: str, how: str, error: BaseException) -> UserError:
    own = [step for step in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in step.filename]
    where = f" ({own[0].filename}, line {own[0].lineno})" if own else ""
    return UserError(f"`features.backbone`: {backbone} {how}: {type(error).__name__}: {error}{where}")
