"""Reading pickles of plain data and numpy arrays, without running or unfolding what else they may hold."""

import io
import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from actloc.labels.limits import TooLarge, check_bytes

# A pickle can name one value many times. With each use counted, the benchmarks' files come to under 3.
MOST_UNFOLDING, ANY_UNFOLDING_BELOW = 20, 10**6


def load_pickle(path: Path) -> Any:
    check_bytes(path, path.stat().st_size, "pickle")
    unpickler = _DataUnpickler(path.read_bytes())
    data = unpickler.load()
    unpickler.count(data)
    return data


def _bytes(text: str | bytes | bytearray = b"", encoding: str = "latin1") -> bytes:
    """Python 2's bytes arrive as text."""
    return text.encode("latin1") if isinstance(text, str) else b"" + text


def _dtype(name: str, *_: bool) -> np.dtype:
    if not isinstance(name, str) or np.dtype(name).kind not in "biufSUO":
        raise pickle.UnpicklingError("it holds an array of records, and only plain data is loaded")
    return np.dtype(name, copy=True)


def _array(data: bytes, dtype: np.dtype, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    values = np.frombuffer(_bytes(data), dtype)
    return values.reshape(shape, order=order) if axes is None else values.reshape(shape).transpose(axes)


# What stands in for numpy's own constructors, which would make an array of any size or from any memory.
MAKERS: dict[str, Any] = {
    "numpy.dtype": _dtype,
    "numpy.ndarray": None,  # it is only ever named
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy._core.multiarray.scalar": lambda dtype, data: np.frombuffer(_bytes(data), dtype)[0],
    "numpy._core.numeric._frombuffer": _array,
    "collections.OrderedDict": dict,
    # Python 3 writes bytes through these two when it pickles for Python 2.
    "_codecs.encode": _bytes,
    "__builtin__.bytes": _bytes,
}


class _DataUnpickler(pickle._Unpickler):
    """The unpickler that is written in Python, as only its instructions can be replaced."""

    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content), encoding="latin1")
        self.allowance = max(MOST_UNFOLDING * len(content), ANY_UNFOLDING_BELOW)
        dispatch: dict[int, Any] = pickle._Unpickler.dispatch.copy()
        for code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:  # as a key, one is walked
            dispatch[code] = lambda _, load=dispatch[code]: self._tuple(load)
        own = {pickle.REDUCE: self._call, pickle.BUILD: self._fill, pickle.BYTEARRAY8: self._bytearray}
        own |= dict.fromkeys([pickle.INST, pickle.OBJ, pickle.NEWOBJ, pickle.NEWOBJ_EX], self._refuse)
        dispatch |= {code[0]: lambda _, load=load: load() for code, load in own.items()}
        self.dispatch = dispatch  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Any:
        if (full := f"{module}.{name}".replace("numpy.core.", "numpy._core.")) not in MAKERS:
            raise pickle.UnpicklingError(f"it asks to run {full}, and only plain data is loaded")
        return MAKERS[full]

    def count(self, value: Any) -> None:
        self.allowance -= 1
        if isinstance(value, str | bytes | np.ndarray):
            shape = value.shape if isinstance(value, np.ndarray) else [len(value)]
            self.allowance -= math.prod(max(length, 1) for length in shape)
        if self.allowance < 0:
            raise TooLarge(f"unfolds to over the limit of {MOST_UNFOLDING} times its size")
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = value.ravel().tolist()
        elif isinstance(value, dict):
            value = [*value, *value.values()]
        if isinstance(value, list | tuple | set | frozenset):
            for part in value:
                self.count(part)

    def _tuple(self, load: Callable[[Any], None]) -> None:
        load(self)
        self.count(self.stack[-1])

    def _call(self) -> None:
        self.count(arguments := self.stack.pop())
        self.stack[-1] = self.stack[-1](*arguments)

    def _fill(self) -> None:
        self.count(state := self.stack.pop())
        empty = self.stack[-1]
        if isinstance(empty, np.dtype):  # only its byte order is taken
            empty.__setstate__((3, state[1], *empty.__reduce__()[2][2:]))  # type: ignore[attr-defined]
        elif isinstance(empty, np.ndarray) and math.prod(map(int, state[-4])) <= len(state[-1]):
            empty.__setstate__(state)
        else:
            self._refuse()

    def _bytearray(self) -> None:
        self.stack.append(self.read(int.from_bytes(self.read(8), "little")))

    def _refuse(self) -> None:
        raise pickle.UnpicklingError("it holds something other than plain data and whole arrays")
