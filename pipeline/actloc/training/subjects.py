"""Who acts, where the labels do not say.

Everyone in a frame shares its scene, so the scores go to whoever is most prominent. If that is a bystander,
video after video, the class is learnt from bystanders. What gives them away is that, the frame aside, they
look and move as they do where the class is barred, while someone beside them does not.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from actloc.training.crossfit import FOLDS, CrossFit
from actloc.training.demand import Demand
from actloc.training.examples import Examples
from actloc.training.kernel import fit_kernel
from actloc.training.sheet import ROWS_AT_ONCE, Mean, Sheet, chunks

LANDMARKS, REGULARIZATION = 300, 1e-3
# In deviations of those who do not do the class: how far its likeliest subjects must stand out, beyond what
# the best of several does by chance. And the share of that which the favourites must reach, to be kept.
PLAIN, ENOUGH = 1.0, 0.7
LEAST_FOLDS = 3  # that hold the class. With two, the evidence on each video rests on one other
AGAINST = 0.4  # how far below background the others are put, beside one who does such a class
NOBODY = -1e3


def own_evidence(examples: Examples, demand: Demand, fold: np.ndarray, seed: int) -> Sheet:
    """(tracklets, classes): how far a subject alone shows that the class is asked for there, held out."""
    scales, everyone = examples.scales, np.ones(len(examples))
    mapping = fit_kernel(examples.descriptions, scales.own, scales.least, everyone, LANDMARKS, seed)
    matrix, evidence = examples.descriptions.like(len(mapping.centre)), demand.shares.like()
    for rows in chunks(len(examples)):
        matrix[rows], evidence[rows] = mapping.features(examples.descriptions[rows]), demand.shares[rows] > 0
    for rows, scores in CrossFit(matrix, fold, REGULARIZATION).predict(evidence):
        evidence[rows] = scores
    for rows, paths in zip(examples.rows, examples.paths, strict=True):
        evidence[rows] = paths.level(evidence[rows])
    return evidence


def pass_over_bystanders(
    scores: Sheet, evidence: Sheet, examples: Examples, demand: Demand, fold: np.ndarray
) -> np.ndarray:
    """The classes whose favourites are bystanders. Their scores are given to others, in place.

    A class is judged as a whole, since one tracklet's evidence is less to be trusted than its prominence.
    """
    rest, luck, favourite, likeliest = (Mean(scores.shape[1]) for _ in range(4))
    by_fold = np.zeros((FOLDS, scores.shape[1]))
    for rows, moments in _moments(examples):
        own, shares, barred = evidence[rows], demand.shares[rows], demand.barred[rows]
        offers = np.where(shares > 0, scores[rows], 0)
        weights = shares * np.maximum(offers, 0) * (offers == _best(offers, moments))
        # Not where a box bars someone: it says who, and a few boxes would outweigh all other videos.
        weights *= len(examples) * ~_best(barred, moments)
        by_fold += np.eye(FOLDS)[fold[rows]].T @ shares
        rest.add(own, barred)
        luck.add(_best(np.where(barred, own, NOBODY), moments), barred)
        favourite.add(own, weights)
        likeliest.add(_best(np.where(shares > 0, own, NOBODY), moments), weights)
    lead = likeliest.value - luck.value
    judged = (rest.mass > 0) & ((by_fold > 0).sum(axis=0) >= LEAST_FOLDS)
    plain = judged & (lead > PLAIN * rest.deviation)
    mistaken = plain & (favourite.value - rest.value < ENOUGH * lead)
    for rows, moments in _moments(examples) if mistaken.any() else ():
        own, first = np.maximum(evidence[rows] - rest.value, 1e-6), scores[rows]
        # A waving hand's own track, which only motion supports, is to lose to the one who waves.
        claim = own**2 * examples.confidence[rows, None] * ~demand.barred[rows] + 1e-20
        scores[rows] = np.where(mistaken, own * _best(first, moments) * claim / _best(claim, moments), first)
    return np.asarray(mistaken)


def against_bystanders(assignments: Sheet, mistaken: np.ndarray, examples: Examples) -> Sheet:
    """Targets to fit. Otherwise what the frame shows, times a bystander's prominence, would still score."""
    if not mistaken.any():
        return assignments
    targets = assignments.like()
    for rows, moments in _moments(examples):
        own = assignments[rows]
        targets[rows] = own - AGAINST * mistaken * (_best(own, moments) - own)
    return targets


def _moments(examples: Examples) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of rows that hold whole time units, and the row within the run at which each unit begins."""
    videos = zip(examples.rows, examples.paths, strict=True)
    starts = np.concatenate([*(rows.start + paths.bounds[:-1] for rows, paths in videos), [len(examples)]])
    runs = np.flatnonzero(np.diff(starts[:-1] // ROWS_AT_ONCE, prepend=-1))
    for first, after in pairwise([*runs, len(starts) - 1]):
        yield slice(starts[first], starts[after]), starts[first:after] - starts[first]


def _best(values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """For each row, the highest values of its time unit."""
    return np.repeat(np.maximum.reduceat(values, moments), np.diff(moments, append=len(values)), axis=0)
