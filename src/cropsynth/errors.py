"""The error that cropsynth raises for anything a user can put right."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

PROBLEMS_SHOWN = 20


class CropsynthError(Exception):
    """Bad input or a missing resource. The message names the file and the cause."""


@contextmanager
def blame(place: object, *kinds: type[Exception]) -> Iterator[None]:
    """Report the given exceptions, and our own, as problems of `place` (a file or a line)."""
    caught: tuple[type[Exception], ...] = (CropsynthError, *kinds)
    try:
        yield
    except caught as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise CropsynthError(f"{place}: {cause}") from error


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    """Add a problem to the list and carry on, so that one message can list them all."""
    try:
        yield
    except CropsynthError as error:
        problems.append(str(error))


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Around the import of a package that is not installed by default."""
    try:
        yield
    except ImportError as error:
        raise CropsynthError(
            f'{feature} needs the extra: pip install ".[{extra}]" ({error})'
        ) from error


def refuse(problems: Collection[str]) -> None:
    """Raise one error for all the problems, if there are any."""
    if problems:
        more = len(problems) - PROBLEMS_SHOWN
        lines = [*list(problems)[:PROBLEMS_SHOWN], *([f"... and {more} more"] if more > 0 else [])]
        raise CropsynthError("\n".join(lines))
