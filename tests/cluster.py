"""`make test-cluster`: the demo through a real Slurm, with mishaps, must give the local run's scores."""

import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from actloc.workflow.wiring import DEMO_LEVELS
from one_node import CORES, output, slurm, wait_for

RUN = (sys.executable, "-m", "actloc", "run", "--config", f"threads={CORES}")
ON_SLURM = (
    *(*RUN, "--profile", "slurm", "--slurm-status-command", "squeue", "--slurm-no-account"),
    *("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"),
)


@contextmanager
def broken_hub():
    """The variables that send all downloads to a server that refuses them, and what it has been asked for."""
    asked = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

        do_HEAD = do_POST = do_CONNECT = do_GET

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield dict.fromkeys(["HF_ENDPOINT", "https_proxy"], f"http://127.0.0.1:{server.server_port}"), asked
        server.shutdown()


def jobs(rule=r"\w+"):
    """The id, state, memory and minutes of each that was submitted, oldest first."""
    listed = output("squeue", "--noheader", "--states=all", "--sort=i", "--format=%i %T %m %l %k")
    rows = [line.split() for line in listed.splitlines()]
    return [row[:4] for row in rows if re.match(f"rule_{rule}_wildcards", row[4])]


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("[!.]*.h5")}


def with_mishaps(folder):
    """`detect` is cancelled halfway, and then Snakemake is killed, leaving `features` in the queue."""
    results = folder / "results" / "demo"
    head = subprocess.Popen(ON_SLURM, cwd=folder)

    def first_caches(kind):
        assert head.poll() is None, "the run has ended"
        return dates(results / kind)

    try:
        detected = wait_for(lambda: first_caches("detections"), "a detection", 1800)
        output("scancel", jobs("detect")[0][0])
        wait_for(lambda: first_caches("features"), "features", 1800)
    finally:
        head.kill()
    output("scontrol", "requeuehold", jobs("features")[0][0])
    subprocess.run(ON_SLURM, cwd=folder, check=True)

    for rule in ("detect", "features"):
        assert [state for _, state, *_ in jobs(rule)] == ["CANCELLED", "COMPLETED"], jobs(rule)
    first, second = (int(memory.removesuffix("M")) for _, _, memory, _ in jobs("detect"))
    assert second == 2 * first, jobs("detect")
    assert {state for _, state, *_ in jobs()} == {"CANCELLED", "COMPLETED"}, jobs()
    assert detected.items() <= dates(results / "detections").items(), "a finished video was done again"
    assert not jobs("fetch")


def scores(folder):
    return [json.loads((folder / "results/demo" / level / "map.json").read_bytes()) for level in DEMO_LEVELS]


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up
    with ExitStack() as stack:
        cluster, local = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(2))
        offline, asked = stack.enter_context(broken_hub())
        stack.enter_context(slurm(offline))
        reference = stack.enter_context(subprocess.Popen([*RUN, f"--cores={CORES}", "--quiet"], cwd=local))
        stack.callback(reference.send_signal, signal.SIGINT)
        with_mishaps(cluster)
        count = len(jobs())

        assert not asked, f"jobs wanted the network for {asked}"
        download = "import huggingface_hub as hub; hub.model_info('facebook/detr-resnet-50')"
        subprocess.run(["srun", sys.executable, "-c", download], capture_output=True)
        assert asked, "jobs are not cut off from the network"

        assert reference.wait() == 0
        assert scores(cluster) == scores(local), (scores(cluster), scores(local))
    print(f"\nPassed: {count} Slurm jobs with no network gave the local run's map.json files.")


if __name__ == "__main__":
    main()
