"""Discriminative clustering on kernel features that are weighted by their subject's prominence.

The scene is the same for everyone in it, so a classifier can tell the class but hardly who acts.
Multiplying the features by prominence gives it that product, and keeps the problem convex.
"""

from dataclasses import replace

import numpy as np

from actloc import config
from actloc.constraints.layers import Layer
from actloc.solver import Ridge, Solution, solve
from actloc.training import rounding, subjects
from actloc.training.crossfit import CrossFit
from actloc.training.demand import Demand
from actloc.training.examples import Examples
from actloc.training.familiarity import Scenes
from actloc.training.judge import Judge
from actloc.training.kernel import fit_kernel
from actloc.training.model import Model
from actloc.training.naming import Names
from actloc.training.rounding import Piece
from actloc.training.sheet import chunks


def train(
    classes: list[str],
    layers: list[Layer],
    examples: Examples,
    directions: np.ndarray | None,
    settings: config.Learning,
) -> tuple[Model, Solution]:
    """`directions` are those of the class names. The solution is that of the layer with the widest gap."""
    demand = Demand.of(layers, examples, len(classes))
    weight, asked, scales = examples.prominence**2 + 1e-9, demand.by_tracklet(), examples.scales
    chance = weight * (1 / weight.sum() + asked / (weight @ asked + 1e-9))
    mapping = fit_kernel(
        examples.descriptions, scales.spread, scales.least, chance, settings.training.landmarks, settings.seed
    )
    strength = np.sqrt(weight.mean())
    matrix = examples.descriptions.like(len(mapping.centre) + 1)
    for rows in chunks(len(examples)):
        features = np.pad(mapping.features(examples.descriptions[rows]), [(0, 0), (0, 1)], constant_values=1)
        features *= examples.prominence[rows, None] / strength
        matrix[rows] = features

    ridge, pieces = Ridge(matrix, settings.solver.regularization), rounding.pieces(layers, examples)
    assignments, layer_of = demand.shares.like(), np.zeros(len(classes), np.int64)
    solutions = [_solve(ridge, layer, settings) for layer in layers]
    for piece, video in zip(pieces, (video for one in solutions for video in one.by_video()), strict=True):
        piece.write(assignments, video[:, :-1])
    for number, layer in enumerate(layers):
        layer_of[layer.labels] = number

    names = None if directions is None else Names.standardised(directions, examples)
    crossfit = CrossFit(matrix, demand.folds(examples), ridge.regularization)
    judge = Judge(ridge, crossfit, assignments, examples, names)
    judge.fit(assignments)
    if settings.training.refit:
        _refit(judge, pieces, examples, demand, settings)

    weights = mapping.whitener @ judge.weights[:-1] / strength
    judges_scenes = settings.training.familiarity and examples.has_frames
    model = Model(
        classes,
        weights,
        offset=judge.weights[-1] / strength - mapping.centre @ weights,
        bias=judge.bias,
        typical=judge.typical,
        shares=rounding.shares(pieces, judge.scores),
        durations=rounding.durations(pieces, assignments),
        reliability=judge.reliability(demand.barred),
        layers=layer_of,
        motion=settings.training.motion,
        kernel=mapping.kernel,
        names=names and replace(names, trust=judge.trust),
        scenes=Scenes.learn(examples, assignments, crossfit.fold) if judges_scenes else None,
    )
    return model, max(solutions, key=lambda solution: solution.gap)


def _solve(ridge: Ridge, layer: Layer, settings: config.Learning) -> Solution:
    solver = settings.solver
    return solve(
        ridge,
        # Were the time around a click background, the cheapest answer would be anyone but its subject.
        (video.freed(only_marked=settings.labels == "partial") for video in layer.videos),
        method=solver.method,
        tolerance=0 if solver.steps else solver.tolerance,
        max_steps=solver.steps,
        seed=settings.seed,
    )


def _refit(
    judge: Judge, pieces: list[Piece], examples: Examples, demand: Demand, settings: config.Learning
) -> None:
    # Prominence decides where the scores cannot, as with one class and no video without it.
    for rows in chunks(len(examples)):
        judge.scores[rows] *= examples.prominence[rows, None]
    mistaken = np.zeros(judge.classes, bool)
    if any(piece.asked.bags for piece in pieces):
        evidence = subjects.own_evidence(examples, demand, judge.crossfit.fold, settings.seed)
        mistaken = subjects.pass_over_bystanders(
            judge.scores, evidence, examples, demand, judge.crossfit.fold
        )
    steps = [rounding.decide_bags]
    if any(piece.asked.doubtful.any() for piece in pieces):
        steps.append(rounding.extend_moments)
    if settings.labels == "partial":
        steps.append(rounding.find_unmarked)
    for step in steps:
        step(pieces, judge.assignments, judge.scores)
        judge.fit(subjects.against_bystanders(judge.assignments, mistaken, examples))
