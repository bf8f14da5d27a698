"""CVAT for video 1.1: the XML of a task, a job or a project, alone or in the archive that CVAT makes."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from actloc.errors import UserError
from actloc.labels.columns import BOX, POINT
from actloc.labels.formats.collection import ACTION_FIELDS, Collection
from actloc.labels.formats.shapes import around, check_frames, check_numbers, on_every_frame
from actloc.labels.limits import check_bytes, check_file, open_bytes

NO_ACTION = {"", "__undefined__", "none"}
SUBSETS = {"train", "validation", "test"}


@dataclass(frozen=True)
class Run:
    """A stretch of a track that is in view and does one thing, by its keyframes."""

    label: str
    track: str
    frames: np.ndarray
    boxes: np.ndarray


@dataclass
class Task:
    path: Path
    name: str  # such as "task 5" or "job 12"
    dumped: str
    video: str  # a job names none, and older projects only their tasks
    subset: str
    size: tuple[float, float] | None
    first: int
    last: float  # with `first`, the stretch of the video that it showed
    offset: int  # of its frame numbers, which run on through a project's tasks
    runs: list[Run] = field(default_factory=list)


def members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if PurePosixPath(name).name == "annotations.xml"]


def read(collection: Collection) -> None:
    tasks = []
    for path in collection.files:
        with collection.faults.at(path):
            for stream in _documents(path):
                tasks += _parse(stream, path, collection)
    ids = collection.locate((task.video,) for task in tasks if task.video)
    latest: dict[tuple[str, str], Task] = {}
    for task in sorted(tasks, key=lambda task: task.dumped):
        with collection.faults.at(task.path, task.name):
            video = ids[task.video,] if task.video else collection.unnamed(task.path)
            if older := latest.get((video, task.name)):
                collection.note("exports left out for a later one", f"{older.path.name}: {task.name}")
            latest[video, task.name] = task
    for (video, _), task in latest.items():
        with collection.faults.at(task.path, task.name):
            _add(task, video, collection)
    _split([(video, task.subset) for (video, _), task in latest.items()], collection)


def _documents(path: Path) -> Iterator[Any]:
    if not zipfile.is_zipfile(path):
        check_file(path, "XML")
        with open_bytes(path) as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        if not members(archive):
            raise UserError("holds no annotations.xml. Export as 'CVAT for video 1.1'")
        check_bytes(path, sum(archive.getinfo(name).file_size for name in members(archive)), "XML")
        for name in members(archive):
            with archive.open(name) as file:
                yield file


def _parse(stream: Any, path: Path, collection: Collection) -> list[Task]:
    tasks: dict[str, Task] = {}
    for element in _top_level(stream):
        if element.tag == "meta":
            tasks = _tasks(element, path)
        elif element.tag == "image":
            raise UserError("is 'CVAT for images', which has no tracks. Export as 'CVAT for video 1.1'")
        elif element.tag == "track":
            tasks = tasks or _tasks(Element("meta"), path)
            with collection.faults.at(path, f"track {element.get('id')}"):
                task = next(iter(tasks.values())) if len(tasks) == 1 else tasks.get(element.attrib["task_id"])
                if not task:
                    raise UserError(f"belongs to task {element.get('task_id')}, which the file does not list")
                task.runs += _runs(element, task, collection)
    return list(tasks.values())


def _top_level(stream: Any) -> Iterator[Element]:
    """The root's children, one in memory at a time. A skeleton's tracks stay inside theirs."""
    depth = 0
    try:
        for event, element in iterparse(stream, events=("start", "end")):
            if depth == 0 and element.tag != "annotations":
                raise UserError(f"is not an export of CVAT: it begins with <{element.tag}>")
            depth += 1 if event == "start" else -1
            if depth == 1 and event == "end":
                yield element
                element.clear()
    except ParseError as error:
        raise UserError(f"is not whole XML: {error}") from error
    except DefusedXmlException as error:
        raise UserError("declares XML entities, which CVAT does not write and are not read") from error


def _tasks(meta: Element, path: Path) -> dict[str, Task]:
    listed = meta.findall("project/tasks/task") or meta.findall("task") or meta.findall("job")
    tasks, offsets = {}, dict[str, int]()
    for element in listed or ([] if meta.find("project") is not None else [Element("task")]):

        def text(name: str, element: Element = element) -> str:
            """What is inside a task is beside a job."""
            return (element.findtext(name) or meta.findtext(name) or "").strip()

        first, step = int(text("start_frame") or 0), int(text("frame_filter").removeprefix("step=") or 1)
        width, height = (float(text(f"original_size/{side}") or 0) for side in ("width", "height"))
        subset = text("subset")
        tasks[text("id")] = Task(
            path=path,
            name=f"{element.tag} {text('id')}".strip(),
            dumped=text("dumped"),
            video=text("source") or text("name"),
            subset=subset.casefold(),
            size=(width, height) if width > 0 and height > 0 else None,
            first=first,
            last=float(text("stop_frame") or math.inf) + step - 1,
            offset=offsets.get(subset, 0),
        )
        offsets[subset] = offsets.get(subset, 0) + first + step * int(text("size") or 0)
    return tasks


def _runs(track: Element, task: Task, collection: Collection) -> Iterator[Run]:
    shapes = {int(shape.attrib["frame"]): shape for shape in track if shape.tag != "track"}
    # Older skeletons have their joints in tracks of their own.
    for joint in track.iterfind("track/points"):
        if (frame := int(joint.attrib["frame"])) in shapes:
            shapes[frame].append(joint)
    for name in {str(attribute.get("name")) for attribute in track.iterfind("*/attribute")}:
        if name.casefold() not in ACTION_FIELDS:
            collection.note("attributes that are not read", name)

    for label, group in groupby(sorted(shapes), lambda frame: _action(shapes[frame], track.attrib["label"])):
        if label is None:
            continue
        if not label.strip():
            raise UserError("has no label")
        numbers = list(group)
        frames = np.array(numbers) - task.offset
        check_frames(frames, 0)
        drawn = np.array([_outline(shapes[frame]) for frame in numbers])
        boxes = around(drawn[:, :4], (drawn[:, :2] + drawn[:, 2:4]) / 2, drawn[:, 4])
        check_numbers(frames, boxes)
        yield Run(label, track.get("id", ""), frames, boxes)


def _action(shape: Element, label: str) -> str | None:
    """None where the subject is out of view, or does none of the actions."""
    if shape.get("outside") == "1" or (shape.tag == "skeleton" and not _points(shape)):
        return None
    for attribute in shape.iterfind("attribute"):
        if attribute.get("name", "").casefold() in ACTION_FIELDS:
            action = (attribute.text or "").strip()
            return None if action.casefold() in NO_ACTION else action
    return label


def _points(shape: Element) -> list[str]:
    parts = [part for part in shape.findall("points") or [shape] if part.get("outside") != "1"]
    return [point for part in parts for point in part.get("points", "").split(";") if point]


def _outline(shape: Element) -> list[float]:
    """Two corners, and the degrees by which the box between them is turned about its centre."""
    given = shape.attrib
    rotation = float(given.get("rotation", 0))
    if shape.tag == "box":
        return [float(given["xtl"]), float(given["ytl"]), float(given["xbr"]), float(given["ybr"]), rotation]
    if shape.tag == "mask":
        left, top, width, height = (float(given[name]) for name in ("left", "top", "width", "height"))
        return [left, top, left + width, top + height, 0]
    if shape.tag == "ellipse":
        x, y, across, down = (float(given[name]) for name in ("cx", "cy", "rx", "ry"))
        cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
        across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
        return [x - across, y - down, x + across, y + down, 0]
    if shape.tag == "cuboid":
        xs, ys = ([float(value) for name, value in given.items() if name[0] == axis] for axis in "xy")
    else:
        xs, ys = ([float(point.split(",")[axis]) for point in _points(shape)] for axis in (0, 1))
    if not xs:
        raise UserError(f"the {shape.tag} on frame {given['frame']} has no points")
    return [min(xs), min(ys), max(xs), max(ys), 0]


def _add(task: Task, video: str, collection: Collection) -> None:
    scale = np.ones(2)
    if task.size:
        scale = np.divide(collection.sizes.setdefault(video, task.size), task.size)
    if header := collection.header(video):
        collection.watched(video, task.first / header.rate, (task.last + 1) / header.rate)
        if task.size and _lies_across(task.size, (header.width, header.height)):
            raise UserError(
                f"was drawn on a picture of {task.size[0]:g}x{task.size[1]:g}, but '{video}' is shown as "
                f"{header.width}x{header.height}. Use the file that was labelled, turned as CVAT showed it"
            )
    else:
        collection.watched(video)
    for run in task.runs:
        collection.expect(video, run.frames[-1] - run.frames[0] + 1)
        frames, boxes = on_every_frame(run.frames, run.boxes, run.frames[-1])
        boxes *= np.tile(scale, 2)
        columns = POINT if (boxes[:, :2] == boxes[:, 2:]).all() else BOX
        # A shape on one frame marks a moment of an action, not an action that lasts a frame.
        bounds = {"start_frame": frames[0], "end_frame": frames[-1]} if len(frames) > 1 else {}
        places = dict(zip(columns, boxes.T, strict=False))
        collection.add(video, run.label, run.track, bounds, frame=frames, **places)


def _lies_across(drawn: tuple[float, float], shown: tuple[float, float]) -> bool:
    def alike(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
        return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=0.05)

    return alike(drawn[::-1], shown) and not alike(drawn, shown)


def _split(subsets: list[tuple[str, str]], collection: Collection) -> None:
    """Tasks that are all filed under Train, Validation or Test keep their sides."""
    used = {subset for _, subset in subsets}
    if "train" in used and len(used) > 1 and used <= SUBSETS:
        tested = "test" if "test" in used else "validation"
        test = {video for video, subset in subsets if subset == tested}
        collection.facts |= {video: {"split": "test" if video in test else "train"} for video, _ in subsets}
