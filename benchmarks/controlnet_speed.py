"""`controlnet` beside diffusers' stock training step and pipeline, on full-size random weights.

    python benchmarks/controlnet_speed.py --side 256

Random weights show speed, never quality. Stock code runs in float32, its default, and in our
half precision. Everything is timed after a first pass.
"""

import argparse
import gc
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from diffusers import StableDiffusionControlNetPipeline
from PIL import Image
from stable_models import FULL, stock_loss, stock_pipeline, write_models
from torch.nn.attention import SDPBackend, sdpa_kernel

from cropsynth.generators.base import Request
from cropsynth.generators.controlnet import SAMPLINGS, ControlNet, Sampling
from cropsynth.generators.stable import half_dtype
from cropsynth.runs.device import device, to_tensor

PROMPT = "a vine by day"


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    if device().type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def training_seconds(network, loss, **options) -> float:
    adam = torch.optim.AdamW(network.parameters(), 1e-6, **options)

    def step():
        loss().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        adam.step()
        adam.zero_grad()

    return min(seconds(step) for _ in range(3))


def time_stock(models, batch, dtype, training):
    pipeline = stock_pipeline(StableDiffusionControlNetPipeline, *models, dtype).to(device())
    control = Image.fromarray(batch[0].control)
    pipeline(PROMPT, control.resize((64, 64)), num_inference_steps=1)
    result = {"generation": seconds(lambda: pipeline(PROMPT, control, num_inference_steps=20))}
    if training:
        for part in (pipeline.vae, pipeline.unet, pipeline.text_encoder):
            part.requires_grad_(False)
        images = to_tensor([request.image for request in batch]).contiguous()

        def loss():
            with torch.autocast(device().type, dtype) if dtype != torch.float32 else nullcontext():
                return stock_loss(pipeline, images, images, [PROMPT] * len(batch))

        result["training"] = training_seconds(pipeline.controlnet.float(), loss)
    return result


def time_ours(models, batch, compile_too):
    generator, request = ControlNet(*models), Request(batch[0].control, PROMPT)

    def paint(sampling, requests=(request,), painter=generator):
        painter.sampling = sampling
        return seconds(lambda: painter.paint(requests, 0)) / len(requests)

    def loss(cached=True):
        if not cached:
            generator.stable.moments.clear()
            generator.stable.words.clear()
        return generator.loss(generator.network, batch, np.random.default_rng(0))

    paint(Sampling(1))
    rows = {
        "generation, the same images": paint(SAMPLINGS["exact"]),
        "generation, `--sampling fast`": (fast := paint(SAMPLINGS["fast"])),
        "generation, fast, in batches of 4": paint(SAMPLINGS["fast"], [request] * 4),
    }
    with sdpa_kernel(SDPBackend.MATH):
        rows["generation, fast, without fused attention"] = paint(SAMPLINGS["fast"])
    rows["training"] = training_seconds(generator.network, loss, fused=True)
    rows["training, without caches"] = training_seconds(
        generator.network, lambda: loss(False), fused=True
    )
    for network in (generator.network, generator.stable.unet, generator.stable.vae):
        network.to(memory_format=torch.contiguous_format)
    rows["generation, fast, without channels-last weights"] = paint(SAMPLINGS["fast"])
    if compile_too:
        compiled = ControlNet(*models, compiled=True)
        print(f"Compiling took {paint(SAMPLINGS['fast'], painter=compiled) - fast:.0f} s.\n")
        rows["generation, fast, `--compile`"] = paint(SAMPLINGS["fast"], painter=compiled)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--batch", type=int, default=1, help="in training")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    images = np.random.default_rng(0).integers(
        0, 255, (options.batch, options.side, options.side, 3), np.uint8
    )
    batch = [Request(image, PROMPT, image=image) for image in images]

    with tempfile.TemporaryDirectory() as folder:
        models, stock = write_models(Path(folder), FULL, torch.float16), []
        for dtype in (torch.float32, half_dtype()):
            stock.append(time_stock(models, batch, dtype, training=True))
            gc.collect()
        ours = time_ours(models, batch, options.compile)
    print(f"| Ours | Seconds | Beside float32 | Beside {half_dtype()} |\n|---|---|---|---|")
    for row, value in ours.items():
        theirs = [times[row.split(",")[0]] for times in stock]
        print(f"| {row} | {value:.2f} |", *(f"{t / value:.2f} ({t:.1f} s) |" for t in theirs))


if __name__ == "__main__":
    main()
