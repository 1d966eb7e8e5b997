"""Progress bars and messages. Both show when the `cropsynth` logger is at level INFO."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("cropsynth")
BAR = "{desc:<28.28} {percentage:3.0f}%|{bar:20}| {n}/{total}, {remaining} left ({elapsed})"


def duration(seconds: float) -> str:
    units = ((86_400, "days"), (3600, "hours"), (60, "minutes"))
    size, unit = next((pair for pair in units if seconds >= 2 * pair[0]), (1, "seconds"))
    return f"{seconds / size:.0f} {unit}"


def progress(
    items: Iterable[Any] | None, what: str, total: int | None = None, initial: int = 0
) -> "tqdm[Any]":
    """A bar with the time left. In a log file it is redrawn seldom."""
    return tqdm(
        items,
        desc=what,
        total=total,
        initial=initial,
        disable=not log.isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        bar_format=BAR,
    )
