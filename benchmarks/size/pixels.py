"""The stages that look at pixels, on a long video, a large picture and a crowd.

    python benchmarks/size/pixels.py
    python benchmarks/size/pixels.py --minutes 40 --people 50 --threads 12

The footage is made up, at 25 frames a second. The networks are stand-ins that cost next to nothing, since
the real ones cost the same on every frame. The rest is the real code, and the features have their full width.
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from actloc import config, store
from actloc.detection.detections import Detections
from actloc.detection.scanner import InImage, Scanner
from actloc.features.xclip import Extractor
from actloc.overlay.marks import Marks
from actloc.overlay.movie import write_overlay
from actloc.steps.caches import read_timeline
from actloc.tracking.link import link
from actloc.tracking.tracks import Tracks
from actloc.video import threads
from actloc.video.decode import decode
from actloc.video.frames import fit
from actloc.video.timeline import Timeline

sys.path.append(str(Path(__file__).parents[1]))
import measure

SETTINGS = config.load({}).settings("demo")
RATE = 25
LOOP = 20  # seconds that are rendered, and then repeated
SMALL, HD, UHD = (320, 240), (1920, 1080), (3840, 2160)
CASES = [
    (240, SMALL, 5),
    (2400, SMALL, 5),
    (240, SMALL, 50),
    (4, HD, 5),
    (4, UHD, 5),
]  # seconds, size, people


def pictures(count: int, people: int) -> Iterator[np.ndarray]:
    """Bright figures that circle in a dark room. Half leave for a while, which ends their tracks."""
    random = np.random.default_rng(0)
    room = cv2.blur(random.integers(80, size=(240, 320, 3), dtype=np.uint8), (3, 3))
    figures = random.integers(140, 256, (people, 8, 4, 3), np.uint8).repeat(4, axis=1).repeat(4, axis=2)
    for seconds in np.arange(count) / RATE:
        image = room.copy()
        for number, figure in enumerate(figures):
            angle = 2 * np.pi * seconds / 4 + number
            x = round(number % 10 * 32 + 8 + 5 * np.cos(angle))
            y = round(number // 10 * 48 + 8 + 5 * np.sin(angle))
            if not (number % 2 and 8 < seconds < 13):
                image[y : y + 32, x : x + 16] = figure
        yield image


def film(path: Path, seconds: int, size: tuple[int, int], people: int) -> None:
    """One shot in H.264, with grain, at about 4 bits a pixel and second."""
    random = np.random.default_rng(0)
    grain = random.integers(12, size=(size[1] + 64, size[0], 1), dtype=np.uint8).repeat(3, axis=2)
    count = min(seconds, LOOP) * RATE
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "b": str(4 * size[0] * size[1])}
        stream = container.add_stream("libx264", RATE, options, width=size[0], height=size[1])
        packets: list[Any] = []
        for number, image in enumerate(pictures(count, people)):
            grainy = cv2.add(cv2.resize(image, size), grain[number * 7 % 64 :][: size[1]])
            packets += stream.encode(av.VideoFrame.from_ndarray(grainy, format="rgb24"))
        packets += stream.encode()
        for shift in range(0, seconds * RATE, count):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base, copy.is_keyframe = stream, packet.time_base, packet.is_keyframe
                copy.pts, copy.dts, copy.duration = packet.pts + shift, packet.dts + shift, 1
                container.mux(copy)


class BrightSpots(Scanner):
    def input_size(self, timeline: Timeline) -> tuple[int, int]:
        return fit(timeline.width, timeline.height, self.settings.pixels)

    def detect(self, images: np.ndarray) -> list[InImage]:
        [image] = images
        spots = cv2.connectedComponentsWithStats((image[..., 1] > 110).astype(np.uint8))[2][1:]
        corners = np.hstack([spots[:, :2], spots[:, :2] + spots[:, 2:4]]) / np.tile(image.shape[1::-1], 2)
        return [(corners.astype(np.float32), np.full(len(spots), 0.9, np.float32), np.zeros(len(spots), int))]


class FixedTokens(Extractor):
    def __init__(self) -> None:
        self.settings, self.batch_size = SETTINGS.features, 1
        self.side, self.grid, self.window, self.width = 224, 7, 8, 2 * 768
        tokens = np.random.default_rng(0).standard_normal((8, 50, 768), np.float32)
        self.tokens_shared = lambda windows: [tokens[: len(window)] for window in windows]


def run_decode(video: Path) -> None:
    with store.create(video.with_name("timeline.h5"), "timelines", {}) as file:
        decode(video).save(file)


def run_detect(video: Path) -> None:
    with store.create(video.with_name("detections.h5"), "detections", {}) as file:
        BrightSpots(SETTINGS.detection, torch.device("cpu"))(video, timeline_of(video)).save(file)


def run_link(video: Path) -> None:
    with store.read(video.with_name("detections.h5")) as file:
        detections = Detections.load(file)
    roomy = SETTINGS.tracking.model_copy(update={"max_tracks": 60})
    with store.create(video.with_name("tracks.h5"), "tracks", {}) as file:
        link(video, timeline_of(video), detections, roomy).save(file)


def run_features(video: Path) -> None:
    with store.create(video.with_name("features.h5"), "features", {}) as file:
        FixedTokens().write(file, video, timeline_of(video), tracks_of(video).tubes)


def run_overlay(video: Path) -> None:
    tubes = tracks_of(video).tubes
    marks = Marks(tubes, ["wave"] * len(tubes), ["0.90"] * len(tubes), np.zeros(len(tubes), int))
    write_overlay(video.with_name("overlay.mp4"), video, timeline_of(video), marks, "", threads.available())


STAGES = {
    "decode": run_decode,
    "detect": run_detect,
    "link": run_link,
    "features": run_features,
    "overlay": run_overlay,
}


def timeline_of(video: Path) -> Timeline:
    return read_timeline(video.with_name("timeline.h5"))


def tracks_of(video: Path) -> Tracks:
    with store.read(video.with_name("tracks.h5")) as file:
        return Tracks.load(file)


def as_in_a_job(stage: Callable[[Path], None], video: Path, count: int) -> float:
    """Returns the CPU seconds of the video's own thread, which no other can take from it."""
    cv2.setNumThreads(0)
    began = time.thread_time()
    with threadpool_limits(1, "blas"), threads.allowed(lambda: count):
        stage(video)
    return time.thread_time() - began


