"""The one error type for a user's mistakes."""

import errno
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

ERROR_PREFIX = "actloc: error: "


class UserError(Exception):
    """Bad input. The message names the file, the row and the cause, and is shown without a traceback."""


class VideosFailed(UserError):
    """The others were done."""

    def __init__(self, failures: dict[str, str]) -> None:
        super().__init__("\n".join(sorted(failures.values())))
        self.failures = failures


@contextmanager
def disk_errors() -> Iterator[None]:
    """A disk that takes no more, or a file that is barred, is no fault of ours: it gets no traceback."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UserError(full_disk(Path(os.fsdecode(error.filename or "results")))) from error
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM, errno.EFBIG, errno.EIO):
            raise UserError(f"{error.filename or 'a file'}: {error.strerror}") from error
        raise


def full_disk(place: Path) -> str:
    """The same words for every file on one disk, so that the jobs' messages come to one."""
    whole = place.resolve()
    disk = next(folder for folder in (whole, *whole.parents) if folder.is_mount())
    return (
        f"No space left on the disk at {disk}: it is full, or you are over your quota. "
        "Make room and give the same command again. What was finished is kept."
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, to end a message with; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def name_some(names: Collection[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
