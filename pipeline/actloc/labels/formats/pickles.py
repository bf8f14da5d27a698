"""Reading pickles of plain data and numpy arrays without running what else they may hold."""

import pickle
from pathlib import Path
from typing import Any

ALLOWED = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("collections", "OrderedDict"),
    # Python 3 writes bytes through these two when it pickles for Python 2.
    ("_codecs", "encode"),
    ("__builtin__", "bytes"),
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only plain data is loaded")
        return super().find_class(module, name)


def load_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _DataUnpickler(file, encoding="latin1").load()
