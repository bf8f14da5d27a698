"""Giving one video several threads when a job has more of them than videos. No result depends on it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

MOST = 64  # for one video

_current = threading.local()


@contextmanager
def allowed(count: Callable[[], int]) -> Iterator[None]:
    """While the calling thread works on a video. `count` is asked again and again, as others finish."""
    _current.count = count
    try:
        yield
    finally:
        del _current.count


def available() -> int:
    """How many threads this one's video may keep busy now."""
    return min(max(_current.count(), 1), MOST) if hasattr(_current, "count") else 1


def spread[T, R](work: Callable[[T], R], items: Iterable[T], grain: int = 1) -> Iterator[R]:
    """`map`, with `grain` items to a thread at a time.

    Making the items, working on them and using the results take turns, so each can have all the threads.
    """
    coming = iter(items)
    with ThreadPoolExecutor(MOST) as pool:
        while taken := list(islice(coming, grain * available())):
            parts = [map(work, taken[first : first + grain]) for first in range(0, len(taken), grain)]
            yield from chain(*(pool.map(list, parts) if len(parts) > 1 else parts))
