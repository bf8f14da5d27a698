"""The scores of some levels side by side, as a Markdown table."""

from pathlib import Path
from statistics import mean, stdev
from typing import Any

from actloc.errors import UserError
from actloc.files import digest, read_json
from actloc.workflow.receipts import DAMAGED

Runs = dict[Path, dict[str, Any]]  # what each map.json holds


def summarise(map_files: list[Path]) -> str:
    results = {path: _read(path) for path in map_files}
    datasets = dict.fromkeys(result["dataset"] for result in results.values())
    return "\n\n".join(
        _table({path: result for path, result in results.items() if result["dataset"] == dataset})
        for dataset in datasets
    )


def _table(results: Runs) -> str:
    first, groups = next(iter(results.values())), _by_all_but_seed(results)
    ious = list(dict.fromkeys(iou for result in results.values() for iou in result["map"]))
    rows = [["level", *(f"@{iou}" for iou in ious), "files"]]
    for runs in groups:
        name = min((path.parent.name for path in runs), key=len)
        scores = [
            _cell([100 * run["map"][iou] for run in runs.values() if iou in run["map"]]) for iou in ious
        ]
        files = " ".join(f"{path.parent}/" for path in runs)
        rows.append([name if len(runs) == 1 else f"{name} ({len(runs)} seeds)", *scores, files])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    title = f"{first['dataset']}: {first['metric']}, in percent"
    if len(groups) < len(results):
        title += "; mean ± standard deviation over seeds"
    if first["synthetic"]:
        title += (
            " (synthetic clips: this shows that the pipeline works, not how well it does on real footage)"
        )
    lines = (" | ".join(map(str.ljust, row, widths, strict=True)) for row in rows)
    return "\n".join([title, "", *(f"| {line} |" for line in lines)])


def _by_all_but_seed(results: Runs) -> list[Runs]:
    groups: dict[str, Runs] = {}
    for path, result in results.items():
        settings = result["settings"] | {"seed": 0}
        # Runs on other tracks or features are other experiments, unless the seed tuned the detector.
        caches = None if settings.get("tuning", {}).get("level") else result["features_stamp"]
        key = digest([result["level"], result["annotations"], result["version"], settings, caches])
        # A second run of one seed would shrink the spread, so it gets a row of its own.
        repeated = any(run["seed"] == result["seed"] for run in groups.get(key, {}).values())
        groups.setdefault(str(path) if repeated else key, {})[path] = result
    return list(groups.values())


def _cell(scores: list[float]) -> str:
    if len(scores) > 1:
        return f"{mean(scores):.1f} ± {stdev(scores):.1f}"
    return f"{scores[0]:.1f}" if scores else ""


def _read(path: Path) -> dict[str, Any]:
    keys = ("dataset", "level", "map", "metric", "synthetic", "annotations", "version", "settings", "seed")
    try:
        result = read_json(path)
        return {key: result[key] for key in keys} | {"features_stamp": result.get("features_stamp")}
    except DAMAGED as error:
        raise UserError(f"{path}: is not a map.json that the workflow wrote") from error
