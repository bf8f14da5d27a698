"""The settings: their types and ranges, and how overlays combine. The defaults are in config.yaml.

A setting has a value here too if stored files may lack it: the value that does what was done without it.
Stamps leave that value out, so adding a setting makes no cache stale.
"""

import re
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from actloc.config_file import read_config
from actloc.errors import UserError, did_you_mean
from actloc.files import unbarred

Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Location = Annotated[str, Field(min_length=1), BeforeValidator(lambda path: _expand_home(path))]
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])

WHOLE_FRAME = ["frame"]
HALFWAY = 0.5  # the threshold where one is needed, and none is given or learnt
NAME = r"\w[\w.-]*"  # of a dataset or an experiment, which becomes a folder
DEVICE = r"auto|cpu|cuda(:\d+)?"
LOCAL = Path("config.yaml")
MOST_CAUSES = 10  # in one message
EXPERIMENT_KEYS = (
    *("subjects", "detection", "tracking", "features", "tuning", "imported"),
    *("seed", "box_scale", "constraints", "prior", "training", "solver", "localization", "evaluation"),
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Detection(Section):
    architecture: Literal["hub", "faster_rcnn"] = "hub"
    model: Location
    interval: Seconds
    still_interval: Seconds
    pixels: Annotated[int, Field(ge=64 * 64, le=1920 * 1080)]
    min_score: Fraction


class Tracking(Section):
    linker: Literal["flow", "klt"] = "flow"
    start_score: Fraction
    max_gap: Seconds
    max_tracks: Count
    motion: bool


class Features(Section):
    backbone: Annotated[str, Field(pattern=r"^(xclip|i3d|[\w.]+:\w+)$")] = "xclip"
    model: Location
    layer: Count
    tracklet: Positive
    frames_per_tracklet: Count | None = None
    tower: Location | None = None


class Tuning(Section):
    level: str | None = None
    steps: Count = 1000
    batch: Count = 4
    rate: Positive = 1e-4
    frames: Count = 2000
    backbone: bool = False
    linker: Literal["tracking", "online"] = "tracking"


class Imported(Section):
    detections: Location | None = None
    tracks: Location | None = None
    features: Location | None = None


class Constraints(Section):
    rules: Literal["default", "paper"] = "default"
    moment: Positive
    match_iou: Fraction


class Prior(Section):
    confidence: float
    size: float
    centre: float
    motion: float
    duration: float
    timing: float = 0
    floor: Fraction


class Training(Section):
    motion: bool = False
    landmarks: Annotated[int, Field(ge=0, le=5000)] = 0
    names: bool = False
    refit: bool = False
    box_shape: bool = False
    familiarity: bool = False


class Solver(Section):
    regularization: Positive
    method: Literal["corrective", "bcfw"]
    tolerance: Positive
    steps: Count | None = None


class Localization(Section):
    method: Literal["default", "paper"] = "default"
    calibration: Literal["own_labels", "held_out"] = "own_labels"
    calibration_iou: Annotated[float, Field(gt=0, le=1)] = 0.2
    smoothing: Seconds
    threshold: Positive | None
    nms: Fraction


class Evaluation(Section):
    iou: Annotated[list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1), OneOrMore]


class Learning(Section):
    """What training is given."""

    labels: Literal["complete", "partial"]
    seed: int
    prior: Prior
    training: Training
    solver: Solver
    localization: Localization


class Pretraining(Section):
    spatial: Location = "timm/resnet18.a1_in1k"
    size: Annotated[int, Field(ge=16, le=448)] | None = None
    unlabelled: Annotated[list[Location], OneOrMore] = []
    steps: Count = 24000
    batch: Annotated[int, Field(ge=4, le=512)] = 32
    rate: Positive = 3e-3


class Recognition(Section):
    seeds: Count = 3
    steps: Count = 15000
    batch: Annotated[int, Field(ge=2)] = 32
    rate: Positive = 1e-3
    decay: Annotated[float, Field(ge=0, le=10)] = 0.5


