"""Write timelines/{video}.h5."""

from actloc.steps import Machine
from actloc.steps.shard import Work, run_shard
from actloc.workflow.jobs import Job


def run(job: Job, machine: Machine, salvage: bool = False) -> None:
    def prepare(threads: int) -> Work:
        from actloc.video.decode import decode

        return lambda _, path, file: decode(path, salvage).save(file)

    run_shard(job, machine, prepare)
