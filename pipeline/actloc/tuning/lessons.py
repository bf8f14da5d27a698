"""The examples with their pixels, as the detector will see them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch

from actloc.tuning.examples import Example
from actloc.tuning.learner import Learner, Target
from actloc.video.frames import read_frames
from actloc.video.timeline import Timeline


@dataclass(frozen=True)
class Lesson:
    jpeg: np.ndarray  # a tenth of the frame's memory
    size: tuple[int, int]
    target: Target

    @classmethod
    def of(cls, image: np.ndarray, target: Target) -> Self:
        return cls(cv2.imencode(".jpg", image[..., ::-1])[1], image.shape[:2], target)

    @property
    def image(self) -> np.ndarray:
        return np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR_RGB))


def lessons_in(
    path: Path, timeline: Timeline, examples: list[Example], learner: Learner, pixels: int
) -> list[Lesson]:
    """From one video's examples, in order of frame."""
    wanted = [example.frame for example in examples]
    images = read_frames(path, learner.input_size(timeline, pixels), wanted, timeline=timeline)
    whole = np.array([timeline.width, timeline.height] * 2, np.float32)
    lessons = []
    for example, image in zip(examples, images, strict=True):
        corners, labels = (
            torch.tensor(values, device=learner.device) for values in (example.boxes / whole, example.labels)
        )
        lessons.append(Lesson.of(image, Target(corners, labels, example.exhaustive)))
    return lessons
