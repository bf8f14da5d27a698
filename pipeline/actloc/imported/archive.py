"""The tracks and features that the paper's authors published, rewritten as our own inputs.

Their frames and pixels count from 1, and both ends of an interval or a box are inside it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from shutil import rmtree
from typing import Any

import h5py
import numpy as np
import pandas as pd

from actloc.errors import UserError, did_you_mean
from actloc.files import atomic, unbarred
from actloc.imported.boxes import BOX
from actloc.imported.timelines import COLUMNS
from actloc.labels.formats.faults import cause_of
from actloc.labels.formats.matlab import load_mat
from actloc.labels.formats.pickles import load_pickle
from actloc.labels.spreadsheet import guarded
from actloc.progress import say
from actloc.video.catalog import without_extension

FRAMES_PER_ROW = 4  # of features, on a grid that starts at the video's first frame


def convert(
    archive: Path, out: Path, sets: list[str], size: tuple[int, int], rate: float, daly: Path | None
) -> list[str]:
    """Writes videos.csv, {set}/tracks.csv and {set}/features/. Returns the track sets."""
    present = sorted(folder.name for folder in archive.glob("tracks/*") if folder.is_dir())
    if not present:
        raise UserError(
            f"{archive}: has no tracks/<set>/. Unpack the archive, and give the folder that it makes."
        )
    for name in sets:
        if name not in present:
            raise UserError(
                f"{archive}: has no track set '{name}'.{did_you_mean(name, present)} "
                f"It has: {', '.join(present)}."
            )
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: is not an empty folder, and nothing is overwritten. Give another --out.")
    if unbarred(archive / "infos/shots").is_dir() and not daly:
        raise UserError(f"{archive}: is DALY's, whose videos differ in frame rate. Add --daly daly1.1.0.pkl.")
    seconds, sets = _durations(daly) if daly else None, list(dict.fromkeys(sets)) or present
    listed = {}
    try:
        for name in sets:
            for video, length, own_size in _convert_set(archive, name, out / name):
                if seconds is not None and video not in seconds:
                    raise UserError(f"{daly}: does not have the archive's video {video}")
                own_rate = length / seconds[video] if seconds else rate
                listed[guarded(video)] = length, own_rate, *(own_size or size), _cuts(archive, video, length)
    except BaseException:
        for name in sets:  # so that the command can be given again
            rmtree(out / name, ignore_errors=True)
        raise
    rows = [(video, *facts) for video, facts in sorted(listed.items())]
    with atomic(out / "videos.csv") as partial:
        pd.DataFrame(rows, columns=[*COLUMNS, "cuts"]).to_csv(partial, index=False)
    return sets


def _convert_set(archive: Path, name: str, out: Path) -> Iterator[tuple[str, int, list[int]]]:
    """Yields each video as it is done, its length, and its width and height if the archive has them."""
    # The authors score the boxes in infos/, which for one set are enlarged to fit the dataset's.
    infos = min(archive.glob(f"infos/{escape(name)}_SCALING_*"), default=archive / "infos" / name)
    if not (files := sorted(infos.rglob("[!.]*.pkl"))):
        raise UserError(f"{infos}: holds no {{video}}.pkl, which would say how long each video is")
    say(f"{name}: {len(files)} videos")
    with atomic(out / "tracks.csv") as partial, partial.open("w", encoding="utf-8", newline="") as table:
        table.write(",".join(["video", "track", "frame", *BOX]) + "\n")
        for info in files:
            theirs = info.relative_to(infos).as_posix().removesuffix(".pkl")
            video = without_extension(theirs)
            with _reading(info):
                described = load_pickle(info)
                length = int(np.ravel(described["length"])[0])
                scored = [track["boxes"] for track in described["tracks"]]
                sizes = [track["WH_size"] for track in described["tracks"] if "WH_size" in track]
                size = np.reshape(sizes[0], 2).astype(int).tolist() if sizes else []
            tracks = [
                _track(archive / "tracks" / name / theirs / f"track{number:05}.pkl", number, corners)
                for number, corners in enumerate(scored, 1)
            ]
            for boxes, _ in tracks:
                boxes.insert(0, "video", guarded(video))
                boxes.to_csv(table, header=False, index=False, float_format="%.2f", lineterminator="\n")
            if tracks:
                with atomic(out / "features" / f"{video}.h5") as features, h5py.File(features, "w") as file:
                    for array in tracks[0][1]:
                        file[array] = np.concatenate([arrays[array] for _, arrays in tracks])
            yield video, length, size


def _track(path: Path, number: int, corners: np.ndarray) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    with _reading(path):
        track: Mapping[str, Any] = load_pickle(path)
        first, last = np.ravel(track["tbound"]).astype(np.int64) - 1
        boxes = pd.DataFrame(np.asarray(corners, float) - [1, 1, 0, 0], columns=BOX)
        if len(boxes) != last - first + 1:
            raise ValueError(f"{len(boxes)} boxes for {last - first + 1} frames")
        boxes.insert(0, "frame", np.arange(first, last + 1))
        boxes.insert(0, "track", number)
        starts = FRAMES_PER_ROW * np.arange(first // FRAMES_PER_ROW, last // FRAMES_PER_ROW + 1)
        features = np.hstack([track["RGB"], track["OPF"]]).astype(np.float32)
        if len(features) < len(starts):
            raise ValueError(f"{len(features)} rows of features, where its frames need {len(starts)}")
    return boxes, {
        "features": features[: len(starts)],
        "track": np.full(len(starts), number),
        "start_frame": starts.clip(first),
        "end_frame": (starts + FRAMES_PER_ROW - 1).clip(None, last),
    }


def _cuts(archive: Path, video: str, length: int) -> str:
    path = archive / "infos/shots" / f"{video}.mp4.mat"
    if not unbarred(path).exists():
        return ""
    with _reading(path):
        starts = load_mat(path)["shots"][1:, 0].astype(np.int64) - 1
    return " ".join(str(start) for start in starts if 0 < start < length)


def _durations(daly: Path) -> dict[str, float]:
    with _reading(daly):
        metadata = load_pickle(daly)["metadata"]
        return {without_extension(video): float(facts["duration"]) for video, facts in metadata.items()}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a file of another kind can fail in any way at all
        cause = cause_of(error).removeprefix("cannot be read: ")
        raise UserError(f"{path}: is not as the authors' archives have it: {cause}") from error
