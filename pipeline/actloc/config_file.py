"""Reading a user's YAML file as it was typed."""

from pathlib import Path
from typing import Any

import yaml

from actloc.errors import UserError

MOST_BYTES = 250_000  # of a config file: some 2,000 datasets
MOST_VALUES = 100_000  # in one, with its aliases written out


class _AsTyped(yaml.SafeLoader):
    """Leaves every value but null as text, for its setting's type to read.

    YAML's own guesses would make the folder `007` the number 7, and an experiment `off` False.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in guesses if tag.endswith((":null", ":merge"))]
        for first, guesses in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_config(path: Path) -> dict[str, Any]:
    """A user's config file, with its values as text."""
    try:
        if path.stat().st_size > MOST_BYTES or not path.is_file():
            raise UserError(f"{path}: a config must be a file of at most {MOST_BYTES // 1000} kB")
        with path.open("rb") as file:
            loader = _AsTyped(file)
            if (root := loader.get_single_node()) is None:
                return {}
        _check_nodes(root, path)
        values = loader.construct_document(root) or {}
    except RecursionError:
        raise UserError(f"{path}: is nested far deeper than any setting") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"{path}: cannot be read as YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise UserError(f"{path}: must hold `key: value` lines")
    return values


def _check_nodes(root: yaml.Node, path: Path) -> None:
    """Of a repeated key, YAML would silently keep only the last."""
    nodes = [root]
    for node in nodes:  # which grows
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                nodes += key, value
                if isinstance(key, yaml.ScalarNode):
                    line = key.start_mark.line + 1
                    if key.value in lines:
                        raise UserError(
                            f"{path}, line {line}: `{key.value}` is also on line {lines[key.value]}. "
                            "Give it once, with all that belongs under it."
                        )
                    lines[key.value] = line
        if len(nodes) > MOST_VALUES:
            raise UserError(f"{path}: holds over {MOST_VALUES:,} values once its aliases are written out")
