"""A user's folder with a few short clips, driven through the real workflow."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

import warm
from actloc.config import overlay
from actloc.demo.clips import render_clip, write_video

CACHES = ("timelines", "detections", "tracks", "features")
# Ids that trip shells, globs, option parsers and number parsers.
CLIPS = {
    "-dash": ("squat", "train"),
    "a b/(x) [1]": ("jumping_jack", "train"),
    "007": ("squat", "train"),
    "é{x}$(y)": ("jumping_jack", "train"),
    "test1": ("squat", "test"),
    "test2": ("jumping_jack", "test"),
}
# For all that is not about the real one: where in the box things move.
TINY_BACKBONE = """
import cv2
import numpy as np

def describe(frames, boxes):
    moved = frames.mean(axis=3).std(axis=0)
    crops = [moved[y1 : y2 + 1, x1 : x2 + 1] for x1, y1, x2, y2 in boxes.astype(int)]
    return [np.sqrt(cv2.resize(crop, (3, 4), interpolation=cv2.INTER_AREA)).ravel() for crop in crops]
"""


def make_clip(path, action, seed):
    """Three seconds at half the demo's size. Returns the actor's boxes."""
    content, table = _clip(action, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return table.copy()


@cache
def _clip(action, seed):
    frames, table = render_clip(action, np.random.default_rng(seed))
    table[["x1", "y1", "x2", "y2"]] /= 2
    with TemporaryDirectory() as folder:
        path = Path(folder, "clip.mp4")
        write_video(path, [np.ascontiguousarray(frame[::2, ::2]) for frame in frames[:75]])
        return path.read_bytes(), table[table.frame < 75]


class Project:
    def __init__(self, folder, dataset="own"):
        self.cold = False  # start every process afresh, as for a user
        self.setup = []  # see `warm.start`
        self.folder, self.results = folder, folder / "results" / dataset
        self.config = {"detection": {"pixels": 224 * 168, "interval": 0.6}}

    @classmethod
    def with_clips(cls, folder):
        project, tables = cls(folder), []
        for seed, (video, (action, split)) in enumerate(CLIPS.items()):
            table = make_clip(folder / "videos" / f"{video}.mp4", action, seed)
            tables.append(table.assign(video=video, label=action, instance="0", split=split))
        project.write_labels(pd.concat(tables))
        project.configure(datasets={"own": {"videos": "videos", "annotations": "labels.csv"}})
        return project

    def configure(self, **settings):
        self.config = overlay(self.config, settings)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config))

    def use_tiny_backbone(self):
        (self.folder / "tiny.py").write_text(TINY_BACKBONE)
        self.configure(features={"backbone": "tiny:describe"})

    def labels(self):
        return pd.read_csv(self.folder / "labels.csv", dtype={"video": str, "instance": str})

    def write_labels(self, table):
        table.to_csv(self.folder / "labels.csv", index=False)

    def arguments(self, *targets):
        return [
            "run",
            "--cores",
            "2",
            *(str((self.results / target).relative_to(self.folder)) for target in targets),
        ]

    def command(self, *targets):
        return [sys.executable, "-m", "actloc", *self.arguments(*targets)]

    def attempt(self, *targets):
        if not self.cold:
            return warm.actloc(self.folder, self.arguments(*targets), self.setup)
        # With a bare PATH, as for a user who has activated no environment.
        environment = os.environ | {"PATH": os.defpath}
        return subprocess.run(
            self.command(*targets),
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *targets):
        """Returns the rules that ran, and the (folder, video) of each cache that was written."""
        before = self.caches()
        done = self.attempt(*targets)
        assert done.returncode == 0, done.stdout
        self.output = done.stdout
        written = {cache for cache, date in self.caches().items() if before.get(cache) != date}
        return set(re.findall(r"^(?:local)?rule (\w+):", done.stdout, re.MULTILINE)), written

    def refusal(self, *targets):
        """The one message of a run that must fail."""
        done = self.attempt(*targets)
        assert done.returncode == 1, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        assert done.stdout.count("actloc: error: ") == 1, done.stdout
        return done.stdout.partition("actloc: error: ")[2]

    def caches(self):
        return {
            (folder.name, str(path.relative_to(folder))[: -len(".h5")]): path.stat().st_mtime_ns
            for kind in CACHES
            for folder in self.results.glob(f"{kind}*")
            for path in folder.rglob("*.h5")
        }

    def json(self, name):
        return json.loads(Path(self.results / name).read_text())
