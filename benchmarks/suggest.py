"""Strong labels for the videos that `actloc suggest` lists first, against a random choice.

python benchmarks/suggest.py ucf5
python benchmarks/suggest.py ucf5 --crossval --seeds 1 --criteria suggest who when typical

Every video starts with a video label. The list is drawn up once, from that model; a chosen video then gets
bounds and three boxes for each of its instances. The seed draws those boxes, and the random choice.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from actloc.constraints.instances import instances_by_video
from actloc.labels.columns import INSTANCE
from actloc.suggestion.candidates import Candidate
from actloc.suggestion.ranking import rank
from actloc.suggestion.run import candidates
from simulation import Simulation, parser
from trials import labels_at, print_row, train

WEAK, STRONG = "video_level", "temporal_3box"
SHARES = (0.05, 0.1, 0.2)


def in_turns(found: list[Candidate], key: Callable[[Candidate], float]) -> list[Candidate]:
    """Each class's candidates by falling key, the classes taking turns as they do in a mix level."""
    turns = []
    for label in sorted({one.label for one in found}):
        own = sorted((one for one in found if one.label == label), key=key, reverse=True)
        turns += [(index / len(own), one) for index, one in enumerate(own)]
    return [one for _, one in sorted(turns, key=lambda turn: turn[0])]


CRITERIA: dict[str, Callable[[list[Candidate], np.random.Generator], list[Candidate]]] = {
    "suggest": lambda found, _: [one.candidate for one in rank(found)],
    "random": lambda found, random: in_turns(found, lambda _: random.random()),
    "who": lambda found, _: in_turns(found, lambda one: one.who),
    "when": lambda found, _: in_turns(found, lambda one: one.when),
    "typical": lambda found, _: [one.candidate for one in rank(found, lambda _: 1)],
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--criteria", nargs="+", choices=CRITERIA, default=["suggest", "random"])
    options = arguments.parse_args()
    simulation, seeds = Simulation(options), range(options.seeds)
    job, truth, folds = simulation.job, simulation.training, [taught for taught, _ in simulation.folds]
    weak, strong = labels_at(job, truth, WEAK), [labels_at(job, truth, STRONG, seed) for seed in seeds]
    models = [train(job, weak, videos) for videos in folds]
    instances = instances_by_video(weak, models[0].classes)
    found = [
        candidates(job, model, {video: instances[video] for video in videos})
        for model, videos in zip(models, folds, strict=True)
    ]

    def score(criterion: str, share: float, seed: int) -> tuple[np.ndarray, float]:
        """Also returns how many instances a fold had labelled."""
        mixed, counts = [], []
        for videos, own in zip(folds, found, strict=True):
            order = dict.fromkeys(one.video for one in CRITERIA[criterion](own, np.random.default_rng(seed)))
            chosen = list(order)[: math.ceil(share * len(videos))]
            added = strong[seed][strong[seed]["video"].isin(chosen)]
            table = pd.concat([weak[~weak["video"].isin(chosen)], added], ignore_index=True)
            mixed.append(train(job, table, videos))
            counts.append(len(added[INSTANCE].drop_duplicates()))
        return simulation.score(mixed), float(np.mean(counts))

    print_row("none, all", [simulation.score(models), score("random", 1, 0)[0]])
    print("| choice (instances labelled) |", " | ".join(f"{share:.0%}" for share in SHARES), "|")
    for criterion in options.criteria:
        runs = [[score(criterion, share, seed) for seed in seeds] for share in SHARES]
        counts = ", ".join(f"{np.mean([count for _, count in run]):.0f}" for run in runs)
        print_row(f"{criterion} ({counts})", [[scores for scores, _ in run] for run in runs])


if __name__ == "__main__":
    main()
