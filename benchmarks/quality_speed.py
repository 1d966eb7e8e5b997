"""FID and KID beside torchmetrics, with the same Inception weights and the same image files.

    python benchmarks/quality_speed.py IMAGES REAL

Ours is the whole of `quality`, with its plots and its search for copies. Imports are not timed.
"""

import argparse
import tempfile
import time

import torch
import torchdr  # noqa: F401
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

import cropsynth
from cropsynth.data.geometry import resize
from cropsynth.data.images import find_images, read_image
from cropsynth.image_quality.embeddings import INCEPTION, INCEPTION_SIZE
from cropsynth.runs.device import device, to_tensor
from cropsynth.runs.weights import timm_model


def theirs(images, real) -> tuple[float, float]:
    network = timm_model(INCEPTION, num_classes=0).eval()
    network.num_features = 2048
    fewest = min(len(images), len(real))
    metrics = [
        FrechetInceptionDistance(network).to(device()),
        KernelInceptionDistance(network, subsets=10, subset_size=fewest).to(device()),
    ]
    for paths in (images, real):
        for start in range(0, len(paths), 16):
            batch = [resize(read_image(path), INCEPTION_SIZE) for path in paths[start : start + 16]]
            for metric in metrics:
                with torch.no_grad():
                    metric.update(to_tensor(batch) * 2 - 1, real=paths is real)
    return metrics[0].compute().item(), metrics[1].compute()[0].item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=2)
    images, real = parser.parse_args().folders
    timm_model(INCEPTION)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        ours = cropsynth.quality(images, against=real, out=out, features="inception", metrics=())
    fast = time.perf_counter() - start
    fid, kid = theirs(find_images(images), find_images(real))
    slow = time.perf_counter() - start - fast
    print("| | Seconds | FID | KID |\n|---|---|---|---|")
    print(f"| torchmetrics | {slow:.1f} | {fid:.2f} | {kid:.4f} |")
    print(f"| `quality` | {fast:.1f} | {ours['fid']:.2f} | {ours['kid']:.4f} |")
    print(f"\nRatio: {slow / fast:.1f}")


if __name__ == "__main__":
    main()
