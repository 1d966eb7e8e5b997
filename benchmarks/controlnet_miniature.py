"""A miniature Stable Diffusion, trained on drawn scenes through `--generator controlnet`.

    python benchmarks/controlnet_miniature.py --out runs/miniature

An autoencoder and a U-Net are first trained on other scenes, without labels, in place of the real
pretrained ones. So small a model needs more steps of a higher rate than D4's, and less guidance.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import ControlNetModel
from stable_models import small, write_models

import cropsynth
from cropsynth.data import geometry
from cropsynth.data.datasets import read_dataset
from cropsynth.data.scenes import draw_dataset, draw_scene
from cropsynth.generators import controlnet, prompts
from cropsynth.generators.base import Request
from cropsynth.generators.stable import Stable
from cropsynth.layouts.control import plot_layout
from cropsynth.runs.device import device, to_tensor
from cropsynth.runs.training import Schedule, fit

SIZES, CROP, DAY = small(24, (32, 48, 64)), 96, "a vine in daylight"


def pretrain(folder: Path, night: str) -> None:
    base, control = write_models(folder, SIZES)
    stable, random = Stable(base, torch.float32), np.random.default_rng(9)
    scenes = [draw_scene(bool(n % 2), random)[0] for n in range(100)]

    def crops(pictures, side, random):
        chosen = random.integers(len(pictures), size=16)
        corners = random.integers(np.subtract(pictures[0].shape[:2], side) + 1, size=(16, 2))
        return chosen, [
            pictures[n][y : y + side, x : x + side]
            for n, (y, x) in zip(chosen, corners, strict=True)
        ]

    def rebuilding(vae, random):
        images = to_tensor(crops(scenes, 32, random)[1]) * 2 - 1
        latents = vae.encode(images).latent_dist
        return F.l1_loss(vae.decode(latents.sample()).sample, images) + 1e-6 * latents.kl().mean()

    fit(stable.vae.requires_grad_(), rebuilding, Schedule(900, 3e-3), folder, seed=0, title="vae")
    stable.vae.requires_grad_(False).register_to_config(scaling_factor=1.0)
    latents = torch.cat([stable.encode([scene]) for scene in scenes]).permute(0, 2, 3, 1)
    stable.vae.register_to_config(scaling_factor=(scale := 0.7 / latents.std().item()))

    def denoising(unet, random):
        chosen, parts = crops(latents, CROP // 4, random)
        clean = torch.stack(parts).permute(0, 3, 1, 2) * scale
        text = stable.embed([(night, DAY)[n % 2] * (random.random() > 0.1) for n in chosen])
        noise, time = torch.randn_like(clean), torch.randint(1000, (16,), device=device())
        guess = unet(stable.noising.add_noise(clean, noise, time), time, text).sample
        return F.mse_loss(guess.float(), stable.noising.get_velocity(clean, noise, time))

    fit(stable.unet.requires_grad_(), denoising, Schedule(900, 2e-3), folder, seed=0, title="unet")
    stable.noising.register_to_config(prediction_type="v_prediction")
    for name, part in (("vae", stable.vae), ("unet", stable.unet), ("scheduler", stable.noising)):
        part.save_pretrained(Path(base, name))
    ControlNetModel.from_unet(
        stable.unet, conditioning_embedding_out_channels=SIZES["control"]
    ).save_pretrained(control)
    (folder / "done").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    out = parser.parse_args().out
    data = {split: out / "scenes" / split for split in ("source", "target", "test")}
    for seed, (split, folder) in enumerate(data.items()):
        draw_dataset(folder, 30, split != "source", seed, labels=split != "target")
    night = prompts.describe(read_dataset(data["source"]).samples, ["bunch"], prompts.SOURCE)
    if not (out / "models/done").exists():
        pretrain(out / "models", night)

    controlnet.STAGES = {1: (4, 1e-3, 250, 125), 2: (4, 1e-3, 7500, 750)}
    controlnet.GUIDANCE = 1.5
    base, control = (str(out / "models" / part) for part in ("base", "controlnet"))
    options = data | {"count": 60, "effort": 0.4, "prompt": DAY, "sampling": "fast"}
    new = {
        "generator": "controlnet",
        "base_model": base,
        "controlnet": control,
        "checkpoint_metric": "loss",
    }
    runs = {
        "`guided`": cropsynth.adapt(**options, **new, out=out / "guided"),
        "from noise": cropsynth.adapt(
            **options, generator=out / "guided", recipe="paper", out=out / "noise"
        ),
    }
    print("| Trained on | AP50 | Accepted |\n|---|---|---|")
    print(f"| the source | {runs['from noise']['test']['source_only']['ap50']:.1f} | |")
    for name, metrics in runs.items():
        print(f"| {name} | {metrics['test']['adapted']['ap50']:.1f} | {metrics['accepted']} |")

    generator = controlnet.ControlNet(base, str(out / "guided/stage-2/controlnet"))
    print("\n| Prompt | Brightness | Blue over green in the boxes | Elsewhere |\n|---|---|---|---|")
    for name, prompt in (("night", night), ("day", DAY)):
        rows = []
        for seed, sample in enumerate(read_dataset(data["test"]).samples[:8]):
            (image,) = generator.paint(
                [Request(plot_layout(sample.objects, sample.size), prompt)], seed
            )
            inside, blue = (
                np.zeros(image.shape[:2], bool),
                image[..., 2] - image[..., 1].astype(float),
            )
            for box in sample.objects.boxes:
                inside[geometry.window(box, sample.size)] = True
            rows.append((image.mean(), blue[inside].mean(), blue[~inside].mean()))
        print("| {} | {:.0f} | {:.0f} | {:.0f} |".format(name, *np.mean(rows, 0)))


if __name__ == "__main__":
    main()
