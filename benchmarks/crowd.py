"""How much of a crowd the default detector finds: people cut from J-HMDB, in rows on one 1080p picture.

python benchmarks/crowd.py data/jhmdb/videos results/jhmdb/detections
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import measure
from actloc import boxes, config, models, store
from actloc.detection.detections import Detections
from actloc.detection.detector import Detector
from actloc.video.frames import fit, read_frames

HEIGHT = 190  # of each person, in pixels


def people(videos: Path, detections: Path) -> Iterator[np.ndarray]:
    """The first of each clip, if the detector was sure of them and they stand upright."""
    for path in sorted(videos.glob("*/*"))[::2]:
        with store.read(detections / path.parent.name / f"{path.stem}.h5") as file:
            found = Detections.load(file)
        if len(found.scores) and found.scores[0] >= 0.98:
            x1, y1, x2, y2 = found.boxes[0].astype(int)
            if y2 - y1 >= max(110, 1.8 * (x2 - x1)):
                [image] = read_frames(path, (320, 240), found.frames[:1])
                yield cv2.resize(image[y1:y2, x1:x2], (round((x2 - x1) * HEIGHT / (y2 - y1)), HEIGHT))


def main() -> None:
    picture, truth = np.full((1080, 1920, 3), 120, np.uint8), []
    for number, person in enumerate(islice(people(*map(Path, sys.argv[1:])), 50)):
        x, y = number % 10 * 192 + 40, number // 10 * 216 + 13
        picture[y : y + HEIGHT, x : x + person.shape[1]] = person
        truth.append([x, y, x + person.shape[1], y + HEIGHT])
    settings = config.load({}).settings("demo")
    detector = Detector(models.locate(settings.detection.model), ["person"], settings.detection, "cpu")
    rows = []
    for pixels in (320 * 240, 640 * 480, 1280 * 720):
        scaled = cv2.resize(picture, fit(1920, 1080, pixels), interpolation=cv2.INTER_AREA)
        [(corners, scores, _)] = detector.detect(scaled[None])
        starting = corners[scores >= settings.tracking.start_score] * [1920, 1080, 1920, 1080]
        rows.append([pixels, (boxes.iou(np.array(truth)[:, None], starting) > 0.5).any(axis=1).sum()])
    measure.table(["`detection.pixels`", f"people found of {len(truth)}, at IoU 0.5"], rows)


if __name__ == "__main__":
    main()
