"""Fetching pretrained networks, and storing our own. All weights are safetensors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cropsynth.data.files import replacing
from cropsynth.errors import CropsynthError, blame

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def fetch(repository: str, file: str = "model.safetensors") -> Path:
    """A file of a model on the Hugging Face hub. The network is used only if it is not cached."""
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The hub's client has no common base class for its errors.
        raise CropsynthError(
            f"cannot get the model {repository} ({type(error).__name__}). Run `hf download "
            f"{repository}` on a machine with internet access, and copy its ~/.cache/huggingface "
            "here or point HF_HOME at the copy"
        ) from error


def timm_model(name: str, *, pretrained: bool = True, **options: Any) -> Any:
    if pretrained:
        file = fetch(f"timm/{name}")
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
    return timm.create_model(name, pretrained=pretrained, **options)


@dataclass(frozen=True)
class Origin:
    """Where a network's first weights come from."""

    pretrained: bool = True
    weights: str | None = None
    """A name or path in place of the usual one."""
    stored: bool = False
    """It is about to be loaded from a run, so nothing may be fetched."""
    config: dict[str, Any] | None = None
    """The stored architecture of a transformers model."""


def transformers_model(kind: Any, usual: str, origin: Origin, outputs: int | None) -> Any:
    """A model of class `kind`. Given `outputs`, its last layer is a new one for so many labels."""
    from transformers.utils import logging

    labels = {"num_labels": outputs} if outputs else {}
    if not origin.pretrained:
        return kind(kind.config_class.from_dict(origin.config or {}, **labels))
    folder = model_files(origin.weights or usual, ("config.json", "model.safetensors"))
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It would list the last layer as a problem.
    with blame(folder, OSError, ValueError):
        return kind.from_pretrained(
            folder, **labels, ignore_mismatched_sizes=True, use_safetensors=True
        )


def model_files(name: str, files: Sequence[str]) -> Path:
    """The folder `name`, or that of the hub model `name` once it holds `files`."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    return [fetch(name, file) for file in files][-1].parents[files[-1].count("/")]


class Normalise(nn.Module):
    """From pixels between 0 and 1 to what a pretrained network expects."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, mean: tuple[float, ...] = IMAGENET_MEAN, std: tuple[float, ...] = IMAGENET_STD
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make initial weights repeatable without disturbing the caller's random numbers."""
    cards = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=cards):
        torch.manual_seed(seed)
        yield


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(plain))  # `save_file` would hide a full disk in its own error.


def load_tensors(path: Path) -> dict[str, Tensor]:
    with blame(f"{path}: cannot read these weights", SafetensorError, FileNotFoundError):
        return load_file(path)
