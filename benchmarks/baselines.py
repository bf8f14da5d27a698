"""The scripts that a user would write without actloc, and floors where there is no such script.

    python benchmarks/baselines.py NAME ARGUMENT...

They check nothing. Each imports only what it needs, since start-up is part of its time.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

WINDOW, SAMPLE = 8, {"cpu": 32, "cuda": 1024}  # frames


def every_frame(device: str, detector_name: str, backbone_name: str, *videos: str) -> None:
    """Eager float32 DETR on every frame and X-CLIP on every 8, batched. It links and trains nothing.

    All frames cost the same, so it stops after a sample, and prints its frames, wall and CPU seconds.
    """
    from itertools import islice

    import av
    import numpy as np
    import torch
    from transformers import AutoModelForObjectDetection, XCLIPModel

    torch.set_grad_enabled(False)
    detector = AutoModelForObjectDetection.from_pretrained(detector_name).eval().to(device)
    backbone = XCLIPModel.from_pretrained(backbone_name).vision_model.eval().to(device)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=device)
    batch_size = WINDOW if device == "cpu" else 8 * WINDOW
    if device != "cpu":  # its libraries load at the first call
        detector(pixel_values=torch.zeros(batch_size, 3, 240, 320, device=device))
        backbone(pixel_values=torch.zeros(batch_size, 3, 224, 224, device=device))
    wall, cpu = time.perf_counter(), time.process_time()
    decoded = islice((frame for video in videos for frame in av.open(video).decode(video=0)), SAMPLE[device])
    frames = np.stack([frame.to_ndarray(width=320, height=240, format="rgb24") for frame in decoded])
    frames = frames[: len(frames) // batch_size * batch_size]
    for batch in torch.from_numpy(frames).split(batch_size):
        pixels = ((batch.to(device) / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()
        detector(pixel_values=pixels).logits.cpu()
        square = torch.nn.functional.interpolate(pixels, (224, 224), mode="bilinear")
        backbone(pixel_values=square).last_hidden_state.cpu()
    print(len(frames), time.perf_counter() - wall, time.process_time() - cpu)


def fine_tune(device: str, name: str) -> None:
    """transformers' own DETR loss on 4 frames, with the backbone frozen. Prints as `every_frame` does."""
    import torch
    from transformers import AutoModelForObjectDetection

    model = AutoModelForObjectDetection.from_pretrained(name).train().to(device)
    model.model.backbone.requires_grad_(False)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
    label = {
        "class_labels": torch.tensor([1], device=device),
        "boxes": torch.full((1, 4), 0.5, device=device),
    }
    wall, cpu, steps = time.perf_counter(), time.process_time(), 3
    for _ in range(steps):
        optimiser.zero_grad()
        model(pixel_values=torch.rand(4, 3, 240, 320, device=device), labels=[label] * 4).loss.backward()
        optimiser.step()
    print(steps, time.perf_counter() - wall, time.process_time() - cpu)


def ridge(results: str) -> None:
    """Give each training tracklet its video's class, fit a ridge regression, and score the others."""
    import h5py
    import numpy as np
    import pandas as pd

    videos = pd.read_csv(f"{results}/truth.csv").groupby("video").first()
    features = [h5py.File(f"{results}/features/{video}.h5")["features"][:] for video in videos.index]
    rows = videos.loc[videos.index.repeat([len(one) for one in features])]
    x, train = np.concatenate(features, dtype=np.float32), (rows.split == "train").to_numpy()
    known, y = x[train], pd.get_dummies(rows.label[train]).to_numpy(np.float32)
    weights = np.linalg.solve(known.T @ known + np.eye(x.shape[1], dtype=np.float32), known.T @ y)
    pd.DataFrame(x[~train] @ weights, rows.index[~train]).to_csv(os.devnull)


