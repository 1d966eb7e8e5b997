"""The checked inputs and options of one adaptation."""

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
    """See `adapt` for what each means. `target` and `source_unlabelled` are image or video files."""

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
