"""`controlnet`: Stable Diffusion with ControlNet (Zhang et al. 2023), with D4's settings."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import ControlNetModel, UniPCMultistepScheduler
from torch import Tensor, nn

from cropsynth.data.types import Pixels
from cropsynth.errors import CropsynthError, blame
from cropsynth.generators.base import Regimen, Request, padded
from cropsynth.generators.stable import DIFFUSERS_FILES, Stable, half_dtype, resolution
from cropsynth.runs.device import device, place, to_pixels, to_tensor
from cropsynth.runs.training import Schedule
from cropsynth.runs.weights import model_files, save_tensors, seeded

STAGES = {1: (8, 3e-4, 30_000, 100), 2: (1, 5e-5, 5000, 50)}
"""Batch, learning rate, most steps, and steps between validations."""
PATIENCE, SAMPLES = 10, 3
GUIDANCE, REPAINT_SHARE = 7.5, 0.3


@dataclass(frozen=True)
class Sampling:
    steps: int = 20
    guided_share: float = 1.0
    """Guidance doubles the work of a step, and matters most in the first ones."""


SAMPLINGS = {"exact": Sampling(), "fast": Sampling(8, 0.4)}


def fit_card(gigabytes: float) -> tuple[int, bool]:
    """How many 512-pixel crops train at once, and whether activations are recomputed.

    Weights, gradients and Adam take about 8.5 GB. A crop takes about 2 GB, or 0.6 if recomputed.
    """
    if gigabytes >= 20:
        return (8 if gigabytes >= 30 else 4), False
    return (2 if gigabytes >= 11 else 1), True


class ControlNet:
    """Implements `Generator`."""

    network: nn.Module

    def __init__(
        self,
        base: str,
        controlnet: str,
        sampling: Sampling = SAMPLINGS["exact"],
        *,
        compiled: bool = False,
        dtype: torch.dtype | None = None,
    ) -> None:
        folder, self.sampling = model_files(controlnet, DIFFUSERS_FILES), sampling
        self.stable = Stable(base, dtype or half_dtype())
        with blame(controlnet, OSError, ValueError):
            self.control: Any = ControlNetModel.from_pretrained(folder, use_safetensors=True)
        self.network = self.control
        place(self.network)
        # The same weights, but fed the control image's embedding, which no step changes.
        self._embedded = copy.copy(self.control)
        self._embedded._modules = self.control._modules | {
            "controlnet_cond_embedding": nn.Identity()
        }
        # On CUDA this mode also records graphs.
        self._step = torch.compile(self._guess, mode="reduce-overhead") if compiled else self._guess

    def regimen(self, stage: int, processes: int) -> Regimen:
        batch, rate, steps, every = STAGES[stage]
        at_once, recompute = 2, False
        if device().type == "cuda":
            at_once, recompute = fit_card(torch.cuda.mem_get_info()[1] / 1e9)
        if recompute:
            self.control.enable_gradient_checkpointing()
            self.stable.unet.enable_gradient_checkpointing()
        at_once, side = min(at_once, batch // processes), resolution(self.stable.base)
        schedule = Schedule(
            steps,
            rate,
            weight_decay=0.01,
            validate_every=every,
            patience=PATIENCE,
            constant=True,
            clip=1.0,
            parts=batch // at_once,
            float16=self.stable.dtype == torch.float16,
        )
        return Regimen(side, at_once, schedule, SAMPLES, grid=side // 2)

    def _autocast(self) -> torch.autocast:
        half = self.stable.dtype != torch.float32
        return torch.autocast(device().type, self.stable.dtype if half else torch.bfloat16, half)

    def _guess(
        self, network: Any, noisy: Tensor, time: Tensor, text: Tensor, control: Tensor
    ) -> Tensor:
        noisy = noisy.to(self.stable.dtype, memory_format=torch.channels_last)
        down, middle = network(noisy, time, text, control, return_dict=False)
        guess: Tensor = self.stable.unet(
            noisy,
            time,
            text,
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
        ).sample
        return guess.float()

    def loss(self, network: Any, batch: Sequence[Request], random: np.random.Generator) -> Tensor:
        noising = self.stable.noising
        with seeded(int(random.integers(2**63))):
            clean = self.stable.encode([r.image for r in batch if r.image is not None])
            noise = torch.randn_like(clean)
            time = torch.randint(len(noising), (len(batch),), device=device())
        text, control = self.stable.embed([r.prompt for r in batch]), [r.control for r in batch]
        with self._autocast():
            noisy = noising.add_noise(clean, noise, time)
            guess = self._guess(network, noisy, time, text, to_tensor(control))
        velocity = noising.config.prediction_type == "v_prediction"
        return F.mse_loss(guess, noising.get_velocity(clean, noise, time) if velocity else noise)

    @torch.no_grad()
    def paint(self, batch: Sequence[Request], seed: int) -> list[Pixels]:
        """UniPC (Zhao et al. 2023) with classifier-free guidance, from noise or from a draft."""
        stable, random = self.stable, torch.Generator().manual_seed(seed)
        scheduler: Any = UniPCMultistepScheduler.from_config(stable.noising.config)
        scheduler.set_timesteps(steps := self.sampling.steps, device())
        control = to_tensor([padded(request.control, stable.stride) for request in batch])
        drafts = [padded(r.image, stable.stride) for r in batch if r.image is not None]
        start = stable.encode(drafts, random) if drafts else None
        sides = [side // stable.stride for side in control.shape[2:]]
        shape = (len(batch), stable.unet.config.in_channels, *sides)
        noisy = torch.randn(shape, generator=random).to(device())
        scheduler.set_begin_index(first := steps - int(steps * REPAINT_SHARE) if drafts else 0)
        if start is not None:
            noisy = scheduler.add_noise(start, noisy, scheduler.timesteps[first].repeat(len(batch)))

        text = stable.embed([""] * len(batch) + [request.prompt for request in batch])
        with self._autocast():
            control = self.control.controlnet_cond_embedding(control).repeat(2, 1, 1, 1)
            for number, time in list(enumerate(scheduler.timesteps))[first:]:
                if number < self.sampling.guided_share * steps:
                    twice = noisy.repeat(2, 1, 1, 1)
                    plain, told = self._step(self._embedded, twice, time, text, control).chunk(2)
                    guess = plain + GUIDANCE * (told - plain)
                else:
                    half = slice(len(batch), None)
                    guess = self._step(
                        self._embedded, noisy, time, text[half], control[half]
                    ).clone()
                with torch.autocast(device().type, enabled=False):
                    noisy = scheduler.step(guess, time, noisy).prev_sample
        return list(map(Request.finish, batch, to_pixels(stable.decode(noisy))))

    @torch.no_grad()
    def require_control(self) -> None:
        """A ControlNet whose last layers are still zero paints well, and ignores the layout."""
        side = 8 * self.stable.stride
        noisy = torch.zeros(1, self.stable.unet.config.in_channels, 8, 8, device=device())
        time, text = torch.tensor(500, device=device()), self.stable.embed([""])
        with self._autocast():
            black, white = (
                self.control(noisy, time, text, noisy.new_full((1, 3, side, side), value))[1]
                for value in (0, 1)
            )
        if torch.equal(black, white):
            raise CropsynthError(
                "the ControlNet ignores its control image, so the labels would be wrong; "
                "start from a trained --controlnet, or raise --effort"
            )

    def save(self, folder: Path) -> None:
        """As `ControlNetModel.from_pretrained` reads it."""
        self.require_control()
        save_tensors(folder / "controlnet" / DIFFUSERS_FILES[1], self.network.state_dict())
        self.control.register_to_config(_name_or_path="")
        self.control.save_config(folder / "controlnet")
