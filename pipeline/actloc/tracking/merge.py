"""Merging trails that follow the same thing: repeats, fragments whose ends overlap, and movers."""

from collections import defaultdict

import numpy as np

from actloc.tracking.trail import UNKNOWN, Trail, may_be_one, sameness

BLEND_POWER = 2  # of the scores that weigh boxes: a detection all but overrules a guess


def merge(trails: list[Trail]) -> list[Trail]:
    """In order of their starts, each trail joins the group that it agrees with most, or founds one."""
    groups: list[list[Trail]] = []
    subjects: list[int] = []
    running: list[tuple[int, Trail]] = []
    for trail in sorted(trails, key=lambda trail: trail.first):
        running = [(group, other) for group, other in running if other.stop > trail.first]
        candidates = defaultdict(list)
        for group, other in running:
            if may_be_one(trail.subject, subjects[group]):
                candidates[group].append(other)
        agreement, group = max(
            ((_agreement(trail, others), group) for group, others in candidates.items()), default=(0, 0)
        )
        if agreement <= 1:
            group = len(groups)
            groups.append([])
            subjects.append(UNKNOWN)
        groups[group].append(trail)
        if trail.subject != UNKNOWN:
            subjects[group] = trail.subject
        running.append((group, trail))
    return [_blend(members, subject) for members, subject in zip(groups, subjects, strict=True)]


def _agreement(trail: Trail, others: list[Trail]) -> float:
    """Steps on which both are sure count most, so two people who merely cross do not agree."""
    overlap = total = 0.0
    for other in others:
        a, b = trail.during(other.first, other.stop), other.during(trail.first, trail.stop)
        weights = np.minimum(a.scores, b.scores)
        overlap += sameness(a.boxes, b.boxes, weights) @ weights
        total += weights.sum()
    return overlap / total


def _blend(members: list[Trail], subject: int) -> Trail:
    first = members[0].first
    length = max(member.stop for member in members) - first
    corners, (total, scores, activity) = np.zeros((length, 4), np.float32), np.zeros((3, length), np.float32)
    for member in members:
        rows = slice(member.first - first, member.stop - first)
        weights = member.scores**BLEND_POWER
        corners[rows] += member.boxes * weights[:, None]
        total[rows] += weights
        scores[rows] = np.maximum(scores[rows], member.scores)
        activity[rows] = np.maximum(activity[rows], member.activity)
    return Trail(first, subject, corners / total[:, None], scores, activity)
