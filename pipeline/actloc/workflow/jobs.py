"""The steps of the workflow, what each depends on, and the request file that tells a job what to do."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from actloc.config import Settings, Tuning
from actloc.files import read_json, sizes_and_dates
from actloc.video.content import files_of


@dataclass(frozen=True)
class Step:
    version: int  # raise it with any change to what the step computes: its results are then made again
    settings: tuple[str, ...] = ()  # the only ones that the step is given: whole, or as `section.key`
    cache: str = ""  # the folder of its {video}.h5 files, if it writes any
    reads: tuple[str, ...] = ()  # the other caches of the same video that it reads
    imports: bool = False  # it takes in a user's files, for all the videos in one job

    def given(self, settings: Settings) -> dict[str, Any]:
        include: dict[str, Any] = {}
        for section, _, key in (name.partition(".") for name in self.settings):
            include[section] = include.get(section, set()) | {key} if key else True
        return settings.model_dump(include=include)


SOURCE = ("format", "videos", "annotations", "split", "subset", "missing", "holdout", "labels")
VISION = ("subjects", "detection", "tracking", "features", "tuning", "imported")
LEARNING = ("labels", "seed", "box_scale", "constraints", "prior", "training", "solver")
LABELS = ("seed", "localization.calibration")
TUNING = tuple(f"tuning.{key}" for key in Tuning.model_fields if key != "linker")

STEPS = {
    "fetch": Step(1),
    "decode": Step(3, (), "timelines"),
    "detect": Step(1, ("subjects", "detection"), "detections", ("timelines",)),
    "link": Step(2, ("subjects", "tracking", "tuning"), "tracks", ("timelines", "detections")),
    "features": Step(2, ("features",), "features", ("timelines", "tracks")),
    "import_timelines": Step(1, ("videos",), "timelines", imports=True),
    "import_detections": Step(1, ("imported.detections",), "detections", ("timelines",), imports=True),
    "import_tracks": Step(1, ("imported.tracks", "tracking.max_gap"), "tracks", ("timelines",), imports=True),
    "import_features": Step(
        1,
        ("imported.features", "features.tracklet", "features.frames_per_tracklet"),
        "features",
        ("timelines", "tracks"),
        imports=True,
    ),
    "truth": Step(3, SOURCE),
    "recall": Step(3, ("box_scale", "evaluation", "tracking.max_tracks")),
    "labels": Step(2, LABELS),
    "tune": Step(1, ("subjects", "detection", "labels", "box_scale", *TUNING, *LABELS)),
    "constraints": Step(2, ("labels", "subjects", "features", "box_scale", "constraints")),
    "solve": Step(3, (*VISION, *LEARNING, "localization")),
    "localize": Step(2, ("features", "imported", "box_scale", "prior", "training", "localization")),
    "evaluate": Step(2, (*SOURCE, *VISION, *LEARNING, "localization", "evaluation")),
    "spatial": Step(2, ("device", "pretraining.spatial", "pretraining.size")),
    "footage": Step(3, (), "footage"),
    "pretrain": Step(3, ("seed", "pretraining.steps", "pretraining.batch", "pretraining.rate")),
    "recognise": Step(3, ("recognition.steps", "recognition.batch", "recognition.rate", "recognition.decay")),
    "compare": Step(1, ("seed", "recognition.seeds")),
    "report": Step(2, ("format", "labels", "evaluation")),
}


@dataclass(frozen=True)
class Job:
    """One run of a step. Stored as JSON, it is the rule's input: a job reruns when its request changes."""

    step: str
    version: int
    dataset: str
    part: str  # a shard's number, a level's folder, or which model
    settings: dict[str, Any]
    videos: dict[str, str] = field(default_factory=dict)  # a shard's ids and paths
    sources: str = ""  # a fingerprint of files that Snakemake does not watch
    moved: dict[str, str] = field(default_factory=dict)  # where a variant has its `tracks`, and the like
    after: list[str] = field(default_factory=list)  # the receipts of the shards that it follows

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**read_json(path)["job"])

    @property
    def folder(self) -> Path:
        return results_folder(self.dataset)

    @property
    def request(self) -> Path:
        return self.folder / "jobs" / ("-".join(filter(None, [self.step, self.part])) + ".json")

    @property
    def receipt(self) -> Path:
        return self.request.with_suffix(".done")

    @property
    def recall(self) -> Path:
        return self.place("tracks") / "recall.json"

    @property
    def labels(self) -> Path:
        return self.folder / self.part / "labels.csv"

    @property
    def detector(self) -> Path:
        """The folder that a `tune` job fills."""
        return self.folder / self.part / "detector"

    def place(self, usual: str) -> Path:
        return self.folder / self.moved.get(usual, usual)

    def cache(self, kind: str, video: str) -> Path:
        return self.place(kind) / f"{video}.h5"

    def video_state(self) -> str:
        return sizes_and_dates(file for video in self.videos.values() for file in files_of(video))


def results_folder(dataset: str) -> Path:
    return Path("results", dataset)
