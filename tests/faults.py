"""A small project, and ways to make things go wrong in its runs at a chosen moment."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from transformers import DetrImageProcessor

from actloc.demo import clips
from actloc.detection.detections import Detections
from actloc.steps import components, runner
from actloc.video.frames import read_frames
from projects import Project

TARGET, REPORT = "as_labelled/map.json", "report.html"


def small_project(folder, boxes=False):
    """Without `boxes`, class names alone for training, so that a report has few levels."""
    project = Project.with_clips(folder)
    labels = project.labels()
    names = labels[labels.split == "train"][["video", "label", "split"]].drop_duplicates()
    project.write_labels(labels if boxes else pd.concat([names, labels[labels.split == "test"]]))
    project.use_tiny_backbone()
    project.configure(tracking={"motion": False})
    project.setup = [_use_quick_detector]
    return project


def copy_of(project, folder):
    """The same project in another folder, whatever that holds."""
    other = Project(folder)
    other.config, other.setup = project.config, list(project.setup)
    return other


def _use_quick_detector():
    def detect(path, timeline):
        frames = np.arange(0, len(timeline), 10)
        moved = np.std(list(read_frames(path, (16, 12), frames, "gray")), axis=0).sum(axis=0)
        middle = np.clip(10 * moved.argmax(), 25, 135)
        boxes = np.tile(np.float32([middle - 25, 20, middle + 25, 115]), (len(frames), 1))
        return Detections(frames, frames, boxes, np.ones(len(frames), np.float32), np.zeros_like(frames))

    components.check_detector, components.detector = lambda *_, **__: "quick", lambda *_: detect


def result(project):
    """All that a run made, but for its records and timings."""
    found = {}
    for path in project.results.rglob("*"):
        name = path.relative_to(project.results)
        if (
            path.is_dir()
            or path.suffix in (".log", ".tsv")
            or (name.parts[0] == "jobs" and path.name[0] != ".")
        ):
            continue
        if path.suffix == ".h5":
            with h5py.File(path, locking=False) as file:
                arrays = {key: file[key][()].tolist() for key in file if key != "history"}
                found[str(name)] = json.dumps([arrays, dict(file.attrs)], default=str)
        else:
            found[str(name)] = path.read_bytes()
    return found


def differences(project, undisturbed):
    found = result(project)
    return {name for name in found.keys() | undisturbed.keys() if found.get(name) != undisturbed.get(name)}


@contextmanager
def during(project, fault, *arguments):
    project.setup.append(partial(fault, *arguments))
    try:
        yield
    finally:
        project.setup.pop()


def signal_before_writing(pattern, victim, number=signal.SIGKILL):
    """When such a file is all but in place. The victim is the `job`, `snakemake` alone, or `all`."""
    snakemake, replace = os.getpid(), Path.replace

    def interrupted(written, path):
        if Path(path).match(pattern):
            os.kill({"job": os.getpid(), "snakemake": snakemake, "all": 0}[victim], number)
            if victim == "snakemake":  # the orphan is still at work when the next run begins
                os.kill(os.getpid(), signal.SIGSTOP)
        return replace(written, path)

    Path.replace = interrupted


def kill_while_the_detector_is_saved():
    """After its weights, and before the rest of its folder."""
    DetrImageProcessor.save_pretrained = lambda *_: os.kill(0, signal.SIGKILL)


def before_step(step, action):
    perform = runner.perform

    def preceded(job, machine):
        if job.step == step:
            action()
        perform(job, machine)

    runner.perform = preceded


class Disk:
    """A small file system that only the runs see, since permissions and quotas do not stop root."""

    def __init__(self, place):
        mount = 'mount -t tmpfs -o size=16m none "$0" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, place]
        if not shutil.which("unshare"):
            pytest.skip("needs Linux's unshare")
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            pytest.skip("needs user namespaces")
        self.folder = Path(f"/proc/{self.holder.pid}/root{place}")  # the way in from outside
        self.enter, self.filler = partial(_enter, self.holder.pid), self.folder / "filler"

    def close(self):
        self.holder.communicate()


def _enter(process):
    for kind in ("user", "mnt"):
        assert ctypes.CDLL(None).setns(os.open(f"/proc/{process}/ns/{kind}", os.O_RDONLY), 0) == 0


def fill(filler, leaving=0):
    with filler.open("ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # two jobs may fill at once, and one would cut off the other's part
        file.seek(0, os.SEEK_END)
        with suppress(OSError):
            while True:
                file.write(bytes(2**20))
        file.truncate(max(file.tell() - leaving, 0))


def make_read_only(folder):
    subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
    with pytest.raises(OSError, match="Read-only"):
        (folder / "new").touch()


def pretend(platform):
    sys.platform = platform


def flip_a_bit(path):
    """In the numbers of an HDF5 file, which leaves it readable."""
    content = bytearray(path.read_bytes())
    place = len(content) // 2
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            place = max(file.values(), key=lambda array: array.nbytes).id.get_offset()
    content[place] ^= 1
    path.write_bytes(content)


def cut_short(path):
    """At the end of a line, so that a table still reads well."""
    content = path.read_bytes()
    path.write_bytes(content[: content.rfind(b"\n", 0, len(content) * 3 // 4) + 1])


def empty(path):
    path.write_bytes(b"")


def zero_the_middle(path):
    content = path.read_bytes()
    fifth = len(content) // 5
    path.write_bytes(content[: 2 * fifth] + bytes(fifth) + content[3 * fifth :])


def shrink_the_demo(set_to=setattr):
    set_to(clips, "CLIPS_PER_ACTION", {"train": 1, "test": 1})
    set_to(clips, "FRAMES", 40)
    set_to(clips, "ACTIONS", {"squat": clips.ACTIONS["squat"]})
