"""The command line: it parses, calls a verb and prints the result as JSON."""

import json
import logging
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from cropsynth import VERBS, CropsynthError
from cropsynth.runs.progress import log


def main(arguments: Sequence[str] | None = None) -> int:
    app = App(
        name="cropsynth",
        help="Labelled training images for new field conditions.",
        default_parameter=Parameter(consume_multiple=True, negative=()),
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
        print(f"error: {error}", file=sys.stderr)
        return 1
    if result is not None:
        print(json.dumps(result, indent=1))
    return 0
