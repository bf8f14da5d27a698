"""What a job leaves to show that its results are whole, and which videos it could not do."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from actloc.errors import UserError
from actloc.files import digest, read_json, sha256, sizes_and_dates, write_json
from actloc.workflow.jobs import STEPS, Job

# Of each step that writes no caches, under the dataset's folder. {} is the job's part.
OUTPUTS = {
    "fetch": ["models/{}.json"],
    "truth": ["truth.csv", "truth.json"],
    "recall": ["tracks{}/recall.json"],
    "labels": ["{}/labels.csv", "{}/labels.json"],
    "tune": ["{}/detector.json", "{}/detector/*"],
    "constraints": ["{}/constraints.h5"],
    "solve": ["{}/model.h5"],
    "localize": ["{}/tubes.csv"],
    "evaluate": ["{}/map.json"],
    "spatial": ["pretraining/spatial.json"],
    "pretrain": [
        f"pretraining/{name}" for name in ("motion.safetensors", "pretext.safetensors", "pretraining.json")
    ],
    "recognise": ["recognition/runs/{}.*"],
    "compare": ["recognition/comparison.json", "recognition/report.html"],
    "report": ["report.html"],
}
DAMAGED = (OSError, ValueError, KeyError, TypeError)  # or absent, or from another version
FINISHED = "actloc: the job is finished"  # ends its log
MOST_NAMED = 20
REMEDY = (
    "The other videos go through every stage that looks at pixels, but nothing is trained or scored yet. "
    "Mend these, or move them away and set `missing: skip`, and give the same command again."
)


def outputs(job: Job) -> list[Path]:
    """Those that are there."""
    patterns = [] if STEPS[job.step].cache else OUTPUTS[job.step]
    return sorted(path for pattern in patterns for path in job.folder.glob(pattern.format(job.part)))


def state(job: Job, video_state: str = "") -> str:
    """It stops matching when a setting, a video or a result changes.

    Caches are many, and go by their dates: the job looks at their checksums once it runs.
    """
    if not (kind := STEPS[job.step].cache):
        return digest([vars(job), [sha256(path) for path in outputs(job)]])
    folder = job.place(kind)
    return digest([vars(job), video_state, sizes_and_dates(f"{folder}/{video}.h5" for video in job.videos)])


def stands(job: Job, video_state: str = "") -> bool:
    try:
        return Job.read(job.request) == job and read_json(job.receipt)["state"] == state(job, video_state)
    except DAMAGED:
        return False


def write_failures(job: Job, failures: Mapping[str, str]) -> None:
    """Such a receipt lets the next stage begin, and never stands: each run tries these videos again."""
    write_json(job.receipt, {"failed": failures})


def failures_in(receipts: Iterable[str | Path]) -> dict[str, str]:
    """By video, why it could not be done."""
    failures: dict[str, str] = {}
    for receipt in map(Path, receipts):
        try:
            failures |= read_json(receipt).get("failed", {})
        except (*DAMAGED, AttributeError):
            continue
    return failures


def refusal(failures: Mapping[str, str]) -> UserError:
    reasons = sorted(set(failures.values()))
    more = [f"and {len(reasons) - MOST_NAMED} more, named in logs/"] if len(reasons) > MOST_NAMED else []
    return UserError("\n".join([*reasons[:MOST_NAMED], *more, REMEDY]))
