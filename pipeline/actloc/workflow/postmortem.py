"""Why a run did not finish, gathered from its logs and receipts. Each cause is said once."""

import errno
from pathlib import Path
from tempfile import TemporaryFile

from actloc.errors import ERROR_PREFIX, full_disk
from actloc.workflow import receipts
from actloc.workflow.jobs import STEPS
from actloc.workflow.plan import Plan

ROOM = 2**16  # bytes. With fewer, a job may have failed to log why it failed.


def failed_videos(plan: Plan) -> list[str]:
    failures = receipts.failures_in(job.receipt for job in plan.jobs if _written_by(plan, job.receipt))
    return [str(receipts.refusal(failures))] if failures else []


def spoilt_results(plan: Plan) -> list[str]:
    """Those that were damaged during the run, perhaps before a later job read them."""
    done = (job for job in plan.jobs if not plan.stale[job.request] or _written_by(plan, job.receipt))
    spoilt = [job for job in done if not STEPS[job.step].cache and not receipts.stands(job)]
    names = [str(path) for job in spoilt for path in receipts.outputs(job) or [job.request]]
    message = "changed during the run, so the scores cannot be trusted. Give the same command again."
    return [f"{' or '.join(names)}: {message}"] if spoilt else []


def failed_jobs(plan: Plan) -> list[str]:
    if _is_full(plan.folder):  # the logs then say the same in other words, or nothing
        return [full_disk(plan.folder)]
    messages, silent = [], []
    for log in sorted([*plan.folder.glob("logs/*.log"), *plan.folder.glob("*/logs/*.log")]):
        if not _written_by(plan, log):
            continue
        if receipts.FINISHED in (text := log.read_text("utf-8", "replace").strip()):
            continue
        if ERROR_PREFIX in text:
            if not text.endswith(receipts.REMEDY):  # `failed_videos` names them all at once
                messages.append(text.partition(ERROR_PREFIX)[2])
        elif "Traceback (most recent call last)" in text:
            messages.append(f"a job failed, as {log} tells in full: {text.splitlines()[-1]}")
        else:
            silent.append(str(log))
    if silent:
        messages.append(
            f"{', '.join(silent)}: the job was killed, perhaps for want of memory or time. "
            "Give the same command again. What was finished is kept."
        )
    return messages


def _written_by(plan: Plan, path: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns >= plan.began


def _is_full(folder: Path) -> bool:
    try:
        with TemporaryFile(dir=folder) as file:
            file.write(bytes(ROOM))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
