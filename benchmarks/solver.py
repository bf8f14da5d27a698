"""Times the solver on synthetic problems. docs/solver.md explains the figures.

python benchmarks/solver.py daly        # DALY's shape, against one XᵀX and the published method
python benchmarks/solver.py streamed    # up to 5 million tracklets from HDF5 (10 GB in the temp folder)
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from actloc.solver import Bag, Constraints, Solution, feasible, solve

CLASSES = 10
FACTORS = 128  # shared causes, which correlate the features
DALY_VIDEOS, DALY_TRACKLETS, PUBLISHED_STEPS = 310, 500_000, 30_000


@dataclass
class Video:
    """People seen side by side throughout. Row `person * units + unit` is one tracklet."""

    people: int
    units: int
    instances: list[tuple[int, int, range]]  # label, person, time units

    @property
    def size(self) -> int:
        return self.people * self.units


def make_videos(count: int, tracklets: int, instances: int) -> list[Video]:
    """About `tracklets` rows in all. Every third video has a second class, whose instances may overlap."""
    random, videos = np.random.default_rng(0), []
    lengths = random.gamma(3, size=count)
    for index, size in enumerate(lengths * tracklets / lengths.sum()):
        people = int(random.integers(1, 5))
        video = Video(people, max(round(size / people), 1), [])
        for number in range(instances):
            label = (index + (index % 3 == 0 and number % 2)) % CLASSES
            length = max(round(video.units * random.uniform(0.1, 0.5) / instances), 1)
            start = int(random.integers(video.units - length + 1))
            video.instances.append((label, int(random.integers(people)), range(start, start + length)))
        videos.append(video)
    return videos


def first_rows(videos: list[Video]) -> list[int]:
    return np.cumsum([0, *(video.size for video in videos)]).tolist()


def fill_features(features: Any, videos: list[Video]) -> None:
    """Non-negative features that depend on the video, the person, the action and noise."""
    random, width = np.random.default_rng(1), features.shape[1]
    mixing = (random.normal(size=(FACTORS, width)) / np.arange(2, FACTORS + 2)[:, None] ** 0.5 / 3).astype(
        "f4"
    )
    actions = 0.4 * random.normal(size=(CLASSES, FACTORS))
    for video, (start, stop) in zip(videos, pairwise(first_rows(videos)), strict=True):
        factors = random.standard_normal((video.people, video.units, FACTORS), dtype=np.float32)
        factors += random.normal(size=FACTORS) + random.normal(size=(video.people, 1, FACTORS))
        for label, person, units in video.instances:
            factors[person, units] += actions[label]
        values = factors.reshape(-1, FACTORS) @ mixing + random.random((video.size, width), dtype=np.float32)
        features[start:stop] = np.maximum(values, 0, out=values)


def video_level(video: Video) -> Constraints:
    labels = sorted({label for label, _, _ in video.instances})
    allowed = np.zeros((video.size, CLASSES + 1), dtype=bool)
    allowed[:, [*labels, CLASSES]] = True
    return feasible(Constraints(allowed, [Bag(label, np.arange(video.size)) for label in labels]))[0]


def temporal(video: Video) -> Constraints:
    allowed, bags = np.zeros((video.size, CLASSES + 1), dtype=bool), []
    allowed[:, CLASSES] = True
    for label, _, units in video.instances:
        for unit in units:
            rows = np.arange(unit, video.size, video.units)
            allowed[rows, label] = True
            bags.append(Bag(label, rows))
    return feasible(Constraints(allowed, bags))[0]


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float, float]:
    """The result, wall seconds and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def describe(solution: Solution, wall: float, cpu: float) -> str:
    return (
        f"{wall:.1f} s ({cpu:.1f} s CPU), {len(solution.history)} passes, "
        f"objective {solution.objective:.3g}, gap {solution.gap:.2g}"
        f"{'' if solution.converged else ', NOT CONVERGED'}"
    )


def published_steps(features: np.ndarray, constraints: list[Constraints], steps: int) -> np.ndarray:
    """Wall and CPU seconds per step of the paper's method, and the wall seconds of its LP solver.

    That is float64, every row and column of a video, and a general LP solver. Videos are drawn uniformly,
    and whatever the method can prepare beforehand is left out of the time.
    """
    random, (count, width) = np.random.default_rng(0), features.shape
    starts = np.cumsum([0, *(len(video.allowed) for video in constraints)])
    sample = features[::20].astype(float)  # an estimate will do: a step takes as long with any Gram matrix
    inverse = np.linalg.inv(20 * sample.T @ sample + count * 1e-4 * np.eye(width))
    weights, spent = 0.01 * random.normal(size=(width, CLASSES + 1)), np.zeros(3)
    for index in random.integers(len(constraints), size=steps):
        video, rows = constraints[index], features[starts[index] : starts[index + 1]].astype(float)
        to_weights, oracle = inverse @ rows.T, full_linear_program(video)
        point = oracle(random.random(video.allowed.shape))

        wall, cpu = time.perf_counter(), time.process_time()
        gradient = point - rows @ weights
        vertex, seconds, _ = timed(partial(oracle, gradient))
        direction = vertex - point
        change = to_weights @ direction
        curvature = np.sum(direction * (direction - rows @ change))
        length = min(-np.sum(gradient * direction) / curvature, 1) if curvature > 0 else 0
        point += length * direction
        weights += length * change
        spent += time.perf_counter() - wall, time.process_time() - cpu, seconds
    return spent / steps


