"""Where the items of a step are worked on: in threads of this process, or on a Ray cluster."""

import logging
import os
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch

from cropsynth.errors import CropsynthError, blame, needs_extra
from cropsynth.runs.device import device

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    def map(
        self, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """The results in order, a few ahead of the reader.

        `build` loads what the work needs and returns the work; each process calls it once. An item
        is computed on one thread, so its result does not depend on where or beside what it ran.
        """


def _in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def one_thread() -> Generator[int, None, None]:
    """Have PyTorch compute on one thread. Gives how many it had."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


class Threads:
    """One item on each core. Small tensors scale far better so, and decoding overlaps computing."""

    def map(
        self, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        with one_thread() as cores:
            work, workers = build(), cores if device().type == "cpu" else 1
            with ThreadPoolExecutor(
                workers, initializer=torch.set_num_threads, initargs=(1,)
            ) as pool:
                yield from _in_order(lambda item: pool.submit(work, item), items, workers)


class InTurn:
    """One item at a time, with every core: for large networks, and for training."""

    def map(
        self, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        yield from map(build(), items)


class Ray:
    """The cluster in `RAY_ADDRESS`, or else one on this machine. A lost item is done again."""

    def __init__(self) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        with needs_extra("--ray", "ray"):
            import ray
        self._ray: Any = ray
        if not ray.is_initialized():
            with blame("cannot reach the Ray cluster", ConnectionError):
                ray.init(logging_level=logging.WARNING)

    def map(
        self, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        resources = self._ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        task = self._ray.remote(num_gpus=min(gpus, 1), max_retries=5)(_work_on)
        job = (uuid.uuid4().hex, Path.cwd(), [self._ray.put(build)])
        ahead = 2 * (gpus or int(resources.get("CPU", 1)))
        for result in _in_order(lambda item: task.remote(*job, item).future(), items, ahead):
            if isinstance(result, CropsynthError | OSError):
                raise result
            yield result


_built: dict[str, Callable[[Any], Any]] = {}


def _work_on(job: str, folder: Path, build: list[Any], item: Any) -> Any:
    """In a Ray worker. Errors that are the user's come back as values, without Ray's traceback."""
    import ray

    try:
        if job not in _built:
            _built.clear()
            os.chdir(folder)
            torch.set_num_threads(1)
            _built[job] = ray.get(build[0])()
        return _built[job](item)
    except (CropsynthError, OSError) as error:
        return error
