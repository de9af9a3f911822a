"""A rank that dies, stalls or breaks off ends the others with an error. Nothing else stops them."""

import itertools
import os
import signal
from unittest import mock

import numpy as np
import pytest
import torch.distributed as dist

import trigraph as tg
from tests.distributed.launch import launch

TIMEOUT = 3


def cases(rank, count, folder, device):
    dist.init_process_group("gloo")  # The caller's own, with torch's timeout of half an hour.
    chain = np.arange(rank, 90, count), np.arange(rank, 90, count) + 1
    patient = tg.distributed.from_edges(*chain, device=device)
    tg.pagerank(patient)  # Imports on a busy machine must not count against the timeout.
    dist.barrier()
    hasty = tg.distributed.from_edges(*chain, device=device, timeout=TIMEOUT)

    def rank_until(graph, mishap):
        """Each pass sends every rank's part of the vector. Rank 1 gets through two passes."""
        real, sent = dist.broadcast, itertools.count()

        def broadcast(*args, **options):
            if rank == 1 and next(sent) == 2 * count:
                mishap()
            return real(*args, **options)

        with mock.patch.object(dist, "broadcast", broadcast):
            return len(tg.pagerank(graph))

    # Rank 1 fails in the middle of a call, and lives on in silence.
    yield "stalled", lambda: rank_until(hasty, lambda: 1 / 0)
    yield "afterwards", lambda: len(tg.degree(hasty))
    dist.barrier()
    yield "killed", lambda: rank_until(patient, lambda: os.kill(os.getpid(), signal.SIGKILL))


@pytest.mark.slow
def test_a_stalled_rank_and_a_killed_one(tmp_path):
    outcomes = launch(3, __name__, tmp_path, statuses=[0, -signal.SIGKILL, 0])
    errors = {case: [each.error for each in ranks] for case, ranks in outcomes.items()}
    assert isinstance(errors["stalled"].pop(1), ZeroDivisionError)
    expected = {
        "stalled": (2, f"has not answered within the timeout of {TIMEOUT} s"),
        "afterwards": (3, "out of step"),
        "killed": (2, "another rank has died"),
    }
    for case, (count, words) in expected.items():
        assert len(errors[case]) == count
        assert all(isinstance(e, RuntimeError) and words in str(e) for e in errors[case]), errors
