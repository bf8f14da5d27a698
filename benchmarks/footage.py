"""Does the same footage give the same events, however it is stored?

    python benchmarks/footage.py MODEL.h5 FOLDER VIDEO...

Writes each video into FOLDER in many forms, and compares their events with those of a plain copy.
"""

import sys
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import actloc
from actloc.tubes import CONFIDENT
from actloc.video.decode import decode
from actloc.video.frames import fit, read_frames

TICK = Fraction(1, 90_000)
BT2020, HLG = 9, 18  # FFmpeg's numbers
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


@dataclass(frozen=True)
class Form:
    suffix: str = ".mp4"  # none for a folder of images
    codec: str = "libx264"
    options: dict[str, str] = field(default_factory=lambda: {"crf": "14", "preset": "veryfast"})
    pixel_format: str = "yuv420p"
    pixels: int | None = None
    rate: int | None = None
    dropped: float = 0  # the share of the frames, at random
    start: float = 0  # seconds
    turned: bool = False
    hdr: bool = False


FORMS = {
    "plain": Form(),
    "recompressed": Form(options={"crf": "23"}),  # what any second encoding costs
    "rotated": Form(".mov", turned=True),
    "4K": Form(pixels=3840 * 2160, options={"crf": "23", "preset": "ultrafast", "tune": "fastdecode"}),
    "10-bit": Form(pixel_format="yuv420p10le"),
    "10-bit HDR": Form(pixel_format="yuv420p10le", hdr=True),
    "WebM": Form(".webm", "libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "6"}),
    "Matroska": Form(".mkv"),
    "10 fps": Form(rate=10),
    "60 fps": Form(rate=60),
    "variable rate": Form(dropped=0.35),
    "late start": Form(".ts", start=1000),
    "images": Form(""),
}


def rewrite(source: Path, target: Path, form: Form) -> None:
    timeline = decode(source)
    times = np.arange(0, timeline.duration, 1 / form.rate) if form.rate else timeline.times
    kept = np.random.default_rng(0).random(len(times)) >= form.dropped
    kept[[0, -1]] = True
    numbers, repeats = np.unique(timeline.frame_at(times[kept]), return_counts=True)
    size = fit(timeline.width, timeline.height, form.pixels or timeline.width * timeline.height)
    width, height = (side // 2 * 2 for side in size)
    distinct = zip(read_frames(source, (width, height), numbers), repeats, strict=True)
    images = (image for image, count in distinct for _ in range(count))
    (target.parent if form.suffix else target).mkdir(parents=True, exist_ok=True)
    if not form.suffix:
        (target / "fps.txt").write_text(str(timeline.rate))
        for number, image in enumerate(images):
            cv2.imwrite(str(target / f"{number + 1}.jpg"), image[..., ::-1])
        return
    with av.open(str(target), "w") as container:
        rate = Fraction(form.rate or timeline.rate).limit_denominator(1001)
        stream = container.add_stream(form.codec, rate, form.options | {"threads": "1"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = (height, width) if form.turned else (width, height)
        codec.pix_fmt, codec.time_base = form.pixel_format, TICK
        if form.turned:
            stream.set_display_rotation(-90)
        if form.hdr:
            codec.colorspace, codec.color_primaries, codec.color_trc = BT2020, BT2020, HLG
        for time, image in zip(times[kept], images, strict=True):
            if form.hdr:
                frame = av.VideoFrame.from_ndarray(as_hlg(image), format="rgb48le")
                frame = frame.reformat(format=form.pixel_format, dst_colorspace=BT2020)
            else:
                frame = av.VideoFrame.from_ndarray(np.rot90(image, int(form.turned)).copy(), format="rgb24")
            frame.pts, frame.time_base = round((time + form.start) / TICK), TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def as_hlg(image: np.ndarray) -> np.ndarray:
    """As a phone's HDR camera would have stored the scene, with white at three quarters of the signal."""
    light = 0.265 * (image / 255) ** 2 @ BT709_TO_BT2020.T
    bright = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-6)) + 0.55991073
    return np.rint(65535 * np.where(light <= 1 / 12, np.sqrt(3 * light), bright)).astype(np.uint16)


def compare(plain: pd.DataFrame, other: pd.DataFrame) -> dict[str, float]:
    """Each event of the plain copies, against the one tube of its class that is most like it."""
    events = plain[plain.score >= CONFIDENT]
    ours, theirs = (table[["start", "end", "score"]].to_numpy(float) for table in (events, other))
    apart = np.abs(ours[:, None] - theirs)
    alike = (events[["clip", "label"]].to_numpy()[:, None] == other[["clip", "label"]].to_numpy()).all(axis=2)
    rows, columns = linear_sum_assignment(np.where(alike, apart.sum(axis=2), 1e6))
    shifts, changes = apart[rows, columns, :2].max(axis=1), apart[rows, columns, 2]
    same = alike[rows, columns] & (theirs[columns, 2] >= CONFIDENT)
    return {
        "events": (other.score >= CONFIDENT).sum(),
        "of the plain copies'": same.sum(),
        "largest shift, s": shifts[same].max(initial=0),
        "largest change of score": changes[same].max(initial=0),
    }


def main(model: Path, folder: Path, *videos: Path) -> None:
    for video in videos:
        for name, form in FORMS.items():
            if not (target := folder / "videos" / name / f"{video.stem}{form.suffix}").exists():
                rewrite(video, target, form)
    tubes = actloc.predict(model, folder / "videos", folder / "found", min_score=0, cores=1).events
    tubes[["form", "clip"]] = tubes.video.str.split("/", expand=True)
    plain = tubes[tubes.form == "plain"]
    rows = {name: compare(plain, tubes[tubes.form == name]) for name in FORMS}
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
