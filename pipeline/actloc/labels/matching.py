"""Which file each video of the annotations is."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from heapq import nlargest
from pathlib import Path

from actloc.errors import UserError, did_you_mean, name_some
from actloc.video.catalog import candidates, resolve, without_extension

SHORTLIST = 20


def meanings(names: Collection[str], ids: Collection[str]) -> dict[str, list[str]]:
    """The ids that each name could mean. A spreadsheet saves a typed 007 as 7, which still finds 007.mp4."""
    found = candidates(names, ids)
    named = {id_ for meant in found.values() for id_ in meant}
    padded = defaultdict(list)
    for id_ in ids:
        if (base := id_.rpartition("/")[2]).isdecimal() and id_ not in named:
            padded[base.lstrip("0") or "0"].append(id_)
    return {name: meant or padded.get(name, []) for name, meant in found.items()}


def nearest(name: str, ids: Collection[str]) -> str:
    """A sentence naming the id that is most like a name, which may be a file name or a base name."""
    stem = without_extension(name).replace("\\", "/")
    # Like is compared with like: as many of an id's folders as the name has.
    id_of = {"/".join(id_.split("/")[-1 - stem.count("/") :]): id_ for id_ in ids}
    pieces = _pieces(stem)
    likely = nlargest(SHORTLIST, id_of, key=lambda end: len(pieces & _pieces(end)) / (len(stem) + len(end)))
    return did_you_mean(stem, likely)


@lru_cache(maxsize=50_000)  # each absent video is compared with the same ids
def _pieces(text: str) -> set[str]:
    """Its runs of three letters: far quicker to compare than whole names."""
    padded = f"  {text.casefold()}  "
    return {padded[i : i + 3] for i in range(len(padded) - 2)}


def listed(subset: Path, annotated: list[str], found: Collection[str], annotations: Path) -> list[str]:
    """The annotations' names for the videos that a subset file lists."""
    try:
        lines = [line.strip() for line in subset.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise UserError(f"{subset}: cannot be read as a list of videos: {error}") from error
    if not lines:
        raise UserError(f"{subset}: lists no video.")
    # Both files may spell a video in their own way, so they meet at its id where it has one.
    id_of = {name: ids[0] for name, ids in candidates([*annotated, *lines], found).items() if len(ids) == 1}
    known = {id_of.get(name, name) for name in annotated}
    meant = resolve([id_of.get(line, line) for line in lines], known, subset)
    if unknown := [line for line in lines if id_of.get(line, line) not in meant]:
        hint = did_you_mean(unknown[0], annotated)
        raise UserError(f"{subset}: lists videos that {annotations} does not: {name_some(unknown)}.{hint}")
    chosen = set(meant.values())
    return [name for name in annotated if id_of.get(name, name) in chosen]
