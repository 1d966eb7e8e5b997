"""`compact`: a small pixel-space diffusion model that trains on a CPU.

The U-Net sees 4x4 patches in their principal components. Each component is preconditioned as in
EDM (Karras et al. 2022, table 1) with its own variance, so the untrained model is already the
best linear denoiser of patches. A narrow network that must itself cancel the noise in all 48
numbers of a patch leaves visible grain.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import DDIMScheduler, UNet2DModel
from torch import Tensor, nn

from cropsynth.data.types import Pixels
from cropsynth.generators.base import Regimen, Request, padded
from cropsynth.generators.text import TEXT_WIDTH, embed_prompt
from cropsynth.runs.device import device, inference, place, to_pixels, to_tensor
from cropsynth.runs.training import Schedule
from cropsynth.runs.weights import save_tensors, seeded

PATCH = 4
COMPONENTS = 3 * PATCH**2
WIDTHS = (64, 64, 96)
MULTIPLE = PATCH * 2 ** (len(WIDTHS) - 1)
CONTROL_WIDTH, TEXT_PLANES = 13, 2
STEPS_FROM_NOISE = 10
REGIMEN = Regimen(crop=64, batch=16, schedule=Schedule(700, 2e-3, 0.0), validation_crops=8)
WEIGHTS = "generator.safetensors"
# Repainting runs the last of 6 steps: enough noise to melt a seam, too little to move an object.
REPAINT_SCHEDULE = 6
CONTEXT = 8
"""Pixels around the mask that repainting looks at."""


class Denoiser(nn.Module):
    """Predicts clean patches from noisy ones. Patches have shape (B, 48, H / 4, W / 4)."""

    mean: Tensor
    basis: Tensor
    variance: Tensor
    text_mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(1, COMPONENTS, 1, 1))
        self.register_buffer("basis", torch.eye(COMPONENTS))
        self.register_buffer("variance", torch.ones(1, COMPONENTS, 1, 1))
        self.register_buffer("text_mean", torch.zeros(TEXT_WIDTH))
        self.text_planes = nn.Linear(TEXT_WIDTH, TEXT_PLANES)
        self.control = nn.Conv2d(3, CONTROL_WIDTH, PATCH, PATCH)
        self.text = nn.Linear(TEXT_WIDTH, 2 * WIDTHS[0])
        self.unet: nn.Module = UNet2DModel(  # type: ignore[assignment]
            in_channels=COMPONENTS + CONTROL_WIDTH + 1 + TEXT_PLANES,
            out_channels=COMPONENTS,
            block_out_channels=WIDTHS,
            down_block_types=("DownBlock2D",) * len(WIDTHS),
            up_block_types=("UpBlock2D",) * len(WIDTHS),
            layers_per_block=1,
            add_attention=False,
            time_embedding_dim=2 * WIDTHS[0],
            class_embed_type="identity",
            resnet_time_scale_shift="scale_shift",
        )
        # Group norm would make a pixel depend on the size of the picture, and we train on crops
        # but paint whole frames. Without it, residual branches must start at zero.
        for name, module in list(self.unet.named_modules()):
            if isinstance(module, nn.GroupNorm):
                self.unet.set_submodule(name, nn.Identity())
            elif name.endswith(("conv2", "conv_out")):
                nn.init.zeros_(module.weight)
                nn.init.zeros_(module.bias)
        self.unet.conv_act = nn.Identity()

    def fit_statistics(self, images: Sequence[Pixels], prompts: Sequence[str]) -> None:
        """Find the patches' components, and what the prompts share: only differences matter."""
        self.text_mean.copy_(torch.stack([embed_prompt(prompt) for prompt in prompts]).mean(0))
        patches = [
            F.pixel_unshuffle(to_tensor([padded(i, MULTIPLE)]) * 2 - 1, PATCH) for i in images
        ]
        rows = torch.cat([patch[0].flatten(1) for patch in patches], 1).cpu().double()
        variance, basis = torch.linalg.eigh(rows.cov())
        self.mean.copy_(rows.mean(1).view_as(self.mean))
        self.variance.copy_(variance.clamp(min=1e-5).view_as(self.variance))
        self.basis.copy_(basis.T)

    def encode(self, images: Tensor) -> Tensor:
        """An orthonormal map, so white noise on patches is white noise on pixels."""
        patches = F.pixel_unshuffle(images * 2 - 1, PATCH) - self.mean
        with torch.autocast(images.device.type, enabled=False):
            return F.conv2d(patches, self.basis[..., None, None])

    def decode(self, patches: Tensor) -> Tensor:
        with torch.autocast(patches.device.type, enabled=False):
            patches = F.conv2d(patches, self.basis.T[..., None, None])
        return (F.pixel_shuffle(patches + self.mean, PATCH) + 1) / 2

    def doubt(self, signal: Tensor) -> Tensor:
        """The deviation of the linear guess's error. `signal` is alpha-bar, (B, 1, 1, 1)."""
        return (self.variance * (1 - signal) / (signal * self.variance + 1 - signal)).sqrt()

    def forward(
        self,
        noisy: Tensor,
        time: Tensor,
        signal: Tensor,
        control: Tensor,
        rows: Tensor,
        text: Tensor,
    ) -> Tensor:
        total = signal * self.variance + 1 - signal
        linear = signal.sqrt() * self.variance / total * noisy
        text = F.normalize(text - self.text_mean) * 4
        plane = torch.ones_like(noisy[:, :1])
        # Not the noisy patches: components that are all noise would drown the other inputs.
        parts = [
            linear / self.variance.sqrt(),
            self.control(control * 4),
            plane * rows,
            plane * self.text_planes(text)[..., None, None],
        ]
        inputs = torch.cat(parts, 1).contiguous(memory_format=torch.channels_last)
        correction: Tensor = self.unet(inputs, time, class_labels=self.text(text)).sample
        return linear + self.doubt(signal) * correction


