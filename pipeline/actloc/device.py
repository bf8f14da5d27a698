"""Choosing a CPU or a GPU, and sharing a GPU between jobs and between a job's threads."""

import fcntl
import os
import re
import tempfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
import torch

from actloc.errors import UserError
from actloc.progress import say


def chosen_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if _gpu_works() else "cpu"
    return torch.device(name)


def claim_device(name: str) -> torch.device:
    device = chosen_device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise UserError(f"`device` is {name}, but PyTorch finds no such GPU here. Set `device: auto`.")
        _wait_for_turn(str(torch.cuda.get_device_properties(device).uuid))
    return device


def _gpu_works() -> bool:
    """A card can be there and yet be too old for this build of PyTorch."""
    if not torch.cuda.is_available():
        return False
    built_for = [
        int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list() if name.startswith("sm_")
    ]
    major, minor = torch.cuda.get_device_capability()
    return 10 * major + minor >= min(built_for, default=0)


@cache
def _wait_for_turn(gpu: str) -> None:
    """One of this user's jobs at a time holds a GPU, until it ends, so they cannot exhaust its memory."""
    path = Path(tempfile.gettempdir(), f"actloc-{os.getuid()}-{gpu}.lock")
    lock = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        say("waiting for the GPU, which another actloc job is using")
        fcntl.flock(lock, fcntl.LOCK_EX)


def batched[T](
    model: Callable[[np.ndarray], list[T]], device: torch.device, most: int
) -> Callable[[np.ndarray], list[T]]:
    """`model`, for many threads to call. On a CPU each runs it itself."""
    return model if device.type == "cpu" else Batcher(model, most)


def in_turns(device: torch.device) -> AbstractContextManager[object]:
    """For work that cannot be batched: threads take turns on a GPU, so as not to exhaust its memory."""
    return nullcontext() if device.type == "cpu" else Lock()


class Batcher[T]:
    """Runs a model in one thread, on all that other threads have handed in meanwhile."""

    def __init__(self, model: Callable[[np.ndarray], list[T]], most: int) -> None:
        self.model, self.most = model, most
        self.waiting: deque[tuple[np.ndarray, Future[list[T]]]] = deque()
        self.runner = ThreadPoolExecutor(1)

    def __call__(self, items: np.ndarray) -> list[T]:
        answer: Future[list[T]] = Future()
        self.waiting.append((items, answer))
        self.runner.submit(self._run_a_batch)
        return answer.result()

    def _run_a_batch(self) -> None:
        batch: list[tuple[np.ndarray, Future[list[T]]]] = []
        for items, answer in [self.waiting.popleft() for _ in range(len(self.waiting))]:
            size = sum(len(taken) for taken, _ in batch) + len(items)
            fits = not batch or (items.shape[1:] == batch[0][0].shape[1:] and size <= self.most)
            (batch if fits else self.waiting).append((items, answer))
        try:
            results = self.model(np.concatenate([items for items, _ in batch])) if batch else []
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
            return
        for items, answer in batch:
            answer.set_result(results[: len(items)])
            results = results[len(items) :]
