"""The real SDK against a local server that answers as the SDK's source expects."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cropsynth import CropsynthError
from cropsynth.clips import gemini
from cropsynth.clips.gemini import Gemini
from cropsynth.clips.sources import make_clips

KEY, VIDEO = "test-key-123", b"video bytes"
INLINE = {"type": "video", "mime_type": "video/mp4", "data": base64.b64encode(VIDEO).decode()}


def done(content):
    return 200, {"status": "completed", "steps": [{"type": "model_output", "content": [content]}]}


def error(status, message):
    return status, {"error": {"code": status, "message": message}}


class Service(BaseHTTPRequestHandler):
    """Gives the answers queued in `server.posts` and `server.gets` first, and then succeeds."""

    def do_POST(self):
        assert self.path.endswith("/interactions") and self.headers["x-goog-api-key"] == KEY
        self.server.orders.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.answer(
            self.server.posts, (200, {"id": f"job{len(self.server.orders)}", "status": "queued"})
        )

    def do_GET(self):
        self.answer(self.server.gets, (200, VIDEO) if "/files/" in self.path else done(INLINE))

    def answer(self, queue, otherwise):
        status, body = queue.pop(0) if queue else otherwise
        if status:  # Without one, the connection just closes.
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", len(content))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        server.orders, server.posts, server.gets = [], [], []
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.delenv("GOOGLE_API_KEY", raising=False)
        monkeypatch.setattr(gemini, "POLL_SECONDS", 0)
        monkeypatch.setattr(gemini, "RETRY_SECONDS", (0, 0))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(server):
    return Gemini(None, yes=True)


def test_orders_once_waits_and_collects(server, model, plan):
    server.gets += [(200, {"status": "in_progress"}), error(500, "hiccup")]
    orders = plan(model, 2)
    assert make_clips(model, orders) == make_clips(model, orders) == {}
    assert [order.path.read_bytes() for order in orders] == [VIDEO] * 2
    assert len(server.orders) == 2
    sent = json.dumps(server.orders[0])
    assert server.orders[0]["background"] and "Lighting: " in sent and '"data": "/9j/' in sent


def test_a_clip_delivered_as_a_file(server, model, plan):
    server.gets.append(done({"type": "video", "uri": "files/abc123"}))
    make_clips(model, orders := plan(model, 1))
    assert orders[0].path.read_bytes() == VIDEO


@pytest.mark.parametrize(
    ("terminal", "reply", "ordered"), [(False, "y\n", 0), (True, "\n", 0), (True, "y\n", 3)]
)
def test_asks_before_spending(server, plan, monkeypatch, caplog, terminal, reply, ordered):
    monkeypatch.setattr("sys.stdin", keyboard := io.StringIO(reply))
    keyboard.isatty = lambda: terminal
    model = Gemini(None, yes=False)
    if ordered:
        make_clips(model, plan(model, 3))
    else:
        with pytest.raises(CropsynthError, match=r"--yes|nothing was ordered"):
            make_clips(model, plan(model, 3))
    assert len(server.orders) == ordered and "3 clips will be ordered" in caplog.text


def test_an_interrupted_run_collects_what_it_paid_for(server, model, plan):
    server.gets += [(None, None)] * 3
    with pytest.raises(CropsynthError):
        make_clips(model, orders := plan(model, 1))
    make_clips(Gemini(None, yes=False), orders)
    assert len(server.orders) == 1 and orders[0].path.exists()


@pytest.mark.parametrize("answer", [(None, None), error(500, "unknown")])
def test_an_order_in_doubt_is_not_sent_again(server, model, plan, answer):
    server.posts.append(answer)
    with pytest.raises(CropsynthError):
        make_clips(model, plan(model, 1))
    with pytest.raises(CropsynthError, match="may have been billed"):
        make_clips(model, plan(model, 1))
    assert len(server.orders) == 1


def test_rate_limits_are_waited_out_and_a_spent_quota_resumes(server, model, plan):
    server.posts += [error(429, "quota")] * 4
    with pytest.raises(CropsynthError, match="quota"):
        make_clips(model, orders := plan(model, 1))
    make_clips(model, orders)
    assert len(server.orders) == 5 and orders[0].path.exists()


def test_refusals_keep_their_reason_and_the_rest_goes_on(server, model, plan):
    server.posts.append(error(400, "Blocked for safety"))
    server.gets.append((200, {"status": "failed", "errors": [{"message": "not allowed"}]}))
    orders = plan(model, 3)
    first, second = make_clips(model, orders).values()
    assert "Blocked for safety" in first and second == "not allowed"
    assert len(make_clips(model, orders)) == 2 and len(server.orders) == 3


def test_the_key_stays_out_of_files_logs_and_errors(
    server, model, plan, tmp_path, contents, caplog
):
    caplog.set_level("INFO")
    server.posts += [error(400, f"policy for {KEY}"), error(403, f"{KEY} is not valid")]
    with pytest.raises(CropsynthError, match="<key> is not valid") as raised:
        make_clips(model, plan(model, 2))
    assert KEY not in f"{raised.value} {raised.value.__cause__} {caplog.text} {contents(tmp_path)}"
