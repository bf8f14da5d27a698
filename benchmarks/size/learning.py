"""The steps from labels to tubes on made-up caches, at a usual size and at ten times it.

    python benchmarks/size/learning.py [classes length crowd videos]

Each step runs as the workflow runs it, start-up included, on one core. The long and the crowded videos have
X-CLIP's 1,536 features. To keep them cheap, the other cases have 64 features and 100 landmarks.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from actloc import config, store
from actloc.features import motion
from actloc.features.tracklets import Tracklets
from actloc.files import write_json
from actloc.labels.table import write_table
from actloc.steps.solve import names_file
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job

sys.path.append(str(Path(__file__).parents[1]))
import measure

STEPS = ("constraints", "solve", "localize")
RATE, SHOT = 25, 500  # a track lasts a shot, and each shot shows an action
DISTINCT = 480  # further videos are links to these


@dataclass(frozen=True)
class Case:
    videos: int  # for training. A fifth as many are searched, and at least one
    seconds: int
    crowd: int = 4
    classes: int = 24
    narrow: bool = False
    timed: bool = True  # whether the labels have bounds, or only name each video's class


FEW_CLASSES, SHORT, CLIPS = Case(240, 40, 4, 24, True, False), Case(2, 240), Case(3000, 4, 2, 24, True, False)
CASES = {
    "classes": {"24 classes": FEW_CLASSES, "240 classes": replace(FEW_CLASSES, classes=240)},
    "length": {"4 minutes": SHORT, "40 minutes": replace(SHORT, seconds=2400)},
    "crowd": {"a crowd of 5": replace(SHORT, crowd=5), "a crowd of 50": replace(SHORT, crowd=50)},
    "videos": {"3,000 videos": CLIPS, "30,000 videos": replace(CLIPS, videos=30_000)},
}


def make_video(job: Job, case: Case, number: int, looks: np.ndarray) -> list[tuple[int, int, int]]:
    """The first subject acts in each shot, which shifts its features. Returns the labels and their bounds."""
    random, frames = np.random.default_rng(number), case.seconds * RATE
    shot = min(SHOT, frames)
    firsts = np.arange(0, frames, shot)
    timeline = Timeline(np.arange(frames) / RATE, RATE, 1920, 1080, 0, firsts[1:])
    corners = [np.array([0, 0, 100, 200]) + [slot % 10 * 190, slot // 10 * 210] * 2 for slot in range(50)]
    runs = [box + random.normal(0, 2, (shot, 4)) for _ in firsts for box in corners[: case.crowd]]
    tubes = Tubes.stack(np.repeat(firsts, case.crowd).tolist(), [run.astype(np.float32) for run in runs])
    cut = Tracklets.cut(tubes, timeline.units(job.settings["features"]["tracklet"]))
    acting = tubes.owners % case.crowd == 0
    tracks = Tracks(tubes, (0.7 + 0.2 * acting).astype(np.float32), random.random(len(acting), np.float32))
    features, actions = random.standard_normal((len(cut), looks.shape[1]), np.float32), []
    for index, first in enumerate(firsts.tolist()):
        label = (number * len(firsts) + index if case.timed else number) % case.classes
        actions.append((label, first + shot // 4, first + shot // 2))
        during = (cut.start >= actions[-1][1]) & (cut.end <= actions[-1][2])
        features[during & (cut.track == index * case.crowd)] += looks[label]
    for kind, content in (("timelines", timeline), ("tracks", tracks), ("features", cut)):
        with store.create(job.cache(kind, f"v{number}"), kind, {}) as file:
            content.save(file)
            if kind == "features":
                width = looks.shape[1]
                store.put(file, kind, np.float16(features), "", scene_columns=(width // 2, width))
                store.put(file, "motion", np.float16(random.gamma(2, 0.1, (len(cut), motion.WIDTH))), "")
    return actions


def make_dataset(case: Case) -> Job:
    settings = config.load({"training": {"landmarks": 100}} if case.narrow else {}).settings("daly")
    job, random = Job("", 0, "made_up", "level", settings.model_dump()), np.random.default_rng(0)
    looks = random.standard_normal((case.classes, 64 if case.narrow else 1536), np.float32)
    count = case.videos + max(case.videos // 5, 1)
    actions = [make_video(job, case, number, looks) for number in range(min(count, DISTINCT))]
    for number in range(DISTINCT, count):
        for kind in ("timelines", "tracks", "features"):
            os.link(job.cache(kind, f"v{number % DISTINCT}"), job.cache(kind, f"v{number}"))
    rows = [
        (f"v{number}", f"class{label:03}", start, end)
        for number in range(case.videos)
        for label, start, end in actions[number % DISTINCT]
    ]
    labels = pd.DataFrame(rows, columns=["video", "label", "start_frame", "end_frame"])
    write_table(job.labels, labels if case.timed else labels[["video", "label"]].drop_duplicates())
    write_json(job.folder / "truth.json", {"test_videos": [f"v{n}" for n in range(case.videos, count)]})
    for role in config.models_used(job.settings):
        write_json(job.folder / "models" / f"{role}.json", {"revision": ""})
    with store.create(names_file(job, sorted(set(labels["label"]))), "names", {"stamp": ""}) as file:
        file["directions"] = looks.T[looks.shape[1] // 2 :]
    return job


def costs(case: Case) -> Iterator[float]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        made = make_dataset(case)
        for step in STEPS:
            job = replace(made, step=step)
            write_json(job.request, {"job": vars(job)})
            cost = measure.command(sys.executable, "-m", "actloc", "step", job.request)
            yield from (cost.cpu, cost.memory)


def main() -> None:
    list(costs(Case(4, 4, classes=2, narrow=True)))  # Numba compiles on first use
    header = ["input", *(f"{step} {unit}" for step in STEPS for unit in ("CPU s", "peak MB"))]
    cases = (case for topic in sys.argv[1:] or CASES for case in CASES[topic].items())
    measure.table(header, ([title, *costs(case)] for title, case in cases))


if __name__ == "__main__":
    main()
