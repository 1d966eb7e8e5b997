"""The choices that the verbs offer, and the checked inputs of one adaptation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cropsynth.data.types import Dataset

Recipe = Literal["guided", "paper"]
Embedding = Literal["dinov2", "dreamsim"]
SamplingName = Literal["exact", "fast"]
DetectorName = Literal[
    "default", "small", "large", "yolov8", "yolov8-pose", "efficientdet", "detr", "hrnet", "vitpose"
]
LayoutName = Literal["source", "varied", "procedural"]

BASE_MODEL = "stable-diffusion-v1-5/stable-diffusion-v1-5"
CONTROLNET = "lllyasviel/control_v11p_sd15_canny"


@dataclass(frozen=True)
class Footage:
    """One target domain."""

    files: Sequence[Path]
    """Images and videos."""
    prompt: str | None = None


@dataclass(frozen=True)
class Plan:
    """As in `adapt`, but with everything read. Datasets have only the labels of the task."""

    source: Dataset
    targets: Sequence[Footage]
    source_unlabelled: Sequence[Path] = ()
    target_labelled: Dataset | None = None
    test: Dataset | None = None
    count: int = 160
    recipe: Recipe = "guided"
    generator: str | Path = "compact"
    """A name, or the folder of a trained stage 2."""
    base_model: str = BASE_MODEL
    controlnet: str = CONTROLNET
    sampling: SamplingName = "exact"
    compile: bool = False
    checkpoint_metric: str | None = None
    captioner: str | None = None
    layouts: str | Dataset = "varied"
    model: str = "default"
    embedding: Embedding = "dinov2"
    max_frames: int = 100
    effort: float = 1.0
    seed: int = 0
    ray: bool = False
    cautious: bool = True
    """Leave out what a distrusted teacher led to. A study measures that too."""


VideoModelName = Literal["animate", "wan", "gemini"]
ClassifierName = Literal[
    "densenet121", "efficientnet-b0", "mobilenetv3-small", "resnet18", "shufflenetv2", "vit-tiny"
]
ClassifierRecipe = Literal["tuned", "paper"]
