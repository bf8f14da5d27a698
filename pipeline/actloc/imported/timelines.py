"""A list of videos that stands in for their files, when nothing has to look at pixels."""

from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from actloc.imported.table import Table
from actloc.video.catalog import without_extension
from actloc.video.limits import FASTEST, MOST_DAYS, MOST_FRAMES, MOST_PIXELS, SLOWEST
from actloc.video.timeline import Timeline

COLUMNS = ("video", "frames", "rate", "width", "height")


def listed_videos(path: Path) -> dict[str, Path]:
    return dict.fromkeys(read_list(path).index, path)


def read_list(path: Path) -> pd.DataFrame:
    """Indexed by the videos' ids."""
    table = Table(path, COLUMNS, ["cuts"])
    rows = table.rows.astype({"video": str})
    rows = rows.assign(video=rows.video.map(without_extension), cuts=rows.get("cuts", "")).astype(
        {"cuts": str}
    )
    table.forbid(
        ~rows.video.map(_is_id).astype(bool), "`video` must be a name, or a path with no .. and no / in front"
    )
    table.forbid(rows.video.duplicated(), "the video is listed twice")
    for name in ("frames", "width", "height"):
        whole = rows[name].between(1, MOST_FRAMES) & (rows[name] % 1 == 0)
        table.forbid(~whole, f"`{name}` must be a whole number from 1 to {MOST_FRAMES:,}")
    table.forbid(rows.width * rows.height > MOST_PIXELS, f"the picture has over {MOST_PIXELS:,} pixels")
    usual = rows.rate.between(SLOWEST, FASTEST)
    table.forbid(~usual, f"`rate` must be from {SLOWEST} to {FASTEST:,}")
    table.forbid(usual & (rows.frames / rows.rate > MOST_DAYS * 86_400), f"it lasts over {MOST_DAYS} days")
    inside = [
        all(cut.isdecimal() and 0 < int(cut) < frames for cut in cuts.split())
        for cuts, frames in zip(rows.cuts, rows.frames, strict=True)
    ]
    table.forbid(
        ~pd.Series(inside, rows.index, bool), "`cuts` must be frames after the first, with spaces between"
    )
    table.refuse_mistakes()
    return rows.set_index("video")


def timeline_of(row: pd.Series) -> Timeline:
    cuts = np.unique(np.array(row.cuts.split(), np.int64))
    return Timeline(
        np.arange(row.frames) / row.rate, float(row.rate), int(row.width), int(row.height), 0, cuts
    )


def _is_id(name: str) -> bool:
    """It becomes a path under results/."""
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts
