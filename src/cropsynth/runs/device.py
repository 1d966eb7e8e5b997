"""Where tensors live, and in what precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from cropsynth.data.types import Pixels


@cache
def device() -> torch.device:
    """CUDA or Apple's GPU where there is one."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def place(network: nn.Module) -> None:
    """Move a network to the device, with channels last in memory, for evaluation."""
    network.to(device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def autocast() -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=fast_dtype() == torch.bfloat16)


@contextmanager
def inference() -> Iterator[None]:
    with torch.no_grad(), autocast():
        yield


def to_tensor(images: Sequence[Pixels]) -> Tensor:
    """(B, 3, H, W) float32 from 0 to 1 on the device, channels last in memory."""
    return torch.from_numpy(np.stack(images)).to(device()).permute(0, 3, 1, 2).float().div_(255)


def to_pixels(batch: Tensor) -> list[Pixels]:
    """The inverse of `to_tensor`."""
    return list(
        batch.mul(255).round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    )
