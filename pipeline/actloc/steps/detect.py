"""Write detections/{video}.h5."""

from actloc.config import Detection
from actloc.steps import Machine, caches, components
from actloc.steps.shard import Work, run_shard
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    model = caches.model_record(job, "detection")

    def prepare(threads: int) -> Work:
        settings = Detection(**job.settings["detection"])
        detect = components.detector(model, job.settings["subjects"], settings, machine.device)
        return lambda video, path, file: detect(path, caches.timeline(job, video)).save(file)

    run_shard(job, machine, prepare, model)
