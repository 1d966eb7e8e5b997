"""The review page's server. It answers only its own page, and serves only the run's images."""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any

from cropsynth.errors import CropsynthError
from cropsynth.layouts.marks import marks
from cropsynth.review_page.items import read_items
from cropsynth.runs.decisions import read_decisions, write_decision

PAGES = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
TYPES = {
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "css": "text/css",
    "txt": "text/plain; charset=utf-8",
    "json": "application/json",
    "jpg": "image/jpeg",
    "png": "image/png",
}
POLICY = "default-src 'self'; frame-ancestors 'none'"
MOST_BODY_BYTES = 1000


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, run: Path, port: int) -> None:
        self.run, self.items = run, read_items(run)
        self.stamp = self.current_stamp()
        read_decisions(run)  # A damaged file shows now, and not in the page.
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def current_stamp(self) -> str:
        """Changes whenever a command writes the run, which may replace its images."""
        return str((self.run / "run.json").stat().st_mtime_ns)

    def listing(self) -> dict[str, Any]:
        if (stamp := self.current_stamp()) != self.stamp:
            self.items, self.stamp = read_items(self.run), stamp
        decisions = read_decisions(self.run)
        rows = [
            {
                "name": item.path.name,
                "kind": item.kind,
                "size": item.size,
                "classes": item.classes,
                "rejected": item.rejected,
                "reason": item.reason,
                "accept": decisions.get(item.path),
                "views": [view for view in ("control", "nearest") if getattr(item, view)],
            }
            for item in self.items
        ]
        return {"stamp": self.stamp, "items": rows}


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer

    def _refused(self) -> bool:
        """The host rules out DNS rebinding, and the other two any page but ours."""
        host = self.headers["Host"]
        ours = (
            host in (f"{name}:{self.server.server_port}" for name in ("127.0.0.1", "localhost"))
            and self.headers["Origin"] in (None, f"http://{host}")
            and self.headers["Sec-Fetch-Site"] in (None, "none", "same-origin")
        )
        if not ours:
            self.send_error(HTTPStatus.FORBIDDEN)
        return not ours

    def do_GET(self) -> None:
        if self._refused():
            return
        try:
            self._get()
        except CropsynthError as error:
            self._send(str(error).encode(), "txt", HTTPStatus.CONFLICT)
        except (ValueError, LookupError, FileNotFoundError):
            self.send_error(HTTPStatus.NOT_FOUND)

    def _get(self) -> None:
        if page := PAGES.get(self.path):
            return self._send(files(__package__).joinpath(page).read_bytes(), page.split(".")[1])
        if self.path == "/items":
            return self._send_json(self.server.listing())
        _, view, number = self.path.split("/")
        item = self.server.items[int(number)]
        if view == "labels":
            return self._send_json(marks(item.objects))
        file = self._own(
            {"image": item.path, "control": item.control, "nearest": item.nearest}[view]
        )
        self._send(file.read_bytes(), file.suffix[1:])

    def _own(self, file: Path | None) -> Path:
        """Someone else's run may hold a link, or a name that leads out of it."""
        if not file or not file.resolve().is_relative_to(self.server.run.resolve()):
            raise FileNotFoundError(file)
        return file

    def do_POST(self) -> None:
        if self._refused():
            return
        try:
            length = int(self.headers["Content-Length"] or 0)
            if self.path != "/decisions" or not 0 < length <= MOST_BODY_BYTES:
                raise ValueError(self.path)
            body = json.loads(self.rfile.read(length))
            image, accept = self._own(self.server.items[body["item"]].path), body["accept"]
            if not isinstance(accept, bool | None):
                raise ValueError(accept)
            if body["stamp"] != self.server.current_stamp():
                return self._send(
                    b"the run has changed; reload the page", "txt", HTTPStatus.CONFLICT
                )
            write_decision(self.server.run, image, accept)
        except (ValueError, LookupError, TypeError, FileNotFoundError):
            return self.send_error(HTTPStatus.BAD_REQUEST)
        except OSError as error:
            return self._send(str(error).encode(), "txt", HTTPStatus.INSUFFICIENT_STORAGE)
        self._send_json({})

    def _send_json(self, value: object) -> None:
        self._send(json.dumps(value).encode(), "json")

    def _send(self, content: bytes, suffix: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        kind = TYPES[suffix]
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
