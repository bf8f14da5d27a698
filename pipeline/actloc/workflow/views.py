"""Which caches a level reads: its dataset's, or from the first stage that differs, a variant's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from actloc.config import WHOLE_FRAME, Settings, Tuning, models_used
from actloc.files import digest
from actloc.workflow.jobs import STEPS


@dataclass(frozen=True)
class View:
    """One way of looking at a dataset's videos.

    A variant is named after how it differs from the dataset, so experiments that agree share it.
    """

    settings: Settings  # `tuning.level` is a level or None, never `own`
    dataset: Settings

    @classmethod
    def of(cls, settings: Settings, dataset: Settings, tuned_on: str | None) -> View:
        def resolved(whole: Settings) -> Settings:
            tuning = whole.tuning.model_copy(update={"level": tuned_on}) if tuned_on else Tuning()
            return whole.model_copy(update={"tuning": tuning})

        return cls(resolved(settings), resolved(dataset))

    @cached_property
    def makers(self) -> dict[str, str]:
        """The step that makes each kind of cache, of those that are needed, in their order."""
        imported = self.settings.imported
        makers = {"timelines": "import_timelines" if Path(self.settings.videos).is_file() else "decode"}
        if not imported.tracks and self.settings.subjects != WHOLE_FRAME:
            makers["detections"] = "import_detections" if imported.detections else "detect"
        makers["tracks"] = "import_tracks" if imported.tracks else "link"
        makers["features"] = "import_features" if imported.features else "features"
        return makers

    @cached_property
    def variants(self) -> dict[str, str]:
        """What follows the name of each kind of cache, and of `detector`; nothing for the dataset's own."""
        level = self.settings.tuning.level
        changes: list[Any] = self._changes("tune") if level else []
        variants = {"timelines": "", "detector": _variant(changes, level)}
        for kind, step in list(self.makers.items())[1:]:
            changes += self._changes(step)
            if step != View(self.dataset, self.dataset).makers.get(kind):
                changes.append(step)
            variants[kind] = _variant(changes, level)
        return variants

    @cached_property
    def pretrained(self) -> dict[str, str]:
        """By role, the name of each model to fetch."""
        return {
            role: role + _variant(_differences(asked_of(self.settings, role), asked_of(self.dataset, role)))
            for role in models_used(self.settings.model_dump())
        }

    @property
    def tuning_folder(self) -> str:
        """Named like a level under an experiment, since it holds a level's labels."""
        return f"{self.settings.tuning.level}@tuned+{self.variants['detector'].rpartition('-')[2]}"

    def records(self, tuned: bool = True) -> dict[str, str]:
        """By role, the file under the dataset's folder that says which model it is."""
        records = {role: f"models/{name}.json" for role, name in self.pretrained.items()}
        if tuned and self.settings.tuning.level:
            records["detection"] = f"{self.tuning_folder}/detector.json"
        return records

    def moved(self, kinds: list[str], records: dict[str, str]) -> dict[str, str]:
        """Those of these caches and records that are not in their usual place, as `Job.moved` has them."""
        places = {kind: kind + self.variants[kind] for kind in kinds}
        places |= {f"models/{role}.json": record for role, record in records.items()}
        return {usual: place for usual, place in places.items() if usual != place}

    def _changes(self, step: str) -> list[Any]:
        return _differences(STEPS[step].given(self.settings), STEPS[step].given(self.dataset))


def asked_of(settings: Settings, role: str) -> dict[str, Any]:
    """What a model is asked for, which is checked as it is fetched, before any slow work."""
    if role == "detection":
        return {
            **settings.detection.model_dump(include={"architecture", "model"}),
            "subjects": settings.subjects,
        }
    if role == "tower":
        return {"model": settings.features.tower}
    return settings.features.model_dump(include={"backbone", "model", "layer"})


def tuning_level_in(variant: str) -> str | None:
    return variant.removeprefix("+").rpartition("-")[0] or None


def _variant(changes: list[Any], level: str | None = None) -> str:
    if level:
        return f"+{level}-{digest(changes)[:8]}"
    return f"+{digest(changes)[:8]}" if changes else ""


def _differences(ours: dict[str, Any], theirs: dict[str, Any]) -> list[Any]:
    return [
        [key, _differences(value, theirs[key]) if isinstance(value, dict) else value]
        for key, value in ours.items()
        if value != theirs[key]
    ]
