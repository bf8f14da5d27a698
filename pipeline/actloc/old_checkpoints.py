"""Checkpoints from before PyTorch 1.6, such as I3D's. PyTorch itself reads them only by running their code.

Such a file is five pickles: a magic number, a version, a platform, the content and the keys of its storages.
Each storage follows, as its length in 8 bytes and then its values.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import torch

MAGIC = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
TYPES = {
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ShortStorage": torch.int16,
    "torch.CharStorage": torch.int8,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}
# What training scripts save with their schedule and options. It is dropped.
BESIDE_WEIGHTS = ("collections.Counter", "torch.device", "torch.Size", "__builtin__.set", "_codecs.encode")


def is_old(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load_old(path: Path) -> Any:
    storages: dict[str, torch.Tensor] = {}
    with path.open("rb") as file:
        *_, content, keys = (_Unpickler(file, storages, path.stat().st_size).load() for _ in range(5))
        if sorted(keys) != sorted(storages):
            raise pickle.UnpicklingError("its storages are not those of its tensors")
        for storage in map(storages.__getitem__, keys):
            length, values = len(storage).to_bytes(8, "little"), storage.view(torch.uint8).numpy()
            if file.read(8) != length or file.readinto(values.data) != storage.nbytes:
                raise pickle.UnpicklingError("a storage is cut short")
    return content


class _Unpickler(pickle._Unpickler):  # the compiled one takes as much memory as a damaged index asks for
    """Makes plain data, and tensors that view `storages`, which are filled afterwards."""

    def __init__(self, file: BinaryIO, storages: dict[str, torch.Tensor], room: int) -> None:
        super().__init__(file, encoding="utf-8")
        self.storages, self.room = storages, room

    def find_class(self, module: str, name: str) -> Any:
        def tensor(storage: torch.Tensor, offset: int, shape: Any, strides: Any, *_: Any) -> torch.Tensor:
            return storage.as_strided(shape, strides, storage.storage_offset() + offset)

        # A pickle can set attributes of what it names, so each of these is immutable or made anew.
        return {
            **TYPES,
            "torch._utils._rebuild_tensor": tensor,
            "torch._utils._rebuild_tensor_v2": tensor,
            "torch._utils._rebuild_parameter": lambda values, *_: values,
            "collections.OrderedDict": OrderedDict,
            "argparse.Namespace": SimpleNamespace,
            **dict.fromkeys(BESIDE_WEIGHTS, lambda *_: None),
        }[f"{module}.{name}"]

    def persistent_load(self, described: Any) -> torch.Tensor:
        _, dtype, key, _, length, view = described
        if key not in self.storages:
            self.room -= length * dtype.itemsize
            if self.room < 0:
                raise pickle.UnpicklingError("it claims more values than it holds")
            self.storages[key] = torch.empty(length, dtype=dtype)
        return self.storages[key].narrow(0, *view[1:]) if view else self.storages[key]
