"""BORIS: placing the events of projects and of exported tables in their videos."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actloc.errors import UserError
from actloc.labels.formats import boris_project, boris_tables
from actloc.labels.formats.boris_observations import Event, Media, Observation
from actloc.labels.formats.collection import Collection
from actloc.labels.limits import open_bytes

SLACK = 1.0  # seconds by which BORIS and a decoder may disagree about where a video begins or ends
SLIVER = 0.02  # seconds: a state that reaches no further into a video is not in it
SAME_POINT = 0.5  # seconds within which two observations mark the same point event


@dataclass(frozen=True)
class Stretch:
    """Where a video lies on the clock."""

    video: str | None  # None for sound
    start: float
    end: float


def read(collection: Collection) -> None:
    observations: list[Observation] = []
    for path in collection.files:
        with collection.faults.at(path):
            observations += (boris_project if _is_project(path) else boris_tables).observations(
                path, collection
            )
    ids = collection.locate(
        (media.name,) for found in observations for player in found.players for media in player
    )
    kept: dict[tuple[str, str, str], list[Event]] = defaultdict(list)
    together = []
    for observation in observations:
        if not observation.players:
            collection.note("observations left out, which are not of videos", observation.name)
            continue
        with collection.faults.at(observation.path, observation.place):
            players = [list(_lay_out(player, ids, observation, collection)) for player in observation.players]
            for key, events in _place(observation, players, collection).items():
                new = _unmatched(events, kept[key])
                if len(new) < len(events):
                    collection.note(
                        "observations whose repeats of earlier events are left out", observation.name
                    )
                kept[key] += new
            if len(players) > 1:
                together.append({stretch.video for player in players for stretch in player if stretch.video})
    for (video, subject, behavior), events in kept.items():
        for event in sorted(events, key=lambda event: event.start):
            if event.stop is None:
                collection.add(video, behavior, subject or "event", {}, time=[event.start])
            else:
                collection.add(video, behavior, subject or "event", {"start": event.start, "end": event.stop})
    _group(together, collection)


def _is_project(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(100).decode("utf-8-sig", errors="replace").lstrip().startswith("{")


def _lay_out(
    player: list[Media], ids: dict[tuple[str, ...], str], observation: Observation, collection: Collection
) -> Iterator[Stretch]:
    """A player's videos follow one another, and the clock runs on."""
    clock = 0.0
    for number, media in enumerate(player, 1):
        video, length = ids[media.name,], media.length
        if not length and (header := collection.header(video)):
            length = header.duration
        if not length and number < len(player):
            raise UserError(f"its times run on past '{media.name}', which is needed to tell its length")
        start = clock if media.start is None else media.start
        clock = start + (length or math.inf)
        yield Stretch(video if media.has_video else None, start, clock)
    if observation.total and observation.total - clock > SLACK * len(player):
        raise UserError(
            f"it lasts {observation.total:g} s, but the videos that its rows name only {clock:g} s, so "
            "its times cannot be placed in them. Give the .boris project in place of this table"
        )


def _place(
    observation: Observation, players: list[list[Stretch]], collection: Collection
) -> dict[tuple[str, str, str], list[Event]]:
    """The events by video, subject and behaviour, in each video's own seconds."""
    first = min(stretch.start for stretch in players[0])
    last = max(stretch.end for stretch in players[0])
    for event in observation.events:
        start, stop = event.start - observation.offset, (event.stop or event.start) - observation.offset
        if start < first - SLACK or stop > last + SLACK:
            cause = f"has events outside its videos, which run from {first + observation.offset:.10g} to "
            place = f"'{event.behavior}' at {event.start:.10g} s in {observation.place}"
            collection.faults.add(observation.path, place, f"{cause}{last + observation.offset:.10g} s")

    placed = defaultdict(list)
    times = np.array(
        [[event.start, event.start if event.stop is None else event.stop] for event in observation.events]
    )
    times = (times.reshape(-1, 2) - observation.offset).clip(first, last)
    brief = times[:, 1] - times[:, 0] <= 2 * SLIVER
    coded = observation.interval[0] + first, min(observation.interval[1] + first, last)
    for player in players:
        for stretch in player:
            if stretch.video is None:
                continue
            if stretch.end > coded[0] and stretch.start < coded[1]:
                whole = coded[0] <= stretch.start and stretch.end <= coded[1]
                part = () if whole else (max(coded[0] - stretch.start, 0), coded[1] - stretch.start)
                collection.watched(stretch.video, *part)
            cut = times.clip(stretch.start, stretch.end)
            begins = (times[:, 0] >= stretch.start) & ((times[:, 0] < stretch.end) | (stretch.end == last))
            for index in np.flatnonzero(np.where(brief, begins, cut[:, 1] - cut[:, 0] > SLIVER)):
                event = observation.events[index]
                start, stop = (cut[index] - stretch.start).round(6).tolist()
                found = Event(event.subject, event.behavior, start, stop if stop > start else None)
                placed[stretch.video, event.subject, event.behavior].append(found)
    return placed


def _extent(event: Event) -> tuple[float, float]:
    if event.stop is None:
        return event.start - SAME_POINT / 2, event.start + SAME_POINT / 2
    return event.start, event.stop


def _unmatched(events: list[Event], earlier: list[Event]) -> list[Event]:
    """Two people may have coded one video, and an event of both happened once."""
    starts, stops = (sorted(_extent(event)[side] for event in earlier) for side in (0, 1))
    # As many of the earlier ones have stopped by its start as have started by its stop.
    return [
        event
        for event in events
        if bisect_right(stops, _extent(event)[0]) >= bisect_left(starts, _extent(event)[1])
    ]


def _group(together: list[set[str]], collection: Collection) -> None:
    """Cameras that filmed the same events are held out together."""
    groups: dict[str, set[str]] = {}
    for videos in together:
        joined = videos.union(*(groups.get(video, ()) for video in videos))
        groups |= dict.fromkeys(joined, joined)
    collection.facts |= {video: {"group": min(group)} for video, group in groups.items()}