def row(case: tuple[int, tuple[int, int], int], count: int, imports: float) -> list[object]:
    seconds, size, people = case
    cells = [f"{seconds / 60:g} min" if seconds >= 60 else f"{seconds} s", f"{size[0]}x{size[1]}", people]
    with TemporaryDirectory() as folder:
        video = Path(folder, "video.mp4")
        film(video, seconds, size, people)
        for stage in STAGES.values():
            cost = measure.function(as_in_a_job, stage, video, count)
            serial = f", {cost.result / cost.cpu:.0%} serial" if count > 1 else ""
            cells.append(f"{cost.cpu:.1f} s, {cost.memory - imports:.0f} MB{serial}")
        tubes = tracks_of(video).tubes
    return [*cells, len(tubes), np.bincount(tubes.frames).max()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=float, help="measure one video of this length, and not the usual five"
    )
    parser.add_argument("--people", type=int, default=5, help="in that video, up to 50")
    parser.add_argument("--size", type=int, nargs=2, default=SMALL, help="of that video")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    width, height = options.size
    cases = [(round(60 * options.minutes), (width, height), options.people)] if options.minutes else CASES
    multiprocessing.set_forkserver_preload([Extractor.__module__])  # or each stage would import it again
    imports = measure.function(int).memory
    print(f"CPU time, and peak memory above the {imports:.0f} MB of this script's imports\n")
    header = ["length", "picture", "people", *STAGES, "tracks", "most on a frame"]
    measure.table(header, (row(case, options.threads, imports) for case in cases))


if __name__ == "__main__":
    main()
