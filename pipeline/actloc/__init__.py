"""Learn to find actions in video from whatever labels you can afford."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

_ON_DEMAND = {"predict": "actloc.prediction.run", "UserError": "actloc.errors"}


def __getattr__(name: str) -> Any:
    """So that `import actloc` loads no library."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'actloc' has no attribute '{name}'")
    return getattr(import_module(_ON_DEMAND[name]), name)
