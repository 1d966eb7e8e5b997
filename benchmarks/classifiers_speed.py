"""Comparing the classifiers: `expand --compare`'s training beside the paper's plain loop.

    python benchmarks/classifiers_speed.py TRAIN VAL TEST

Each argument is one folder a class. Times cover training with its validation, not the test.
"""

import argparse
import copy
import time

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms as T

from cropsynth import CropsynthError
from cropsynth.data.classes import class_folders, read_classes
from cropsynth.data.target import spread
from cropsynth.models import probes
from cropsynth.models.classifier import BACKBONES, ClassifierNetwork
from cropsynth.runs.device import device, place

AUGMENT = T.Compose(
    [
        T.RandomResizedCrop(224),
        T.RandomHorizontalFlip(),
        T.RandomRotation(20),
        T.ColorJitter(0.2, 0.2, 0.2, 0.1),
        T.ToTensor(),
    ]
)
RESIZE = T.Compose([T.Resize((224, 224)), T.ToTensor()])


def batches(items, transform, shuffle=False):
    def load(batch):
        images = torch.stack([transform(Image.open(item.path).convert("RGB")) for item in batch])
        return images.to(device()), torch.tensor([item.label for item in batch], device=device())

    return DataLoader(items, probes.BATCH, shuffle, collate_fn=load)


def plain_loop(network, training, validation):
    """Every image goes through the frozen backbone in every epoch."""
    adam, losses = torch.optim.Adam(network.head.parameters(), probes.RATE), []
    network.features.requires_grad_(False)
    for epoch in range(probes.EPOCHS):
        for images, labels in batches(training, AUGMENT, shuffle=True):
            F.cross_entropy(network(images), labels).backward()
            adam.step()
            adam.zero_grad()
        with torch.no_grad():
            parts = batches(validation, RESIZE)
            losses.append(
                sum(F.cross_entropy(network(x), y, reduction="sum").item() for x, y in parts)
            )
        if losses[-1] == min(losses):
            best = copy.deepcopy(network.head)
        elif epoch - np.argmin(losses) >= probes.PATIENCE:
            break
    return best.cpu()


def pooled(network, training, validation):
    pool = probes.extract(network, training, np.random.default_rng(0))
    return probes.fit_probe(
        pool, probes.extract(network, validation), network.head.out_features, 0
    )[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=3)
    parser.add_argument(
        "--most", type=int, nargs=3, default=[10**6] * 3, help="images of each folder"
    )
    parser.add_argument("--models", nargs="+", choices=BACKBONES, default=list(BACKBONES))
    options = parser.parse_args()
    names = list(class_folders(options.folders[0]))
    training, validation, test = (
        spread(read_classes(folder, names), most)
        for folder, most in zip(options.folders, options.most, strict=True)
    )

    print("| Model | Plain loop | Accuracy | Ours | Accuracy |\n|---|---|---|---|---|")
    rows = []
    for model in options.models:
        torch.manual_seed(0)
        try:
            place(network := ClassifierNetwork(model, len(names), pretrained=True))
        except CropsynthError as error:
            print(f"| {model} | {error} | | | |")
            continue
        scored, row = probes.extract(network, test), []
        for method in (plain_loop, pooled):
            start = time.perf_counter()
            head = method(network, training, validation)
            right = head(scored.values[:, 0]).argmax(1) == scored.labels
            row += [time.perf_counter() - start, 100 * right.float().mean().item()]
        rows.append(row)
        print("| {} | {:.0f} s | {:.2f} | {:.1f} s | {:.2f} |".format(model, *row), flush=True)
    slow, theirs, fast, ours = np.mean(rows, 0)
    print(
        f"\n{slow / fast:.1f} times as fast; mean accuracy differs by {ours - theirs:+.2f} points."
    )


if __name__ == "__main__":
    main()
