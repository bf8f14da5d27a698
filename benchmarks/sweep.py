"""Times each feature through each of its interfaces, on a small and a large input, beside a baseline.

    python benchmarks/sweep.py                    # all of them: `make bench`
    python benchmarks/sweep.py evaluate predict   # some

Prints a Markdown table for docs/performance.md, the worst ratio first.
"""

import argparse
import compileall
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

import inputs
import measure
import solver as solver_problems
from actloc import __version__, config, models
from measure import Cost

PYTHON = sys.executable
ACTLOC = (PYTHON, "-m", "actloc")
BASELINES = (PYTHON, Path(__file__).resolve().with_name("baselines.py"))
DEFAULTS = config.defaults()
NETWORKS = DEFAULTS["detection"]["model"], DEFAULTS["features"]["model"]
RESULTS = Path("results/bench")
LEVEL_STEPS = ("labels", "constraints", "solve", "localize", "evaluate")


@dataclass(frozen=True)
class Bench:
    """One size of input, and where and how to run on it."""

    root: Path
    large: bool
    cores: int
    device: str
    clips: int  # of the large footage

    def pick(self, small: int, large: int) -> int:
        return large if self.large else small

    def folder(self, name: str) -> Path:
        return self.root / f"{name}-{'large' if self.large else 'small'}"

    def project(self, name: str, entry: dict[str, Any], **settings: Any) -> Path:
        (folder := self.folder(name)).mkdir(exist_ok=True)
        written = {"datasets": {"bench": entry}, "device": self.device, **settings}
        (folder / "config.yaml").write_text(yaml.safe_dump(written))
        return folder

    def run(self, folder: Path, target: str, *options: str) -> Cost:
        return measure.command(*ACTLOC, "run", RESULTS / target, "--cores", self.cores, *options, cwd=folder)

    @property
    def small(self) -> Bench:
        return Bench(self.root, False, self.cores, self.device, self.clips)


class Timing(NamedTuple):
    input: str
    costs: dict[str, Cost]  # by interface
    baseline: str
    theirs: Cost


FEATURES: dict[str, Callable[[Bench], Iterator[Timing]]] = {}


def feature(timings: Callable[[Bench], Iterator[Timing]]) -> Callable[[Bench], Iterator[Timing]]:
    FEATURES[timings.__name__] = timings
    return timings


def added(*costs: Cost) -> Cost:
    wall, cpu, memory, _ = zip(*costs, strict=True)
    return Cost(sum(wall), sum(cpu), max(memory))


@cache
def sampled(*words: object) -> Cost:
    return measure.command(*BASELINES, *words)


def scaled(sample: Cost, count: int) -> Cost:
    """A baseline's start-up, and its sample's cost for each of `count` frames or steps."""
    done, wall, cpu = map(float, sample.result.split()[-3:])
    return Cost(sample.wall + wall * (count / done - 1), sample.cpu + cpu * (count / done - 1), sample.memory)


# ---- Without the models: the caches come from a made-up archive.


@feature
def help(bench: Bench) -> Iterator[Timing]:
    if not bench.large:
        floor = measure.command(PYTHON, "-c", "import typer.rich_utils")
        yield Timing("", {"command": measure.command(*ACTLOC, "--help")}, "floor: import typer", floor)


@feature
def init(bench: Bench) -> Iterator[Timing]:
    inputs.library(folder := bench.folder("init"), count := bench.pick(10, 3000))
    theirs = measure.command(*BASELINES, "survey", "videos", "labels.csv", cwd=folder)
    ours = measure.command(*ACTLOC, "init", "videos", "labels.csv", "--complete", cwd=folder)
    yield Timing(f"{count:,} videos", {"command": ours}, "pandas and PyAV", theirs)


