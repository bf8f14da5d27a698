"""Reading a MATLAB file, once it is known to hold all that it claims: scipy makes room for the claim."""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actloc.labels.limits import BLOCK, TooLarge, check_bytes

HEADER = 128  # bytes
MATRIX, COMPRESSED = 14, 15  # types of element
CELL, STRUCT = 1, 2  # classes of matrix


def load_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, matlab  # slow to import

    check_bytes(path, path.stat().st_size, "MATLAB file")
    content, unpacked = path.read_bytes(), 0
    if matlab.matfile_version(path)[0] != 1 or content[HEADER - 2 : HEADER] != b"IM":
        raise ValueError("it is not as MATLAB saves with -v7")
    for kind, body in _elements(memoryview(content)[HEADER:]):
        if kind == COMPRESSED:
            inflater, whole = zlib.decompressobj(), bytearray()
            for first in range(0, len(body), BLOCK // 100):
                whole += inflater.decompress(body[first : first + BLOCK // 100])
                check_bytes(path, unpacked + len(whole), "MATLAB file")
            unpacked += len(whole)
            _, body = next(_elements(memoryview(whole)))
        _check_matrix(body)
    return dict(loadmat(path))


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind >> 16:  # up to four bytes share the tag
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        elif at + 8 + size > len(data):
            raise ValueError("it is cut short")
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == COMPRESSED else -size % 8)


def _check_matrix(matrix: memoryview) -> None:
    if not matrix:
        return
    elements = list(_elements(matrix))
    (_, flags), (_, shape), _name, *rest = elements
    count, parts = math.prod(shape.cast("I")), [body for kind, body in rest if kind == MATRIX]
    # A structure has a part for each field of each entry, and its fields' names are padded to one length.
    fields = len(rest[1][1]) // rest[0][1].cast("I")[0] if flags[0] == STRUCT else 1
    if count > len(matrix) or len(parts) != (count * fields if flags[0] in (CELL, STRUCT) else 0):
        raise TooLarge(f"claims an array of {' by '.join(map(str, shape.cast('I')))} that it does not hold")
    for part in parts:
        _check_matrix(part)
