"""The jobs' environment under `--sdm conda`: conda's Python, the declared libraries, and this very code."""

from importlib.metadata import requires
from pathlib import Path

import yaml

import actloc
from actloc.config import workflow_folder
from actloc.files import atomic

FOLDER = Path(".snakemake", "actloc")
PYTHON = f"PYTHONPATH={FOLDER} python"


def environment(leads: bool) -> str:
    """The file to build it from. Snakemake builds it anew when a dependency changes."""
    path = FOLDER.absolute() / "environment.yaml"
    if leads:
        described = yaml.safe_load((workflow_folder() / "envs" / "actloc.yaml").read_bytes())
        libraries = [line for line in requires("actloc") or [] if "extra ==" not in line]
        described["dependencies"].append({"pip": libraries})
        with atomic(path) as partial:
            partial.write_text(yaml.safe_dump(described))
        # A link, as a copy would go stale, and the package's parent folder holds the other libraries too.
        with atomic(FOLDER / "actloc") as partial:
            partial.symlink_to(Path(actloc.__file__).parent)
    return str(path)
