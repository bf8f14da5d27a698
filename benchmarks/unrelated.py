"""How often a model reports an event in clips that show none of its actions. Training clips only.

python benchmarks/unrelated.py ucf5 video_level jhmdb --without shoot_ball
"""

import argparse
from dataclasses import replace

from actloc.steps.localize import find
from actloc.tubes import CONFIDENT
from trials import job_for, labels_at, train, truth_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("level")
    parser.add_argument("unrelated", help="the dataset that is searched")
    parser.add_argument("--without", nargs="+", default=[], help="its classes that are the model's too")
    options = parser.parse_args()
    job, other = job_for(options.dataset), job_for(options.unrelated)
    truth, clips = truth_of(job, "train"), truth_of(other, "train")
    clips = clips.video[~clips.label.isin(options.without)].unique()
    for title, rows in [("all classes", truth), *truth.groupby("label")]:
        model = train(job, labels_at(job, rows, options.level))
        models = model, replace(model, scenes=None)
        fired = [sum((find(other, one, clip).scores >= CONFIDENT).any() for clip in clips) for one in models]
        print(f"{title}: events in {fired[0]} of {len(clips)} clips, and in {fired[1]} without `familiarity`")


if __name__ == "__main__":
    main()
