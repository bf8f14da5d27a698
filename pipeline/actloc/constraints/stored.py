"""constraints.h5: every training video's constraints, as flat arrays."""

from itertools import repeat

import h5py
import numpy as np

from actloc import store
from actloc.constraints.layers import Asked, Layer, packed, unpacked
from actloc.solver import Bag

ROWS_AT_ONCE = 2**14


def save(file: h5py.File, classes: list[str], layers: list[Layer]) -> None:
    videos = layers[0].videos
    counts = [len(video) for video in videos]
    layer_of, bags = np.zeros(len(classes), np.int64), []
    for number, layer in enumerate(layers):
        layer_of[layer.labels] = number
        for index, video in enumerate(layer.videos):
            bags += [(index, layer.labels[bag.label], bag.rows) for bag in video.bags]
    store.put(file, "classes", classes, "the actions; after them comes a background for each layer")
    store.put(file, "layers", layer_of, "by class. A tracklet takes one action, or none, in each layer")
    store.put(file, "videos", [video.name for video in videos], "the training videos")
    store.put(file, "tracklets", counts, "how many each video has")
    _save_masks(file, layers, (sum(counts), len(classes) + len(layers)))
    store.put(
        file,
        "bags",
        np.array([(index, label, len(rows)) for index, label, rows in bags], np.int64).reshape(-1, 3),
        "each asks that its tracklets give its class a total of at least 1",
        columns=["video", "class", "size"],
    )
    store.put(
        file,
        "bag_rows",
        np.concatenate([np.empty(0, np.int64), *(rows for _, _, rows in bags)]),
        "the tracklets of the bags, bag after bag, numbered within their video",
    )


def _save_masks(file: h5py.File, layers: list[Layer], shape: tuple[int, int]) -> None:
    masks = [file.create_dataset(name, shape, bool) for name in ("allowed", "doubtful")]
    masks[0].attrs["description"] = (
        "(tracklets, classes + layers), video after video: the labels that each tracklet may take"
    )
    masks[1].attrs["description"] = "those of `allowed` that training starts by presuming absent"
    bits = [np.concatenate([video.bits for video in layer.videos]) for layer in layers]
    for rows in _runs(shape[0]):
        allowed, doubtful = np.zeros((2, rows.stop - rows.start, shape[1]), bool)
        for number, layer in enumerate(layers):
            columns = [*layer.labels, number - len(layers)]
            allowed[:, columns], doubtful[:, layer.labels] = unpacked(bits[number][rows], len(layer.labels))
        masks[0][rows], masks[1][rows] = allowed | doubtful, doubtful


def load_layers(file: h5py.File) -> tuple[list[str], list[Layer]]:
    classes, videos = list(file["classes"].asstr()[:]), file["videos"].asstr()[:]
    layer_of = file["layers"][:] if "layers" in file else np.zeros(len(classes), np.int64)
    bags, ends = file["bags"][:], np.cumsum(file["tracklets"][:])[:-1]
    bag_rows = np.split(file["bag_rows"][:], np.cumsum(bags[:, 2]))
    layers = []
    for number in range(layer_of.max() + 1):
        labels = np.flatnonzero(layer_of == number).tolist()
        by_video: list[list[Bag]] = [[] for _ in videos]
        for index in np.flatnonzero(layer_of[bags[:, 1]] == number):
            by_video[bags[index, 0]].append(Bag(labels.index(bags[index, 1]), bag_rows[index]))
        bits = np.split(_load_masks(file, labels, len(classes) + number), ends)
        layers.append(Layer(labels, list(map(Asked, videos, by_video, repeat(len(labels)), bits))))
    return classes, layers


def _load_masks(file: h5py.File, labels: list[int], background: int) -> np.ndarray:
    bits = []
    for rows in _runs(len(file["allowed"])):
        allowed = file["allowed"][rows]
        doubtful = file["doubtful"][rows] if "doubtful" in file else np.zeros_like(allowed)
        bits.append(packed((allowed & ~doubtful)[:, [*labels, background]], doubtful[:, labels]))
    return np.concatenate(bits)


def _runs(count: int) -> list[slice]:
    return [slice(start, min(start + ROWS_AT_ONCE, count)) for start in range(0, count or 1, ROWS_AT_ONCE)]
