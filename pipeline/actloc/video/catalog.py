"""Which videos a folder holds, and which of them a label means. Standard library only, to start quickly."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from actloc.errors import UserError
from actloc.video import images

EXTENSIONS = frozenset(
    "3gp asf avi dv flv gif h264 m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv y4m".split()  # noqa: SIM905
)

MOST_VIDEOS = 500_000  # planning a run holds all their names, and takes minutes at this count


def find_videos(folder: Path) -> dict[str, Path]:
    """The videos under a folder by id: the path without its extension, or with it where two would clash.

    A folder of numbered images is a video too, if it holds no other.
    """
    try:
        files = sorted(_videos_in(str(folder), "", frozenset()))
    except OSError as error:
        raise UserError(f"{error.filename}: cannot list the videos: {error.strerror}") from error
    ids = [without_extension(file).strip() for file in files]
    uses = Counter(ids)
    return {id_ if uses[id_] == 1 else file: folder / file for id_, file in zip(ids, files, strict=True)}


def check_count(count: int, source: Path | str) -> None:
    if count > MOST_VIDEOS:
        raise UserError(f"{source}: has more than {MOST_VIDEOS:,} videos, which is the limit. Split them up.")


def _videos_in(folder: str, prefix: str, parents: frozenset[str]) -> list[str]:
    real = os.path.realpath(folder)
    if real in parents:  # a link back up the tree
        return []
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    found = [
        prefix + entry.name
        for entry in visible
        if without_extension(entry.name) != entry.name and entry.is_file()
    ]
    check_count(len(found), folder)
    stems = {without_extension(file) for file in found}
    for entry in visible:
        if entry.is_dir():
            inside = _videos_in(entry.path, f"{prefix}{entry.name}/", parents | {real})
            # The images in clip/ beside clip.mp4 are its frames, and not a second video.
            found += [video for video in inside if video not in stems]
            check_count(len(found), folder)
    if prefix and not found and images.series(entry.name for entry in visible):
        return [prefix.removesuffix("/")]
    return found


def without_extension(name: str) -> str:
    """Only a video's extension goes: `take.2` stays whole."""
    stem, _, extension = name.rpartition(".")
    return stem if stem and extension.lower() in EXTENSIONS else name


def candidates(names: Collection[str], ids: Iterable[str]) -> dict[str, list[str]]:
    """The ids that each name could mean: none if the video is absent, several if the name is ambiguous."""
    whole, by_ending = defaultdict(list), defaultdict(list)
    for id_ in ids:
        whole[_plain(id_)].append(id_)
        for spelling in {_plain(id_), without_extension(_plain(id_))}:
            for ending in _endings(spelling):
                by_ending[ending].append(id_)
    stems = {name: without_extension(_plain(name)) for name in names}
    claims = Counter(ending for stem in set(stems.values()) for ending in _endings(stem))

    def meanings(name: str) -> list[str]:
        matches = [index.get(key) for index in (whole, by_ending) for key in (_plain(name), stems[name])]
        # A name may carry folders that the id lacks, but day1/clip and day2/clip are not both `clip`.
        matches += [whole.get(ending) for ending in _endings(stems[name]) if claims[ending] == 1]
        return next(filter(None, matches), [])

    return {name: meanings(name) for name in names}


def resolve(names: Collection[str], ids: Iterable[str], source: Path | str) -> dict[str, str]:
    """The id that each name in `source` means, be it an id, a file name or a unique base name.

    Names of absent videos are left out.
    """
    found = candidates(names, ids)
    for name, meanings in found.items():
        if len(meanings) > 1:
            raise UserError(
                f"{source}: video '{name}' could be {' or '.join(sorted(meanings))}. "
                "Name one of them in full, or move the others away."
            )
    return {name: meanings[0] for name, meanings in found.items() if meanings}


def _plain(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows writes backslashes.
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _endings(name: str) -> list[str]:
    """a/b/c, b/c and c."""
    parts = name.split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]
