"""How far a long stage is. Plain lines, which read as well in a cluster's log as in a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TextIO

REPORT_EVERY = 10  # seconds at first; later a tenth of the time taken so far

consoles: list[TextIO] = []  # where lines go besides standard error, once that is a log file
_current = threading.local()


def say(line: str) -> None:
    for stream in (sys.stderr, *consoles):
        with suppress(OSError):  # a closed terminal must not end the work
            print(line, file=stream, flush=True)


def reached(fraction: float) -> None:
    """This thread has read so much of its video."""
    if report := getattr(_current, "report", None):
        report(fraction)


class Progress:
    def __init__(self, title: str, work: Mapping[str, float], clock: Callable[[], float] = time.monotonic):
        self.title, self.work, self.clock = title, work, clock
        self.total = sum(work.values()) or 1
        self.done, self.finished = 0.0, 0
        self.began = clock()
        self.next_report = self.began + REPORT_EVERY
        self.lock = threading.Lock()

    @contextmanager
    def on(self, video: str) -> Iterator[None]:
        """While the calling thread works on this video."""
        furthest = 0.0

        def report(fraction: float) -> None:
            nonlocal furthest
            if fraction > furthest:
                self._advance((fraction - furthest) * self.work[video])
                furthest = fraction

        _current.report = report
        try:
            yield
        finally:
            _current.report = None
            with self.lock:
                self.finished += 1
            report(1.0)

    def _advance(self, amount: float) -> None:
        with self.lock:
            self.done += amount
            now = self.clock()
            if now < self.next_report or not self.done:
                return
            taken, share = now - self.began, self.done / self.total
            self.next_report = now + max(REPORT_EVERY, taken / 10)
            left = spell_duration(taken * max(1 - share, 0) / share)
            say(f"{self.title}: {self.finished} of {len(self.work)} videos, {share:.0%}, about {left} left")


def spell_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
