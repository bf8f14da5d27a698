"""The sweep's inputs. All are made up, but for ucf5's clips where ACTLOC_TEST_DATA is set."""

import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd

from actloc.demo.clips import render_clip, write_video
from actloc.demo.figure import ACTIONS

REAL = Path(data, "ucf5").resolve() if (data := os.environ.get("ACTLOC_TEST_DATA")) else None
BOX = ["x1", "y1", "x2", "y2"]
TRACK_SET, TRACKS, FRAMES, CLASSES = "tracks", 4, 200, 5  # of an archive, whose videos are shaped like ucf5's


def footage(folder: Path, count: int) -> tuple[dict[str, Any], list[Path]]:
    """A dataset's entry and its videos, half for training and half for testing, with a box on every frame."""
    folder.mkdir()
    return _real_footage(REAL, folder, count // 2) if REAL else _drawn_footage(folder, count)


def _real_footage(real: Path, folder: Path, half: int) -> tuple[dict[str, Any], list[Path]]:
    every = Path(__file__).with_name("ucf5.txt").read_text().split()
    tested = [clip for clip in every if int(clip.split("_")[-2][1:]) <= 7]  # groups 1 to 7, in split 1
    halves = tested, [clip for clip in every if clip not in tested]
    clips = [
        own[index] for own in halves for index in np.unique(np.linspace(0, len(own) - 1, half, dtype=int))
    ]
    (folder / "clips.txt").write_text("\n".join(clips))
    paths = {
        "videos": real / "videos",
        "annotations": real / "finalAnnots.mat",
        "subset": folder / "clips.txt",
    }
    entry = {"format": "ucf101_24", "box_scale": 1.41} | {key: str(path) for key, path in paths.items()}
    return entry, [next(paths["videos"].glob(f"{clip}.*")) for clip in clips]


def _drawn_footage(folder: Path, count: int) -> tuple[dict[str, Any], list[Path]]:
    videos, tables = [folder / "videos" / f"clip{number}.mp4" for number in range(count)], []
    for number, video in enumerate(videos):
        action, split = list(ACTIONS)[number // 2 % len(ACTIONS)], ("train", "test")[number % 2]
        frames, boxes = render_clip(action, np.random.default_rng(number))
        write_video(video, frames)
        tables.append(boxes.assign(video=video.stem, label=action, instance=0, split=split))
    pd.concat(tables).to_csv(folder / "labels.csv", index=False)
    return {"videos": str(folder / "videos"), "annotations": str(folder / "labels.csv")}, videos


def enlarged(folder: Path, videos: Iterable[Path]) -> list[Path]:
    """Copies at 1280x720."""
    for video in videos:
        with av.open(video) as source:
            frames = (
                one.to_ndarray(width=1280, height=720, format="rgb24") for one in source.decode(video=0)
            )
            write_video(folder / f"{video.stem}.mp4", frames)
    return sorted(folder.iterdir())


def frames_in(videos: Iterable[Path]) -> int:
    count = 0
    for video in videos:
        with av.open(video) as container:
            count += sum(packet.size > 0 for packet in container.demux(video=0))
    return count


def library(folder: Path, count: int) -> None:
    """videos/, with copies of one clip, and labels.csv, with three starts and ends in each."""
    write_video(folder / "videos/0.mp4", render_clip("", np.random.default_rng(0))[0])
    for number in range(1, count):
        (folder / f"videos/{number}.mp4").hardlink_to(folder / "videos/0.mp4")
    rows = [(video, f"class{video % 2}", start, start + 0.6) for video in range(count) for start in range(3)]
    pd.DataFrame(rows, columns=["video", "label", "start", "end"]).to_csv(folder / "labels.csv", index=False)


def archive(folder: Path, count: int) -> None:
    """archive/, laid out as the authors' are, and labels.csv. Track 1 acts, which shifts its features."""
    random, rows = np.random.default_rng(0), []
    looks = random.normal(0, 0.2, (64, 1664)).astype(np.float32)
    for number in range(count):
        video, label, tracks = f"v{number}", number // 2 % CLASSES, []
        start, end = random.integers(FRAMES // 4), random.integers(FRAMES // 2, FRAMES)
        for slot in range(TRACKS):
            causes = random.normal(size=(FRAMES // 4, len(looks))) + random.normal(size=len(looks))
            causes[start // 4 : end // 4, label] += 6 * (slot == 0)
            features = causes.astype(np.float32) @ looks + random.random((len(causes), 1664), np.float32)
            boxes = random.normal([80 * slot + 10, 40, 80 * slot + 70, 220 - 30 * slot], 1, (FRAMES, 4))
            tracks.append({"tbound": (1, FRAMES), "boxes": boxes})
            streams = dict(zip(("RGB", "OPF"), np.hsplit(features, 2), strict=True))
            _dump(folder / f"archive/tracks/{TRACK_SET}/{video}/track{slot + 1:05}.pkl", tracks[-1] | streams)
        _dump(folder / f"archive/infos/{TRACK_SET}/{video}.pkl", {"length": FRAMES, "tracks": tracks})
        rows.append((video, f"class{label}", start, end, ("train", "test")[number % 2]))
    columns = ["video", "label", "start_frame", "end_frame", "split"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "labels.csv", index=False)


def _dump(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(value))


def tubes(count: int, videos: int, seed: int) -> pd.DataFrame:
    """All tubes of a video share its class and most of its picture, so that every pair has to be compared."""
    random = np.random.default_rng(seed)
    video, lengths = np.arange(count) % videos, random.integers(10, 51, count)
    each = pd.DataFrame({"video": video, "label": video % 24, "score": random.random(count).round(6)})
    rows = each.loc[each.index.repeat(lengths)].reset_index(names="instance")
    rows["frame"] = random.integers(30, size=count).repeat(lengths) + rows.groupby("instance").cumcount()
    rows[BOX] = random.normal([100, 50, 200, 200], 8, (len(rows), 4)).round(2)
    return rows
