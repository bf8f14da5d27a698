"""Small annotation files in each benchmark's format, and made-up tables and timelines.

The writers take labels in actloc's conventions and store them in the format's own.
"""

import io
import pickle

import numpy as np
import pandas as pd

from actloc.labels.table import complete
from actloc.video.timeline import Timeline


def table_of(text):
    """A complete table from CSV text, without the reader's checks."""
    lines = "\n".join(line.strip() for line in text.strip().splitlines())
    return complete(pd.read_csv(io.StringIO(lines), dtype={"instance": str}))


def tube_rows(video, label, instance, frames, box=(10, 10, 50, 90), **columns):
    """The rows of one instance. `box` is one for all frames, or one per frame."""
    rows = pd.DataFrame({"video": video, "label": label, "instance": instance, "frame": frames, **columns})
    rows[["x1", "y1", "x2", "y2"]] = np.broadcast_to(np.asarray(box, float), (len(rows), 4))
    return rows


def joined(*parts):
    return complete(pd.concat(parts))


def timeline(frames=100, rate=25, size=(320, 240), gaps=(), cuts=()):
    """`frames` timestamps at `rate`, less those whose numbers are in `gaps`."""
    return Timeline(np.delete(np.arange(frames), list(gaps)) / rate, rate, *size, 0, np.array(cuts, int))


def touch_videos(folder, names):
    """Empty files, for whatever does not decode them."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def write_daly(path, videos, test=(), ambiguous=(), fps=25):
    """`videos` maps a name to its instances: (label, start, end, {time: box as fractions of the picture}).

    `test` names videos, and `ambiguous` holds pairs of a video and a position in its list.
    """
    flags = ["isReflection", "isSmall", "isZoom", "isShotcut", "isOccluded", "isOutsideFOV"]
    annot, metadata = {}, {}
    for video, instances in videos.items():
        by_label = {}
        for position, (label, start, end, boxes) in enumerate(instances):
            keyframes = [
                {
                    "time": time,
                    "frameNumber": round(time * fps) + 1,
                    "boundingBox": np.array([box], np.float32),
                    "objects": np.empty((0, 7), np.float32),
                    "pose": np.empty((0, 3), np.float32),
                }
                for time, box in boxes.items()
            ]
            state = dict.fromkeys(flags, False) | {"isAmbiguous": (video, position) in ambiguous}
            instance = {"beginTime": start, "endTime": end, "keyframes": keyframes, "flags": state}
            by_label.setdefault(label, []).append(instance)
        duration = max((end for _, _, end, _ in instances), default=0)
        annot[f"{video}.mp4"] = {"suggestedClass": next(iter(by_label), ""), "annot": by_label}
        metadata[f"{video}.mp4"] = {"duration": duration, "fps": fps, "nbframes_ffmpeg": int(duration * fps)}
    data = {
        "version": "daly1.1.0",
        "labels": sorted({label for instances in videos.values() for label, *_ in instances}),
        "objectList": [],
        "joints": [],
        "splits": [[f"{video}.mp4" for video in test]],
        "metadata": metadata,
        "annot": annot,
    }
    return _dump(path, data)


def write_act(path, videos, splits, size=(320, 240)):
    """`videos` maps a name to its tubes: (label, first frame, boxes). `splits` holds lists of test videos."""
    labels = sorted({label for tubes in videos.values() for label, _, _ in tubes})
    gttubes = {video: {} for video in videos}
    for video, tubes in videos.items():
        for label, first, boxes in tubes:
            rows = np.column_stack([first + 1 + np.arange(len(boxes)), np.subtract(boxes, [0, 0, 1, 1])])
            gttubes[video].setdefault(labels.index(label), []).append(rows.astype(np.float32))
    data = {
        "labels": labels,
        "gttubes": gttubes,
        "nframes": {
            video: max((f + len(b) for _, f, b in tubes), default=1) for video, tubes in videos.items()
        },
        "resolution": dict.fromkeys(videos, size[::-1]),
        "train_videos": [[video for video in videos if video not in test] for test in splits],
        "test_videos": [list(test) for test in splits],
    }
    return _dump(path, data)


def write_ucf(path, videos):
    """A .mat or .pkl. `videos` maps Class/v_Class_g01_c01 to its tubes: (first slot, last slot, boxes)."""
    classes = sorted({video.split("/")[0] for video in videos})
    pickled, structs = {}, []
    for video, tubes in videos.items():
        label = classes.index(video.split("/")[0])
        length = _narrow(max(last for _, last, _ in tubes) + 1)
        stored = [(_narrow(first), _narrow(last + 1), _narrow(_xywh(boxes))) for first, last, boxes in tubes]
        annotations = [{"sf": sf, "ef": ef, "label": label, "boxes": boxes} for sf, ef, boxes in stored]
        pickled[video] = {"numf": length, "label": label, "annotations": annotations}
        rows = [(_narrow(int(sf) + 1), ef, label + 1, boxes) for sf, ef, boxes in stored]
        structs.append((video, length, _structs(rows, ["sf", "ef", "class", "boxes"])))
    if path.suffix == ".pkl":
        return _dump(path, pickled)
    from scipy.io import savemat

    savemat(path, {"annot": _structs(structs, ["name", "num_imgs", "tubes"])})
    return path


def _xywh(boxes):
    boxes = np.array(boxes, int)
    return np.column_stack([boxes[:, :2] + 1, boxes[:, 2:] - boxes[:, :2]])


def _narrow(values):
    """The published files hold each number in the smallest type that fits."""
    return np.asarray(values, np.min_scalar_type(np.max(values)))[()]


def _structs(rows, fields):
    return np.array(rows, [(name, object) for name in fields])[None]


def _dump(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(data, protocol=2))
    return path
