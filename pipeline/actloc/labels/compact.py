"""Holding a table of millions of rows once: texts as codes, and one array for all the empty columns."""

from collections.abc import Collection, Hashable, Iterable

import numpy as np
import pandas as pd

ROWS_AT_ONCE = 1 << 17


def batches(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of the keys, in the keys' order and in batches that part no equal keys. At least one."""
    order = np.argsort(keys, kind="stable")
    cuts = np.unique(np.searchsorted(keys, keys[order[ROWS_AT_ONCE::ROWS_AT_ONCE]], sorter=order))
    return np.split(order, cuts[cuts > 0])


def subset(table: pd.DataFrame, rows: pd.Series | np.ndarray) -> pd.DataFrame:
    """The rows of a mask, or at these positions. Plain indexing would give each empty column an array."""
    rows = np.asarray(rows)
    if rows.all() if rows.dtype == bool else np.array_equal(rows, np.arange(len(table))):
        return table
    index = table.index[rows]
    empty = pd.Series(np.nan, index)

    def taken(values: pd.Series) -> pd.Series:
        is_empty = values.dtype == float and values.isna().all()
        return empty if is_empty else pd.Series(values.array[rows], index, copy=False)

    return pd.DataFrame({name: taken(values) for name, values in table.items()}, index, copy=False)


def stack(parts: Iterable[pd.DataFrame], texts: Collection[Hashable]) -> pd.DataFrame:
    """The parts below each other, without keeping them. The columns not named in `texts` hold numbers."""
    columns: dict[Hashable, _Column] = {}
    length = 0
    for part in parts:
        for name, values in part.items():
            columns.setdefault(name, _Column(name in texts)).add(values, length)
        length += len(part)
    empty = pd.Series(np.nan, pd.RangeIndex(length))
    return pd.DataFrame({name: columns.pop(name).whole(empty) for name in list(columns)}, copy=False)


class _Column:
    def __init__(self, is_text: bool) -> None:
        self.is_text = is_text
        self.missing = np.int32(-1) if is_text else np.float64(np.nan)
        self.data = bytearray()  # which grows in place, where joining arrays needs room for them twice
        self.codes: dict[str, int] = {}

    def add(self, values: pd.Series, row: int) -> None:
        if self.is_text:
            numbers, distinct = pd.factorize(values)
            codes = [self.codes.setdefault(text, len(self.codes)) for text in distinct.tolist()]
            array = np.array([*codes, -1], np.int32)[numbers]
        elif np.isnan(array := values.to_numpy(float)).all():
            return
        self._fill_to(row)
        self.data += array.tobytes()

    def whole(self, empty: pd.Series) -> pd.Series:
        if not self.is_text and not self.data:
            return empty
        self._fill_to(len(empty))
        array = np.frombuffer(self.data, self.missing.dtype)
        if self.is_text:
            return pd.Series(pd.Categorical.from_codes(array, list(self.codes)))
        return pd.Series(array, copy=False)

    def _fill_to(self, row: int) -> None:
        self.data += self.missing.tobytes() * (row - len(self.data) // self.missing.itemsize)
