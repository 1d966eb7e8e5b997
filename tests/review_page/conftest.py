import threading
from contextlib import ExitStack

import pytest

from cropsynth.review_page.server import ReviewServer


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(run):
            server = stack.enter_context(ReviewServer(run, 0))
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            return server

        yield start
