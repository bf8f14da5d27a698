"""Write pretraining/spatial.json: which frozen tower, and the sizes at which the towers see."""

from actloc.device import chosen_device
from actloc.files import write_json
from actloc.steps import Machine
from actloc.twostream.spatial import revision_of
from actloc.twostream.tower import PUBLISHED_SIZE
from actloc.workflow.jobs import Job
from actloc.workflow.two_stream import CPU_SIZE

STILL_SIZE = 224


def run(job: Job, machine: Machine) -> None:
    asked = job.settings["pretraining"]
    # The GPU is not claimed: on a cluster, this job runs where there is none.
    size = asked["size"] or (CPU_SIZE if chosen_device(machine.device).type == "cpu" else PUBLISHED_SIZE)
    record = {"name": asked["spatial"], "revision": revision_of(asked["spatial"])}
    record |= {"size": size, "still_size": STILL_SIZE}
    write_json(job.folder / "pretraining" / "spatial.json", record)
