"""Write recognition/comparison.json, and its curves in recognition/report.html."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from actloc import store
from actloc.device import claim_device
from actloc.errors import UserError
from actloc.files import atomic, read_json, write_json
from actloc.progress import say
from actloc.report.page import render_recognition
from actloc.steps import Machine, material, notes
from actloc.twostream.comparison import compare
from actloc.twostream.heads import load_pretext
from actloc.twostream.pretext import Pool, marks
from actloc.twostream.stills import REMEDIES, USED, learn_stills
from actloc.workflow.jobs import Job
from actloc.workflow.two_stream import COMPARISON, STARTS, seeds_of


def run(job: Job, machine: Machine) -> None:
    truth, seeds = material.truth(job), seeds_of(job.settings["seed"], job.settings["recognition"]["seeds"])
    data = material.examples(job, truth)
    pretraining = read_json(job.folder / "pretraining" / "pretraining.json")

    network = load_pretext(job.folder / "pretraining" / "pretext.safetensors").to(
        claim_device(machine.device)
    )
    unseen = material.footage(job, truth.video[truth.split == "test"])
    pretext = {}
    with suppress(UserError):  # with one test video, there is no other to take a frame from
        pretext = marks(network, Pool.of(unseen.values(), material.size(job)).exam())

    runs = {start: [_read_run(job, start, seed) for seed in seeds] for start in STARTS}
    stills = {
        name: [
            learn_stills(data.training, data.test, len(data.classes), remedies, seed)
            for seed in (seeds if name == USED else seeds[:1])
        ]
        for name, remedies in REMEDIES.items()
    }
    motion = {start: [chances for chances, _ in found] for start, found in runs.items()}
    scores = compare(data, motion, [model.chances(data.test.stretches) for model, _ in stills[USED]])
    histories = [pretraining, *(history for found in runs.values() for _, history in found)]
    record = {
        "pretext": pretext.get("accuracy"),
        **{f"pretext_{question}": pretext.get(question) for question in ("order", "match")},
        "seeds": list(seeds),
        **scores,
        "pretraining": {key: pretraining[key] for key in ("settings", "spatial", "videos")},
        "loading_share": max(one["loading"] / one["seconds"] for one in histories),
        "skipped": pretraining["skipped"] | notes.report(job, data.left_out),
        "curves": {
            "pretext": pretraining["curve"],
            "motion": {start: [history["curve"] for _, history in found] for start, found in runs.items()},
            "spatial": {name: found[0][1].curve for name, found in stills.items()},
        },
    }
    write_json(job.folder / COMPARISON, record)
    with atomic(job.folder / "recognition" / "report.html") as partial:
        partial.write_text(render_recognition(job.dataset, record), "utf-8")
    for stream in ("motion", "two_stream"):
        told = [f"{start} " + " ".join(f"{one:.1%}" for one in scores[stream][start]) for start in STARTS]
        say(f"{job.dataset}, {stream} accuracy by seed: {'; '.join(told)}")


def _read_run(job: Job, start: str, seed: int) -> tuple[np.ndarray, dict[str, Any]]:
    with store.read(job.folder / "recognition" / "runs" / f"{start}-{seed}.h5", "recognition") as file:
        return file["chances"][:], json.loads(file.attrs["history"])
