"""The one training loop, on accelerate. Generators, the teacher and the final models all use it."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from cropsynth.data.files import write_json
from cropsynth.errors import CropsynthError
from cropsynth.runs.device import autocast, device, place
from cropsynth.runs.progress import progress
from cropsynth.runs.weights import load_tensors, save_tensors, seeded

CHECKPOINT_SECONDS = 15.0
CURVE_POINTS = 50


@dataclass(frozen=True)
class Schedule:
    """AdamW with a linear warm-up over the first tenth of the steps, then a cosine decay."""

    steps: int
    rate: float
    weight_decay: float = 0.05
    validations: int = 4

    def times(self, effort: float) -> "Schedule":
        return replace(self, steps=math.ceil(self.steps * effort))

    def rate_at(self, step: int) -> float:
        warm = min(1.0, (step + 1) / (0.1 * self.steps))
        return self.rate * warm * (1 + math.cos(math.pi * step / self.steps)) / 2

    def ends_part(self, step: int, parts: int) -> bool:
        """Whether `step` is the last of one of `parts` equal parts of the training."""
        return (step + 1) * parts // self.steps > step * parts // self.steps


def fit(
    model: nn.Module,
    loss: Callable[[Any, np.random.Generator], Tensor],
    schedule: Schedule,
    folder: Path,
    *,
    seed: int,
    title: str,
    validate: Callable[[], float] | None = None,
) -> None:
    """Train `model` in place, and leave it in evaluation mode with its best weights.

    `loss(model, random)` draws one batch and returns its loss. Every random number of a step
    follows from the seed and the step's number, so a run that resumes from the checkpoint in
    `folder` equals an unbroken one. `validate` returns an error, and the weights with the lowest
    one win; without it, the last do. The curves go to `folder/curves.json`.
    """
    accelerator = Accelerator(cpu=device().type == "cpu")
    place(model)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    adam = torch.optim.AdamW(trainable, weight_decay=schedule.weight_decay, fused=True)
    wrapped, optimiser = accelerator.prepare(model, adam)

    checkpoint = folder / "checkpoint.safetensors"
    state: dict[str, Any] = {"step": 0, "recent": [], "loss": [], "validation": []}
    best: dict[str, Tensor] = {}
    if checkpoint.exists():
        state, best = _restore(checkpoint, model, adam)
    saved, first = time.monotonic(), state["step"]
    for step in progress(range(first, schedule.steps), title, schedule.steps, first):
        random = np.random.default_rng([seed, step, accelerator.process_index])
        adam.param_groups[0]["lr"] = schedule.rate_at(step)
        if not model.training or step == first:
            model.train()
        with seeded(int(random.integers(2**63))), autocast():
            value = loss(wrapped, random)
        if not value.isfinite():
            raise CropsynthError(f"{title}: the loss is not a number at step {step}")
        accelerator.backward(value)
        accelerator.clip_grad_norm_(trainable, 5.0)
        optimiser.step()
        optimiser.zero_grad()

        state["step"] = step + 1
        state["recent"].append(value.item())
        if schedule.ends_part(step, CURVE_POINTS):
            state["loss"].append([step + 1, float(np.mean(state["recent"]))])
            state["recent"] = []
        if validate and schedule.ends_part(step, schedule.validations):
            model.eval()
            error = validate()
            if all(error <= earlier for _, earlier in state["validation"]):
                best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
                state["kept"] = step + 1
            state["validation"].append([step + 1, error])
        if accelerator.is_main_process and time.monotonic() - saved > CHECKPOINT_SECONDS:
            _store(checkpoint, model, adam, state, best)
            saved = time.monotonic()

    if best:
        model.load_state_dict(best)
    model.eval()
    write_curves(folder, state["loss"], state["validation"], state.get("kept", schedule.steps))
    checkpoint.unlink(missing_ok=True)


def write_curves(
    folder: Path, loss: list[tuple[int, float]], validation: list[tuple[int, float]], kept: int
) -> None:
    """Each curve is pairs of a step and a value. `kept` is the step whose weights were kept."""
    write_json(folder / "curves.json", {"loss": loss, "validation": validation, "kept": kept}, None)


def _store(
    path: Path,
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    state: dict[str, Any],
    best: dict[str, Tensor],
) -> None:
    # One file, so that weights, optimiser and step count are replaced together.
    tensors = {"state": torch.tensor(list(json.dumps(state).encode()), dtype=torch.uint8)}
    tensors |= {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    tensors |= {f"best/{name}": tensor for name, tensor in best.items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
    save_tensors(path, tensors)


def _restore(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    tensors = load_tensors(path)

    def under(prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    model.load_state_dict(under("model/"))
    moments = {}
    for index, parameter in enumerate(optimiser.param_groups[0]["params"]):
        if stored := under(f"optimiser/{index}/"):
            # The fused optimiser walks memory, so moments need their parameter's layout.
            moments[index] = {
                name: value if name == "step" else torch.empty_like(parameter).copy_(value)
                for name, value in stored.items()
            }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return json.loads(tensors["state"].numpy().tobytes()), under("best/")
