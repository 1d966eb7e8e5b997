"""The one training loop, on accelerate. Generators, the teacher and the final models all use it."""

import json
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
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

CHECKPOINT_SECONDS, SLOW_SAVE_SECONDS = 2.0, 0.1
CURVE_POINTS = 50


@dataclass(frozen=True)
class Schedule:
    """AdamW with a linear warm-up over the first tenth of the steps, then a cosine decay."""

    steps: int
    rate: float
    weight_decay: float = 0.05
    validations: int = 4
    validate_every: int | None = None
    """Steps between validations, in place of their number."""
    patience: int | None = None
    """Stop after this many validations without a new best."""
    constant: bool = False
    """Keep the rate as it is throughout."""
    clip: float = 5.0
    parts: int = 1
    """Batches whose gradients make one step. Processes share them out."""
    float16: bool = False
    """The loss is computed in float16, so small gradients must be scaled up."""

    def times(self, effort: float) -> "Schedule":
        return replace(self, steps=math.ceil(self.steps * effort))

    def rate_at(self, step: int) -> float:
        if self.constant:
            return self.rate
        warm = min(1.0, (step + 1) / (0.1 * self.steps))
        return self.rate * warm * (1 + math.cos(math.pi * step / self.steps)) / 2

    def validates(self, step: int) -> bool:
        if self.validate_every:
            return (step + 1) % self.validate_every == 0 or step + 1 == self.steps
        return self.ends_part(step, self.validations)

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

    `loss(model, random)` draws one batch and returns its loss. Every random number of a batch
    follows from the seed, the step and the part, so neither resuming from the checkpoint in
    `folder` nor the number of processes changes the result. `validate` returns an error, and the
    weights with the lowest one win; without it, the last do. Curves go to `folder/curves.json`.
    """
    accelerator = Accelerator(cpu=device().type == "cpu")
    place(model)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    adam = torch.optim.AdamW(trainable, weight_decay=schedule.weight_decay, fused=True)
    wrapped = accelerator.prepare(model)

    checkpoint = folder / "checkpoint.safetensors"
    state: dict[str, Any] = {"step": 0, "recent": [], "loss": [], "validation": []}
    best: dict[str, Tensor] = {}
    if checkpoint.exists():
        state, best = _restore(checkpoint, model, adam)
    scaler = torch.GradScaler(device().type, enabled=schedule.float16)
    if "scaler" in state:
        scaler.load_state_dict(state["scaler"])
    own = range(accelerator.process_index, schedule.parts, accelerator.num_processes)
    due, first = time.monotonic() + CHECKPOINT_SECONDS, state["step"]
    for step in progress(range(first, schedule.steps), title, schedule.steps, first):
        adam.param_groups[0]["lr"] = schedule.rate_at(step)
        if not model.training or step == first:
            model.train()
        for part in own:
            random = np.random.default_rng([seed, step, part])
            with nullcontext() if part == own[-1] else accelerator.no_sync(wrapped):
                with seeded(int(random.integers(2**63))), autocast():
                    value = loss(wrapped, random)
                if not value.isfinite():
                    raise CropsynthError(f"{title}: the loss is not a number at step {step}")
                accelerator.backward(scaler.scale(value / len(own)))
            state["recent"].append(value.item())
        scaler.unscale_(adam)
        nn.utils.clip_grad_norm_(trainable, schedule.clip)
        scaler.step(adam)
        scaler.update()
        adam.zero_grad()

        state["step"], state["scaler"] = step + 1, scaler.state_dict()
        if schedule.ends_part(step, CURVE_POINTS) or schedule.validates(step):
            state["loss"].append([step + 1, float(np.mean(state["recent"]))])
            state["recent"] = []
        if validate and schedule.validates(step):
            model.eval()
            error = accelerator.reduce(torch.tensor(validate(), device=device()), "mean").item()
            if all(error <= earlier for _, earlier in state["validation"]):
                best = {
                    name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()
                }
                state["kept"] = step + 1
            state["validation"].append([step + 1, error])
            if sum(at > state["kept"] for at, _ in state["validation"]) == schedule.patience:
                break
        if accelerator.is_main_process and (now := time.monotonic()) > due:
            _store(checkpoint, model, adam, state, best)
            # A large model's checkpoint has gigabytes. Saving gets a twentieth of the time at most.
            due = now + CHECKPOINT_SECONDS * max(1, (time.monotonic() - now) / SLOW_SAVE_SECONDS)

    if best:
        model.load_state_dict(best)
    model.eval()
    if accelerator.is_main_process:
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
