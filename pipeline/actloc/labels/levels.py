"""The levels of supervision: each turns a label table into a poorer one."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from actloc import boxes
from actloc.errors import UserError
from actloc.labels import instances
from actloc.labels.columns import BOX, INSTANCE, POINT, TEXT
from actloc.labels.compact import stack, subset
from actloc.labels.dense import on_every_frame, with_implied_bounds
from actloc.labels.holdout import draw
from actloc.labels.names import levels_in, strong_share
from actloc.labels.table import complete
from actloc.video.timeline import Timeline

# A few lapses in an annotation do not cost it a level: those instances keep the less that they have.
ENOUGH = 0.9
NEEDS = {
    "shot_level": ["a time"],
    "temporal_point": ["a moment or exact bounds"],
    "one_box": ["a box"],
    "temporal": ["exact bounds"],
    "temporal_1box": ["exact bounds", "a box"],
    "temporal_3box": ["exact bounds", "a box"],
    "spatial_points": ["a box or point on every frame"],
    "full": ["a box on every frame"],
}
BOUNDS = ["start_frame", "end_frame", "bounds"]
UNCOUNTED = ("video_level", "shot_level")  # they hide how many instances there were


def refusals(table: pd.DataFrame) -> dict[str, str]:
    """Why, for each plain level that the training rows cannot supply. They need not be aligned."""
    return _refusals(_holdings(table, table.split != "test"))


def check_supplied(rows: pd.DataFrame, level: str) -> list[str]:
    """Refuses a level that the rows cannot supply. Returns the few instances that lack what it needs."""
    has, levels = _holdings(rows), levels_in(level)
    refused = _refusals(has)
    for plain in levels:
        if plain in refused:
            raise UserError(f"These labels cannot supply the level '{plain}': {refused[plain]}.")
    needs = [need for plain in levels for need in NEEDS.get(plain, [])]
    return instances.names(has[~has[needs].all(axis=1)])


def reduce(rows: pd.DataFrame, level: str, timelines: Mapping[str, Timeline], seed: int) -> pd.DataFrame:
    """What an annotator working at this level would have written, given the aligned training rows.

    An instance that has less keeps what it has: `check_supplied` says whether too many do.
    """
    levels, empty = levels_in(level), rows.label == ""
    classes = rows.loc[~empty, ["video", "label"]].drop_duplicates().astype("str")
    strong = rows.video.isin(_strong_videos(classes, strong_share(level), seed) if len(levels) > 1 else [])

    def parts() -> Iterator[pd.DataFrame]:
        yield rows.loc[empty, ["video", "label"]].drop_duplicates()
        for name, share in zip(levels, (~strong, strong), strict=False):
            if (share := share & ~empty).any():
                batches = instances.in_batches(rows, share)
                reduced = (_reduce(batch, name, timelines, seed) for batch in batches)
                yield from [_merged(pd.concat(reduced))] if name in UNCOUNTED else reduced

    table = complete(stack(parts(), TEXT))
    order = np.lexsort([table.frame, *(table[name].cat.codes for name in reversed(INSTANCE))])
    return subset(table, order).reset_index(drop=True)


def _holdings(table: pd.DataFrame, wanted: pd.Series | bool = True) -> pd.DataFrame:
    """For each instance that is not ambiguous, which of the things in NEEDS it has."""
    return pd.concat(map(_held, instances.in_batches(table, wanted & (table.label != ""))), ignore_index=True)


def _held(table: pd.DataFrame) -> pd.DataFrame:
    owners, facts = instances.gather(table)
    moments = (table.time.notna() | table.frame.notna()).groupby(owners).any()
    box_count = table.x1.notna().groupby(owners).sum()
    bounded = facts.start.notna() | facts.start_frame.notna()
    dense = on_every_frame(table, owners, facts, table.x1.notna() | table.x.notna())
    exact = (bounded & ~facts.within) | dense
    has = {
        "a time": bounded | moments,
        "a moment or exact bounds": exact | moments,
        "exact bounds": exact,
        "a box": box_count > 0,
        "a box or point on every frame": dense,
        "a box on every frame": on_every_frame(table, owners, facts, table.x1.notna()),
    }
    return facts[INSTANCE].assign(**has)[~facts.ignore]


def _refusals(has: pd.DataFrame) -> dict[str, str]:
    reasons = {}
    for level, needs in NEEDS.items():
        supplied = has[needs].all(axis=1)
        if supplied.mean() < ENOUGH:
            count = f"only {supplied.sum()}" if supplied.any() else "none"
            reasons[level] = (
                f"it needs {' and '.join(needs)} for each instance, which {count} of the {len(has)} "
                "training instances have"
            )
    return reasons


def _strong_videos(videos: pd.DataFrame, share: float, seed: int) -> list[str]:
    """The start of one queue of all videos, in which the classes take turns in proportion to their sizes."""
    videos = videos.assign(size=videos.groupby("label").video.transform("size"))
    videos = videos.sort_values(["size", "label"]).drop_duplicates("video")  # each under its rarest class
    videos["draw"] = [draw(seed, "mix", video) for video in videos.video]
    by_class = videos.groupby("label").draw
    videos["turn"] = (by_class.rank() - 1) / by_class.transform("size")
    return list(videos.sort_values(["turn", "draw"]).video[: math.ceil(round(share * len(videos), 9))])


def _reduce(rows: pd.DataFrame, level: str, timelines: Mapping[str, Timeline], seed: int) -> pd.DataFrame:
    if level == "as_labelled":
        return rows.drop(columns=["split", "group", "score"])
    owners, facts = instances.gather(rows)
    if level == "video_level":
        return facts[["video", "label", "ignore"]]
    marks = rows.set_axis(owners).dropna(subset="frame").rename_axis("owner").sort_values(["owner", "frame"])
    facts = with_implied_bounds(rows, owners, facts)
    if level == "shot_level":
        return _shots(facts, marks, timelines)

    # From here on, rows are indexed by the number of their instance.
    exact = facts.start_frame.notna() & ~facts.within
    luck = np.array([[draw(seed, turn, *name) for turn in range(3)] for name in facts[INSTANCE].to_numpy()])
    anywhere = facts.start_frame + np.floor(luck[:, 0] * (facts.end_frame - facts.start_frame + 1))
    moment = anywhere.where(exact).fillna(marks.frame[_picked(marks, luck[:, 0])])
    boxed = marks.loc[marks.x1.notna(), ["frame", *BOX]]

    if level in ("temporal_point", "temporal"):
        kept = boxed[:0]
    elif level in ("one_box", "temporal_1box"):
        kept = boxed[_nearest(boxed, moment)]
    elif level == "temporal_3box":
        chosen = _nearest(boxed, moment)
        for turn in (1, 2):
            chosen[~chosen] = _picked(boxed[~chosen], luck[:, turn])
        kept = boxed[chosen]
    else:
        kept = marks.loc[marks.x1.notna() | marks.x.notna(), ["frame", *BOX, *POINT]]
        if level == "spatial_points":
            centres = boxes.centres(kept[BOX].to_numpy())
            kept[POINT] = np.where(np.isnan(centres), kept[POINT], centres)
            kept = kept.drop(columns=BOX)

    # An instance keeps its moment where it has neither bounds nor a box to show for this level.
    shows_bounds = exact & (level not in ("temporal_point", "one_box"))
    lone = moment[~shows_bounds & ~facts.index.isin(kept.index)].dropna().to_frame("frame")
    bounds = facts.loc[shows_bounds | moment.isna(), BOUNDS]
    return facts[[*INSTANCE, "ignore"]].join(bounds).join(pd.concat([kept, lone]))


def _picked(rows: pd.DataFrame, luck: np.ndarray) -> np.ndarray:
    """One row of each instance, by that instance's number in [0, 1)."""
    frames = rows.groupby(level=0).frame
    return np.asarray(frames.cumcount().to_numpy() == np.floor(luck[rows.index] * frames.transform("size")))


