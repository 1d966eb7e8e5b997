"""The choices that the verbs offer, and the checked inputs of one adaptation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cropsynth.data.types import Dataset

Recipe = Literal["guided", "paper"]
GeneratorName = Literal["compact"]
Embedding = Literal["dinov2", "dreamsim"]


@dataclass(frozen=True)
class Plan:
    """As in `adapt`, but `target` and `source_unlabelled` are image or video files."""

    source: Dataset
    target: Sequence[Path]
    source_unlabelled: Sequence[Path] = ()
    test: Dataset | None = None
    count: int = 160
    recipe: Recipe = "guided"
    prompt: str | None = None
    embedding: Embedding = "dinov2"
    max_frames: int = 100
    effort: float = 1.0
    seed: int = 0


VideoModelName = Literal["animate", "wan", "gemini"]
ClassifierName = Literal[
    "densenet121", "efficientnet-b0", "mobilenetv3-small", "resnet18", "shufflenetv2", "vit-tiny"
]
ClassifierRecipe = Literal["tuned", "paper"]
