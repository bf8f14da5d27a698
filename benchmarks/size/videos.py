"""What the workflow itself costs with 3,000 and 30,000 videos. The videos and all results are made up.

python benchmarks/size/videos.py
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from actloc import store
from actloc.files import write_json
from actloc.steps import Machine
from actloc.steps.shard import run_shard
from actloc.workflow import receipts
from actloc.workflow.jobs import STEPS, Job

sys.path.append(str(Path(__file__).parents[1]))
import measure

VIDEO_BYTES = 20 * 10**6  # which take no room, but set the number of shards
RUN = (sys.executable, "-m", "actloc", "run", "--cores", "1", "results/own/report.html")


def make_project(count: int) -> dict[str, str]:
    videos = {
        f"day{number // 500}/{number}": f"videos/day{number // 500}/{number}.mp4" for number in range(count)
    }
    for path in map(Path, videos.values()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.truncate(path, VIDEO_BYTES)
    rows = [f"{video},class{number % 24},10,50,30,5,5,90,200" for number, video in enumerate(videos)]
    Path("labels.csv").write_text("\n".join(["video,label,start_frame,end_frame,frame,x1,y1,x2,y2", *rows]))
    Path("config.yaml").write_text("datasets: {own: {videos: videos, annotations: labels.csv}}")
    return videos


def pretend_finished() -> int:
    """Empty results, and true receipts, for each job that was planned. Returns how many those are."""
    jobs = [Job.read(path) for path in Path("results/own/jobs").glob("*.json") if path.stem != "inventory"]
    now = time.time()
    for job in jobs:
        kind = STEPS[job.step].cache
        files = [job.cache(kind, video) for video in job.videos]
        files += [job.folder / name.format(job.part) for name in receipts.OUTPUTS.get(job.step, [])]
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            os.utime(path, (now, now))
        write_json(job.receipt, {"state": receipts.state(job, job.video_state())})
        os.utime(job.receipt, (now, now))
    return len(jobs)


def one_stage(folder: str, videos: dict[str, str]) -> None:
    """All that a job does for each video but the work: fingerprints, stamps and the cache's file."""
    job = Job("decode", 0, "overhead", "0", {}, videos)
    with chdir(folder), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        run_shard(job, Machine(), lambda _: lambda _, __, file: store.put(file, "times", [0.0], "made up"))


def rows(count: int) -> Iterator[list[object]]:
    def row(what: str, cost: measure.Cost) -> list[object]:
        return [f"{count:,} videos", what, cost.cpu, cost.memory]

    with TemporaryDirectory() as folder, chdir(folder):
        videos = make_project(count)
        first = measure.command(*RUN, "--dry-run")
        yield row(f"planning the first run ({pretend_finished():,} jobs)", first)
        again = measure.command("sh", "-c", '"$@" 2>&1', "sh", *RUN)
        assert "Nothing to be done" in again.result
        yield row("a rerun with nothing to do", again)
        yield row("a dry run with another setting", measure.command(*RUN, "-n", "--config", "subjects=[dog]"))
        for path in videos.values():
            os.truncate(path, 100)
        yield row("a stage's overhead, in one job", measure.function(one_stage, folder, videos))
        yield row("the same, finding all done", measure.function(one_stage, folder, videos))


if __name__ == "__main__":
    counts = [int(count) for count in sys.argv[1:]] or [3_000, 30_000]
    measure.table(["input", "what", "CPU s", "peak MB"], (row for count in counts for row in rows(count)))
