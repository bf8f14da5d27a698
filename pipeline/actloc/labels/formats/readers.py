"""Reading annotations in any format but the label table's."""

from collections.abc import Callable, Mapping
from pathlib import Path

from actloc.errors import UserError
from actloc.labels.formats import act, boris, cvat, daly, hdd, label_studio, split_lists, ucf101_24
from actloc.labels.formats.annotations import Annotations
from actloc.labels.formats.collection import Collection
from actloc.labels.formats.faults import cause_of
from actloc.labels.formats.recognise import TOOLS, by_format
from actloc.labels.limits import TooLarge

BENCHMARKS: dict[str, Callable[[Path, int], Annotations]] = {
    "ucf101_24": ucf101_24.read,
    "act": act.read,
    "daly": daly.read,
    "hmdb51": split_lists.read_hmdb51,
    "ucf101": split_lists.read_ucf101,
    "hdd": hdd.read,
}
EXPORTS: dict[str, Callable[[Collection], None]] = {
    "cvat": cvat.read,
    "label_studio": label_studio.read,
    "boris": boris.read,
}


def read(format: str, path: Path, split: int, videos: Mapping[str, Path]) -> Annotations:
    """`videos` are the files by id, for what an export leaves unsaid about them."""
    found = _benchmark(format, path, split) if format in BENCHMARKS else _exports(format, path, videos)
    if found.rows.empty:
        left_out = "".join(f" There are {cause} ({len(names)})." for cause, names in found.notes.items())
        raise UserError(f"{path}: holds no labels.{left_out}")
    return found


def _benchmark(format: str, path: Path, split: int) -> Annotations:
    try:
        return BENCHMARKS[format](path, split)
    except TooLarge as error:
        raise UserError(f"{path}: {error}.") from error
    except UserError:
        raise
    except Exception as error:
        cause = cause_of(error).removeprefix("cannot be read: ")
        raise UserError(f"{path}: cannot be read in the format '{format}': {cause}") from error


def _exports(format: str, path: Path, videos: Mapping[str, Path]) -> Annotations:
    kinds = by_format(path) if path.is_dir() else {format: [path]}
    collection = Collection(kinds.pop(format, []), videos)
    for other in sorted(file for others in kinds.values() for file in others):
        collection.note(f"files that are not exports of {TOOLS[format]}", str(other.relative_to(path)))
    EXPORTS[format](collection)
    return collection.annotations()
