"""Half of each class's training instances are deleted: is it better to call the rest partial, or complete?

python benchmarks/partial.py ucf5 temporal temporal_1box

A clip that loses all its instances stays, as an unmarked stretch of a long recording would. Two things
are scored against the whole truth: new videos, and those clips.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from actloc.labels.instances import gather
from simulation import Simulation, parser
from trials import labels_at, mean_ap, print_row, train


def halved(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    owners, facts = gather(table)
    return table[np.isin(owners, facts.groupby("label").sample(frac=0.5, random_state=seed).index)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("levels", nargs="+")
    options = arguments.parse_args()
    simulation = Simulation(options)

    def score(table: pd.DataFrame, labels: str) -> list[np.ndarray]:
        job = replace(simulation.job, settings=simulation.job.settings | {"labels": labels})
        models = [train(job, table, videos) for videos, _ in simulation.folds]
        unmarked = set(simulation.folds[0][0]) - set(table["video"])
        truth = simulation.training[simulation.training["video"].isin(unmarked)]
        return [simulation.score(models), mean_ap(simulation.job, truth, dict.fromkeys(unmarked, models[0]))]

    print("| | as complete | as partial | gain |")
    for level in options.levels:
        tables = (
            labels_at(simulation.job, simulation.training, level, seed) for seed in range(options.seeds)
        )
        halves = [halved(table, seed) for seed, table in enumerate(tables)]
        complete, partial = (
            np.array([score(half, told) for half in halves]) for told in ("complete", "partial")
        )
        for index, scored in enumerate(["new videos", "the unmarked clips"]):
            print_row(
                f"`{level}`, {scored}", [one[:, index] for one in (complete, partial, partial - complete)]
            )


if __name__ == "__main__":
    main()
