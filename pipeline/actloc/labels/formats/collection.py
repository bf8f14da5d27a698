"""What the readers of labelling tools' exports share: the videos, and a place for all that they find."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.labels.columns import BOX, POINT
from actloc.labels.formats.annotations import Annotations, expand
from actloc.labels.formats.faults import Faults
from actloc.labels.limits import check_rows
from actloc.video.catalog import candidates, without_extension
from actloc.video.probe import Probe, probe

# A field of one of these names says what a box's subject does, where the box's label says what it is.
ACTION_FIELDS = {"action", "actions", "activity", "behavior", "behaviour"}
MARKS = ["time", "frame", *BOX, *POINT]
# A video counts as watched unless more than both of these was not shown.
UNWATCHED_SECONDS, UNWATCHED_SHARE = 2.0, 0.05
# A shape that lasts more than this many times its video is refused at once. Lesser overruns are named later.
MOST_OVERRUN = 10

Spellings = tuple[str, ...]  # the names that an export may mean a video by, the surest first


def _names(export: Path) -> tuple[str, str]:
    return export.name.removesuffix(".gz").rpartition(".")[0], export.absolute().parent.name


class Collection:
    def __init__(self, files: list[Path], videos: Mapping[str, Path]) -> None:
        self.files = files
        self.faults = Faults()
        self.sizes: dict[str, tuple[float, float]] = {}
        self.facts: dict[str, dict[str, str]] = {}  # columns that hold for whole videos, by video
        self._videos = videos
        self._headers: dict[str, Probe | None] = {}
        self._instances: list[dict[str, Any]] = []
        self._marks: list[np.ndarray] = []
        self._rows = 0
        self._uses: Counter[tuple[str, str, str]] = Counter()
        self._watched: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)

    def locate(
        self, wanted: Iterable[Spellings], respell: Callable[[str], str] = str
    ) -> dict[Spellings, str]:
        """The id of each video. One that is absent or ambiguous keeps a name, for the dataset to report.

        `respell` is what the tool does to a file's name.
        """
        left, ids = set(wanted), {}
        respelt = defaultdict(list)
        for id_ in self._videos:
            respelt[respell(id_.rpartition("/")[2])].append(id_)
        for rank in range(max(map(len, left), default=0)):
            tried = {spellings: spellings[rank] for spellings in left if rank < len(spellings)}
            meanings = candidates(set(tried.values()), self._videos)
            for spellings, name in tried.items():
                if found := meanings[name] or respelt.get(without_extension(name)):
                    ids[spellings] = found[0] if len(found) == 1 else name
            left -= ids.keys()
        return ids | {spellings: spellings[-1] for spellings in left}

    def unnamed(self, path: Path) -> str:
        """The video of an export that names none: the namesake of it or its folder, or the only one."""
        for name in _names(path):
            if len(meanings := self._namesakes[name]) == 1:
                return meanings[0]
        if len(self._videos) == 1:
            return next(iter(self._videos))
        raise UserError(f"does not name its video. Name the file after it, as in VIDEO{path.suffix}")

    @cached_property
    def _namesakes(self) -> dict[str, list[str]]:
        return candidates({name for path in self.files for name in _names(path)}, self._videos)

    def header(self, video: str) -> Probe | None:
        """None for a video that is absent or broken, which is for the dataset to report."""
        if video not in self._headers:
            self._headers[video] = None
            if video in self._videos:
                with suppress(UserError):
                    self._headers[video] = probe(self._videos[video])
        return self._headers[video]

    def expect(self, video: str, frames: float, rate: float | None = None) -> None:
        """Before a shape is filled in on so many frames, which are counted at `rate` or the video's own."""
        check_rows(self._rows + frames)
        if (header := self.header(video)) and frames / (rate or header.rate) > MOST_OVERRUN * (
            header.duration + 1
        ):
            raise UserError(
                f"has a shape on {frames:,.0f} frames, but '{video}' lasts {header.duration:.1f} s"
            )

    def add(self, video: str, label: str, name: str, bounds: dict[str, float], **marks: Any) -> None:
        """An instance. `marks` are columns with a value for each moment; `name` need not be unique."""
        label = unicodedata.normalize("NFC", " ".join(label.split()))
        if not label:
            raise UserError("has no label")
        self._uses[video, label, name] += 1
        instance = f"{name}#{self._uses[video, label, name]}"
        self._instances.append({"video": video, "label": label, "instance": instance, **bounds})
        count = max(map(len, marks.values()), default=0)
        self._rows += max(count, 1)
        check_rows(self._rows)
        rows = np.full((count, len(MARKS)), np.nan)
        for column, values in marks.items():
            rows[:, MARKS.index(column)] = values
        self._marks.append(rows)

    def watched(self, video: str, start: float = 0, end: float = np.inf) -> None:
        """The tool showed this stretch of a video, in seconds."""
        self._watched[video].append((start, end))

    def note(self, cause: str, name: str) -> None:
        self._notes[cause][name] = None

    def annotations(self) -> Annotations:
        self.faults.raise_any()
        labelled = {instance["video"] for instance in self._instances}
        partly = {video for video in self._watched if self._partly_watched(video)}
        for video in sorted(self._watched.keys() - labelled):
            if video in partly:
                self.note("videos left out, of which only a stretch without events was labelled", video)
            else:
                self._instances.append({"video": video, "label": "", "instance": ""})
                self._marks.append(np.empty((0, len(MARKS))))
        rows = pd.DataFrame()
        if labelled:
            instances = [found | self.facts.get(found["video"], {}) for found in self._instances]
            rows = expand(instances, self._marks, MARKS).dropna(axis="columns", how="all")
        notes = {cause: list(names) for cause, names in self._notes.items()}
        return Annotations(rows, sizes=self.sizes, notes=notes, partly_watched=sorted(partly & labelled))

    def _partly_watched(self, video: str) -> bool:
        if (0, np.inf) in self._watched[video] or not (header := self.header(video)):
            return False
        reached = missed = 0.0
        for start, end in sorted([*self._watched[video], (header.duration, np.inf)]):
            missed += max(min(start, header.duration) - reached, 0)
            reached = max(reached, end)
        return missed > max(UNWATCHED_SECONDS, UNWATCHED_SHARE * header.duration)
