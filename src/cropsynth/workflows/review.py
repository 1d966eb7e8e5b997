"""`review`: accept and reject a run's images by hand."""

import sys
import webbrowser
from contextlib import suppress
from typing import Any

from cropsynth.data.files import existing
from cropsynth.data.types import PathArg
from cropsynth.errors import blame


def review(run: PathArg, *, port: int = 0, no_browser: bool = False) -> dict[str, Any]:
    """Serve a local page of a run's images, most doubtful first, until Ctrl-C.

    Each decision is saved at once. Repeat the command that made the run to rebuild its dataset
    and model from them.

    Args:
        run: A finished run of `adapt`, `demo` or `expand`.
        port: On 127.0.0.1. By default any free one.
        no_browser: Only print the address.

    Returns:
        How many images a person has accepted and rejected.
    """
    from cropsynth.review_page.server import ReviewServer
    from cropsynth.runs.decisions import read_decisions

    folder = existing(run)
    with blame("cannot serve the page", OSError, OverflowError):
        server = ReviewServer(folder, port)
    with server, suppress(KeyboardInterrupt):
        print(f"review at {server.url} and stop with Ctrl-C", file=sys.stderr, flush=True)
        if not no_browser:
            webbrowser.open(server.url)
        server.serve_forever()
    verdicts = list(read_decisions(folder).values())
    return {"accepted": sum(verdicts), "rejected": len(verdicts) - sum(verdicts)}
