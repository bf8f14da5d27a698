"""Doing one job: its step, without the videos that an earlier stage could not do, and then its receipt."""

from dataclasses import replace
from importlib import import_module

from actloc.errors import VideosFailed
from actloc.files import write_json
from actloc.progress import say
from actloc.steps import Machine
from actloc.workflow import receipts
from actloc.workflow.jobs import STEPS, Job


def perform(job: Job, machine: Machine) -> None:
    """A bad video fails no job that looks at pixels, for Snakemake would then hold back all the others."""
    step, failures = STEPS[job.step], receipts.failures_in(job.after)
    # The slow stages wait for `truth` to check the labels.
    if failures and not step.cache and job.step != "truth":
        raise receipts.refusal(failures)
    sound = {video: path for video, path in job.videos.items() if video not in failures}
    try:
        if sound or not failures or not step.cache:
            import_module(f"actloc.steps.{job.step}").run(replace(job, videos=sound), machine)
    except VideosFailed as error:
        if step.imports:  # a mistake in the user's own files, which shows at once
            raise
        for why in sorted(set(error.failures.values())):
            say(f"{job.step} {job.dataset}: going on without {why}")
        failures |= error.failures
    if failures:
        receipts.write_failures(job, failures)
    elif not step.cache:  # a shard has written its own
        write_json(job.receipt, {"state": receipts.state(job)})
