"""What `expand` asks of a video model, and the clips that it orders from one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cropsynth.clips.prompts import Prompt
from cropsynth.data.classes import Item
from cropsynth.data.files import write_text
from cropsynth.runs.folder import fingerprint
from cropsynth.runs.progress import log, progress


class Refused(Exception):
    """The video model declined to make this clip. Others may still succeed."""


@dataclass(frozen=True)
class Order:
    """One clip to make."""

    reference: Item
    prompt: Prompt
    seed: int
    path: Path


class VideoModel(Protocol):
    clips_each: int
    """How many clips to make from one reference photo."""
    identity: str
    """Differs between two models that would make different clips."""

    def prepare(self, orders: Sequence[Order]) -> None:
        """Get ready for the clips that are missing. Not called when there are none."""

    def make(self, order: Order) -> None:
        """Write the clip to `order.path`, whole or not at all, or raise `Refused`."""


def plan_clips(
    model: VideoModel,
    references: Sequence[Item],
    prompts: Sequence[Prompt],
    seed: int,
    folder: Path,
) -> list[Order]:
    """A clip's name is a hash of all that it depends on, so no clip is made or paid for twice."""
    orders = {}
    for reference in references:
        for take in range(model.clips_each):
            prompt = prompts[reference.label]
            key = fingerprint(model.identity, reference.path, prompt, seed, take)
            path = folder / f"{reference.path.stem[:80]}_{key[:10]}.mp4"
            orders[path] = Order(reference, prompt, int(key[:7], 16), path)
    return list(orders.values())


def make_clips(model: VideoModel, orders: Sequence[Order]) -> dict[str, str]:
    """Make the clips that are missing. Gives the reason for each refused one, by file name."""

    def refusal(order: Order) -> Path:
        return order.path.with_suffix(".refused")

    if missing := [o for o in orders if not o.path.exists() and not refusal(o).exists()]:
        model.prepare(missing)
        for order in progress(missing, "clips"):
            try:
                model.make(order)
            except Refused as reason:
                log.warning("%s: the video model refused: %s", order.reference.path, reason)
                write_text(refusal(order), str(reason))
    return {o.path.name: refusal(o).read_text("utf-8") for o in orders if not o.path.exists()}
