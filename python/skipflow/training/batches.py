"""Samples each training step's batch, optionally ahead of time in worker processes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

#: Returns a batch, given its size and a random number generator.
type Sampler[Batch] = Callable[[int, np.random.Generator], Batch]


@dataclass
class _BatchDataset[Batch](Dataset[Batch]):
    sampler: Sampler[Batch]
    batch_size: int
    seed: int

    def __getitem__(self, step: int) -> Batch:
        return self.sampler(self.batch_size, np.random.default_rng([self.seed, step]))


def load_batches[Batch](
    sampler: Sampler[Batch], batch_size: int, seed: int, steps: range, worker_count: int
) -> Iterable[Batch]:
    """Return the batch of each of `steps`, which depends only on `seed` and the step.

    With a `worker_count` of 0, each batch is sampled in this process when it is requested.
    """
    dataset = _BatchDataset(sampler, batch_size, seed)
    if not worker_count:
        return map(dataset.__getitem__, steps)
    # A separate generator keeps the loader from advancing PyTorch's global one.
    return DataLoader(
        dataset, None, sampler=steps, num_workers=worker_count, generator=torch.Generator()
    )
