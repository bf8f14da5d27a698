"""Drawing named boxes on a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from actloc.overlay.text import Colour, tag
from actloc.tubes import Tubes

# Light enough for black text.
COLOURS: list[Colour] = [
    (255, 200, 40),
    (90, 200, 255),
    (120, 230, 120),
    (255, 130, 190),
    (255, 140, 70),
    (190, 160, 255),
    (70, 230, 210),
    (235, 235, 235),
]
LINES_OF_TEXT = 24  # that would fill the picture's shorter side
SMALLEST_TEXT = 11  # pixels


@dataclass(frozen=True)
class Marks:
    """Tubes to draw, each with a name, a detail such as its score, and a number that picks its colour."""

    tubes: Tubes
    names: list[str]
    details: list[str]
    colours: np.ndarray

    def by_frame(self, frames: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each frame, the tubes on it and their boxes."""
        owners, at = self.tubes.owners, self.tubes.frames
        order = np.argsort(at, kind="stable")
        edges = np.searchsorted(at[order], np.arange(frames + 1))
        for frame in range(frames):
            rows = order[edges[frame] : edges[frame + 1]]
            yield owners[rows], self.tubes.boxes[rows]

    def draw(self, image: np.ndarray, tubes: np.ndarray, boxes: np.ndarray) -> None:
        """On an RGB image, in whose pixels the boxes are."""
        size = max(min(image.shape[:2]) // LINES_OF_TEXT, SMALLEST_TEXT)
        corners = np.rint(boxes).astype(int).tolist()
        colours = [COLOURS[number % len(COLOURS)] for number in self.colours[tubes]]
        for (x1, y1, x2, y2), colour in zip(corners, colours, strict=True):
            cv2.rectangle(image, (x1, y1), (x2 - 1, y2 - 1), colour, max(size // 8, 2))
        taken: list[tuple[int, int, int]] = []
        for tube, (x1, y1, _, _), colour in zip(tubes, corners, colours, strict=True):
            _paste(image, tag(self.names[tube], self.details[tube], colour, size), x1, y1, taken)


def _paste(image: np.ndarray, picture: np.ndarray, x: int, y: int, taken: list[tuple[int, int, int]]) -> None:
    """Above the point, inside the image, and below the earlier ones: one subject can have two names."""
    picture = picture[: image.shape[0], : image.shape[1]]
    height, width = picture.shape[:2]
    left, top = min(max(x, 0), image.shape[1] - width), max(y - height, 0)
    right = left + width
    for other_top in sorted([at for at, begin, end in taken if left < end and begin < right]):
        if abs(top - other_top) < height:
            top = other_top + height
    top = min(top, image.shape[0] - height)
    image[top : top + height, left:right] = picture
    taken.append((top, left, right))
