"""Turning whatever goes wrong in reading a file into a message, and keeping messages to give them at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actloc.errors import UserError, name_some

MOST_SHOWN = 30


def cause_of(error: Exception) -> str:
    """A file of another kind, or an edited one, can fail a reader in any way at all."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, KeyError):
        return f"has no {error}"
    if isinstance(error, EOFError):
        return "is cut short"
    if isinstance(error, RecursionError):
        return "is nested too deeply to be labels"
    if isinstance(error, UnicodeError):
        return "is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'"
    return f"cannot be read: {getattr(error, 'strerror', None) or error}"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(f"{path}: {cause_of(error)}.") from error


class Faults:
    """Of many exports, each at a place that is named in words."""

    def __init__(self) -> None:
        self._places: dict[tuple[Path, str], list[str]] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self._places.values()))

    def add(self, path: Path, place: str, cause: str) -> None:
        self._places[path, cause].append(place)

    @contextmanager
    def at(self, path: Path, place: str = "") -> Iterator[None]:
        """What goes wrong inside is kept, and reading goes on after it."""
        try:
            yield
        except Exception as error:
            self.add(path, place, cause_of(error))

    def raise_any(self) -> None:
        lines = [
            f"{path}{', ' * any(places)}{name_some(dict.fromkeys(places))}: {cause}."
            for (path, cause), places in self._places.items()
        ]
        if len(lines) > MOST_SHOWN:
            lines[MOST_SHOWN:] = [f"There are {len(lines) - MOST_SHOWN} more mistakes."]
        if lines:
            raise UserError("\n".join(lines))
