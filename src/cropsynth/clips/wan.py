"""`wan`: open image-to-video weights, through diffusers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKLWan, WanImageToVideoPipeline
from PIL import Image

from cropsynth.clips.sources import Order
from cropsynth.data.images import read_image
from cropsynth.data.video import write_video
from cropsynth.errors import CropsynthError, blame
from cropsynth.runs.device import device, fast_dtype
from cropsynth.runs.progress import log

WEIGHTS = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
AREA, FRAMES, STEPS = 704 * 704, 49, 40
MOST_TOKENS = 512
NEGATIVE = "blurred, overexposed, text, watermark, hands, drawing, still picture"


class Wan:
    """Implements `VideoModel`. `weights` is a name on the Hugging Face hub or a folder."""

    clips_each = 1

    def __init__(self, weights: str | None) -> None:
        self.weights = self.identity = weights or WEIGHTS

    def prepare(self, orders: Sequence[Order]) -> None:
        if device().type == "cpu":
            log.warning(
                "Wan needs a GPU to finish in useful time; `--video-model animate` does not"
            )
        hint = f"cannot load {self.weights}; download it and give its folder as --video-weights"
        with blame(hint, OSError, ValueError):
            # Wan's own examples keep the VAE in float32.
            vae = AutoencoderKLWan.from_pretrained(
                self.weights, subfolder="vae", use_safetensors=True
            )
            self.pipeline: Any = WanImageToVideoPipeline.from_pretrained(
                self.weights, vae=vae, dtype=fast_dtype(), use_safetensors=True
            )
        for prompt in {str(order.prompt) for order in orders}:
            if (length := len(self.pipeline.tokenizer(prompt).input_ids)) > MOST_TOKENS:
                raise CropsynthError(f"a prompt has {length} tokens; Wan reads only {MOST_TOKENS}")
        if device().type == "cuda":
            self.pipeline.enable_model_cpu_offload()
        else:
            self.pipeline.to(device())
        self.pipeline.set_progress_bar_config(disable=True)

    def make(self, order: Order) -> None:
        photo = Image.fromarray(read_image(order.reference.path))
        multiple = (
            self.pipeline.vae_scale_factor_spatial * self.pipeline.transformer.config.patch_size[1]
        )
        zoom = (AREA / (photo.width * photo.height)) ** 0.5
        width, height = (max(1, round(side * zoom / multiple)) * multiple for side in photo.size)
        frames = self.pipeline(
            image=photo.resize((width, height)),
            prompt=str(order.prompt),
            negative_prompt=NEGATIVE,
            width=width,
            height=height,
            num_frames=FRAMES,
            num_inference_steps=STEPS,
            max_sequence_length=MOST_TOKENS,
            generator=torch.Generator().manual_seed(order.seed),
        ).frames[0]
        if not np.isfinite(frames).all():
            raise CropsynthError(f"{self.weights} gave pixels that are not numbers")
        write_video(order.path, (frames * 255).round().astype(np.uint8))
