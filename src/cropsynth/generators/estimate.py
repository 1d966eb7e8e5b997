"""What training a large generator will cost here, from one trial batch."""

import time
from collections.abc import Sequence

import numpy as np
import psutil
import torch

from cropsynth.generators.base import Generator, Request
from cropsynth.runs.device import device
from cropsynth.runs.progress import duration, log
from cropsynth.runs.training import Schedule


def announce_cost(
    generator: Generator, batch: Sequence[Request], schedule: Schedule, processes: int
) -> None:
    on_cpu = device().type == "cpu"
    for _ in range(1 if on_cpu else 2):  # A GPU's first pass mostly chooses kernels.
        start = time.perf_counter()
        loss = generator.loss(generator.network, batch, np.random.default_rng(0))
        memory = psutil.Process().memory_info().rss
        loss.backward()
        loss.item()
        seconds = time.perf_counter() - start
    generator.network.zero_grad()
    weights = sum(parameter.nbytes for parameter in generator.network.parameters())
    # Adam adds two numbers for each weight, and gradients one.
    memory = torch.cuda.max_memory_allocated() if device().type == "cuda" else memory + weights
    log.warning(
        "this stage takes up to %s without its validations, and about %.1f GB%s",
        duration(seconds * schedule.steps * schedule.parts / processes),
        (memory + 2 * weights) / 1e9,
        "; on a CPU, --generator compact takes minutes" if on_cpu else "",
    )