def video_map(truth_path: str, found_path: str) -> None:
    """Video mAP at IoU 0.5 alone, by a loop over the tubes."""
    import numpy as np
    import pandas as pd

    def tubes(path: str) -> list[tuple[Any, ...]]:
        table = pd.read_csv(path)
        values = table.reindex(columns=["score", "frame", "x1", "y1", "x2", "y2"]).to_numpy()
        groups = table.groupby(["label", "video", "instance"]).indices
        return [
            (*key[:2], values[rows[0], 0], values[rows, 1], values[rows, 2:]) for key, rows in groups.items()
        ]

    def overlap(one: tuple[Any, ...], other: tuple[Any, ...]) -> float:
        shared, here, there = np.intersect1d(one[3], other[3], return_indices=True)
        a, b = one[4][here], other[4][there]
        both = (np.minimum(a, b)[:, 2:] - np.maximum(a, b)[:, :2]).clip(0).prod(axis=1)
        either = (a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1) - both
        return float((both / either).sum() / (len(one[3]) + len(other[3]) - len(shared)))

    truth: dict[Any, dict[Any, list[Any]]] = {}
    for tube in tubes(truth_path):
        truth.setdefault(tube[0], {}).setdefault(tube[1], []).append(tube)
    found, averages = sorted(tubes(found_path), key=lambda tube: -tube[2]), []
    for label, by_video in truth.items():
        taken, counts = set(), [0]
        for tube in (tube for tube in found if tube[0] == label):
            overlaps = [overlap(tube, true) for true in by_video.get(tube[1], [])]
            if max(overlaps, default=0) >= 0.5:
                taken.add((tube[1], np.argmax(overlaps)))
            counts.append(len(taken))
        best = np.maximum.accumulate((np.array(counts[1:]) / np.arange(1, len(counts)))[::-1])[::-1]
        averages.append(best @ np.diff(counts) / sum(map(len, by_video.values())))
    print(np.mean(averages))


def draw(out: str, *videos: str) -> None:
    """A box and a word on every frame, encoded as H.264."""
    import av
    import cv2

    for video in videos:
        with av.open(video) as source, av.open(out, "w") as target:
            stream = target.add_stream("libx264", 25, options={"preset": "veryfast"})
            stream.width, stream.height = source.streams.video[0].width, source.streams.video[0].height
            for frame in source.decode(video=0):
                image = cv2.rectangle(frame.to_ndarray(format="rgb24"), (20, 20), (120, 200), (255, 0, 0), 2)
                cv2.putText(image, "wave", (20, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 0, 0))
                target.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            target.mux(stream.encode())


def survey(videos: str, labels: str) -> None:
    """Count the labels of each class, and add up the videos' lengths."""
    import av
    import pandas as pd

    table, seconds = pd.read_csv(labels), 0.0
    for video in table.video.unique():
        with av.open(f"{videos}/{video}.mp4") as container:
            seconds += (container.duration or 0) / av.time_base
    print(table.label.value_counts(), seconds)


def listing(path: str) -> None:
    import h5py

    with h5py.File(path) as file:
        file.visititems(lambda name, item: print(name, item, dict(item.attrs)))


def unpickle(archive: str, out: str) -> None:
    """The authors' pickles as one table of boxes, and an HDF5 file a video."""
    import pickle

    import h5py
    import numpy as np
    import pandas as pd

    Path(out).mkdir()
    tables: dict[tuple[str, int], pd.DataFrame] = {}
    for video in Path(archive).glob("tracks/*/*"):
        tracks = [pickle.loads(path.read_bytes()) for path in sorted(video.iterdir())]
        tables |= {(video.name, number): pd.DataFrame(track["boxes"]) for number, track in enumerate(tracks)}
        with h5py.File(f"{out}/{video.name}.h5", "w") as file:
            file["features"] = np.vstack([np.hstack([track["RGB"], track["OPF"]]) for track in tracks])
    pd.concat(tables).to_csv(f"{out}/tracks.csv", float_format="%.2f")


def read(table: str, folder: str) -> None:
    """A floor: read a table and the features in a folder."""
    import h5py
    import pandas as pd

    print(
        len(pd.read_csv(table)),
        sum(h5py.File(path)["features"][:].size for path in Path(folder).glob("*.h5")),
    )


def decode(*videos: str) -> None:
    """A floor: import PyTorch, and decode the videos once."""
    import av
    import torch

    print(torch.__version__, sum(1 for video in videos for _ in av.open(video).decode(video=0)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
