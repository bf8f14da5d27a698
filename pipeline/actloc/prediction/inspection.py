"""Looking into a cached file, in words or on its video."""

import json
from pathlib import Path

import h5py
import numpy as np

from actloc import store
from actloc.detection.detections import Detections
from actloc.errors import UserError
from actloc.files import read_json
from actloc.overlay import movie
from actloc.overlay.marks import Marks
from actloc.steps.caches import read_timeline
from actloc.tracking.tracks import Tracks
from actloc.tubes import Tubes
from actloc.video.content import fingerprint
from actloc.video.decode import decode
from actloc.video.timeline import Timeline


def draw_cache(cache: Path, video: Path | None, out: Path | None) -> Path:
    """Draws a detections or tracks file on its video, and returns the overlay's path."""
    with store.read(cache) as file:
        kind, name = file.attrs.get("kind"), str(file.attrs.get("video", cache.stem))
        if kind not in ("detections", "tracks"):
            raise UserError(f"{cache}: holds no boxes. --overlay takes a file under detections/ or tracks/")
        out = out or Path(f"{cache.stem}.{kind}.mp4")
        if out.suffix.lower() != ".mp4":
            raise UserError(f"{out}: --out must name an .mp4 file")
        movie.check_free(out)
        video = video or _video_of(cache, name)
        if out.resolve() == video.resolve():
            raise UserError(f"{out}: is the video itself, and would be replaced. Give another --out.")
        timeline = decode(video, salvage=True)
        _check_same(timeline, video, cache, name)
        marks = _detections(file, len(timeline)) if kind == "detections" else _tracks(file)
    movie.write_overlay(out, video, timeline, marks, fingerprint(video), threads=0)
    return out


def _video_of(cache: Path, name: str) -> Path:
    """The decode step's request has its path, from the folder that the run was started in."""
    for folder in cache.resolve().parents:
        for request in sorted(folder.glob("jobs/decode*.json")):
            if source := read_json(request)["job"]["videos"].get(name):
                for place in (folder.parent.parent / source, Path(source)):
                    if place.exists():
                        return place
    raise UserError(f"{cache}: its video '{name}' cannot be found. Give it with --video.")


def _check_same(timeline: Timeline, video: Path, cache: Path, name: str) -> None:
    stored = (folder / "timelines" / f"{name}.h5" for folder in cache.resolve().parents)
    if known := next((read_timeline(path) for path in stored if path.exists()), None):
        now, then = (f"{len(one)} frames of {one.width}x{one.height}" for one in (timeline, known))
        if now != then:
            raise UserError(f"{video}: has {now}, but {cache} was made from {then}")


def _detections(file: h5py.File, frames: int) -> Marks:
    """Each stays until the next frame that the detector looked at: on one frame it would only flicker."""
    found = Detections.load(file)
    end = np.append(found.examined, frames)[np.searchsorted(found.examined, found.frames, "right")] - 1
    settings, model = (json.loads(file.attrs.get(name, "{}")) for name in ("settings", "model"))
    subjects = model.get("classes") or settings.get("subjects", ["subject"])  # tuned, ours, or imported
    return Marks(
        Tubes(found.frames, end, np.repeat(found.boxes, end - found.frames + 1, axis=0)),
        [subjects[subject] for subject in found.subjects],
        [f"{score:.2f}" for score in found.scores],
        found.subjects,
    )


def _tracks(file: h5py.File) -> Marks:
    tubes = Tracks.load(file).tubes
    numbers = np.arange(len(tubes))
    return Marks(tubes, ["track"] * len(tubes), [str(number) for number in numbers], numbers)
