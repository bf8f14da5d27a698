import fcntl
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from actloc import device
from actloc.errors import UserError


def test_waiting_requests_share_a_batch_and_each_gets_its_own_results():
    sizes = []

    def model(items):
        while not sizes and len(items) + len(batcher.waiting) < 8:  # hold the first until others have queued
            time.sleep(0.001)
        sizes.append(len(items))
        if items.max() == 13:
            raise ValueError("unlucky")
        return list(items.sum(axis=1))

    batcher = device.Batcher(model, most=3)
    requests = [np.full((1, 1 + number % 2), number + 100) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(batcher, requests)) == [list(items.sum(axis=1)) for items in requests]
    assert max(sizes) == 3
    with pytest.raises(ValueError, match="unlucky"):
        batcher(np.array([[13]]))


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(UserError, match="no such GPU"):
        device.claim_device("cuda:99")


def test_auto_passes_over_a_gpu_that_pytorch_was_not_built_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (6, 1))
    assert device.claim_device("auto").type == "cpu"


def test_a_job_waits_for_its_turn_on_a_gpu_and_says_so(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(device, "say", said.append)
    with ThreadPoolExecutor(1) as pool:
        with (tmp_path / f"actloc-{os.getuid()}-card.lock").open("w") as other_job:
            fcntl.flock(other_job, fcntl.LOCK_EX)
            turn = pool.submit(device._wait_for_turn, "card")
            while not said and not turn.done():
                time.sleep(0.001)
            assert not turn.done()
        turn.result()
    assert "waiting for the GPU" in said[0]