@feature
def evaluate(bench: Bench) -> Iterator[Timing]:
    count, tables = bench.pick(300, 30_000), [bench.folder(name).with_suffix(".csv") for name in "ab"]
    inputs.tubes(count // 10, count // 30, seed=0).drop(columns="score").to_csv(tables[0], index=False)
    inputs.tubes(count, count // 30, seed=1).to_csv(tables[1], index=False)
    code = """if True:
        import pathlib, sys
        from actloc.evaluation.video_map import evaluate
        from actloc.labels.table import read_table
        print(evaluate(*(read_table(pathlib.Path(name)) for name in sys.argv[1:]))["map"]["0.5"])"""
    ours = {
        "command": measure.command(*ACTLOC, "evaluate", *tables),
        "Python": measure.command(PYTHON, "-c", code, *tables),
    }
    theirs = measure.command(*BASELINES, "video_map", *tables)
    assert abs(float(ours["Python"].result) - float(theirs.result)) < 1e-4, "the baseline scores otherwise"
    yield Timing(f"{count:,} tubes", ours, "a loop, at one IoU", theirs)


def archived(bench: Bench) -> str:
    return f"{bench.pick(10, 320)} videos' features"


@cache
def converted(bench: Bench) -> Cost:
    inputs.archive(folder := bench.folder("own"), bench.pick(10, 320))
    return measure.command(*ACTLOC, "convert", "archive", "--out", "theirs", cwd=folder)


@feature
def convert(bench: Bench) -> Iterator[Timing]:
    ours = converted(bench)
    theirs = measure.command(*BASELINES, "unpickle", "archive", "plain", cwd=bench.folder("own"))
    yield Timing(archived(bench), {"command": ours}, "pickle, pandas and h5py", theirs)


OWN = {"tracks": f"theirs/{inputs.TRACK_SET}/tracks.csv", "features": f"theirs/{inputs.TRACK_SET}/features"}


@cache
def imported(bench: Bench) -> Cost:
    converted(bench)
    folder = bench.project(
        "own", {"videos": "theirs/videos.csv", "annotations": "labels.csv", "imported": OWN}
    )
    return bench.run(folder, "video_level/map.json", "--until", "take_in")


@feature
def own_inputs(bench: Bench) -> Iterator[Timing]:
    ours = imported(bench)
    floor = measure.command(*BASELINES, "read", *OWN.values(), cwd=bench.folder("own"))
    yield Timing(archived(bench), {"Snakemake": ours}, "floor: read them", floor)


@cache
def trained(bench: Bench) -> Path:
    """A project with one level done. The first one ever also compiles the solver."""
    imported(bench)
    bench.run(folder := bench.folder("own"), "temporal_point/map.json")
    return folder


@feature
def rerun(bench: Bench) -> Iterator[Timing]:
    folder, target = trained(bench), "temporal_point/map.json"
    (folder / "empty.smk").write_text("rule all:\n    input: 'empty.smk'\n")
    snakemake = (PYTHON, "-m", "snakemake", "--cores", bench.cores, "--snakefile")
    ours = {
        "Snakemake": measure.command(
            *snakemake, config.workflow_folder() / "Snakefile", RESULTS / target, cwd=folder
        ),
        "command": bench.run(folder, target),
    }
    floor = measure.command(*snakemake, "empty.smk", cwd=folder)
    yield Timing(archived(bench), ours, "floor: a one-rule workflow", floor)


@cache
def regression(bench: Bench) -> Cost:
    return measure.command(*BASELINES, "ridge", RESULTS, cwd=trained(bench))


@feature
def level(bench: Bench) -> Iterator[Timing]:
    folder = trained(bench)
    whole = bench.run(folder, "video_level/map.json")
    requests = [RESULTS / f"jobs/{step}-video_level.json" for step in LEVEL_STEPS]
    steps = [
        measure.command(*ACTLOC, "step", one, f"--threads={bench.cores}", cwd=folder) for one in requests
    ]
    ours = {"Snakemake": whole, "command": added(*steps)}
    yield Timing(archived(bench), ours, "floor: one ridge regression", regression(bench))


@feature
def inspect(bench: Bench) -> Iterator[Timing]:
    file = trained(bench) / RESULTS / "temporal_point/constraints.h5"
    ours, theirs = measure.command(*ACTLOC, "inspect", file), measure.command(*BASELINES, "listing", file)
    yield Timing(f"{bench.pick(10, 320)} videos' constraints", {"command": ours}, "h5py", theirs)


@feature
def scores(bench: Bench) -> Iterator[Timing]:
    files = [trained(bench) / RESULTS / "temporal_point/map.json"] * bench.pick(1, 100)
    floor = measure.command(
        PYTHON, "-c", "import json, sys; [json.load(open(f)) for f in sys.argv[1:]]", *files
    )
    ours = {"command": measure.command(*ACTLOC, "scores", *files)}
    yield Timing(f"{len(files)} map.json", ours, "floor: read them", floor)


@feature
def suggest(bench: Bench) -> Iterator[Timing]:
    results = trained(bench) / RESULTS
    ours = measure.command(*ACTLOC, "suggest", results / "temporal_point/model.h5")
    floor = measure.command(*BASELINES, "read", results / "truth.csv", results / "features")
    yield Timing(archived(bench), {"command": ours}, "floor: read them", floor)


@feature
def report(bench: Bench) -> Iterator[Timing]:
    """With the training of all its levels."""
    folder, floor = trained(bench), regression(bench)
    for done in list((folder / RESULTS).glob("*/map.json")):
        shutil.rmtree(done.parent)
    ours, count = bench.run(folder, "report.html"), len(list((folder / RESULTS).glob("*/map.json")))
    name = f"{archived(bench)}, {count} levels"
    yield Timing(name, {"Snakemake": ours}, "floor: a ridge regression each", added(*[floor] * count))


@feature
def solver(bench: Bench) -> Iterator[Timing]:
    """The calls alone, without start-up. The videos are as long as DALY's."""
    videos = bench.pick(10, 100)
    measured = measure.function(solver_problems.compare, videos)
    ours, gram, published = (Cost(wall, cpu, measured.memory) for wall, cpu in measured.result)
    yield Timing(f"{videos} long videos", {"Python": ours}, "floor: one XᵀX", gram)
    yield Timing(f"{videos} long videos", {"Python": ours}, "the published method", published)


# ---- With the models


@cache
def footage(bench: Bench) -> tuple[dict[str, Any], list[Path]]:
    for name in (*NETWORKS, DEFAULTS["pretraining"]["spatial"]):
        models.locate(name)  # downloads it
    return inputs.footage(bench.folder("footage"), bench.pick(4, bench.clips))


def described(videos: list[Path]) -> str:
    return f"{len(videos)} clip{'s' * (len(videos) > 1)}, {inputs.frames_in(videos):,} frames"


def on_every_frame(bench: Bench, videos: list[Path]) -> tuple[str, Cost]:
    sample = sampled("every_frame", bench.device, *map(models.locate, NETWORKS), *footage(bench.small)[1])
    return "the models on every frame", scaled(sample, inputs.frames_in(videos))


@cache
def looked_at(bench: Bench) -> Cost:
    return bench.run(bench.project("first", footage(bench)[0]), "video_level/map.json")


@feature
def first_run(bench: Bench) -> Iterator[Timing]:
    """From video to map.json."""
    videos = footage(bench)[1]
    yield Timing(described(videos), {"Snakemake": looked_at(bench)}, *on_every_frame(bench, videos))


@cache
def new_videos(bench: Bench) -> tuple[str, list[Path]]:
    videos = footage(bench.small)[1]
    videos = inputs.enlarged(bench.folder("new"), videos[:2]) if bench.large else videos[:1]
    return described(videos) + " at 720p" * bench.large, videos


@cache
def predicted(bench: Bench, interface: str, overlay: bool) -> Cost:
    """With `overlay`, from the caches of an earlier run, so that only the drawing is left."""
    looked_at(bench.small)
    model, videos = bench.small.folder("first") / RESULTS / "video_level/model.h5", new_videos(bench)[1]
    out = bench.folder(f"found-{interface}")
    if overlay:
        predicted(bench, interface, False)
    options = {"out": str(out), "cores": bench.cores, "device": bench.device, "min_score": 0.01}
    if interface == "Python":
        call = f"actloc.predict({str(model)!r}, {list(map(str, videos))}, overlay={overlay}, **{options})"
        return measure.command(PYTHON, "-c", f"import actloc; {call}")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return measure.command(*ACTLOC, "predict", model, *videos, *flags, *["--overlay"] * overlay)


@feature
def predict(bench: Bench) -> Iterator[Timing]:
    name, videos = new_videos(bench)
    ours = {interface: predicted(bench, interface, False) for interface in ("command", "Python")}
    yield Timing(name, ours, *on_every_frame(bench, videos))


@feature
def overlay(bench: Bench) -> Iterator[Timing]:
    name, videos = new_videos(bench)
    ours = {interface: predicted(bench, interface, True) for interface in ("command", "Python")}
    yield Timing(
        name, ours, "PyAV and OpenCV", measure.command(*BASELINES, "draw", bench.root / "a.mp4", *videos)
    )


@feature
def tune(bench: Bench) -> Iterator[Timing]:
    steps = bench.pick(1, 12)
    folder = bench.project("tune", footage(bench.small)[0], tuning={"level": "own", "steps": steps})
    ours = bench.run(folder, "temporal_3box/map.json", "--until", "tune")
    theirs = scaled(sampled("fine_tune", bench.device, models.locate(NETWORKS[0])), steps)
    yield Timing(f"{steps} step{'s' * (steps > 1)}", {"Snakemake": ours}, "transformers, on noise", theirs)


@feature
def pretrain(bench: Bench) -> Iterator[Timing]:
    """Then the comparison with a random start, with one seed."""
    (entry, videos), steps = footage(bench), bench.pick(5, 100)
    settings = {"pretraining": {"steps": steps}, "recognition": {"steps": steps, "seeds": 1}}
    folder, floor = (
        bench.project("pretrain", entry, **settings),
        measure.command(*BASELINES, "decode", *videos),
    )
    targets = {"": "pretraining/motion.safetensors", ", then compared": "recognition/comparison.json"}
    for words, target in targets.items():
        name = f"{len(videos)} clips, {steps} steps{words}"
        yield Timing(name, {"Snakemake": bench.run(folder, target)}, "floor: import torch, decode", floor)


def rows_of(name: str, bench: Bench) -> Iterator[tuple[Any, ...]]:
    for given, costs, baseline, theirs in FEATURES[name](bench):
        for interface, ours in costs.items():
            print(f"{name}, {given}, {interface}: {ours.wall:.1f} s", file=sys.stderr)
            yield ours.wall / theirs.wall, name, given, interface, *ours[:2], baseline, *theirs[:2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--only", choices=["small", "large"], help="one size of input")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--clips", type=int, default=16, help="in the large input of first_run and pretrain")
    options = parser.parse_args()
    if unknown := set(options.features) - set(FEATURES):
        parser.error(f"no feature {', '.join(unknown)}. There are: {', '.join(FEATURES)}")
    os.environ["OMP_NUM_THREADS"] = str(options.cores)
    compileall.compile_dir(Path(config.__file__).parent, quiet=1)  # as pip does when it installs
    rows: list[tuple[Any, ...]] = []
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in (name for name in FEATURES if name in (options.features or FEATURES)):
            for size in [options.only] if options.only else ["small", "large"]:
                bench = Bench(Path(scratch), size == "large", options.cores, options.device, options.clips)
                try:
                    rows += rows_of(name, bench)
                except SystemExit as failure:  # the others' minutes are not lost
                    failures.append(f"{name}, {size}: {failure}")
    clips = "ucf5's" if inputs.REAL else "synthetic"
    print(f"actloc {__version__}, Python {platform.python_version()}, {options.cores} cores, ", end="")
    print(f"device {options.device}. The clips are {clips}.\n")
    header = ["ratio", "feature", "input", "through", "wall s", "CPU s", "baseline", "wall s", "CPU s"]
    measure.table(header, sorted(rows, reverse=True))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