def full_linear_program(video: Constraints) -> Callable[[np.ndarray], np.ndarray]:
    count, width = video.allowed.shape
    totals = sparse.lil_array((len(video.bags), count * width))
    for index, bag in enumerate(video.bags):
        totals[index, np.asarray(bag.rows) * width + bag.label] = -1
    program = partial(
        linprog,
        A_ub=totals.tocsr(),
        b_ub=-np.ones(len(video.bags)),
        A_eq=sparse.kron(sparse.eye_array(count), np.ones((1, width)), format="csr"),
        b_eq=np.ones(count),
        bounds=np.column_stack([np.zeros(count * width), video.allowed.ravel()]),
    )
    return lambda costs: program(costs.ravel()).x.reshape(costs.shape)


def in_memory(videos: list[Video], width: int) -> np.ndarray:
    features = np.empty((first_rows(videos)[-1], width), dtype=np.float32)
    fill_features(features, videos)
    return features


def daly(scale: float) -> None:
    videos = make_videos(round(DALY_VIDEOS * scale), round(DALY_TRACKLETS * scale), instances=7)
    features = in_memory(videos, 1664)
    print(f"{len(videos)} videos, {len(features):,} tracklets, {CLASSES} classes")
    for level in (video_level, temporal):
        constraints = [level(video) for video in videos]
        _, gram_wall, gram_cpu = timed(lambda: features.T @ features)
        solution, wall, cpu = timed(partial(solve, features, constraints))
        step, _, oracle = published_steps(features, constraints, steps=40)
        published = step * PUBLISHED_STEPS
        print(f"{level.__name__}: {describe(solution, wall, cpu)}")
        print(f"  one XᵀX {gram_wall:.1f} s; ratio {wall / gram_wall:.2f} ({cpu / gram_cpu:.2f} by CPU time)")
        print(
            f"  published method {published / 60:.0f} min for {PUBLISHED_STEPS:,} steps "
            f"({oracle / step:.0%} in the LP solver); {published / wall:.0f} times as long"
        )


def streamed(scale: float) -> None:
    videos = make_videos(round(3100 * scale), round(5_000_000 * scale), instances=7)
    with tempfile.TemporaryDirectory() as folder, h5py.File(Path(folder, "features.h5"), "w") as file:
        features = file.create_dataset("features", (first_rows(videos)[-1], 512), np.float32)
        tenth = videos[: len(videos) // 10]
        fill_features(features, videos)
        file["tenth"] = features[: first_rows(tenth)[-1]]
        for part, dataset in ((tenth, file["tenth"]), (videos, features)):
            constraints = [video_level(video) for video in part]
            tracemalloc.start()
            solution, wall, cpu = timed(partial(solve, dataset, constraints))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{len(dataset):,} tracklets: {describe(solution, wall, cpu)}")
            print(
                f"  {wall / len(dataset) * 1e6:.1f} s per million, {peak / 1e9:.2f} GB allocated at the peak"
            )


def compare(count: int) -> list[tuple[float, float]]:
    """Wall and CPU seconds of `solve`, of one XᵀX, and of the published method at its steps per video."""
    videos = make_videos(count, count * DALY_TRACKLETS // DALY_VIDEOS, instances=7)
    features, constraints = in_memory(videos, 1664), [video_level(video) for video in videos]
    compile_solver()
    ours, gram = timed(partial(solve, features, constraints)), timed(lambda: features.T @ features)
    wall, cpu, _ = published_steps(features, constraints, steps=20) * PUBLISHED_STEPS * count / DALY_VIDEOS
    return [ours[1:], gram[1:], (wall, cpu)]


def compile_solver() -> None:
    solve(np.eye(2), [Constraints(np.ones((2, 2), dtype=bool), [Bag(0, [0])])])


if __name__ == "__main__":
    cases = {case.__name__: case for case in (daly, streamed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--scale", type=float, default=1, help="the share of the videos to use")
    arguments = parser.parse_args()
    compile_solver()
    cases[arguments.case](arguments.scale)