class Settings(Section):
    """All that applies to one dataset, under at most one experiment."""

    format: Literal[
        "table",
        "ucf101_24",
        "act",
        "daly",
        "hmdb51",
        "ucf101",
        "hdd",
        "cvat",
        "label_studio",
        "boris",
        "folders",
        "demo",
    ]
    videos: Location
    annotations: Location
    labels: Literal["complete", "partial"]
    split: Count
    subset: Location | None
    missing: Literal["error", "skip"]
    holdout: Annotated[float, Field(ge=0, lt=1)]
    device: Annotated[str, Field(pattern=f"^({DEVICE})$")]
    threads: Count
    shards: Count | None
    subjects: Annotated[list[str], Field(min_length=1), OneOrMore]
    detection: Detection
    tracking: Tracking
    features: Features
    tuning: Tuning = Tuning()
    imported: Imported = Imported()
    seed: Annotated[int, Field(ge=0)]
    box_scale: Positive
    constraints: Constraints
    prior: Prior
    training: Training = Training()
    solver: Solver
    localization: Localization
    evaluation: Evaluation
    pretraining: Pretraining = Pretraining()
    recognition: Recognition = Recognition()

    @property
    def can_be_tuned(self) -> bool:
        return self.subjects != WHOLE_FRAME and self.imported == Imported()


@dataclass(frozen=True)
class Config:
    common: dict[str, Any]
    datasets: dict[str, dict[str, Any]]
    experiments: dict[str, dict[str, Any]]

    def settings(self, dataset: str, experiment: str = "") -> Settings:
        values = overlay(self.common, _named("dataset", dataset, self.datasets))
        if experiment:
            values = overlay(values, _named("experiment", experiment, self.experiments))
        where = f"dataset '{dataset}'" + (f" under experiment '{experiment}'" if experiment else "")
        settings = _validated(values, where)
        if clash := _clash(settings):
            raise UserError(f"config, for {where}: {clash}")
        return settings


def workflow_folder() -> Path:
    """Where the Snakefile and the defaults are: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def defaults() -> dict[str, Any]:
    return dict(yaml.safe_load((workflow_folder() / LOCAL).read_bytes()))


def for_run(files: Iterable[Path], overrides: Mapping[str, Any]) -> Config:
    """./config.yaml over the defaults, then each --configfile, then what --config says."""
    # In the checkout, ./config.yaml is the defaults, which must not beat a recipe.
    own = unbarred(LOCAL).exists() and not LOCAL.samefile(workflow_folder() / LOCAL)
    return load(reduce(overlay, [*map(read_config, [*[LOCAL] * own, *files]), overrides], {}))


def models_used(settings: Mapping[str, Any]) -> list[str]:
    """The roles of the models that these settings run: any of `detection`, `features` and `tower`."""
    imported = Imported(**settings.get("imported", {}))
    detects = settings["subjects"] != WHOLE_FRAME and not (imported.detections or imported.tracks)
    describes = ["features", "tower"] if settings.get("features", {}).get("tower") else ["features"]
    return ["detection"] * detects + describes * (not imported.features)


def load(user: Mapping[str, Any]) -> Config:
    """The user's config over the defaults, checked throughout."""
    _check_keys(user, Settings, "", also=("datasets", "experiments", "recipes", "recipe_book"))
    if "videos" in user or "annotations" in user:
        raise UserError(
            "config: `videos` and `annotations` belong to a dataset, as in "
            "`datasets: {mine: {videos: videos, annotations: labels.csv}}`"
        )
    usual = defaults()
    given = overlay(usual, user)
    book = _entries("recipe_book", given["recipe_book"])
    common = overlay(usual, _with_recipes({**user, "recipes": given["recipes"]}, book))
    datasets, experiments = (
        {
            name: _with_recipes(entry, book)
            for name, entry in _entries(section, given[section], "recipes").items()
        }
        for section in ("datasets", "experiments")
    )
    common = {key: value for key, value in common.items() if key in Settings.model_fields}
    for name, entry in experiments.items():
        if shared := [key for key in entry if key not in EXPERIMENT_KEYS]:
            raise UserError(
                f"config: experiment '{name}' sets `{shared[0]}`, but experiments share a dataset's videos "
                f"and can only set {', '.join(EXPERIMENT_KEYS)}. Declare another dataset for it."
            )
        # Whether it suits a dataset is checked when the two are asked for together.
        _validated(overlay(common, entry) | {"videos": ".", "annotations": "."}, f"experiment '{name}'")
    config = Config(common, datasets, experiments)
    for dataset in datasets:
        config.settings(dataset)
    return config


