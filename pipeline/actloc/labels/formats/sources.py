"""The files that `annotations` stands for. It imports little, to start quickly."""

from pathlib import Path

from actloc.files import unbarred

SUFFIXES = (".xml", ".zip", ".json", ".json.gz", ".boris", ".boris.gz", ".csv", ".tsv", ".xlsx")
LABEL_CONFIG = "label_config.xml"  # Label Studio's labelling setup, which its exports leave out
# The benchmarks whose labels are a folder, each with the files that tell it.
LISTS = {"hmdb51": "[!.]*_test_split[0-9].txt", "ucf101": "t*list[0-9][0-9].txt", "hdd": "target/[!.]*.npy"}


def exports(path: Path) -> list[Path]:
    """The file itself, or those under a folder that a labelling tool may have written."""
    if not unbarred(path).is_dir():
        return [path]
    found = []
    for entry in sorted(path.iterdir()):  # rglob would pass over a folder that is barred
        if entry.name.startswith((".", "~$")) or entry.name == LABEL_CONFIG:
            continue
        if entry.info.is_dir(follow_symlinks=False):
            found += exports(entry)
        elif entry.name.lower().endswith(SUFFIXES) and unbarred(entry).is_file():
            found.append(entry)
    return found


def sources(path: Path) -> list[Path]:
    """Every file on which the labels depend."""
    files = exports(path)
    setups = {file.with_name(LABEL_CONFIG) for file in files if ".json" in file.name.lower()}
    files += sorted(file for pattern in LISTS.values() for file in path.glob(pattern))
    return files + sorted(setup for setup in setups if setup.is_file())
