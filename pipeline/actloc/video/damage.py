"""Telling that a stretch of a video file is lost. FFmpeg passes over most of that without a word."""

from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from actloc.video.frames import open_video
from actloc.video.probe import declared_duration

# Whole files too fall short of what they declare, but by less than this.
SLACK_SECONDS, SLACK_SHARE, SLACK_FRAMES = 1.0, 0.1, 3
PADDING = 4096  # bytes outside any packet that whole files have too
FRAMING = 64  # and for each packet: silence takes more room around its packets than in them
# Formats that may declare their length only for picture and sound together.
ONE_LENGTH = ("matroska,webm", "flv", "asf")
NO_LENGTH = ("mpegts", "mpeg")  # FFmpeg guesses theirs


@dataclass(frozen=True)
class Packets:
    """Those of all streams, in the order of the file."""

    offsets: np.ndarray  # bytes
    sizes: np.ndarray
    times: np.ndarray  # seconds; NaN but for the picture's
    end: float  # seconds
    cut_short: bool  # one reaches past the end of the file

    @property
    def last_byte(self) -> float:
        return float((self.offsets + self.sizes).max())


def slack(duration: float, rate: float) -> float:
    """Seconds that can be missing without the video counting as damaged."""
    return max(min(SLACK_SECONDS, SLACK_SHARE * duration), SLACK_FRAMES / rate)


def losses(path: Path, times: np.ndarray, first: float, reached: float, rate: float) -> list[str]:
    """In words. `times` are the decoded frames', less the `first`'s stamp. The last goes at `reached`."""
    with open_video(path) as stream:
        container: Any = stream.container
        name, size, declared = container.format.name, container.size, declared_duration(stream)
        fragmented = name.startswith("mov") and not stream.frames
        unmeasured = name in NO_LENGTH or fragmented
        shared = name in ONE_LENGTH and (declared <= 0 or name == "asf")
        late = first - float((stream.start_time or 0) * (stream.time_base or 0))
        # AVI fills a pause with empty frames, and counts its way through a hole, so that it ends early.
        paused = name != "avi" and np.diff(times).max(initial=0) > slack(reached, rate)
        packets = _packets(stream) if unmeasured or shared or paused else None
        if packets and shared:
            reached, declared = packets.end, (container.duration or 0) / av.time_base
            # FLV counts the time that its last frame is held, which no packet tells. Its size does.
            filled = size - packets.last_byte <= FRAMING and not packets.cut_short
            if filled and container.metadata.get("filesize") == str(size):
                declared = reached
    found = _holes(packets, slack(reached, rate)) if packets and paused else []
    if packets and unmeasured:
        unread = size - packets.last_byte
        if unread > max(SLACK_SHARE * size, PADDING) or (fragmented and packets.cut_short):
            found.append(f"it breaks off at {times[-1]:.1f} s")
    elif (missing := declared - reached) > slack(declared, rate):
        found.append(
            f"its first {late:.1f} s cannot be decoded"
            if late > missing / 2 and not shared
            else f"it ends at {times[-1]:.1f} s of the {declared:.1f} s that it declares"
        )
    return found


def _holes(packets: Packets, least: float) -> list[str]:
    """A recording may pause. In a hole, most of the bytes that lie between two frames are no packet's."""
    own = np.flatnonzero(~np.isnan(packets.times))
    own = own[np.diff(packets.offsets[own], prepend=-1) > 0]  # small frames share a block, and its offset
    times = np.maximum.accumulate(packets.times[own])
    read = np.diff((np.cumsum(packets.sizes) - packets.sizes)[own])
    unread = np.diff(packets.offsets[own]) - read - FRAMING * np.diff(own)
    holes = np.flatnonzero((np.diff(times) > least) & (unread > np.maximum(read, PADDING)))
    if not len(holes):
        return []
    return [
        f"{np.diff(times)[holes].sum():.1f} s of it are lost, the first at {times[holes[0]] - times[0]:.1f} s"
    ]


def _packets(stream: av.VideoStream) -> Packets:
    container: Any = stream.container
    rows, offset, end, cut_short = array("d"), 0, 0.0, False
    for packet in container.demux():
        if packet.size:
            offset = offset if packet.pos is None else packet.pos
            time = np.nan if packet.pts is None else float(packet.pts * packet.time_base)
            rows.extend([offset, packet.size, time if packet.stream_index == stream.index else np.nan])
            end = max(end, time + float((packet.duration or 0) * packet.time_base))
            cut_short |= packet.is_corrupt
    table = np.reshape(rows, (-1, 3))
    offsets, sizes, times = table[np.argsort(table[:, 0], kind="stable")].T
    return Packets(offsets, sizes, times, end, cut_short)
