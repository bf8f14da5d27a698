"""Write features/{video}.h5."""

from actloc import models
from actloc.config import Features
from actloc.steps import Machine, caches
from actloc.steps.shard import Work, run_shard
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine) -> None:
    model = caches.model_record(job, "features")

    def prepare(threads: int) -> Work:
        import torch

        from actloc.features.xclip import Extractor

        torch.set_num_threads(threads)
        extractor = Extractor(models.locate(**model), Features(**job.settings["features"]), machine.device)
        return lambda video, path, file: extractor.write(
            file, path, caches.timeline(job, video), caches.tracks(job, video).tubes
        )

    run_shard(job, machine, prepare, model)
