"""Which videos pretraining may see, and which stretches of video are examples of a class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from actloc.errors import UserError
from actloc.files import digest
from actloc.labels import instances
from actloc.labels.columns import INSTANCE
from actloc.twostream.clips import CLIP_FRAMES
from actloc.twostream.stored import Footage, Stretch
from actloc.video.catalog import without_extension

ON_CURVE = 300  # examples at most


def apart_from_test(
    training: Mapping[str, Footage], unlabelled: Mapping[str, Footage], test: Mapping[str, Footage]
) -> tuple[dict[str, Footage], dict[str, list[str]]]:
    """The videos to learn from, and the others by cause. A namesake may be a test video, encoded anew."""
    tested, names = {footage.stamp for footage in test.values()}, set(map(_name, test))
    kept, left_out, seen = {}, defaultdict(list), set()
    for video, footage in {**training, **unlabelled}.items():
        if footage.stamp in tested:
            left_out["copies of test videos, not pretrained on"].append(video)
        elif video in unlabelled and _name(video) in names:
            left_out["namesakes of test videos, not pretrained on"].append(video)
        elif footage.stamp not in seen:
            kept[video] = footage
            seen.add(footage.stamp)
    return kept, left_out


def _name(video: str) -> str:
    return without_extension(PurePosixPath(video).name).casefold()


@dataclass(frozen=True)
class Examples:
    stretches: Sequence[Stretch]
    labels: np.ndarray

    def take(self, which: np.ndarray) -> Examples:
        return Examples([self.stretches[index] for index in which], self.labels[which])

    def some(self) -> Examples:
        return self.take(np.random.default_rng(0).permutation(len(self.labels))[:ON_CURVE])

    def batch(self, count: int, random: np.random.Generator) -> Examples:
        return self.take(random.integers(len(self.labels), size=count))

    def marks(self, chances: np.ndarray, prefix: str) -> dict[str, float]:
        own = chances[np.arange(len(chances)), self.labels]
        return {
            f"{prefix}_accuracy": float(np.mean(chances.argmax(1) == self.labels)),
            f"{prefix}_loss": float(-np.log(own + 1e-12).mean()),
        }

    def fingerprint(self) -> str:
        return digest(
            [[(one.footage.stamp, one.first, one.last) for one in self.stretches], self.labels.tolist()]
        )


@dataclass(frozen=True)
class Labelled:
    classes: list[str]
    training: Examples
    test: Examples
    left_out: dict[str, list[str]]


def labelled(truth: pd.DataFrame, footage: Mapping[str, Footage]) -> Labelled:
    """An example for each instance: its interval, a clip around its moments, or else its whole video."""
    rows = truth[(truth.label != "") & ~truth.ignore]
    found = rows.groupby([*INSTANCE, "split"], as_index=False).agg(
        first=("start_frame", "min"),
        last=("end_frame", "max"),
        early=("frame", "min"),
        late=("frame", "max"),
        bounds=("bounds", "max"),
    )
    found = found.astype(dict.fromkeys(INSTANCE, "str"))
    end = found.video.map(lambda video: footage[video].frames - 1)
    first, last = found["first"].fillna(0), found["last"].fillna(end)
    around = found.early.notna() & (found["first"].isna() | (found.bounds == "within"))
    found["first"] = first.mask(around, np.maximum(found.early - CLIP_FRAMES // 2, first)).astype(int)
    found["last"] = last.mask(around, np.minimum(found.late + CLIP_FRAMES // 2, last)).astype(int)
    tested = {footage[video].stamp for video in truth.video[truth.split == "test"].unique()}
    copied = (found.split == "train") & found.video.map(lambda video: footage[video].stamp in tested)
    copies, found = instances.names(found[copied]), found[~copied]
    # Whole pictures are classified, so two people who act alike are one example, and unalike are none.
    found = found.drop_duplicates(["video", "label", "first", "last"])
    unclear = found.duplicated(["video", "first", "last"], keep=False)
    classes = sorted(found.label[~unclear & (found.split == "train")].unique())
    unknown = ~unclear & ~found.label.isin(classes)
    left_out = {
        "training instances in a copy of a test video": copies,
        "instances that share their frames with another class": instances.names(found[unclear]),
        "test instances of classes that training lacks": instances.names(found[unknown]),
    }
    found = found[~unclear & ~unknown]
    if len(classes) < 2 or not (found.split == "test").any():
        raise UserError(
            "Recognition needs training examples of two classes or more, and a test example of one of them. "
            f"There are {len(classes)} and {(found.split == 'test').sum()}. An example is an interval, "
            "a moment or a whole video that has just one class."
        )

    def of(side: str) -> Examples:
        chosen = found[found.split == side]
        spans = zip(chosen.video, chosen["first"], chosen["last"], strict=True)
        stretches = [Stretch(footage[video], first, last) for video, first, last in spans]
        return Examples(stretches, pd.Index(classes).get_indexer(chosen.label))

    return Labelled(classes, of("train"), of("test"), left_out)
