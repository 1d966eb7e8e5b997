"""Which generator is used, and opening one that is trained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cropsynth.data import augment
from cropsynth.data.files import read_json, write_json
from cropsynth.data.types import Sample, Task
from cropsynth.generators.base import Generator
from cropsynth.generators.compact import WEIGHTS, Compact
from cropsynth.generators.text import embed_prompt
from cropsynth.runs.weights import load_tensors

OBJECT_PIXELS = {"boxes": 48, "keypoints": 96, "masks": 96}
SIDE_LIMITS = (128, 8192)
CARD = "generator.json"


@dataclass(frozen=True)
class Choice:
    """`compact` has no base. The modules of `controlnet` take seconds to import, so they wait."""

    base: str | None = None
    controlnet: str = ""
    sampling: str = "exact"
    compiled: bool = False

    def for_training(self) -> "Choice":
        """Without what only matters to painting, so that changing that trains nothing again."""
        return Choice(self.base, self.controlnet)

    def require_prompt(self, prompt: str) -> None:
        """Fetch the model's files, and refuse a prompt that it would cut off."""
        if self.base:
            from cropsynth.generators.stable import tokenise

            tokenise(self.base, prompt)
        else:
            embed_prompt(prompt)

    def side(self, samples: Sequence[Sample], relative_side: float, task: Task) -> int:
        """The longer side to work at: objects are large enough to draw, but are not enlarged.

        Stable Diffusion also needs its own resolution on the shorter side.
        """
        wanted = augment.working_side(relative_side, OBJECT_PIXELS[task], SIDE_LIMITS)
        side = max(SIDE_LIMITS[0], min(wanted, max(max(sample.size) for sample in samples)))
        if self.base:
            from cropsynth.generators.stable import resolution

            aspect = max(max(sample.size) / min(sample.size) for sample in samples)
            return max(side, math.ceil(resolution(self.base) * aspect))
        return side

    def open(self, trained: Path | None, seed: int = 0) -> Generator:
        """The generator in the folder of a stage, or else an untrained one."""
        if self.base:
            from cropsynth.generators.controlnet import SAMPLINGS, ControlNet

            weights = str(trained / "controlnet") if trained else self.controlnet
            return ControlNet(self.base, weights, SAMPLINGS[self.sampling], compiled=self.compiled)
        generator = Compact(seed)
        if trained:
            generator.network.load_state_dict(load_tensors(trained / WEIGHTS))
        return generator

    def write_card(self, folder: Path, prompts: Sequence[str]) -> None:
        write_json(folder / CARD, {"base": self.base, "prompts": list(prompts)})

    def as_stored(self, folder: Path) -> tuple["Choice", list[str]]:
        """The choice that opens a trained stage, and the target prompts that it learned."""
        card = read_json(folder / CARD) if (folder / CARD).exists() else {}
        return replace(self, base=card.get("base")), card.get("prompts", [])
