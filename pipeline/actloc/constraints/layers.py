"""Letting one subject do two things at once.

The solver gives a tracklet one label. Its cost is a sum over the classes, which only that rule ties together,
so classes that are labelled at once go into separate problems, or layers, each with a background of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from actloc.constraints.claims import Claim
from actloc.constraints.scene import Scene
from actloc.solver import Bag, Constraints

TOGETHER = 1.0  # seconds, or half an instance. Less is one action ending as the next begins.


@dataclass(frozen=True)
class Asked:
    """What one video's labels ask in one layer. Every video's is in memory, so a mask takes a bit a cell."""

    name: str
    bags: Sequence[Bag]
    width: int  # the layer's labels
    bits: np.ndarray  # see `packed`

    def __len__(self) -> int:
        return len(self.bits)

    @property
    def allowed(self) -> np.ndarray:
        """(tracklets, labels + 1), background last."""
        return unpacked(self.bits, self.width)[0]

    @property
    def doubtful(self) -> np.ndarray:
        """(tracklets, labels): not `allowed`, but only by presumption."""
        return unpacked(self.bits, self.width)[1]

    def freed(self, only_marked: bool = False) -> Constraints:
        """With the doubtful actions allowed: all, or those that the video has marks of."""
        allowed, doubtful = unpacked(self.bits, self.width)
        columns = sorted({bag.label for bag in self.bags}) if only_marked else slice(self.width)
        allowed[:, columns] |= doubtful[:, columns]
        return Constraints(allowed, self.bags, self.name)


def packed(allowed: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """A row of bytes for each tracklet."""
    return np.packbits(np.hstack([allowed, doubtful]), axis=1)


def unpacked(bits: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    both = np.unpackbits(bits, axis=1, count=2 * width + 1).view(bool)
    return both[:, : width + 1], both[:, width + 1 :]


@dataclass(frozen=True)
class Layer:
    labels: list[int]  # the classes of its columns, ascending; background is one more column
    videos: list[Asked]  # all the training videos, in the same order in every layer


def busy(claims: list[Claim], scene: Scene, classes: int) -> np.ndarray:
    """(tracklets, classes): where an action is known to go on, and this may be who does it."""
    found = np.zeros((len(scene.tracklets), classes), bool)
    for one in claims:
        if one.timed and not one.instance.ambiguous:
            found[one.rows[one.likeliest(scene.tracklets.unit)], one.instance.label] = True
    return found


def simultaneous(claims: list[Claim], scene: Scene, classes: int) -> np.ndarray:
    """(classes, classes): the pairs that this video's labels may put on one subject at one time."""
    pairs, taken, units = (
        np.zeros((classes, classes), bool),
        busy(claims, scene, classes),
        scene.tracklets.unit,
    )
    for one in claims:
        rows = one.rows[one.likeliest(units)]
        if one.instance.ambiguous or not len(rows):
            continue
        by_unit = np.logical_or.reduceat(taken[rows], np.flatnonzero(np.diff(units[rows], prepend=-1)))
        share = by_unit.mean(axis=0)
        seconds = np.ptp(scene.timeline.times[list(scene.extent(rows))])
        pairs[one.instance.label] |= (share >= 0.5) | (one.timed & (share * seconds >= TOGETHER))
    np.fill_diagonal(pairs, False)
    return pairs | pairs.T


def separate(pairs: np.ndarray) -> list[list[int]]:
    """The classes in few groups, none of which holds a pair: a greedy colouring, most entangled first."""
    groups: list[list[int]] = []
    for label in np.argsort(-pairs.sum(axis=1), kind="stable").tolist():
        group = next((group for group in groups if not pairs[label, group].any()), None)
        if group is None:
            groups.append([label])
        else:
            group.append(label)
    return sorted(map(sorted, groups))
