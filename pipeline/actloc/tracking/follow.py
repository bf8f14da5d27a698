"""Following detected subjects through a shot: carried by flow, and corrected where they are seen again."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from actloc import boxes
from actloc.tracking.flow import Step
from actloc.tracking.sightings import Sightings, sightings
from actloc.tracking.trail import Trail, faded

CARRY = 1.0  # seconds that a trail reaches beyond its first and last sighting
REACH = 2.5  # boxes are enlarged by this before their places are compared
STAY = 0.8  # trust in the last place seen, relative to the flow: a passer-by drags the flow along
LOOK_POWER = 2  # how much looks count against place
LOOK_MEMORY = 0.7  # the share of its old look that a subject keeps at each sighting
LEAST_MATCH = 0.1
SURE_POWER = 0.5  # how much a confident detection or subject is preferred


class Subject:
    """Someone being followed: settled up to their last sighting, and carried since."""

    def __init__(self, seen: Sightings, which: int, recent: list[Step]) -> None:
        self.first, self.kind, self.look = recent[0].number, seen.subjects[which], seen.looks[which]
        self.best = 0.0
        # Rows of box, score and activity. Hours of small arrays would take twice the room.
        self.settled = bytearray()
        ages = recent[-1].time - np.array([step.time for step in recent])
        self._settle(seen, which, seen.paths[which], faded(seen.scores[which], ages), recent[-1].time)

    def meet(self, seen: Sightings, which: int) -> None:
        """Between two sightings, the path carried from the first gives way to that from the second."""
        times = np.array(self.times)
        since, until = times[1:] - times[0], times[-1] - times[1:]
        behind = seen.paths[which].take(np.arange(-len(since), 0) + seen.paths.shape[1], axis=0, mode="clip")
        share = (since / since[-1])[:, None]
        path = np.array(self.ahead[1:]) * (1 - share) + behind * share
        scores = np.maximum(faded(self.score, since), faded(seen.scores[which], until))
        look = LOOK_MEMORY * self.look + (1 - LOOK_MEMORY) * seen.looks[which]
        self.look = look / np.linalg.norm(look)
        self._settle(seen, which, path, scores, times[-1])

    def trail(self) -> Trail:
        ages = np.array(self.times) - self.times[0]
        # The detector rests while the picture is still, so a subject stays until it is missed.
        present = (ages <= CARRY) | (np.array(self.times) < self.missed_at)
        tail = _rows(np.array(self.ahead), faded(self.score, ages), 0)[(ages > 0) & present]
        rows = np.concatenate([np.frombuffer(self.settled, np.float32).reshape(-1, 6), tail])
        return Trail(self.first, self.kind, rows[:, :4], rows[:, 4], rows[:, 5])

    def _settle(self, seen: Sightings, which: int, path: np.ndarray, scores: np.ndarray, time: float) -> None:
        self.settled += _rows(path, scores, seen.activity[which]).tobytes()
        self.ahead, self.times = [path[-1]], [time]  # at the last sighting and each step since
        self.score: float = seen.scores[which]
        self.best = max(self.best, self.score)
        self.missed_at = np.inf


class Follower:
    """Takes one shot's steps in order, each followed by its detections if the detector looked at it."""

    def __init__(self, start_score: float, max_gap: float) -> None:
        self.start_score, self.max_gap = start_score, max_gap
        self.recent: list[Step] = []
        self.live: list[Subject] = []
        self.trails: list[Trail] = []

    def advance(self, step: Step) -> None:
        self.recent = [*(old for old in self.recent if step.time - old.time <= CARRY), step]
        carried = step.carry_here(np.reshape([subject.ahead[-1] for subject in self.live], (-1, 4)))
        for subject, box in zip(self.live, carried, strict=True):
            subject.ahead.append(box)
            subject.times.append(step.time)

    def observe(self, corners: np.ndarray, scores: np.ndarray, kinds: np.ndarray) -> None:
        seen, now = sightings(self.recent, corners, scores, kinds), self.recent[-1].time
        owners = _match(self.live, seen)
        for subject in self.live:
            subject.missed_at = min(subject.missed_at, now)
        for which in range(len(seen.scores)):
            if which in owners:
                owners[which].meet(seen, which)
            else:
                self.live.append(Subject(seen, which, self.recent))
        # The wait runs from the first miss, since the detector rests while the picture is still.
        for subject in [s for s in self.live if now - s.missed_at >= (self.max_gap if self._sure(s) else 0)]:
            self._end(subject)

    def finish(self) -> list[Trail]:
        for subject in list(self.live):
            self._end(subject)
        return self.trails

    def _sure(self, subject: Subject) -> bool:
        """Weak detections are followed too, but count only once a confident one joins them."""
        return subject.best >= self.start_score

    def _end(self, subject: Subject) -> None:
        self.live.remove(subject)
        if self._sure(subject):
            self.trails.append(subject.trail())


def _match(live: list[Subject], seen: Sightings) -> dict[int, Subject]:
    """The subject that each sighting shows, where there is one."""
    if not live:
        return {}
    back = np.minimum([len(subject.ahead) for subject in live], seen.paths.shape[1])
    last_seen, earlier, carried = np.array(
        [(s.ahead[0], s.ahead[-steps], s.ahead[-1]) for s, steps in zip(live, back, strict=True)]
    ).swapaxes(0, 1)
    here = seen.paths[:, -1]
    by_flow = (_near(carried, here) + _near(earlier, seen.paths[:, -back].swapaxes(0, 1))) / 2
    place = np.maximum(by_flow, STAY * _near(last_seen, here))
    match = place * (np.array([subject.look for subject in live]) @ seen.looks.T) ** LOOK_POWER
    match *= (match >= LEAST_MATCH) & np.equal.outer([subject.kind for subject in live], seen.subjects)
    match *= np.outer([subject.best for subject in live], seen.scores) ** SURE_POWER
    pairs = zip(*linear_sum_assignment(match, maximize=True), strict=True)
    return {which: live[owner] for owner, which in pairs if match[owner, which] > 0}


def _near(followed: np.ndarray, found: np.ndarray) -> np.ndarray:
    return boxes.iou(boxes.enlarge(followed[:, None], REACH), boxes.enlarge(found, REACH))


def _rows(path: np.ndarray, scores: np.ndarray, activity: float) -> np.ndarray:
    return np.column_stack([path, scores, np.full(len(path), activity)]).astype(np.float32)
