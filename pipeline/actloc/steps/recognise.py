"""Write recognition/runs/{start}-{seed}.h5: what one fine-tuned motion tower says of the test examples."""

import torch

from actloc import store
from actloc.device import claim_device
from actloc.files import sha256
from actloc.steps import Machine, material
from actloc.twostream.loop import Schedule
from actloc.twostream.recognition import fine_tune
from actloc.twostream.tower import MotionTower, load_tower, save_weights
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    asked, (start, seed) = job.settings["recognition"], job.part.split("-")
    data = material.examples(job, material.truth(job))
    weights = job.folder / "pretraining" / "motion.safetensors" if start == "pretrained" else None
    torch.manual_seed(int(seed))
    tower = load_tower(weights) if weights else MotionTower(material.size(job))
    sources = weights and sha256(weights), data.classes, data.training.fingerprint(), data.test.fingerprint()
    title = f"recognise {job.dataset}, {start} start, seed {seed}"
    checkpoint = material.checkpoint(job, *sources)
    schedule = Schedule(title, asked["steps"], asked["rate"], int(seed), checkpoint, asked["decay"])
    device = claim_device(machine.device)
    model, history = fine_tune(
        tower, len(data.classes), data.training, data.test, asked["batch"], schedule, device
    )
    path = job.folder / "recognition" / "runs" / f"{job.part}.h5"
    save_weights(model, path.with_suffix(".safetensors"))
    with store.create(path, "recognition", {"settings": asked, "history": vars(history)}) as file:
        store.put(file, "classes", data.classes, "in the order of the columns, and of the network's outputs")
        store.put(file, "chances", model.chances(data.test.stretches), "(test examples, classes)")
