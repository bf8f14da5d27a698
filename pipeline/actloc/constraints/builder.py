"""The one constraint builder. It reads a video's instances for what they hold, and never hears of levels."""

from collections.abc import Container, Mapping

import numpy as np

from actloc import config
from actloc.constraints import limits, paper
from actloc.constraints.claims import Claim, claim, without_neighbours
from actloc.constraints.doubt import doubtful
from actloc.constraints.instances import Instance
from actloc.constraints.layers import Asked, Layer, busy, packed, separate, simultaneous
from actloc.constraints.permissions import permitted
from actloc.constraints.scene import Scene
from actloc.constraints.tally import Tally
from actloc.solver import Bag, Constraints, feasible


def build(
    instances: Mapping[str, list[Instance]],
    scenes: Mapping[str, Scene],
    classes: list[str],
    settings: config.Constraints,
    partial: Container[str] = (),
) -> tuple[list[Layer], Tally]:
    """The constraints of all the videos of `instances`, and what their labels asked in vain.

    The `partial` videos may show more than their instances.
    """
    pairs = np.zeros((len(classes), len(classes)), bool)
    for video, listed in instances.items():
        several = len({one.label for one in listed}) > 1 and any(one.timed for one in listed)
        if several and settings.rules != "paper":
            scene = scenes[video]
            limits.check_video(video, scene, classes)
            pairs |= simultaneous(_claims(listed, scene, settings), scene, len(classes))

    layers, tally = [Layer(labels, []) for labels in separate(pairs)], Tally(classes)
    size = limits.Size()
    for video in instances:
        scene = scenes[video]
        limits.check_video(video, scene, classes)
        claims, given_up = _claims(instances[video], scene, settings), []
        for layer in layers:
            own = [one for one in claims if one.instance.label in layer.labels]
            if settings.rules == "paper":
                allowed, units = paper.permitted(own, scene, layer.labels), paper.units(scene)
                handover, doubt = np.zeros(len(units), bool), np.zeros_like(allowed[:, :-1])
            else:
                allowed, units = permitted(own, scene, layer.labels), scene.tracklets.unit
                handover = busy(own, scene, len(classes)).sum(axis=1) > 1
                doubt = doubtful(own, allowed, scene, layer.labels, video in partial)
                allowed[:, :-1] &= ~doubt
            bags, taken = _bags(own, allowed, layer.labels, units, handover)
            constraints, dropped = feasible(Constraints(allowed, bags, video))
            layer.videos.append(Asked(video, constraints.bags, len(layer.labels), packed(allowed, doubt)))
            size.add(layer.videos[-1])
            for bag in [*taken, *(bags[index] for index in dropped)]:
                given_up.append((layer.labels[bag.label], scene.extent(np.asarray(bag.rows))))
        tally.add(video, scene, claims, given_up)
    return layers, tally


def _claims(instances: list[Instance], scene: Scene, settings: config.Constraints) -> list[Claim]:
    if settings.rules == "paper":
        return [paper.claim(one, scene, settings.match_iou) for one in instances]
    claims = [claim(one, scene, settings.moment, settings.match_iou) for one in instances]
    return without_neighbours(claims, scene)


def _bags(
    claims: list[Claim], allowed: np.ndarray, labels: list[int], units: np.ndarray, handover: np.ndarray
) -> tuple[list[Bag], list[Bag]]:
    """The bags, and for each instance the tracklets where it can have none because others took them all.

    Nothing is asked of the `handover` tracklets, where two actions touch: one would go to a bystander.
    """
    bags, taken = {}, []
    for one in claims:
        if one.instance.ambiguous or not len(one.rows):
            continue
        column, lost = labels.index(one.instance.label), []
        ordered = one.rows[np.argsort(units[one.rows], kind="stable")]
        for rows in (
            np.split(ordered, np.flatnonzero(np.diff(units[ordered])) + 1) if one.timed else [one.rows]
        ):
            if one.timed and handover[rows].any():
                continue
            if not len(free := rows[allowed[rows, column]]):
                lost.append(rows)
            elif not one.instance.dense:
                bags[column, free.tobytes()] = Bag(column, free)
        if lost:
            taken.append(Bag(column, np.concatenate(lost)))
    return list(bags.values()), taken
