"""Does the pretext network lean on colour, compression or the mere amount of change?

    python benchmarks/shortcuts.py jhmdb

Run it where the workflow has made results/{dataset}/pretraining. It asks the pretext questions about the test
videos again, each time with one cue taken away.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch

from actloc import store
from actloc.files import read_json
from actloc.steps import caches, material
from actloc.twostream import pretext
from actloc.twostream.footage import grey_size, write_frames
from actloc.twostream.heads import load_pretext
from actloc.twostream.spatial import SpatialTower
from actloc.twostream.stored import Footage
from actloc.video.frames import read_frames
from actloc.workflow.jobs import Job


def disguised(frames: Iterator[np.ndarray], random: np.random.Generator) -> Iterator[np.ndarray]:
    """Without colour, with another brightness, and with new compression on a grid of its own."""
    gamma, shift = random.uniform(0.7, 1.4), random.integers(1, 8)
    tones = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    for frame in frames:
        grey = tones[cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)][shift:, shift:]
        yield cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR)


def rewritten(job: Job, videos: list[str], folder: Path) -> list[Footage]:
    record = read_json(job.folder / "pretraining" / "spatial.json")
    tower = SpatialTower(record["name"], record["revision"], record["still_size"], torch.device("cpu"))
    paths, random = read_json(job.folder / "jobs" / "inventory.json")["videos"], np.random.default_rng(0)
    for number, video in enumerate(videos):
        shown = caches.timeline(job, video)
        frames = read_frames(Path(paths[video]), (tower.size, tower.size), range(len(shown)))
        small = grey_size(shown.width, shown.height, record["size"])
        with store.create(folder / f"{number}.h5", "footage", {"stamp": video}) as file:
            write_frames(file, disguised(frames, random), len(shown), small, tower)
            file["shots"] = shown.shots
    return [Footage.at(folder / f"{number}.h5") for number in range(len(videos))]


def changed(exam: Iterator[pretext.Questions], change: Callable) -> Iterator[pretext.Questions]:
    """`change` is applied to the differences between frames."""
    for questions in exam:
        steps = change(np.diff(questions.clips.frames.astype(np.float32), axis=1))
        frames = np.concatenate([np.zeros_like(steps[:, :1]), steps.cumsum(axis=1)], axis=1)
        questions.clips = questions.clips._replace(frames=frames)
        yield questions


def levelled(steps: np.ndarray) -> np.ndarray:
    strength = np.sqrt(np.square(steps).mean(axis=(2, 3), keepdims=True))
    return steps * strength.mean(axis=1, keepdims=True) / (strength + 1e-3)


def scrambled(steps: np.ndarray) -> np.ndarray:
    """Each clip keeps its statistics, but shows nothing."""
    flat = steps.reshape(*steps.shape[:2], -1)
    return flat[:, :, np.random.default_rng(0).permutation(flat.shape[2])].reshape(steps.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    job = Job("compare", 0, parser.parse_args().dataset, "", {})
    network = load_pretext(job.folder / "pretraining" / "pretext.safetensors")
    footage = material.footage(job, read_json(job.folder / "truth.json")["test_videos"])
    pool = pretext.Pool.of(footage.values(), material.size(job))

    def row(title: str, exam: Iterator[pretext.Questions]) -> None:
        marks = pretext.marks(network, exam)
        cells = [f"{100 * marks[key]:.1f}" for key in ("accuracy", "order", "match")]
        print("|", " | ".join([title, *cells]), "|", flush=True)

    row("as they are", pool.exam())
    row(
        "changes of 2 grey levels or less removed",
        changed(pool.exam(), lambda steps: steps * (abs(steps) > 2)),
    )
    row("the five differences made equally strong", changed(pool.exam(), levelled))
    row("pixels scrambled", changed(pool.exam(), scrambled))
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        again = pretext.Pool.of(rewritten(job, list(footage), Path(folder)), pool.size)
        row("no colour, other brightness, compressed anew", again.exam())


if __name__ == "__main__":
    main()
