"""`gemini`: Google's paid video model, through google-genai's Interactions API.

Each clip has a ticket file beside it. The ticket is written empty before the order is sent, and
then holds the order's id, so that a run which is interrupted collects the clip and does not order
it again. An empty ticket means that the order may have been placed: it is never sent again unless
the user deletes the ticket.
"""

import base64
import io
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from cropsynth.clips.sources import Order, Refused
from cropsynth.data.files import replacing, write_text
from cropsynth.data.images import read_image
from cropsynth.errors import CropsynthError
from cropsynth.runs.progress import log

MODEL = "gemini-omni-1.1-flash"
KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")  # In the SDK's order of precedence.
POLL_SECONDS, MOST_POLLS = 5.0, 720
RETRY_SECONDS = (5.0, 15.0, 30.0, 60.0, 120.0)
TIMEOUT_MILLISECONDS = 600_000
REFERENCE_SIDE = 1280
REFUSAL_WORDS = ("safety", "blocked", "policy", "prohibited")


class _Failed(CropsynthError):
    """A request that failed, with its HTTP status if it got an answer."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(f"Gemini: {message}")
        self.status = status


class Gemini:
    """Implements `VideoModel`."""

    clips_each = 1

    def __init__(self, model: str | None, *, yes: bool) -> None:
        self.model = self.identity = model or MODEL
        self.yes = yes

    def prepare(self, orders: Sequence[Order]) -> None:
        try:
            from google import genai
        except ImportError as error:
            raise CropsynthError('Gemini needs the extra: pip install ".[gemini]"') from error
        self._key = next(
            filter(None, (os.environ.get(name, "").strip() for name in KEY_VARIABLES)), ""
        )
        if not self._key:
            raise CropsynthError("set GEMINI_API_KEY to use --video-model gemini")
        if count := sum(not _ticket(order).exists() for order in orders):
            self._confirm(
                f"{count} clips will be ordered from {self.model}, and billed to your key."
            )
        # The SDK would repeat an order after a lost answer or a server error, and so pay twice.
        options: Any = {"retry_options": {"attempts": 1}, "timeout": TIMEOUT_MILLISECONDS}
        self._client: Any = genai.Client(api_key=self._key, vertexai=False, http_options=options)

    def _confirm(self, notice: str) -> None:
        log.warning(notice)
        if self.yes:
            return
        if not sys.stdin.isatty():
            raise CropsynthError(f"{notice} Add --yes to agree")
        print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise CropsynthError("stopped; nothing was ordered")

    def make(self, order: Order) -> None:
        if not (ticket := _ticket(order)).exists():
            self._order(order)
        if not (name := ticket.read_text("utf-8")):
            raise CropsynthError(
                f"the order for {order.reference.path.name} got no answer and may have been "
                f"billed. To order it again, delete {ticket}. To go without it, rename that file "
                "to end in .refused"
            )
        for _ in range(MOST_POLLS):
            interaction = self._request(lambda: self._client.interactions.get(name), safe=True)
            if interaction.status not in ("queued", "in_progress"):
                break
            time.sleep(POLL_SECONDS)
        else:
            raise CropsynthError(f"Gemini is still working on {name}; repeat the command later")
        if (video := interaction.output_video) is None:
            errors = [error.message or "" for error in interaction.errors or []]
            raise Refused(
                self._hide_key(" ".join(errors) or interaction.output_text or interaction.status)
            )
        if video.data:
            content = base64.b64decode(video.data)
        else:
            content = self._request(lambda: self._client.files.download(file=video.uri), safe=True)
        with replacing(order.path) as temporary:
            temporary.write_bytes(content)

    def _order(self, order: Order) -> None:
        # Encoded afresh, which also leaves the photo's place and other metadata at home.
        photo = Image.fromarray(read_image(order.reference.path))
        photo.thumbnail((REFERENCE_SIDE, REFERENCE_SIDE))
        photo.save(jpeg := io.BytesIO(), "JPEG", quality=95)
        image = {
            "type": "image",
            "mime_type": "image/jpeg",
            "data": base64.b64encode(jpeg.getvalue()).decode(),
        }
        ticket = _ticket(order)

        def send() -> Any:
            write_text(ticket, "")
            try:
                return self._client.interactions.create(
                    model=self.model,
                    input=[image, {"type": "text", "text": str(order.prompt)}],
                    response_format={"type": "video"},
                    background=True,
                )
            except Exception as error:
                if (status := _status(error)) and (400 <= status < 500 or status == 503):
                    ticket.unlink()  # Turned away, so not billed.
                raise

        try:
            write_text(ticket, self._request(send, safe=False).id or "")
        except _Failed as error:
            if error.status == 400 and any(word in str(error).lower() for word in REFUSAL_WORDS):
                raise Refused(str(error)) from None
            raise

    def _request(self, send: Callable[[], Any], *, safe: bool) -> Any:
        """Send, and wait out rate limits. A `safe` request is free, so any fault is retried."""
        for pause in (*RETRY_SECONDS, None):
            try:
                return send()
            except Exception as error:  # The SDK's error classes for this API are private.
                status = _status(error)
                again = status in (429, 503) or (safe and (status is None or status >= 500))
                if pause is None or not again:
                    # Not chained: the SDK's error holds the request, and with it the key.
                    raise _Failed(self._hide_key(str(error)), status) from None
            log.info("Gemini is busy (%s); trying again in %.0f s", status, pause)
            time.sleep(pause)

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "<key>")


def _status(error: Exception) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def _ticket(order: Order) -> Path:
    return order.path.with_suffix(".ticket")
