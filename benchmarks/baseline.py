"""The script that a user would write: eager float32 DETR on every frame and X-CLIP on every 8 frames.

    python benchmarks/baseline.py THREADS DEVICE DETECTOR BACKBONE VIDEO...

It prints the frames and the seconds that they took, loading aside. It links, trains and scores nothing.
"""

import sys
import time

import av
import numpy as np
import torch
from transformers import AutoModelForObjectDetection, XCLIPModel

WINDOW = 8


@torch.inference_mode()
def main(threads: str, device: str, detector_name: str, backbone_name: str, *videos: str) -> None:
    torch.set_num_threads(int(threads))
    detector = AutoModelForObjectDetection.from_pretrained(detector_name).eval().to(device)
    backbone = XCLIPModel.from_pretrained(backbone_name).vision_model.eval().to(device)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=device)
    if device != "cpu":  # its libraries load at the first call
        detector(pixel_values=torch.zeros(8 * WINDOW, 3, 240, 320, device=device))
        backbone(pixel_values=torch.zeros(8 * WINDOW, 3, 224, 224, device=device))
    began, count = time.perf_counter(), 0
    for video in videos:
        with av.open(video) as container:
            frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        count += len(frames)
        for batch in torch.from_numpy(frames).split(WINDOW if device == "cpu" else 8 * WINDOW):
            pixels = ((batch.to(device) / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()
            detector(pixel_values=pixels).logits.cpu()
            if whole := len(pixels) // WINDOW * WINDOW:
                square = torch.nn.functional.interpolate(pixels[:whole], (224, 224), mode="bilinear")
                backbone(pixel_values=square).last_hidden_state.cpu()
    print(count, time.perf_counter() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
