"""Running a detector of any architecture over a video."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from actloc.config import Detection
from actloc.detection import schedule
from actloc.detection.detections import Detections
from actloc.device import batched
from actloc.video.frames import read_frames
from actloc.video.threads import spread
from actloc.video.timeline import Timeline

PIXELS_AT_ONCE = 64 * 320 * 240  # on a GPU

InImage = tuple[np.ndarray, np.ndarray, np.ndarray]  # in one image: boxes, scores and kinds of subjects


class Scanner(ABC):
    def __init__(self, settings: Detection, device: torch.device) -> None:
        self.settings = settings
        # A CPU core is as fast on one frame as on many.
        most = 1 if device.type == "cpu" else max(PIXELS_AT_ONCE // settings.pixels, 1)
        self.batch_size = max(most // 4, 1)
        self.detect_shared = batched(self.detect, device, most)

    def __call__(self, path: Path, timeline: Timeline) -> Detections:
        wanted = schedule.candidates(timeline, self.settings.interval)
        images = read_frames(path, self.input_size(timeline), wanted, timeline=timeline)
        worthwhile = schedule.changed(
            zip(wanted, images, strict=True), timeline, self.settings.still_interval
        )
        examined: list[int] = []

        def batches() -> Iterator[np.ndarray]:
            while batch := list(islice(worthwhile, self.batch_size)):
                examined.extend(number for number, _ in batch)
                yield np.stack([image for _, image in batch])

        found = [seen for batch in spread(self.detect_shared, batches()) for seen in batch]
        corners, scores, subjects = (np.concatenate(column) for column in zip(*found, strict=True))
        size = np.array([timeline.width, timeline.height] * 2, np.float32)
        frame_of = np.repeat(examined, [len(frame_scores) for _, frame_scores, _ in found])
        return Detections(np.array(examined), frame_of, corners * size, scores, subjects)

    @abstractmethod
    def input_size(self, timeline: Timeline) -> tuple[int, int]: ...

    @abstractmethod
    def detect(self, images: np.ndarray) -> list[InImage]:
        """For each image its subjects, best first, with boxes as fractions of its size."""
