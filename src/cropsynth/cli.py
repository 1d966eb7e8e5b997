"""The command line: it parses, calls a verb and prints the result as JSON."""

import errno
import gc
import json
import logging
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from cropsynth import VERBS, CropsynthError
from cropsynth.runs.progress import log


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # Collecting takes a sixth of the seconds that imports take.
    app = App(
        name="cropsynth",
        help="Labelled training images for new field conditions.",
        default_parameter=Parameter(consume_multiple=True, negative=()),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for verb in VERBS:
        app.command(verb)
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        result = app(arguments)
    except (CropsynthError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full; free some space and repeat the command" if full else error
        print(f"error: {cause}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ninterrupted; repeat the command to go on", file=sys.stderr)
        return 130
    if result is not None:
        print(json.dumps(result, indent=1))
    return 0
