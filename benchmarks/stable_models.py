"""Stable Diffusion and ControlNet with random weights, in folders like the hub's."""

import json
import string
from pathlib import Path

import torch
from diffusers import AutoencoderKL, ControlNetModel, PNDMScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

FULL = {
    "unet": {"sample_size": 64, "cross_attention_dim": 768},
    "vae": {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2},
    "text": {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
    "control": (16, 32, 96, 256),
    "tokens": 77,
}


def small(sample_size: int, widths: tuple[int, ...]) -> dict:
    plain = len(widths) - 1
    return {
        "unet": {
            "sample_size": sample_size,
            "block_out_channels": widths,
            "layers_per_block": 1,
            "norm_num_groups": 4,
            "cross_attention_dim": 32,
            "attention_head_dim": 2,
            "down_block_types": ("DownBlock2D",) * plain + ("CrossAttnDownBlock2D",),
            "up_block_types": ("CrossAttnUpBlock2D",) + ("UpBlock2D",) * plain,
        },
        "vae": {
            "block_out_channels": (8, 16, 32),
            "norm_num_groups": 1,
            "mid_block_add_attention": False,
        },
        "text": {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_attention_heads": 2,
            "num_hidden_layers": 1,
        },
        "control": (8, 16, 32),
        "tokens": 128,
    }


def write_models(folder: Path, sizes: dict, dtype: torch.dtype = torch.float32) -> tuple[str, str]:
    """Gives the folders of the base model and of the ControlNet. A token is one letter."""
    torch.manual_seed(0)
    base, blocks = folder / "base", len(sizes["vae"]["block_out_channels"])
    letters = string.ascii_lowercase + string.digits + ".,-"
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    (base / "tokenizer").mkdir(parents=True)
    (base / "tokenizer/vocab.json").write_text(json.dumps({w: i for i, w in enumerate(words)}))
    (base / "tokenizer/merges.txt").write_text("#version: 0.2\n")
    (base / "tokenizer/tokenizer_config.json").write_text(
        json.dumps({"model_max_length": sizes["tokens"]})
    )
    ends = {"bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1}
    text = CLIPTextConfig(
        vocab_size=len(words), max_position_embeddings=sizes["tokens"], **ends, **sizes["text"]
    )
    CLIPTextModel(text).save_pretrained(base / "text_encoder")
    AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * blocks,
        up_block_types=("UpDecoderBlock2D",) * blocks,
        **sizes["vae"],
    ).save_pretrained(base / "vae")
    PNDMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        skip_prk_steps=True,
        steps_offset=1,
    ).save_pretrained(base / "scheduler")
    unet = UNet2DConditionModel(**sizes["unet"])
    control = ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=sizes["control"])
    last = [control.controlnet_cond_embedding.conv_out, control.controlnet_mid_block]
    for layer in [*last, *control.controlnet_down_blocks]:  # Zero until it is trained.
        layer.reset_parameters()
    unet.type(dtype).save_pretrained(base / "unet")
    control.type(dtype).save_pretrained(folder / "controlnet")
    return str(base), str(folder / "controlnet")


def stock_pipeline(kind, base: str, controlnet: str, dtype: torch.dtype = torch.float32):
    """One of diffusers' ControlNet pipelines, with the scheduler that its documentation advises."""
    from diffusers import UniPCMultistepScheduler
    from transformers import CLIPTokenizer

    pipeline = kind(
        vae=AutoencoderKL.from_pretrained(base, subfolder="vae"),
        text_encoder=CLIPTextModel.from_pretrained(base, subfolder="text_encoder"),
        tokenizer=CLIPTokenizer.from_pretrained(base, subfolder="tokenizer"),
        unet=UNet2DConditionModel.from_pretrained(base, subfolder="unet", torch_dtype=dtype),
        controlnet=ControlNetModel.from_pretrained(controlnet),
        scheduler=UniPCMultistepScheduler.from_pretrained(base, subfolder="scheduler"),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(dtype=dtype)


def stock_loss(pipeline, images, controls, prompts):
    """The step of diffusers' examples/controlnet/train_controlnet.py. Images are from 0 to 1."""
    from diffusers import DDPMScheduler

    noising, dtype = DDPMScheduler.from_config(pipeline.scheduler.config), pipeline.unet.dtype
    latents = pipeline.vae.encode((images * 2 - 1).to(dtype)).latent_dist.sample()
    latents = latents * pipeline.vae.config.scaling_factor
    noise = torch.randn_like(latents)
    times = torch.randint(0, len(noising), (len(latents),), device=latents.device)
    noisy = noising.add_noise(latents.float(), noise.float(), times).to(dtype)
    tokens = pipeline.tokenizer(prompts, padding="max_length", return_tensors="pt").input_ids
    text = pipeline.text_encoder(tokens.to(latents.device))[0]
    down, middle = pipeline.controlnet(noisy, times, text, controls.to(dtype), return_dict=False)
    guess = pipeline.unet(
        noisy,
        times,
        text,
        down_block_additional_residuals=[part.to(dtype) for part in down],
        mid_block_additional_residual=middle.to(dtype),
    ).sample
    return torch.nn.functional.mse_loss(guess.float(), noise.float())
