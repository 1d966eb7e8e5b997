"""Checks on the options that several verbs share."""

import math
from typing import Any, get_args

from cropsynth.errors import CropsynthError


def require_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise CropsynthError(f"--{name.replace('_', '-')} must be above 0, not {value}")


def require_share(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise CropsynthError(f"--{name.replace('_', '-')} must be from 0 to 1, not {value}")


def require_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise CropsynthError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")


def require_choice(name: str, value: object, choices: Any) -> None:
    """`choices` is a Literal type. The command line checks it too, but a library call does not."""
    if value not in get_args(choices):
        raise CropsynthError(
            f"--{name} must be one of {', '.join(get_args(choices))}, not {value!r}"
        )
