"""What a label table must not say."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from actloc.labels.columns import BOX, FRAMES, INSTANCE, NUMBERS, POINT, SECONDS, TOGETHER
from actloc.labels.instances import in_batches
from actloc.labels.limits import MOST_CLASSES
from actloc.labels.mistakes import Mistakes
from actloc.video.limits import MOST_FRAMES

Finding = tuple[pd.Series, str]  # which rows are wrong, and why


def check(table: pd.DataFrame, mistakes: Mistakes) -> None:
    """Add all that is wrong in a complete table, whose index holds the file's row numbers."""
    check_classes(table.label, mistakes)
    for wrong, cause in _within_rows(mistakes.unspoilt(table)):
        if wrong.any():
            mistakes.add(f"{cause}.", wrong.index[wrong], spoils=True)
    table, wrong_videos = mistakes.unspoilt(table), defaultdict(list)
    for rows, cause in _between_rows(table):
        wrong_videos[cause].append(table.video.loc[rows])
    for cause, videos in wrong_videos.items():
        mistakes.add_each(pd.concat(videos).sort_index(), f"{cause}.".format)


def check_classes(labels: pd.Series, mistakes: Mistakes) -> None:
    if (count := len(set(labels.unique()) - {""})) > MOST_CLASSES:
        mistakes.add(
            f"has {count:,} classes, and the limit is {MOST_CLASSES:,}. Do the labels hold remarks or ids?"
        )


def _within_rows(table: pd.DataFrame) -> Iterator[Finding]:
    given = pd.DataFrame({name: table[name].notna() for name in NUMBERS}, copy=False)
    used = [name for name in NUMBERS if given[name].any()]
    yield table.video.isin([""]), "the video is not named"
    for name in used:
        yield np.isinf(table[name]), f"{name} is not a finite number"
        if name in SECONDS + FRAMES:
            yield table[name] < 0, f"{name} is negative"
        if name in FRAMES:
            yield table[name] > np.floor(table[name]), f"{name} is not a whole number"
            yield table[name] > MOST_FRAMES, f"{name} is over the limit of {MOST_FRAMES:,} frames"
    for together in TOGETHER:
        partial = given[together].any(axis=1) & ~given[together].all(axis=1)
        yield partial, f"give all of {', '.join(together)} or none of them"
    for low, high in (("start", "end"), ("start_frame", "end_frame")):
        yield table[high] < table[low], f"{high} is before {low}"
    for low, high in (("x1", "x2"), ("y1", "y2")):
        yield table[high] < table[low], f"{high} is less than {low}: a box is two corners, not a size"
    yield (given.x1 | given.x) & ~(given.time | given.frame), "a box or point needs a time or frame"
    yield given.x1 & given.x, "give a box or a point, not both"
    yield table.bounds.isin(["within"]) & ~(given.start | given.start_frame), "'within' needs a start and end"
    yield (
        table.label.isin([""]) & given[SECONDS + FRAMES].any(axis=1),
        "has times but no label. An empty label says that the whole video shows none of the actions",
    )


def _between_rows(table: pd.DataFrame) -> Iterator[tuple[pd.Index, str]]:
    # Rows that are alike in all that is checked of a video are checked once.
    alike = table.groupby(["video", "label", "split", "group"], sort=False)
    kinds = alike.ngroup().to_numpy()
    for wrong, cause in _within_videos(alike.size().index.to_frame(index=False)):
        if wrong.any():
            yield table.index[wrong.to_numpy()[kinds]], cause
    del alike, kinds
    for batch in in_batches(table):
        yield from ((wrong.index[wrong], cause) for wrong, cause in _within_instances(batch) if wrong.any())


def _within_videos(table: pd.DataFrame) -> Iterator[Finding]:
    video, split, group = pd.factorize(table.video)[0], _codes(table.split), _codes(table.group)
    yield _differs(table.label.isin([""]), video), "video '{}' has both an action and an empty label"
    yield _differs(split, video), "video '{}' is in both train and test"
    yield _differs(group, video), "video '{}' is in two groups"
    if split.notna().any():
        split, group = (values.groupby(video).transform("first") for values in (split, group))
        yield split.isna(), "video '{}' has no split, while others have one"
        yield _differs(split, group.to_numpy()), "the group of video '{}' is in both train and test"


def _within_instances(table: pd.DataFrame) -> Iterator[Finding]:
    instance = table.groupby(INSTANCE, sort=False).ngroup().to_numpy()
    kind = table.bounds.isin(["within"]).astype(float).where(table.start.notna() | table.start_frame.notna())
    for name in ("start", "end", "start_frame", "end_frame", "bounds", "score"):
        values = kind if name == "bounds" else table[name]
        yield _differs(values, instance), f"one instance in video '{{}}' has two values for {name}"
    for start, end, moment in (SECONDS, FRAMES):
        if table[moment].isna().all():
            continue
        if table[start].notna().any():
            bounds = table[[start, end]].groupby(instance).transform("first")
            outside = (table[moment] < bounds[start]) | (table[moment] > bounds[end])
            yield outside, f"{moment} is outside the instance's {start} and {end}"
        place = pd.DataFrame({"instance": instance, "moment": table[moment]}).dropna()
        repeated = place[place.duplicated(keep=False)]
        if repeated.empty:
            continue
        same_moment = repeated.groupby(["instance", "moment"]).ngroup().to_numpy()
        twice = [_differs(table.loc[repeated.index, name], same_moment) for name in BOX + POINT]
        yield (
            pd.concat(twice, axis=1).any(axis=1),
            f"one instance in video '{{}}' is in two places at one {moment}",
        )


def _codes(texts: pd.Series) -> pd.Series:
    """A number for each distinct text, and NaN for the empty one."""
    filled = texts[~texts.isin([""])]
    return pd.Series(pd.factorize(filled)[0], filled.index, float).reindex(texts.index)


def _differs(values: pd.Series, owners: np.ndarray) -> pd.Series:
    """The rows that give a value other than their owner's first."""
    if values.isna().all():
        return values.notna()
    first = values.groupby(owners).transform("first")
    return values.notna() & first.notna() & (values != first)
