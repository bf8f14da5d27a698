"""The observations of a BORIS project file."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actloc.errors import UserError
from actloc.labels.formats.boris_observations import Event, Media, Observation, states
from actloc.labels.formats.collection import Collection
from actloc.labels.formats.contents import load_json


def observations(path: Path, collection: Collection) -> Iterator[Observation]:
    project = load_json(path)
    is_state = {
        found["code"]: "state" in found["type"].casefold() for found in project["behaviors_conf"].values()
    }
    for name, entry in project["observations"].items():
        observation = Observation(path, name, [])
        with collection.faults.at(path, observation.place):
            if entry["type"] == "MEDIA":
                observation.players = list(_players(entry))
                observation.offset = float(entry.get("time offset") or 0)
                start, end = entry.get("observation time interval") or (0, 0)
                observation.interval = (float(start), float(end) or math.inf)
                _add_events(entry["events"], is_state, observation, collection)
            elif entry["type"] not in ("LIVE", "IMAGES"):
                raise UserError(f"its type '{entry['type']}' is not MEDIA, LIVE or IMAGES")
            yield observation


def _players(entry: dict[str, Any]) -> Iterator[list[Media]]:
    info = entry.get("media_info", {})
    dates = info.get("media_creation_time", {}) if entry.get("media_creation_date_as_offset") else {}
    offsets = {"2": entry.get("time offset second player", 0)} | info.get("offset", {})
    for player, names in sorted((entry["file"] or {}).items()):
        # Only the others are moved against the first player, whatever offset it has.
        starts = {names[0]: float(offsets.get(player) or 0)} if names and player != "1" else {}
        if player == "1" or dates.keys() >= set(names):
            starts |= dates
        elif dates:
            continue  # nothing places its videos among the first player's dates
        lengths, pictures = info.get("length", {}), info.get("hasVideo", {})
        media = [
            Media(name, float(lengths.get(name) or 0), starts.pop(name, None), pictures.get(name, True))
            for name in names
        ]
        if media:
            yield media


def _add_events(
    events: list[list[Any]], is_state: dict[str, bool], observation: Observation, collection: Collection
) -> None:
    times = defaultdict(list)
    for time, subject, behavior, modifiers, *_ in events:
        if not math.isfinite(float(time)):
            raise UserError(f"an event of '{behavior}' has no time")
        times[subject, behavior, modifiers].append(float(time))
    for (subject, behavior, modifiers), found in times.items():
        with collection.faults.at(observation.path, observation.place):
            if behavior not in is_state:
                raise UserError(f"'{behavior}' is not in the ethogram, which says whether it is a state")
            if modifiers:
                collection.note("behaviours whose modifiers are not read", behavior)
            found.sort()
            if is_state[behavior]:
                observation.events += states(subject, behavior, found[::2], found[1::2])
            else:
                observation.events += [Event(subject, behavior, time, None) for time in found]
