"""Reading what earlier steps left in a dataset's results folder."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from actloc import boxes, config, store
from actloc.features.seen import Seen
from actloc.features.tracklets import Tracklets
from actloc.features.units import unit_seconds
from actloc.files import read_json
from actloc.tracking.tracks import Tracks
from actloc.video.timeline import Timeline
from actloc.workflow.jobs import Job


class ByVideo[T](Mapping[str, T]):
    """Loads a video's value each time that it is asked for, so that only one is in memory."""

    def __init__(self, videos: Iterable[str], load: Callable[[str], T]) -> None:
        self.videos, self.load = dict.fromkeys(videos), load

    def __getitem__(self, video: str) -> T:
        if video not in self.videos:
            raise KeyError(video)
        return self.load(video)

    def __iter__(self) -> Iterator[str]:
        return iter(self.videos)

    def __len__(self) -> int:
        return len(self.videos)


def timeline(job: Job, video: str) -> Timeline:
    return read_timeline(job.cache("timelines", video))


def read_timeline(path: Path) -> Timeline:
    with store.read(path, "timelines") as file:
        return Timeline.load(file)


def tracks(job: Job, video: str) -> Tracks:
    with store.read(job.cache("tracks", video), "tracks") as file:
        return Tracks.load(file)


def tracks_as_drawn(tight: Tracks, shown: Timeline, box_scale: float) -> Tracks:
    """With boxes as loose as the dataset's own."""
    loose = boxes.clip(boxes.enlarge(tight.tubes.boxes, box_scale), shown.width, shown.height)
    return replace(tight, tubes=replace(tight.tubes, boxes=loose))


def tracklets(job: Job, video: str) -> Tracklets:
    with store.read(job.cache("features", video), "features") as file:
        return Tracklets.load(file)


def seen(job: Job, video: str) -> Seen:
    shown = timeline(job, video)
    unit = unit_seconds(shown, config.Features(**job.settings["features"]))
    with store.read(job.cache("features", video), "features") as file:
        return Seen.load(shown, tracks(job, video), unit, file)


def model_record(job: Job, role: str) -> dict[str, Any]:
    """The name and revision of the `detection` or `features` model."""
    return dict(read_json(job.place(f"models/{role}.json")))


def model_records(job: Job) -> dict[str, dict[str, Any]]:
    return {role: model_record(job, role) for role in config.models_used(job.settings)}
