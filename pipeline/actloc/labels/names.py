"""The names of the levels of supervision. Standard library only, to start quickly."""

import re

from actloc.errors import UserError, did_you_mean

LEVELS = (
    "video_level",
    "shot_level",
    "temporal_point",
    "one_box",
    "temporal",
    "temporal_1box",
    "temporal_3box",
    "spatial_points",
    "full",
    "as_labelled",
)
MIX = re.compile(r"mix-([^-]+)-([^-]+)-(\d+(?:\.\d+)?)")


def check_level(name: str) -> None:
    mix = MIX.fullmatch(name)
    if name.startswith("mix") and (not mix or float(mix[3]) > 100):
        raise UserError(
            f"Unknown level '{name}'. A mix is named mix-WEAK-STRONG-PERCENT, with a percentage from 0 to "
            "100, as in mix-video_level-temporal_3box-5."
        )
    for level in mix.groups()[:2] if mix else [name]:
        if level not in LEVELS:
            raise UserError(
                f"Unknown level '{level}'.{did_you_mean(level, LEVELS)} "
                f"The levels are {', '.join(LEVELS)} and mix-WEAK-STRONG-PERCENT."
            )


def levels_in(name: str) -> list[str]:
    """The plain level of this name, or the weak and the strong one of a mix."""
    check_level(name)
    mix = MIX.fullmatch(name)
    return [mix[1], mix[2]] if mix else [name]


def strong_share(mix: str) -> float:
    """The share of the videos to which a mix gives its strong level."""
    return float(mix.rpartition("-")[2]) / 100
