"""Starting one training process for each GPU, as `accelerate launch` does."""

import logging
import os
from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils.other import get_free_port

from cropsynth.errors import CropsynthError
from cropsynth.runs.progress import log


def is_first_process() -> bool:
    return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0


def in_processes(count: int, work: Callable[..., None], *arguments: Any) -> None:
    """Call `work` in `count` processes that `fit` joins. A single one is this process."""
    if count == 1:
        return work(*arguments)
    shared = (count, get_free_port(), log.getEffectiveLevel(), work, arguments)
    try:
        torch.multiprocessing.spawn(_start, shared, count)  # type: ignore[attr-defined,no-untyped-call]
    except torch.multiprocessing.ProcessRaisedException as error:  # type: ignore[attr-defined]
        raise CropsynthError(str(error).strip().splitlines()[-1]) from error


def _start(
    rank: int, count: int, port: int, level: int, work: Callable[..., None], arguments: Any
) -> None:
    from accelerate import PartialState

    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ.update(dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)))
    os.environ.update(dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(count)))
    log.setLevel(logging.ERROR if rank else level)
    state = PartialState(cpu=not torch.cuda.is_available())  # Also selects this process's GPU.
    work(*arguments)
    state.destroy_process_group()
