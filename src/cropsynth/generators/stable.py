"""The frozen parts of Stable Diffusion, with what they compute kept for the next time."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer
from transformers.utils.logging import disable_progress_bar

from cropsynth.data.files import read_json
from cropsynth.data.types import Pixels
from cropsynth.errors import CropsynthError, blame
from cropsynth.runs.device import device, fast_dtype, place, to_tensor
from cropsynth.runs.weights import model_files

DIFFUSERS_FILES = ("config.json", "diffusion_pytorch_model.safetensors")
FILES = (
    *(f"{part}/{file}" for part in ("unet", "vae") for file in DIFFUSERS_FILES),
    *(f"text_encoder/{file}" for file in ("config.json", "model.safetensors")),
    *(f"tokenizer/{file}" for file in ("vocab.json", "merges.txt", "tokenizer_config.json")),
    "tokenizer/special_tokens_map.json",
    "scheduler/scheduler_config.json",
)
CACHED_LATENT_BYTES = 4_000_000_000


def half_dtype() -> torch.dtype:
    """A card without bfloat16 uses float16: Stable Diffusion would not fit it in float32."""
    return (
        torch.float16 if (device().type, fast_dtype()) == ("cuda", torch.float32) else fast_dtype()
    )


def resolution(base: str) -> int:
    """The side of the pictures that the model was made for."""
    folder = model_files(base, FILES)
    unet, vae = (read_json(folder / part / "config.json") for part in ("unet", "vae"))
    return int(unet["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))


@cache
def _tokenizer(folder: Path) -> Any:
    with blame(folder, OSError, ValueError):
        return CLIPTokenizer.from_pretrained(folder / "tokenizer")


def tokenise(base: str, prompt: str) -> Tensor:
    """(1, L). The stock pipeline would drop the end of a long prompt."""
    tokenizer = _tokenizer(model_files(base, FILES))
    tokens: Tensor = tokenizer(
        prompt, padding="max_length", return_tensors="pt", verbose=False
    ).input_ids
    if tokens.shape[1] > (most := tokenizer.model_max_length):
        raise CropsynthError(f"the prompt has {tokens.shape[1]} tokens; the limit is {most}")
    return tokens


class Stable:
    """No safety checker is loaded: it answers with black pictures, which would get labels."""

    def __init__(self, base: str, dtype: torch.dtype) -> None:
        folder, self.base, self.dtype = model_files(base, FILES), base, dtype
        disable_progress_bar()
        # The autoencoder overflows in float16.
        self._vae_dtype = torch.float32 if dtype == torch.float16 else dtype
        with blame(base, OSError, ValueError):
            self.unet, self.vae, self.text = (
                kind.from_pretrained(folder / part, use_safetensors=True).requires_grad_(False)
                for kind, part in list[tuple[Any, str]](
                    [
                        (UNet2DConditionModel, "unet"),
                        (AutoencoderKL, "vae"),
                        (CLIPTextModel, "text_encoder"),
                    ]
                )
            )
            self.noising: Any = DDPMScheduler.from_pretrained(folder / "scheduler")
        place(self.unet.type(dtype))
        place(self.vae.type(self._vae_dtype))
        self.stride = 2 ** (len(self.vae.config.block_out_channels) - 1)
        self.moments: dict[bytes, Tensor] = {}
        self.words: dict[str, Tensor] = {}

    def embed(self, prompts: Sequence[str]) -> Tensor:
        """The text encoder runs once for each prompt, so it stays on the CPU."""
        for prompt in set(prompts) - self.words.keys():
            with torch.autocast("cpu", enabled=False):
                states = self.text(tokenise(self.base, prompt))[0]
            self.words[prompt] = states.to(device(), self.dtype)
        return torch.cat([self.words[prompt] for prompt in prompts])

    def encode(self, images: Sequence[Pixels], noise: torch.Generator | None = None) -> Tensor:
        """A sample of each image's latents. Its distribution is computed once."""
        parts = []
        for image in images:
            key = hashlib.sha256(image.tobytes() + repr(image.shape).encode()).digest()
            if (moments := self.moments.get(key)) is None:
                with torch.autocast(device().type, enabled=False):
                    pixels = (to_tensor([image]) * 2 - 1).to(self._vae_dtype)
                    moments = self.vae.encode(pixels).latent_dist.parameters.cpu()
                if len(self.moments) * moments.nbytes < CACHED_LATENT_BYTES:
                    self.moments[key] = moments
            parts.append(moments)
        joined = torch.cat(parts).to(device(), torch.float32).contiguous()
        latents: Tensor = DiagonalGaussianDistribution(joined).sample(noise)
        return latents * float(self.vae.config.scaling_factor)

    def decode(self, latents: Tensor) -> Tensor:
        """Images from 0 to 1."""
        latents = (latents / self.vae.config.scaling_factor).to(self._vae_dtype)
        with torch.autocast(device().type, enabled=False):
            images = torch.cat([self.vae.decode(one).sample for one in latents.split(1)])
        if not images.isfinite().all():
            raise CropsynthError(
                f"{self.base} gave values that are not numbers in {self.dtype}, so the image would "
                "be black; use a card with bfloat16, or another --base-model"
            )
        return images.float() / 2 + 0.5
