"""A dataset's entry in a new config."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from actloc import config
from actloc.errors import UserError

CONFIG = Path("config.yaml")
HEADING = """\
# Written by `actloc init`. Use `actloc run` in this folder, from which paths are read.
# It follows people. For others, add `subjects: [dog]`, or `subjects: frame` for the whole picture.
"""
LONGEST_NAME = 60


def dataset_name(videos: Path) -> str:
    """The folder's name, made fit for a target. A built-in dataset's would bring its settings along."""
    folder = unicodedata.normalize("NFC", _whole(videos).name)
    name = re.sub(r"[^\w.-]+", "_", folder)[:LONGEST_NAME].lstrip(".-").rstrip(".")
    name = name if re.fullmatch(config.NAME, folder) else name.strip("_").lstrip(".-")
    taken = {known.casefold() for known in config.defaults()["datasets"]}
    return f"my_{name}" if name.casefold() in taken else name or "videos"


def location(path: Path) -> str:
    """Relative inside this folder, so that the project can be moved, and absolute outside it, likewise."""
    whole = _whole(path)
    here = [folder for folder in (whole, *whole.parents) if folder.resolve() == Path.cwd()]  # links too
    return str(whole.relative_to(here[0]) if here else whole)


def _whole(path: Path) -> Path:
    """Links keep their names, unless a .. leads back out of one."""
    plain = Path(os.path.normpath(path.absolute()))
    return plain if plain.resolve() == path.resolve() else path.resolve()


def write_config(name: str, entry: dict[str, Any]) -> None:
    text = yaml.safe_dump({"datasets": {name: entry}}, allow_unicode=True, sort_keys=False, width=10**6)
    try:
        with CONFIG.open("x", encoding="utf-8") as file:
            file.write(HEADING + text)
    except FileExistsError:
        raise UserError(
            f"{CONFIG} already exists, and is left as it is. Run this in another folder, or add this under "
            "its `datasets:`\n" + text.partition("\n")[2].rstrip()
        ) from None
    except OSError as error:
        with suppress(OSError):  # or the same command would find an empty one in its way
            CONFIG.unlink()
        raise UserError(f"{CONFIG}: cannot be written ({error.strerror})") from error
