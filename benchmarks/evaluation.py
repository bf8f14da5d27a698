"""How long it takes to read and score many tubes: python benchmarks/evaluation.py [TUBES]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from actloc.evaluation.video_map import evaluate
from actloc.labels.table import read_table, write_table
from actloc.tubes import ranges

VIDEOS, CLASSES, TRUE_TUBES = 1000, 24, 3000
SHORTEST, LONGEST = 10, 50  # frames


def random_tubes(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """All tubes of a video share its class and most of its picture, so that every pair has to be compared."""
    video, lengths = rng.integers(VIDEOS, size=count), rng.integers(SHORTEST, LONGEST + 1, count)
    tubes = pd.DataFrame({"video": video, "label": video % CLASSES, "score": rng.random(count).round(6)})
    rows = tubes.loc[tubes.index.repeat(lengths)].reset_index(names="instance")
    rows["frame"] = ranges(rng.integers(30, size=count), lengths)
    rows[["x1", "y1", "x2", "y2"]] = (rng.normal([100, 50, 200, 200], 8, (len(rows), 4))).round(2)
    return rows


def main(count: int) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        truth_path, found_path = Path(folder, "truth.csv"), Path(folder, "detections.csv")
        write_table(truth_path, random_tubes(TRUE_TUBES, rng).drop(columns="score"))
        write_table(found_path, random_tubes(count, rng))
        began = time.perf_counter()
        truth, found = read_table(truth_path), read_table(found_path)
        read = time.perf_counter()
        scores = evaluate(truth, found)
        scored = time.perf_counter()
    print(f"{count:,} tubes, {len(found):,} rows")
    print(f"read in {read - began:.1f} s, scored in {scored - read:.1f} s")
    print(scores["map"])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
