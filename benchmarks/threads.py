"""Whether jobs keep to their threads: how many of each step's are running or waiting for a core. Linux only.

    python benchmarks/threads.py --cores 1     # the demo, writing ./results; any arguments of `actloc run`

Unlike processor time, this count does not depend on what else the machine is doing.
"""

import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import mean

import psutil

import measure


def main() -> None:
    run = psutil.Popen([sys.executable, "-m", "actloc", "run", *sys.argv[1:]], stdout=sys.stderr)
    seen: dict[tuple[str, str], list[int]] = defaultdict(list)
    while run.poll() is None:
        time.sleep(0.1)
        with suppress(psutil.Error, OSError):  # a job has just ended
            for job in run.children(recursive=True):
                if "step" in (words := job.cmdline()):
                    step = Path(words[words.index("step") + 1]).stem.partition("-")[0]
                    states = [file.read_text() for file in Path(f"/proc/{job.pid}/task").glob("*/status")]
                    given = words[words.index("--threads") + 1]
                    seen[step, given].append(sum("State:\tR" in state for state in states))
    measure.table(
        ["step", "threads given", "busy on average", "at most"],
        [(*job, f"{mean(counts):.2f}", max(counts)) for job, counts in seen.items()],
    )
    sys.exit(run.returncode)


if __name__ == "__main__":
    main()
