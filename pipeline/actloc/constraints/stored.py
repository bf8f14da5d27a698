"""constraints.h5: every training video's constraints, as flat arrays."""

import h5py
import numpy as np

from actloc import store
from actloc.solver import Bag, Constraints


def save(file: h5py.File, classes: list[str], constraints: list[Constraints]) -> None:
    bags = [(index, bag) for index, video in enumerate(constraints) for bag in video.bags]
    store.put(file, "classes", classes, "the actions; background is one more, after them")
    store.put(file, "videos", [video.name for video in constraints], "the training videos")
    store.put(file, "tracklets", [len(video.allowed) for video in constraints], "how many each video has")
    store.put(
        file,
        "allowed",
        np.concatenate([video.allowed for video in constraints]),
        "(tracklets, classes + 1), video after video: the labels that each tracklet may take",
    )
    store.put(
        file,
        "bags",
        np.array([(index, bag.label, len(bag.rows)) for index, bag in bags], np.int64).reshape(-1, 3),
        "each asks that its tracklets give its class a total of at least 1",
        columns=["video", "class", "size"],
    )
    store.put(
        file,
        "bag_rows",
        np.concatenate([np.empty(0, np.int64), *(bag.rows for _, bag in bags)]),
        "the tracklets of the bags, bag after bag, numbered within their video",
    )


def load(file: h5py.File) -> tuple[list[str], list[Constraints]]:
    videos, bags = file["videos"].asstr()[:], file["bags"][:]
    allowed = np.split(file["allowed"][:], np.cumsum(file["tracklets"][:])[:-1])
    by_video: list[list[Bag]] = [[] for _ in videos]
    for (video, label, _), rows in zip(
        bags, np.split(file["bag_rows"][:], np.cumsum(bags[:, 2])), strict=False
    ):
        by_video[video].append(Bag(int(label), rows))
    return list(file["classes"].asstr()[:]), list(map(Constraints, allowed, by_video, videos))