def overlay(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping | None):
            merged[key] = overlay(merged[key], value or {})
        else:
            merged[key] = value
    return merged


def without_later_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """These settings, less those that only do what was done before they existed."""
    kept = dict(settings)
    for name, section in _sections(Settings).items():
        values = kept.pop(name, {}).items()
        if changed := {key: value for key, value in values if value != section.model_fields[key].default}:
            kept[name] = changed
    return kept


def _validated(values: dict[str, Any], where: str) -> Settings:
    if values["format"] == "folders":
        values = {"annotations": values.get("videos")} | values
    try:
        return Settings(**values)
    except ValidationError as error:
        causes = "; ".join(map(_explain, error.errors()[:MOST_CAUSES]))
        raise UserError(f"config, for {where}: {causes}") from error


def _clash(settings: Settings) -> str:
    if settings.subjects == WHOLE_FRAME and (settings.imported.detections or settings.imported.tracks):
        return "`subjects: frame` follows the whole picture, so it cannot take imported detections or tracks"
    if settings.features.tower and settings.imported.features:
        return "`features.tower` adds to the features that actloc makes, so it cannot go with imported ones"
    if settings.tuning.level not in (None, "own") and not settings.can_be_tuned:
        return (
            "`tuning.level` asks for tracks and features from a tuned detector, "
            "so it cannot go with `subjects: frame` or with anything `imported`"
        )
    return ""


def _with_recipes(entry: Mapping[str, Any], book: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """The entry's recipes in their order, and then its own settings."""
    names = entry.get("recipes") or []
    own = {key: value for key, value in entry.items() if key != "recipes"}
    cooked: dict[str, Any] = {}
    for name in map(str, names if isinstance(names, list) else [names]):
        if name not in book:
            raise UserError(
                f"config: unknown recipe '{name}'.{did_you_mean(name, book)} "
                f"`recipe_book` has: {', '.join(book)}."
            )
        if book[name] and overlay(book[name], own) == own != overlay(own, book[name]):
            raise UserError(
                f"config: the recipe '{name}' would do nothing, as all that it sets is set beside it too. "
                "Remove those settings, or name the recipe in a dataset or an experiment."
            )
        cooked = overlay(cooked, book[name])
    return overlay(cooked, own)


def _sections(section: type[Section]) -> dict[str, type[Section]]:
    return {
        name: field.annotation
        for name, field in section.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
    }


def _expand_home(path: Any) -> Any:
    return str(Path(path).expanduser()) if isinstance(path, str) and path.startswith("~/") else path


def _entries(section: str, entries: Any, *also: str) -> dict[str, dict[str, Any]]:
    if not isinstance(entries, Mapping) or not all(isinstance(entry, Mapping) for entry in entries.values()):
        raise UserError(f"config: `{section}` must give settings under each name, as in `name: {{seed: 2}}`")
    for name, entry in entries.items():
        if not re.fullmatch(NAME, str(name)):
            raise UserError(
                f"config: the name '{name}' in `{section}` may hold only letters, digits and _ . -"
            )
        _check_keys(entry, Settings, f"{section}.{name}.", also)
    return {str(name): dict(entry) for name, entry in entries.items()}


def _check_keys(
    values: Mapping[str, Any], section: type[Section], path: str, also: tuple[str, ...] = ()
) -> None:
    inner = _sections(section)
    for key, value in values.items():
        if key not in section.model_fields and key not in also:
            misplaced = [f"{name}.{key}" for name, kind in inner.items() if key in kind.model_fields]
            known = misplaced or [*section.model_fields, *also]
            hint = did_you_mean(str(key), known) or f" Known here: {', '.join(known)}."
            raise UserError(f"config: unknown key `{path}{key}`.{hint}")
        if key in inner and isinstance(value, Mapping):
            _check_keys(value, inner[key], f"{path}{key}.")


def _named(kind: str, name: str, entries: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    if name not in entries:
        raise UserError(
            f"unknown {kind} '{name}'.{did_you_mean(name, entries)} The config declares: "
            f"{', '.join(entries) or 'none'}. Add yours under `{kind}s` in config.yaml or a --configfile."
        )
    return entries[name]


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"`{key}` is required"
    return f"`{key}` is {reprlib.repr(problem['input'])} ({problem['msg']})"
