"""The two ways to move towards the optimum.

Each is a generator. It yields a checkpoint whenever it knows the exact gap, and goes on only if asked to.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actloc.solver.block import Block
from actloc.solver.objective import Classifier, Objective
from actloc.solver.ridge import Excerpt, column_sums, thin_product

STEPS_PER_BLOCK_BETWEEN_GAPS = 5


class Checkpoint(NamedTuple):
    steps: int
    objective: float
    gap: float
    classifier: Classifier
    points: list[np.ndarray]  # per block


def corrective_passes(objective: Objective, blocks: list[Block], max_steps: int) -> Iterator[Checkpoint]:
    """Moves every block to the projection of its scores, with Nesterov's momentum.

    Projecting XW + b is a projected gradient step of length M, which is always safe. With more features
    than rows the cost is far flatter, and the step grows to match.
    One reading of a block's features serves both the gap at the old point and the move to the new one.
    """
    last_scores = [np.zeros(block.point.shape) for block in blocks]
    last_moves = [np.zeros(block.point.shape) for block in blocks]
    length = 1 / objective.ridge.largest_residual_share()
    streak, steps = 0, 0
    while True:
        cost, classifier = objective.evaluate()
        momentum = streak / (streak + 3)
        points, gap, overshoot = [block.point for block in blocks], 0.0, 0.0
        for index, block in enumerate(blocks):
            features = Excerpt(objective.ridge, block.rows)
            scores = classifier.scores(features, block.labels)
            gap += block.towards_vertex(scores)[1]
            ahead = block.point + momentum * last_moves[index]
            scores_ahead = scores + momentum * (scores - last_scores[index])
            point = block.nearest(ahead + length * _relative(scores_ahead - ahead))
            move = point - block.point
            overshoot += np.einsum("ij,ij", ahead - point, move)
            objective.move(block, features, point)
            last_scores[index], last_moves[index] = scores, move
        yield Checkpoint(steps, cost, gap / objective.ridge.shape[0], classifier, points)
        # Restart once the gradient opposes the move. Comparing costs instead would drown in rounding.
        streak = 0 if overshoot > 0 else streak + 1
        steps += len(blocks)
        if steps > max_steps:
            return


def _relative(values: np.ndarray) -> np.ndarray:
    """Takes off each row's last value, which a projection ignores but a long step would magnify."""
    return values - values[:, -1:]


def block_coordinate_steps(
    objective: Objective, blocks: list[Block], max_steps: int, seed: int
) -> Iterator[Checkpoint]:
    """Block-coordinate Frank-Wolfe: draws a block by its last known gap, and steps towards its vertex."""
    ridge, random, steps = objective.ridge, np.random.default_rng(seed), 0
    count = ridge.shape[0]
    # Most of a step is this one product. Its rounding errors last only until the next checkpoint.
    inverse = ridge.weights(np.eye(ridge.shape[1])).astype(ridge.dtype)
    while True:
        cost, classifier = objective.evaluate()
        gaps = np.array(
            [
                block.towards_vertex(classifier.scores(Excerpt(ridge, block.rows), block.labels))[1]
                for block in blocks
            ]
        )
        yield Checkpoint(
            steps, cost, float(gaps.sum()) / count, classifier, [block.point for block in blocks]
        )
        if steps >= max_steps:
            return

        weights = classifier.weights.copy()
        next_checkpoint = min(steps + STEPS_PER_BLOCK_BETWEEN_GAPS * len(blocks), max_steps)
        while steps < next_checkpoint and gaps.any():
            index = random.choice(len(blocks), p=gaps / gaps.sum())
            block, steps = blocks[index], steps + 1
            features = Excerpt(ridge, block.rows)
            scores = objective.classifier(weights).scores(features, block.labels)
            direction, gaps[index] = block.towards_vertex(scores)

            # The cost along the direction is a parabola: slope -gap, curvature what ridge cannot explain.
            covariance = objective.covariance_change(features, direction)
            weight_change = thin_product(inverse, covariance)
            explained = np.square(column_sums(direction)).sum() / count + count * np.sum(
                covariance * weight_change
            )
            curvature = np.square(direction).sum() - explained
            length = gaps[index] / curvature if curvature > gaps[index] else float(gaps[index] > 0)
            objective.move(block, features, block.point + length * direction)
            weights[:, block.labels] += length * weight_change
