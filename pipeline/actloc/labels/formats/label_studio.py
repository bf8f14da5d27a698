"""Label Studio's JSON: rectangles on video, timelines, and choices for whole videos."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from defusedxml.ElementTree import fromstring

from actloc.errors import UserError
from actloc.files import unbarred
from actloc.labels.columns import BOX
from actloc.labels.formats.collection import ACTION_FIELDS, Collection
from actloc.labels.formats.contents import load_json
from actloc.labels.formats.label_studio_tasks import REGIONS, Task, as_uploaded, spellings, task_of
from actloc.labels.formats.shapes import around, check_frames, check_numbers, on_every_frame
from actloc.labels.formats.sources import LABEL_CONFIG

DEFAULT_RATE = 24.0
PERCENT = 100.0

Json = dict[str, Any]


def read(collection: Collection) -> None:
    tasks = []
    for path in collection.files:
        with collection.faults.at(path):
            content = load_json(path)
            for number, entry in enumerate(content if isinstance(content, list) else [content], 1):
                with collection.faults.at(path, f"entry {number}"):
                    tasks.append(task_of(entry, path, number))
    chosen = _choose(tasks, collection)
    # Beside regions, choices are remarks such as "blurry". Alone, they classify the video.
    classified = not any(
        result.get("type") in (*REGIONS.values(), "labels")
        for _, found in chosen.values()
        for result in found
    )
    for video, (task, results) in chosen.items():
        collection.watched(video)
        collection.sizes[video] = (PERCENT, PERCENT)
        with collection.faults.at(task.path, task.name):
            _add(video, task, results, classified, collection)


def _choose(tasks: list[Task], collection: Collection) -> dict[str, tuple[Task, list[Json]]]:
    """For each video, the results of one annotation: the one marked as ground truth, or else the latest."""
    predicted = not any(task.annotations for task in tasks)
    offered: dict[str, list[tuple[Task, Json]]] = defaultdict(list)
    for task in tasks:
        with collection.faults.at(task.path, task.name):
            given = task.predictions if predicted else task.annotations
            submitted = [(task, found) for found in given if not found.get("was_cancelled")]
            if not submitted:
                collection.note("tasks left out, which were skipped or not yet labelled", task.name)
                continue
            if predicted:
                collection.note("tasks whose labels are a model's predictions", task.name)
            offered[task.address or collection.unnamed(task.path)] += submitted

    ids = collection.locate(map(spellings, offered), respell=as_uploaded)
    chosen: dict[str, tuple[Task, list[Json]]] = {}
    for address, annotations in offered.items():
        video = ids[spellings(address)]
        task, best = max(reversed(annotations), key=lambda pair: _rank(pair[1]))
        with collection.faults.at(task.path, task.name):
            if video in chosen:
                raise UserError(
                    f"its file and that of {chosen[video][0].name} are both '{video}' here. Delete one "
                    "of the tasks, or name the videos as Label Studio stored them"
                )
            # A relation between two regions has no value.
            chosen[video] = task, [result for result in best["result"] if result.get("value")]
        if len(annotations) > 1:
            collection.note("videos annotated several times, of which one is read", video)
    return chosen


def _rank(annotation: Json) -> tuple[bool, str]:
    date = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), str(date)


def _add(video: str, task: Task, results: list[Json], classified: bool, collection: Collection) -> None:
    # The results of one region share its id.
    regions: dict[str, list[Json]] = defaultdict(list)
    for number, result in enumerate(results, 1):
        regions[str(result.get("id", number))].append(result)
    rate = _rate(video, task, results, collection)
    for name, parts in regions.items():
        with collection.faults.at(task.path, f"{task.name} region {name}"):
            value = {key: item for part in parts for key, item in part["value"].items()}
            if "sequence" in value:
                spans = list(_rectangles(value, rate, video, collection))
            elif "ranges" in value:
                spans = list(_ranges(value, rate))
            elif {"start", "end", "labels"} <= value.keys():
                spans = [(_seconds(value), {})]
            elif "choices" in value and (classified or _names_action(parts[0])):
                spans = [({}, {})]
            elif any(key.endswith("labels") for key in value):
                raise UserError(f"is of the type '{parts[0].get('type')}', which is not read")
            else:
                collection.note("fields that are not read", str(parts[0].get("from_name")))
                continue
            for label in _labels(parts, value):
                for bounds, marks in spans:
                    collection.add(video, label, name, bounds, **marks)


def _names_action(result: Json) -> bool:
    return result.get("type") == "choices" and str(result.get("from_name")).casefold() in ACTION_FIELDS


def _labels(parts: list[Json], value: Json) -> list[str]:
    actions = [choice for part in parts if _names_action(part) for choice in part["value"]["choices"]]
    labels = actions or value.get("labels") or value.get("timelinelabels") or value.get("choices")
    if not labels:
        raise UserError("has no label")
    return [labels] if isinstance(labels, str) else labels


def _rate(video: str, task: Task, results: list[Json], collection: Collection) -> float:
    """The rate at which the labelling setup counted frames, which need not be the video's."""
    values = [result["value"] for result in results]
    if not any(value.keys() & REGIONS for value in values):
        return math.nan
    timed = [
        (key["frame"], key["time"])
        for value in values
        for key in value.get("sequence", [])
        if key.get("time")
    ]
    if timed:
        frame, time = max(timed)
        if not 0 < time < math.inf:
            raise UserError(f"frame {frame} has the time {time}")
        return round(frame / time, 6)
    beside = task.path.with_name(LABEL_CONFIG)
    if task.setup or unbarred(beside).is_file():
        return _rate_of_setup(task.setup or beside.read_bytes(), task.data)
    for value in values:
        if value.get("framesCount") and value.get("duration"):
            return value["framesCount"] / value["duration"]
    header = collection.header(video)
    if header and not math.isclose(header.rate, DEFAULT_RATE, rel_tol=1e-4):
        raise UserError(
            "the export does not say at what rate its frames were counted: 24 a second, unless the labelling "
            f"setup gives a frameRate. Copy the setup (Settings, Labeling Interface, Code) into {beside}"
        )
    return DEFAULT_RATE


