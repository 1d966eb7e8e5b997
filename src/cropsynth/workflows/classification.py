"""The steps of `expand` that train and score classifiers."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cropsynth.data.classes import Item
from cropsynth.data.files import read_json, write_json
from cropsynth.errors import CropsynthError
from cropsynth.evaluation.classification import classification_scores, compare, group_folds
from cropsynth.image_quality.copies import find_copies
from cropsynth.models.classifier import BACKBONES, Classifier, ClassifierNetwork
from cropsynth.models.probes import Features, extract, fit_probe
from cropsynth.models.tuning import fine_tune
from cropsynth.runs.device import place
from cropsynth.runs.folder import Run
from cropsynth.runs.progress import log
from cropsynth.runs.training import write_curves
from cropsynth.runs.weights import seeded

FOLDS = 5

Splits = dict[str, list[Item]]
"""The real images: `val`, and perhaps `test`. Results are reported on the last."""


def leave_out_copies(real: Splits, references: Sequence[Item]) -> tuple[Splits, list[str]]:
    """The real images that are no reference photo, and the names of the others."""
    copies = find_copies(
        [i.path for items in real.values() for i in items], [r.path for r in references]
    )
    kept = {split: [i for i in items if i.path not in copies] for split, items in real.items()}
    for split, items in kept.items():
        if not items:
            raise CropsynthError(f"every image in --{split} is also a reference; give other photos")
    if copies:
        log.warning(
            "%d validation or test images are also references, and are left out", len(copies)
        )
    return kept, [path.name for path in copies]


def score_classifier(classifier: Classifier, items: Sequence[Item]) -> tuple[dict[str, Any], Any]:
    """The scores, and the guess for each image."""
    guesses = classifier.probabilities([item.path for item in items]).argmax(1)
    truth = np.array([item.label for item in items])
    return classification_scores(truth, guesses, len(classifier.names)), guesses


class Trainer:
    def __init__(
        self,
        run: Run,
        names: list[str],
        real: Splits,
        model: str,
        recipe: str,
        effort: float,
        seed: int,
    ) -> None:
        self.run, self.names, self.real = run, names, real
        self.model, self.recipe, self.effort, self.seed = model, recipe, effort, seed
        self.scored_on = list(real)[-1]
        self._network(model)  # Missing weights show now, before any clip is paid for.

    def _network(self, model: str) -> ClassifierNetwork:
        with seeded(self.seed):
            network = ClassifierNetwork(model, len(self.names), pretrained=True)
        place(network)
        return network

    def train(self, where: str, items: Sequence[Item]) -> Classifier:
        def work(folder: Path) -> None:
            network, val = self._network(self.model), self.real["val"]
            if self.recipe == "tuned":
                fine_tune(network, items, val, folder, seed=self.seed, effort=self.effort)
            else:
                pool = extract(network, items, np.random.default_rng(self.seed))
                network.head, losses = fit_probe(
                    pool, extract(network, val), len(self.names), self.seed
                )
                write_curves(folder, [], list(enumerate(losses, 1)), int(np.argmin(losses)) + 1)
            Classifier(network, self.names).save(folder)

        needs = (
            items,
            self.real["val"],
            self.names,
            self.model,
            self.recipe,
            self.effort,
            self.seed,
        )
        return Classifier.load(self.run.step(where, needs, work).folder)

    def beside_baseline(
        self, training: Sequence[Item], references: Sequence[Item]
    ) -> tuple[dict[str, Any], list[tuple[Item, int]]]:
        """Train with and without the clips. Gives the metrics, and the wrong guesses."""
        # Repeated to a third of the training images: they alone are free of a renderer's marks.
        repeats = len(training) // (2 * len(references)) if self.recipe == "tuned" else 0
        model = self.train("model", [*training, *list(references) * repeats])
        baseline = self.train("references-only", references)
        metrics: dict[str, Any] = {"cost": model.cost(), "test": None}
        for split, items in self.real.items():
            (ours, guesses), (theirs, others) = (
                score_classifier(c, items) for c in (model, baseline)
            )
            truth = np.array([item.label for item in items])
            metrics[split] = {
                "expanded": ours,
                "references_only": theirs,
                "mcnemar": compare(truth, guesses, others),
            }
        return metrics, [(i, int(g)) for i, g in zip(items, guesses, strict=True) if g != i.label]

    def compare(self, frames: Sequence[Item], groups: Sequence[Hashable]) -> dict[str, Any]:
        """The paper's study: every classifier under its recipe, ranked on the validation images."""

        def work(folder: Path) -> None:
            write_json(folder / "comparison.json", self._compare(frames, groups))

        step = self.run.step("comparison", (frames, groups, self.real, self.seed), work)
        return dict(read_json(step.folder / "comparison.json"))

    def _compare(self, frames: Sequence[Item], groups: Sequence[Hashable]) -> dict[str, Any]:
        classes, truth = (
            len(self.names),
            np.array([item.label for item in self.real[self.scored_on]]),
        )

        def probe(pool: Features, val: Features, scored: Features) -> tuple[Any, float]:
            head, losses = fit_probe(pool, val, classes, self.seed)
            return head(scored.values[:, 0]).argmax(1).numpy(), min(losses)

        models, unavailable, features, guesses = {}, {}, {}, {}
        for model in BACKBONES:
            try:
                network = self._network(model)
            except CropsynthError as error:
                log.warning("%s is left out: %s", model, error)
                unavailable[model] = str(error)
                continue
            real = {split: extract(network, items) for split, items in self.real.items()}
            pool = extract(network, frames, np.random.default_rng(self.seed))
            features[model] = pool, real["val"], real[self.scored_on]
            guesses[model], loss = probe(*features[model])
            scores = classification_scores(truth, guesses[model], classes)
            models[model] = scores | Classifier(network, self.names).cost() | {"val_loss": loss}

        ranked = sorted(models, key=lambda model: models[model]["val_loss"])
        pool, val, scored = features[ranked[0]]
        folds = torch.from_numpy(group_folds([i.label for i in frames], groups, FOLDS, self.seed))
        accuracies = [
            float(100 * (probe(pool[folds != fold], val, scored)[0] == truth).mean())
            for fold in range(FOLDS if len(set(groups)) >= FOLDS else 0)
        ]
        return {
            "models": {model: models[model] for model in ranked},
            "unavailable": unavailable,
            "mcnemar": compare(truth, *(guesses[m] for m in ranked[:2]))
            if len(ranked) > 1
            else None,
            "folds": accuracies,
        }
