"""The observations in BORIS's tabular and aggregated events, as its versions 7 to 9 export them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from actloc.errors import UserError
from actloc.labels.formats.boris_observations import Event, Media, Observation, states
from actloc.labels.formats.collection import Collection
from actloc.labels.formats.contents import sheets
from actloc.labels.numbers import parse_time

MEDIA_COLUMNS = ("media file name", "media file path", "media file")
NO_MEDIA = {"", "na", "not found", "live"}
# The columns that come before the user's own variables, which may have the same names.
LEADING = {"observation id", "observation type", "source", "total length"}
PLAYER = re.compile(r"\|?\s*player #\d+:\s*", re.IGNORECASE)

Marks = dict[tuple[str, ...], dict[str, list[float]]]  # by subject, behaviour and modifiers; status


@dataclass
class Block:
    """The rows of one observation."""

    preamble: list[list[str]]
    rows: dict[str, dict[str, str]] = field(default_factory=dict)  # by place, then by heading


def _heading(cell: str) -> str:
    return " ".join(cell.casefold().split())


def is_header(cells: list[str]) -> bool:
    headings = set(map(_heading, cells))
    timed = "time" in headings or {"start (s)", "stop (s)"} <= headings
    own = headings & {"observation id", *MEDIA_COLUMNS}
    return "behavior" in headings and timed and bool(own) and not {"video", "label"} <= headings


def observations(path: Path, collection: Collection) -> Iterator[Observation]:
    for name, block in _blocks(path).items():
        observation = Observation(path, name, [])
        with collection.faults.at(path, observation.place):
            before = len(collection.faults)
            marks = _add_events(block, observation, collection)
            if len(collection.faults) > before:  # going on would only repeat a wrong row's mistake
                continue
            _add_states(marks, observation, collection)
            _add_media(block, observation, collection)
            yield observation


def _blocks(path: Path) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    any_header = False
    for sheet, rows in sheets(path):
        columns: dict[str, int] = {}
        preamble: list[list[str]] = []
        for number, cells in enumerate(rows, 1):
            if not any(cells):
                continue
            first = _heading(cells[0])
            if (not columns or first in ("time", "observation id")) and is_header(cells):
                columns, any_header = _columns(cells), True
            elif first == "observation id":  # a preamble, maybe of a file that was joined to another
                columns, preamble = {}, [cells]
            elif not columns:
                preamble.append(cells)
            else:
                row = {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}
                name = row.get("observation id") or _fact(preamble, "observation id") or sheet or path.stem
                place = f"sheet '{sheet}' row {number}" if sheet else f"row {number}"
                blocks.setdefault(name, Block(preamble)).rows[place] = row
    if not any_header:
        raise UserError(
            "is not a BORIS project, and has no header with 'Behavior', the media file, and 'Time' or "
            "'Start (s)' and 'Stop (s)'. Export tabular or aggregated events as TSV, CSV or XLSX"
        )
    return blocks


def _columns(cells: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, name in enumerate(map(_heading, cells)):
        if name not in LEADING or name not in columns:
            columns[name] = index
    return columns


def _fact(preamble: list[list[str]], name: str) -> str:
    return next((cells[1] for cells in preamble if len(cells) > 1 and _heading(cells[0]) == name), "")


def _seconds(text: str, what: str) -> float:
    """BORIS writes 3.300 for 3.3, and never groups digits. A spreadsheet may have made that 3,3."""
    try:
        return parse_time(text, "," if "," in text and "." not in text else ".")
    except ValueError as error:
        raise UserError(f"{what} '{text}' {error}") from error


def _add_events(block: Block, observation: Observation, collection: Collection) -> Marks:
    """Adds those that take one row, and returns the starts and stops that are yet to be paired."""
    marks: Marks = defaultdict(lambda: {"START": [], "STOP": []})
    for place, row in block.rows.items():
        if not _is_of_video(row):
            continue
        with collection.faults.at(observation.path, place):
            subject, behavior = row.get("subject", "").replace("No focal subject", ""), row["behavior"]
            kind = (row.get("behavior type") or row.get("status", "")).upper()
            modifiers = [text for name, text in row.items() if name.startswith("modifier")]
            if not behavior:
                raise UserError("has no behavior")
            if any(modifiers):
                collection.note("behaviours whose modifiers are not read", behavior)
            if "start (s)" in row:
                start = _seconds(row["start (s)"], "start")
                stop = None if kind == "POINT" else _seconds(row["stop (s)"], "stop")
                if stop is not None and stop < start:
                    raise UserError("the stop is before the start")
                observation.events.append(Event(subject, behavior, start, stop))
            elif kind == "POINT":
                observation.events.append(Event(subject, behavior, _seconds(row["time"], "time"), None))
            elif kind in ("START", "STOP"):
                marks[subject, behavior, *modifiers][kind].append(_seconds(row["time"], "time"))
            else:
                raise UserError(f"the status '{kind}' is not START, STOP or POINT")
    return marks


def _add_states(marks: Marks, observation: Observation, collection: Collection) -> None:
    for (subject, behavior, *_), times in marks.items():
        with collection.faults.at(observation.path, observation.place):
            observation.events += states(subject, behavior, times["START"], times["STOP"])


def _file(row: dict[str, str]) -> str:
    name = next((row[column] for column in MEDIA_COLUMNS if column in row), "")
    return "" if name.casefold() in NO_MEDIA else name


def _is_of_video(row: dict[str, str]) -> bool:
    if kind := row.get("observation type"):
        return kind.casefold().startswith("media")
    return bool(_file(row) or PLAYER.match(row.get("source", "")))


def _add_media(block: Block, observation: Observation, collection: Collection) -> None:
    rows = [row for row in block.rows.values() if _is_of_video(row)]
    if not rows:
        return
    first = rows[0]
    offset = first.get("time offset (s)") or _fact(block.preamble, "time offset (s)")
    observation.offset = _seconds(offset or "0", "the time offset")
    listed = [cells for cells in block.preamble if _heading(cells[0]).startswith("player #")]
    lengths: list[str] = []
    if "observation type" in first or PLAYER.match(first.get("source", "")):
        own, *others = filter(None, PLAYER.split(first["source"]))
        names = [name.strip() for name in own.split(";") if name.strip()]
        lengths = first.get("media duration (s)", "").split("|")[0].split(";")
    elif listed:
        names = [cells[1] for cells in listed if cells[0] == listed[0][0]]
        others = [cells[1] for cells in listed if cells[0] != listed[0][0]]
    else:
        rows.sort(key=lambda row: _seconds(row.get("start (s)") or row["time"], "time"))
        names, others = list(dict.fromkeys(map(_file, rows))), []
        if total := first.get("total length"):
            observation.total = _seconds(total, "the total length")
    for other in others:
        collection.note("videos of further players, whose offsets only the project file has", other)
    known = [_seconds(text, "the media duration") for text in lengths if text not in ("", "NA")]
    known = known if len(known) == len(names) else []
    observation.players = [[Media(name, length) for name, length in zip_longest(names, known)]]