def _rate_of_setup(setup: str | bytes, data: Json) -> float:
    try:
        player = next(tag for tag in fromstring(setup.strip()).iter() if tag.tag.casefold() == "video")
    except (SyntaxError, ValueError, StopIteration) as error:
        raise UserError(f"the labelling setup ({LABEL_CONFIG}) is not XML with a <Video> tag") from error
    given = {name.casefold(): text for name, text in player.attrib.items()}.get("framerate", "")
    try:
        rate = float(data.get(given[1:], "") if given.startswith("$") else given)
    except TypeError, ValueError:
        rate = 0
    # As Label Studio takes it: what is not a number is the default, and under 1 is the length of a frame.
    return DEFAULT_RATE if not 0 < rate < math.inf else max(rate, 1 / rate)


def _span(frames: np.ndarray, rate: float) -> dict[str, float]:
    """Frame 1 is shown from 0 s. A single frame marks a moment, and has no bounds."""
    return {"start": (frames[0] - 1) / rate, "end": frames[-1] / rate} if frames[-1] > frames[0] else {}


def _ranges(value: Json, rate: float) -> Iterator[tuple[dict[str, float], Json]]:
    for found in value["ranges"]:
        frames = np.array([found["start"], found["end"]], float)
        check_frames(frames, 1)
        if frames[1] < frames[0]:
            raise UserError(f"ends on frame {found['end']}, before its start on frame {found['start']}")
        bounds = _span(frames, rate)
        yield bounds, {} if bounds else {"time": (frames[:1] - 1) / rate}


def _seconds(value: Json) -> dict[str, float]:
    """Of a stretch of the sound track, on which older setups marked a video's timeline."""
    start, end = float(value["start"]), float(value["end"])
    if not 0 <= start <= end < math.inf:
        raise UserError(f"cannot run from {start:g} s to {end:g} s")
    return {"start": start, "end": end}


def _rectangles(
    value: Json, rate: float, video: str, collection: Collection
) -> Iterator[tuple[dict[str, float], Json]]:
    keys = sorted({key["frame"]: key for key in value["sequence"]}.values(), key=lambda key: key["frame"])
    if not keys:
        raise UserError("has no keyframes")
    frames = np.array([key["frame"] for key in keys], float)
    check_frames(frames, 1)
    drawn = np.array(
        [[key["x"], key["y"], key["width"], key["height"], key.get("rotation") or 0] for key in keys], float
    )
    check_numbers(frames, drawn)
    drawn[:, 4] = np.unwrap(drawn[:, 4], period=360)  # it turns the shorter way
    # Angles are those on the screen, where a percent across is not as long as a percent down.
    header = collection.header(video) if drawn[:, 4].any() else None
    aspect = np.array([header.width / header.height if header else 1, 1])
    ends = [index + 1 for index, key in enumerate(keys[:-1]) if not key.get("enabled", True)]
    for span in np.split(np.arange(len(keys)), ends):
        last = frames[span[-1]]
        if keys[span[-1]].get("enabled", True):
            last = max(last, _last_frame(value, rate, video, collection))
        collection.expect(video, last - frames[span[0]] + 1, rate)
        every, shapes = on_every_frame(frames[span], drawn[span], last)
        corner, size = shapes[:, :2] * aspect, shapes[:, 2:4] * aspect
        boxes = around(np.hstack([corner, corner + size]), corner, shapes[:, 4]) / np.tile(aspect, 2)
        yield _span(every, rate), {"time": (every - 1) / rate, **dict(zip(BOX, boxes.T, strict=True))}


def _last_frame(value: Json, rate: float, video: str, collection: Collection) -> float:
    """Label Studio's count includes any sound that outlasts the picture."""
    header = collection.header(video)
    counts = [
        value.get("framesCount"),
        (value.get("duration") or 0) * rate,
        header.duration * rate if header else 0,
    ]
    last = round(min(filter(None, counts), default=1))
    check_frames(np.array([last], float), 0)
    return last
