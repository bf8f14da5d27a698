"""Whether labels fit their videos, as far as can be told without decoding them."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from actloc.errors import UserError, name_some
from actloc.labels.columns import BOX, FRAMES, INSTANCE, POINT, SECONDS
from actloc.labels.mistakes import Mistakes
from actloc.video.limits import MOST_PIXELS
from actloc.video.probe import Probe, probe

# How far past a video's end a label is still clipped. Decoders disagree about the last frames (J-HMDB has
# labels up to 0.23 s past them), and people round times up to whole seconds.
FRAMES_OVERRUN = 0.3  # seconds
TIMES_OVERRUN = 1.0  # seconds
# Frame numbers this close are taken to differ only by rounding.
SPARE_FRAMES = 3
LARGEST_FRACTION = 1.5  # a box may leave the picture
THREADS = 8


def spare_frames(rate: float) -> float:
    return max(FRAMES_OVERRUN * rate, SPARE_FRAMES)


def probe_all(paths: Mapping[str, Path], mistakes: Mistakes) -> dict[str, Probe]:
    """Of the videos that can be read."""
    with ThreadPoolExecutor(THREADS) as pool:
        attempts = {video: pool.submit(probe, path) for video, path in paths.items()}
    probes = {}
    for video, attempt in attempts.items():
        try:
            probes[video] = attempt.result()
        except UserError as error:
            mistakes.add_elsewhere(str(error))
    return probes


def latest_times(videos: pd.Series, probes: Mapping[str, Probe]) -> pd.Series:
    """For each row, the time from which on it would be an error. NaN without a probe."""
    return videos.map({video: found.duration + TIMES_OVERRUN for video, found in probes.items()}).astype(
        float
    )


def check_lengths(table: pd.DataFrame, probes: Mapping[str, Probe], mistakes: Mistakes) -> None:
    seconds = _highest(table, SECONDS)
    latest = seconds.groupby(table.video).max()
    mistakes.add_each(
        table.video[seconds >= latest_times(table.video, probes)],
        lambda video: (
            f"{latest[video]:.10g} s is beyond the end of video '{video}', which lasts "
            f"{probes[video].duration:.1f} s. {_other_units(latest[video], probes[video])}"
        ),
    )
    frames = _highest(table, FRAMES)
    highest = frames.groupby(table.video).max()
    # Some formats count the gaps in the timestamps as frames.
    counts = {video: max(found.frames, round(found.duration * found.rate)) for video, found in probes.items()}
    limits = {video: count - 1 + spare_frames(probes[video].rate) for video, count in counts.items()}
    mistakes.add_each(
        table.video[frames > table.video.map(limits).astype(float)],
        lambda video: (
            f"frame {highest[video]:.0f} is beyond the end of video '{video}', which has "
            f"{counts[video]} frames. Were they counted at its {probes[video].rate:.4g} frames/s?"
        ),
    )


def _highest(table: pd.DataFrame, names: list[str]) -> pd.Series:
    return reduce(np.fmax, (table[name] for name in names))


def _other_units(seconds: float, video: Probe) -> str:
    end, guesses = video.duration + TIMES_OVERRUN, []
    if seconds % 1 == 0 and seconds / video.rate < end and seconds > 2 * end:
        guesses.append("frame numbers (then name the columns start_frame, end_frame and frame)")
    if seconds % 60 == 0 and seconds / 60 < end:
        guesses.append("m:ss that a spreadsheet took for h:mm")
    if seconds > 2 * end:
        guesses.insert(0, "milliseconds")
    return f"Are the times {', or '.join(guesses)}?" if guesses else "Is this the file that was labelled?"


def check_sizes(sizes: Mapping[str, tuple[float, float]], mistakes: Mistakes) -> None:
    if wrong := [
        f"{video} ({width:g}x{height:g})"
        for video, (width, height) in sizes.items()
        if not (width > 0 and 0 < width * height <= MOST_PIXELS)
    ]:
        mistakes.add(
            f"gives pictures of no pixels, or over the limit of {MOST_PIXELS:,}: {name_some(wrong)}."
        )


def check_pixels(table: pd.DataFrame, mistakes: Mistakes) -> None:
    """No subject stays within the picture's first pixel."""
    for what, names, largest in (("boxes", BOX, LARGEST_FRACTION), ("points", POINT, 1)):
        tiny = (table[names] <= largest).all(axis=1)
        if tiny.any():
            owners = [table[name] for name in INSTANCE]
            throughout = (tiny | table[names[0]].isna()).groupby(owners).transform("all")
            wrong = tiny & throughout
            # Whole numbers beside proper boxes are what is left of one that was clipped to the picture.
            if np.any(table.loc[wrong, names] % 1) or (what == "boxes" and wrong.sum() == table.x1.count()):
                cause = f"the {what} look like fractions of the picture. Give them in pixels."
                mistakes.add(cause, table.index[wrong])
