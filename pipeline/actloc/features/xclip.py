"""X-CLIP features: one pass over a window of frames serves every tracklet in it."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from itertools import chain, groupby, islice
from pathlib import Path

import h5py
import numpy as np
import torch
from transformers import XCLIPModel

from actloc.config import Features
from actloc.device import batched, claim_device
from actloc.features.motion import MotionMeter
from actloc.features.pooling import box_weights
from actloc.features.tracklets import Tracklets
from actloc.features.units import time_units
from actloc.network import Pixels, load_pretrained
from actloc.tubes import Tubes
from actloc.video.frames import read_frames
from actloc.video.threads import spread
from actloc.video.timeline import Timeline

WINDOWS_AT_ONCE = 32  # on a GPU


class ClassTokenOnly(torch.nn.Module):
    """Spares the last layer most of its work. Its other tokens come out wrong, and are not used."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.inner(tokens[:, :1])


class Extractor:
    def __init__(self, folder: Path, settings: Features, device: str) -> None:
        self.settings = settings
        model, processor = load_pretrained(XCLIPModel, folder)
        self.pixels = Pixels(processor, claim_device(device))
        self.vision = model.vision_model
        self.vision.to(self.pixels.device, self.pixels.dtype)
        shape = self.vision.config
        if settings.layer < shape.num_hidden_layers:
            last = self.vision.encoder.layers[-1]
            last.mlp = ClassTokenOnly(last.mlp)
        self.side, self.grid = shape.image_size, shape.image_size // shape.patch_size
        self.window, self.width = shape.num_frames, 2 * shape.hidden_size
        self.batch_size = 1 if self.pixels.device.type == "cpu" else WINDOWS_AT_ONCE // 4
        self.tokens_shared = batched(self.tokens, self.pixels.device, WINDOWS_AT_ONCE)

    def write(self, file: h5py.File, path: Path, timeline: Timeline, tracks: Tubes) -> None:
        units = time_units(timeline, self.settings)
        tracklets = Tracklets.cut(tracks, units)
        tracklets.save(file)
        features = file.create_dataset("features", (len(tracklets), self.width), np.float16)
        features.attrs["description"] = (
            "a row per tracklet: the tokens averaged in its box, then the token of the whole frame"
        )
        features.attrs["scene_columns"] = self.width // 2, self.width
        # Each time unit that has a tracklet is seen through its middle frame.
        seen = np.unique(tracklets.unit)
        middles = (np.searchsorted(units, seen) + np.searchsorted(units, seen, "right") - 1) // 2
        meter = MotionMeter(file, timeline, units, tracks, tracklets)
        frames = self.frames(path, timeline, middles, meter)

        def describe(batch: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            shown, images = batch
            rows = tracklets.between(shown[0, 0], shown[-1, -1])
            unit, start, end = tracklets.unit[rows], tracklets.start[rows], tracklets.end[rows]
            nearest = tracks.rows(
                tracklets.track[rows], np.clip(middles[seen.searchsorted(unit)], start, end)
            )
            weights = box_weights(tracks.boxes[nearest] / ([timeline.width, timeline.height] * 2), self.grid)
            by_unit = np.split(weights, np.flatnonzero(np.diff(unit)) + 1)
            tokens = chain(*self.tokens_shared(images))
            return rows, np.vstack([_vectors(*one) for one in zip(by_unit, tokens, strict=True)])

        batches = (
            (shown, np.stack([list(islice(frames, len(window))) for window in shown]))
            for shown in self.batches(seen)
        )
        for rows, vectors in spread(describe, batches):
            features[rows[0] : rows[-1] + 1] = vectors
        deque(frames, maxlen=0)  # the meter wants a few after the last middle

    def frames(
        self, path: Path, timeline: Timeline, middles: np.ndarray, meter: MotionMeter
    ) -> Iterator[np.ndarray]:
        """The middle frames. The meter gets its own from the same pass over the video."""
        wanted = np.union1d(middles, meter.wants)
        images = read_frames(path, (self.side, self.side), wanted, timeline=timeline)
        uses = np.isin(wanted, meter.wants), np.isin(wanted, middles)
        for frame, image, measured, middle in zip(wanted, images, *uses, strict=True):
            if measured:
                meter.see(frame, image)
            if middle:
                yield image

    def batches(self, units: np.ndarray) -> Iterator[np.ndarray]:
        """Windows of one length that follow each other: (windows, units of each)."""
        for _, alike in groupby(self.windows(units), len):
            while batch := list(islice(alike, self.batch_size)):
                yield np.stack(batch)

    def windows(self, units: np.ndarray) -> Iterator[np.ndarray]:
        """Nearly equal runs of units, no longer than the model's own window, and never across a long gap."""
        for run in np.split(units, np.flatnonzero(np.diff(units) > self.window) + 1):
            if len(run):
                yield from np.array_split(run, -(-len(run) // self.window))

    @torch.inference_mode()
    def tokens(self, windows: np.ndarray) -> list[np.ndarray]:
        """For each window of frames, (frames, 1 + cells, width)."""
        count, length = windows.shape[:2]
        frames = windows.reshape(count * length, *windows.shape[2:])
        hidden = self.vision.pre_layernorm(self.vision.embeddings(self.pixels(frames)))
        for depth, shared in enumerate(self.vision.encoder.layers, 1):
            layer = copy(shared)  # the same weights, but other threads have windows of other lengths
            layer.num_frames = length
            hidden = layer(hidden, None)
            if depth == self.settings.layer:
                cells = hidden[:, 1:]
        # Only the class token was trained at the last layer; the cells describe their own place earlier.
        tokens = torch.cat([hidden[:, :1], cells], dim=1).float()
        # Each token is standardised, so that a few huge ones do not drown the rest.
        return np.split(torch.nn.functional.layer_norm(tokens, tokens.shape[-1:]).cpu().numpy(), count)


def _vectors(weights: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """For each box on one frame, its mean of the cells' tokens and then the frame's own."""
    pooled = np.einsum("tc,cd->td", weights, tokens[1:])
    return np.hstack([pooled, np.broadcast_to(tokens[0], pooled.shape)]).astype(np.float16)
