"""The one error type for a user's mistakes."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

ERROR_PREFIX = "actloc: error: "


class UserError(Exception):
    """Bad input. The message names the file, the row and the cause, and is shown without a traceback."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, to end a message with; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def name_some(names: Collection[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
