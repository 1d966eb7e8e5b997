"""On tiny instances of the real classes, beside diffusers' own code."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import (
    ControlNetModel,
    StableDiffusionControlNetImg2ImgPipeline,
    StableDiffusionControlNetPipeline,
)
from PIL import Image
from stable_models import small, stock_loss, stock_pipeline, write_models

import cropsynth
from cropsynth import CropsynthError
from cropsynth.data.datasets import read_dataset
from cropsynth.generators import controlnet
from cropsynth.generators.base import Request
from cropsynth.generators.choice import Choice
from cropsynth.generators.controlnet import ControlNet, Sampling
from cropsynth.generators.examples import Domain
from cropsynth.generators.stages import Training
from cropsynth.runs import training
from cropsynth.runs.device import device, to_tensor
from cropsynth.runs.processes import in_processes
from cropsynth.runs.weights import load_tensors, seeded

pytestmark = pytest.mark.skipif(device().type != "cpu", reason="compares on the CPU")
CONTROL, IMAGE = np.random.default_rng(0).integers(0, 255, (2, 32, 48, 3), np.uint8)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("stable"), small(8, (8, 16)))


@pytest.fixture
def generator(models):
    return ControlNet(*models, Sampling(10), dtype=torch.float32)


def test_the_loss_and_its_gradient_are_the_stock_ones_also_from_the_cache(models, generator):
    pipeline = stock_pipeline(StableDiffusionControlNetPipeline, *models)
    with seeded(int(np.random.default_rng(5).integers(2**63))):
        tensors = (to_tensor([x, x]).contiguous() for x in (IMAGE, CONTROL))
        (theirs := stock_loss(pipeline, *tensors, ["day", "night"])).backward()
    batch = [Request(CONTROL, prompt, image=IMAGE) for prompt in ("day", "night")]
    for _ in range(2):
        generator.network.zero_grad()
        (ours := generator.loss(generator.network, batch, np.random.default_rng(5))).backward()
        assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    assert len(generator.stable.moments) == 1
    torch.testing.assert_close(
        *(n.conv_in.weight.grad for n in (generator.network, pipeline.controlnet))
    )


@pytest.mark.parametrize("draft", [None, IMAGE], ids=["noise", "draft"])
def test_the_images_are_the_stock_pipelines(models, generator, draft):
    kind, inputs = StableDiffusionControlNetPipeline, {"image": Image.fromarray(CONTROL)}
    if draft is not None:
        kind = StableDiffusionControlNetImg2ImgPipeline
        inputs = {
            "image": Image.fromarray(draft),
            "control_image": inputs["image"],
            "strength": 0.3,
        }
    inputs |= {"num_inference_steps": 10, "controlnet_conditioning_scale": 1.0}
    theirs = stock_pipeline(kind, *models)(
        "day", **inputs, generator=torch.Generator().manual_seed(3)
    )
    (ours,) = generator.paint([Request(CONTROL, "day", image=draft)], 3)
    assert ours.std() > 5
    np.testing.assert_allclose(ours, np.array(theirs.images[0], int), atol=1)


def test_an_odd_frame_keeps_its_size_and_every_pixel_outside_the_mask(generator):
    mask = np.zeros((29, 45), np.float32)
    mask[:, 30:] = 1
    (image,) = generator.paint(
        [Request(CONTROL[:29, :45], "day", image=IMAGE[:29, :45], mask=mask)], 0
    )
    assert (image[:, :30] == IMAGE[:29, :30]).all() and (image[:, 30:] != IMAGE[:29, 30:45]).any()


def test_a_control_image_counts_and_a_network_that_ignores_it_is_refused(generator, tmp_path):
    a, b = (generator.paint([Request(control, "day")], 0)[0] for control in (CONTROL, 0 * CONTROL))
    assert (a != b).any()
    torch.nn.init.zeros_(generator.control.controlnet_cond_embedding.conv_out.weight)
    with pytest.raises(CropsynthError, match="ignores its control image"):
        generator.save(tmp_path)


def test_an_overflow_in_half_precision_is_an_error_and_no_black_image(models):
    half = ControlNet(*models, Sampling(2), dtype=torch.float16)
    assert half.paint([Request(CONTROL, "day")], 0)[0].std() > 5
    half.stable.unet.conv_in.weight.mul_(1e6)
    with pytest.raises(CropsynthError, match="would be black"):
        half.paint([Request(CONTROL, "day")], 0)


def test_a_long_prompt_is_refused_before_any_work(models, scenes, tmp_path):
    with pytest.raises(CropsynthError, match="202 tokens; the limit is 128"):
        cropsynth.adapt(**options(models, scenes), out=tmp_path, prompt="vine " * 50)
    assert not (tmp_path / "frames").exists()


def test_the_defaults_are_the_papers(generator):
    first, second = (generator.regimen(stage, 1) for stage in (1, 2))
    figures = [
        (r.batch * r.schedule.parts, r.schedule.rate, r.schedule.validate_every)
        for r in (first, second)
    ]
    assert figures == [(8, 3e-4, 100), (1, 5e-5, 50)] and first.schedule.steps == 30_000
    assert controlnet.fit_card(12) == (2, True)


def train(models, scenes, folder, processes=1):
    domains = [Domain(read_dataset(scenes / "source").samples[:2], "night", 64)]
    in_processes(
        processes, Training(Choice(*models), 0, 1e-4).run_share, domains, None, folder, processes
    )
    return load_tensors(folder / "controlnet/diffusion_pytorch_model.safetensors")


@pytest.fixture(scope="module")
def trained(models, scenes, tmp_path_factory):
    return train(models, scenes, tmp_path_factory.mktemp("trained"))


def test_two_processes_make_the_update_of_one_with_twice_the_batch(
    models, scenes, trained, tmp_path
):
    start = load_tensors(f"{models[1]}/diffusion_pytorch_model.safetensors")
    one, two = (
        torch.cat([(weights[name] - start[name]).flatten() for name in start])
        for weights in (trained, train(models, scenes, tmp_path, 2))
    )
    assert (one - two).norm() < 0.05 * one.norm()


def test_an_interrupted_training_equals_an_unbroken_one(
    models, scenes, trained, tmp_path, monkeypatch
):
    def store_and_stop(*arguments):
        store(*arguments)
        raise KeyboardInterrupt

    store = training._store
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(training, "_store", store_and_stop)
        train(models, scenes, tmp_path)
    torch.testing.assert_close(train(models, scenes, tmp_path), trained, rtol=0, atol=0)


def test_recomputing_activations_changes_no_gradient(generator):
    def gradient():
        generator.network.zero_grad()
        generator.loss(
            generator.network, [Request(CONTROL, "a", image=IMAGE)], np.random.default_rng(0)
        ).backward()
        return generator.control.conv_in.weight.grad.clone()

    plain = gradient()
    generator.control.enable_gradient_checkpointing()
    generator.stable.unet.enable_gradient_checkpointing()
    torch.testing.assert_close(gradient(), plain)


def options(models, scenes):
    return {
        "source": scenes / "source",
        "target": scenes / "target",
        "generator": "controlnet",
        "base_model": models[0],
        "controlnet": models[1],
        "checkpoint_metric": "ssim",
    }


@pytest.mark.long
@pytest.mark.usefixtures("brief")
def test_adapt_warns_trains_and_saves_what_diffusers_loads(
    models, scenes, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(controlnet, "STAGES", {1: (2, 1e-3, 100, 1), 2: (1, 1e-3, 100, 1)})
    monkeypatch.setitem(controlnet.SAMPLINGS, "exact", Sampling(1))
    monkeypatch.setitem(
        controlnet.SAMPLINGS, "fast", replace(controlnet.SAMPLINGS["fast"], steps=4)
    )
    monkeypatch.setattr("cropsynth.generators.choice.OBJECT_PIXELS", {"boxes": 1})
    with caplog.at_level(logging.WARNING):
        cropsynth.adapt(
            **options(models, scenes), out=tmp_path, count=1, effort=0.02, sampling="fast"
        )
    assert "this stage takes up to" in caplog.text and "--generator compact" in caplog.text
    assert len(json.loads((tmp_path / "stage-2/curves.json").read_text())["validation"]) == 2
    assert list((tmp_path / "generated").glob("*.jpg"))
    before, after = (
        ControlNetModel.from_pretrained(f) for f in (models[1], tmp_path / "stage-2/controlnet")
    )
    assert not torch.equal(before.conv_in.weight, after.conv_in.weight)
