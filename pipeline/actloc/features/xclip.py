"""X-CLIP features: one pass over a window of frames serves every tracklet in it."""

from collections.abc import Iterator
from copy import copy
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import torch
from transformers import XCLIPModel

from actloc.config import Features
from actloc.device import batched, claim_device
from actloc.features.pooling import box_weights
from actloc.features.tracklets import Tracklets
from actloc.network import Pixels, load_pretrained
from actloc.tubes import Tubes
from actloc.video.frames import read_frames
from actloc.video.timeline import Timeline


class Extractor:
    def __init__(self, folder: Path, settings: Features, device: str) -> None:
        self.settings = settings
        model, processor = load_pretrained(XCLIPModel, folder)
        self.pixels = Pixels(processor, claim_device(device))
        self.vision = model.vision_model
        self.vision.to(self.pixels.device, self.pixels.dtype)
        shape = self.vision.config
        self.side, self.grid = shape.image_size, shape.image_size // shape.patch_size
        self.window, self.width = shape.num_frames, 2 * shape.hidden_size
        self.tokens_shared = batched(self.tokens, self.pixels.device, most=32)

    def write(self, file: h5py.File, path: Path, timeline: Timeline, tracks: Tubes) -> None:
        units = timeline.units(self.settings.tracklet)
        tracklets = Tracklets.cut(tracks, units)
        tracklets.save(file)
        features = file.create_dataset("features", (len(tracklets), self.width), np.float16)
        features.attrs["description"] = (
            "a row per tracklet: the tokens averaged in its box, then the token of the whole frame"
        )
        # Each time unit that has a tracklet is seen through its middle frame.
        seen = np.unique(tracklets.unit)
        middles = (np.searchsorted(units, seen) + np.searchsorted(units, seen, "right") - 1) // 2
        nearest = np.clip(middles[np.searchsorted(seen, tracklets.unit)], tracklets.start, tracklets.end)
        boxes = tracks.boxes[tracks.rows(tracklets.track, nearest)] / ([timeline.width, timeline.height] * 2)
        frames = read_frames(path, (self.side, self.side), middles)
        for window in self.windows(seen):
            [tokens] = self.tokens_shared(np.stack(list(islice(frames, len(window))))[None])
            rows = tracklets.between(window[0], window[-1])
            own = tokens[np.searchsorted(window, tracklets.unit[rows])]
            pooled = np.einsum("tc,tcd->td", box_weights(boxes[rows], self.grid), own[:, 1:])
            features[rows[0] : rows[-1] + 1] = np.hstack([pooled, own[:, 0]]).astype(np.float16)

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
