"""The scores of some levels side by side, as a Markdown table."""

from pathlib import Path
from typing import Any

from actloc.errors import UserError
from actloc.files import read_json


def summarise(map_files: list[Path]) -> str:
    results = {path: _read(path) for path in map_files}
    blocks = []
    for dataset in dict.fromkeys(result["dataset"] for result in results.values()):
        own = {path: result for path, result in results.items() if result["dataset"] == dataset}
        first = next(iter(own.values()))
        ious = list(dict.fromkeys(iou for result in own.values() for iou in result["map"]))
        rows = [["level", *(f"@{iou}" for iou in ious), "files"]]
        for path, result in own.items():
            scores = [f"{100 * result['map'][iou]:.1f}" if iou in result["map"] else "" for iou in ious]
            rows.append([path.parent.name, *scores, f"{path.parent}/"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
        synthetic = (
            " (synthetic clips: this shows that the pipeline works, not how well it does on real footage)"
        )
        title = f"{dataset}: {first['metric']}, in percent{synthetic if first['synthetic'] else ''}"
        blocks.append("\n".join([title, "", *lines]))
    return "\n\n".join(blocks)


def _read(path: Path) -> dict[str, Any]:
    try:
        result = read_json(path)
        return {key: result[key] for key in ("dataset", "map", "metric", "synthetic")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: is not a map.json that the workflow wrote") from error
