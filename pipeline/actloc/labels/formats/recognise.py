"""Telling the format of annotations from their content."""

import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path

from actloc.errors import UserError
from actloc.labels.formats import boris_tables, cvat
from actloc.labels.formats.contents import HEAD, sheets
from actloc.labels.formats.faults import explained
from actloc.labels.formats.pickles import load_pickle
from actloc.labels.formats.sources import LISTS, exports
from actloc.labels.limits import TooLarge, check_file, open_bytes

TOOLS = {"cvat": "CVAT", "label_studio": "Label Studio", "boris": "BORIS"}
HEADER_WITHIN = 200  # rows
JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
XML = re.compile(r"\s*<(\?xml|!|html|annotations|View)")
BORIS_KEYS = re.compile(rb'"(behaviors_conf|project_format_version)"\s*:')
LABEL_STUDIO_KEYS = re.compile(rb'"(result|sequence|timelinelabels|annotation_id|total_annotations)"\s*:')


def recognise(path: Path) -> str:
    """The `format` of a file, or of a folder of one tool's exports. Text of no other kind is a `table`."""
    if not path.is_dir():
        with explained(path):
            return _of_file(path)
    for format, pattern in LISTS.items():
        if any(path.glob(pattern)):
            return format
    found = {format: files for format, files in by_format(path).items() if format in TOOLS}
    if not found:
        raise UserError(f"{path}: is a folder, but holds no export of CVAT, Label Studio or BORIS.")
    if len(found) > 1:
        kinds = " and ".join(f"{TOOLS[format]} ({files[0].name})" for format, files in found.items())
        raise UserError(f"{path}: holds exports of {kinds}. Keep those of one tool in a folder.")
    return next(iter(found))


def by_format(folder: Path) -> dict[str, list[Path]]:
    """A folder's files by format, with those of none under the empty name."""
    found = defaultdict(list)
    for file in exports(folder):
        format = ""
        try:
            format = recognise(file)
        except UserError as error:
            if isinstance(error.__cause__, TooLarge):  # it may well hold labels
                raise
        found[format].append(file)
    return found


def _of_file(path: Path) -> str:
    with open_bytes(path) as file:
        head = file.read(HEAD)
        text = head.decode("utf-8-sig", errors="replace")
        if JSON.match(text):
            check_file(path, "JSON")
            return _of_json(head + file.read())
    if re.match(rb"MATLAB [\d.]+ MAT-file", head):
        return "ucf101_24"
    if head.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        return _of_pickle(path)
    if XML.match(text):
        if "<annotations" not in text:
            raise UserError("is XML or HTML, but not an export of CVAT")
        return "cvat"
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            if cvat.members(archive):
                return "cvat"
            if "xl/workbook.xml" not in archive.namelist():
                raise UserError("is neither an .xlsx workbook nor an archive with CVAT's annotations.xml")
    elif re.search(r'""(sequence|ranges)"":', text):
        raise UserError("is Label Studio's CSV, which is not read. Export as JSON")
    elif "behavior" not in text.casefold():
        return "table"
    with suppress(UnicodeError):  # for the table's reader to explain
        for _, rows in sheets(path):
            if any(map(boris_tables.is_header, islice(rows, HEADER_WITHIN))):
                return "boris"
    return "table"


def _of_json(content: bytes) -> str:
    if BORIS_KEYS.search(content):
        return "boris"
    if LABEL_STUDIO_KEYS.search(content):
        return "label_studio"
    raise UserError("is JSON, but neither a BORIS project nor a Label Studio export with annotations")


def _of_pickle(path: Path) -> str:
    data = load_pickle(path)
    if isinstance(data, dict):
        if "gttubes" in data:
            return "act"
        if "annot" in data:
            return "daly"
        first = next(iter(data.values()), None)
        if isinstance(first, dict) and "annotations" in first:
            return "ucf101_24"
    raise UserError("is a pickle, but not that of UCF101-24, DALY or the ACT detector")