def _nearest(rows: pd.DataFrame, moment: pd.Series) -> np.ndarray:
    """The row of each instance that is nearest to its moment; of two, the earlier."""
    distance = (rows.frame - moment.to_numpy()[rows.index]).abs()
    return np.array(distance.groupby(level=0).rank(method="first") == 1)


def _merged(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for all that say the same."""
    return rows.groupby(list(rows.columns.drop("ignore")), dropna=False, as_index=False).ignore.all()


def _shots(facts: pd.DataFrame, marks: pd.DataFrame, timelines: Mapping[str, Timeline]) -> pd.DataFrame:
    moments = marks.groupby(level=0).frame
    vague = facts.within & ~facts.index.isin(marks.index)
    known = facts[["start_frame", "end_frame"]].mask(facts.within & ~vague, axis=0)
    facts = facts.assign(
        start_frame=known.start_frame.fillna(moments.min()),
        end_frame=known.end_frame.fillna(moments.max()),
        vague=vague,
    )
    rows, shots_of = [], lru_cache(1)(lambda video: timelines[video].shots)  # the facts go video by video
    for fact in facts.itertuples():
        if np.isnan(fact.start_frame):
            rows.append((fact.video, fact.label, np.nan, np.nan, "exact", fact.ignore))
            continue
        shots = shots_of(fact.video)
        shots = shots[(shots[:, 1] >= fact.start_frame) & (shots[:, 0] <= fact.end_frame)]
        if fact.vague:  # it is in one of these shots, but nobody said which
            shots = np.array([[shots.min(), shots.max()]])
        rows += [(fact.video, fact.label, first, last, "within", fact.ignore) for first, last in shots]
    return pd.DataFrame(rows, columns=["video", "label", *BOUNDS, "ignore"])
