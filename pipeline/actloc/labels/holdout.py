"""Choosing test videos where the labels name none."""

from collections import defaultdict

import pandas as pd

from actloc.files import digest


def draw(*key: object) -> float:
    """A number in [0, 1) that looks random and depends on nothing but the key."""
    return int(digest(key)[:13], 16) / 16**13


def held_out(table: pd.DataFrame, share: float) -> set[str]:
    """About `share` of the videos, chosen by name, so that adding videos or boxes does not reshuffle them."""
    if share == 0:
        return set()
    facts = table[["video", "label", "group", "ignore"]].drop_duplicates()
    groups = facts.groupby("video").group.max()
    unit_of = {video: ("group", group) if group else ("video", video) for video, group in groups.items()}
    units_of = defaultdict(set)
    for video, label in facts.loc[(facts.label != "") & ~facts.ignore, ["video", "label"]].to_numpy():
        units_of[label].add(unit_of[video])
    test = {unit for unit in unit_of.values() if draw(unit) < share}

    # Every class needs training videos first of all, then test videos if it can spare some.
    classes = [units for _, units in sorted(units_of.items())]
    for units in classes:
        if units <= test:
            test.remove(max(units, key=draw))
    for units in classes:
        if not units & test:
            spare = (unit for unit in sorted(units, key=draw) if all(c - test - {unit} for c in classes))
            if chosen := next(spare, None):
                test.add(chosen)
    return {video for video, unit in unit_of.items() if unit in test}