class Compact:
    """Implements `Generator`."""

    network: nn.Module

    def __init__(self, seed: int) -> None:
        with seeded(seed):
            self.denoiser = Denoiser()
        self.network = self.denoiser
        place(self.network)
        self.scheduler: Any = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="sample",
            timestep_spacing="trailing",
            clip_sample=False,
        )

    def regimen(self, stage: int, processes: int) -> Regimen:
        return REGIMEN

    def save(self, folder: Path) -> None:
        save_tensors(folder / WEIGHTS, self.network.state_dict())

    def loss(self, network: Any, batch: Sequence[Request], random: np.random.Generator) -> Tensor:
        clean = self._encode(batch)
        # One time from each equal part of the schedule, which steadies a small batch.
        parts = (random.permutation(len(batch)) + random.random(len(batch))) / len(batch)
        time = torch.from_numpy((parts * len(self.scheduler)).astype(np.int64)).to(device())
        noisy = self.scheduler.add_noise(clean, _noise(clean, random), time)
        signal = self._signal(time)
        guess: Tensor = network(noisy, time, signal, *_conditions(batch))
        # EDM would divide by doubt squared, and spend the network on components too faint to see.
        doubt = self.denoiser.doubt(signal)
        return ((guess - clean).square() / (doubt * doubt.mean(1, keepdim=True))).mean()

    def paint(self, batch: Sequence[Request], seed: int) -> list[Pixels]:
        """DDIM (Song et al. 2021), from noise or, as in SDEdit (Meng et al. 2022), from a draft."""
        if len(batch) == 1 and (draft := batch[0].image) is not None and batch[0].mask is not None:
            part, pixels = batch[0].masked_part(CONTEXT), draft.copy()
            pixels[part] = self._sample([batch[0].within(part)], seed)[0]
            return [pixels]
        return self._sample(batch, seed)

    def _sample(self, batch: Sequence[Request], seed: int) -> list[Pixels]:
        random = np.random.default_rng(seed)
        from_draft = batch[0].image is not None
        scheduler = copy.copy(self.scheduler)  # Threads paint at the same time.
        scheduler.set_timesteps(REPAINT_SCHEDULE if from_draft else STEPS_FROM_NOISE)
        times = scheduler.timesteps[-1 if from_draft else 0 :]
        with inference():
            conditions = _conditions(batch)
            start = self._encode(batch)
            noisy = _noise(start, random)
            if from_draft:
                noisy = scheduler.add_noise(start, noisy, times[0])
            for time in times:
                now = time.expand(len(batch)).to(device())
                guess = self.denoiser(noisy, now, self._signal(now), *conditions)
                noisy = scheduler.step(guess, time, noisy).prev_sample
            return list(map(Request.finish, batch, to_pixels(self.denoiser.decode(noisy))))

    def _encode(self, batch: Sequence[Request]) -> Tensor:
        """The requests' images as patches; for a request without one, just the right shape."""
        images = [r.control if r.image is None else r.image for r in batch]
        return self.denoiser.encode(to_tensor([padded(image, MULTIPLE) for image in images]))

    def _signal(self, time: Tensor) -> Tensor:
        signal: Tensor = self.scheduler.alphas_cumprod.to(device())[time]
        return signal.view(-1, 1, 1, 1)


def _noise(like: Tensor, random: np.random.Generator) -> Tensor:
    batch, channels, height, width = like.shape
    values = random.standard_normal((batch, height, width, channels), np.float32)
    return torch.from_numpy(values).to(like.device).permute(0, 3, 1, 2)


def _conditions(batch: Sequence[Request]) -> tuple[Tensor, Tensor, Tensor]:
    """Control images, each row's height in the frame (a crop cannot show it), and prompts."""
    control = to_tensor([padded(request.control, MULTIPLE) for request in batch])
    places = (torch.arange(control.shape[2] // PATCH) + 0.5) * PATCH / len(batch[0].control)
    rows = torch.stack([top + (bottom - top) * places for top, bottom in (r.rows for r in batch)])
    text = torch.stack([embed_prompt(request.prompt) for request in batch])
    return control, (rows[:, None, :, None] * 4 - 2).to(device()), text.to(device())
