"""The training loop, which records a learning curve and resumes from its last checkpoint."""

import io
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from actloc import store
from actloc.errors import UserError
from actloc.progress import say, spell_duration

POINTS = 12  # on a curve
CHECKPOINT_EVERY = 60  # seconds
WARM_UP = 0.03  # of the steps
BETAS = (0.5, 0.999)
DECAY = 0.05


@dataclass(frozen=True)
class Schedule:
    title: str
    steps: int
    rate: float
    seed: int
    checkpoint: Path | None = None  # its name must change with anything that changes the training
    decay: float = DECAY


@dataclass
class History:
    step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    loading: float = 0.0  # seconds spent waiting for batches
    seconds: float = 0.0  # spent on steps, loading included


def train(
    model: torch.nn.Module,
    draw: Callable[[np.random.Generator], Any],
    loss_of: Callable[[Any], torch.Tensor],
    measure: Callable[[], dict[str, float]],
    schedule: Schedule,
) -> History:
    """A step's batch and dropout depend only on its number, so a resumed run ends as a whole one does."""
    optimiser = torch.optim.AdamW(model.parameters(), betas=BETAS, weight_decay=schedule.decay, fused=True)
    history = History()
    if schedule.checkpoint and store.stamp_of(schedule.checkpoint):  # a damaged one has none
        history = _resume(schedule.checkpoint, model, optimiser)
        say(f"{schedule.title}: resuming after step {history.step} of {schedule.steps}")
    points = {math.ceil(schedule.steps * point / POINTS) for point in range(1, POINTS + 1)}
    steps = range(history.step, schedule.steps)
    device = next(model.parameters()).device
    # torch.manual_seed would record a stack trace at each step, for every kind of GPU that is not in use.
    dropout = torch.default_generator if device.type == "cpu" else torch.cuda.default_generators[device.index]
    ahead = 0 if device.type == "cpu" else torch.get_num_threads()
    batches = _prefetched(lambda step: draw(np.random.default_rng([schedule.seed, step])), steps, ahead)
    saved_at = time.monotonic()
    model.train()
    for step in steps:
        began = time.monotonic()
        batch = next(batches)
        history.loading += time.monotonic() - began
        dropout.manual_seed(schedule.seed * schedule.steps + step)
        optimiser.param_groups[0]["lr"] = schedule.rate * _rate_share((step + 0.5) / schedule.steps)
        optimiser.zero_grad()
        loss = loss_of(batch)
        loss.backward()
        optimiser.step()
        if not loss.isfinite():
            raise UserError(f"{schedule.title}: training diverged at step {step}. Lower its `rate`.")
        history.step, history.seconds = step + 1, history.seconds + time.monotonic() - began
        if history.step in points:
            model.eval()
            with torch.no_grad():
                history.curve.append({"step": history.step, **measure()})
            model.train()
        if schedule.checkpoint and (step == steps[-1] or time.monotonic() - saved_at > CHECKPOINT_EVERY):
            _save(schedule.checkpoint, model, optimiser, history)
            saved_at = time.monotonic()
            left = spell_duration(history.seconds * (schedule.steps / history.step - 1))
            say(f"{schedule.title}: step {history.step} of {schedule.steps}, about {left} left")
    model.eval()
    return history


def _save(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer, history: History) -> None:
    packed = io.BytesIO()
    torch.save([model.state_dict(), optimiser.state_dict(), vars(history)], packed)
    with store.create(path, "checkpoint", {"stamp": str(history.step)}) as file:
        store.put(file, "state", np.frombuffer(packed.getbuffer(), np.uint8), "as torch.save wrote it")


def _resume(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> History:
    with store.read(path, "checkpoint") as file:
        weights, moments, history = torch.load(io.BytesIO(file["state"][:]), "cpu", weights_only=True)
    model.load_state_dict(weights)
    optimiser.load_state_dict(moments)
    return History(**history)


def _rate_share(done: float) -> float:
    return min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _prefetched(make: Callable[[int], Any], steps: range, ahead: int) -> Iterator[Any]:
    """A GPU's batches are made by threads while it works. On a CPU they would only take its cores."""
    if not ahead:
        yield from map(make, steps)
        return
    with ThreadPoolExecutor(ahead) as pool:
        yield from pool.map(make, steps, buffersize=ahead)
