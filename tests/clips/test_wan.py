from dataclasses import replace

import pytest
from diffusers import (
    AutoencoderKLWan,
    UniPCMultistepScheduler,
    WanImageToVideoPipeline,
    WanTransformer3DModel,
)
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

from cropsynth import CropsynthError
from cropsynth.clips import wan
from cropsynth.clips.sources import make_clips
from cropsynth.data.video import read_video
from cropsynth.runs.weights import seeded


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """The classes and wiring of Wan 2.2 TI2V, tiny and with random weights."""
    words = Tokenizer(models.WordLevel({"<pad>": 0, "<unk>": 1, "leaf": 2, "soil": 3}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    with seeded(0):
        pipeline = WanImageToVideoPipeline(
            tokenizer=PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>"),
            text_encoder=UMT5EncoderModel(
                UMT5Config(vocab_size=4, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
            ),
            vae=AutoencoderKLWan(
                base_dim=4,
                z_dim=8,
                dim_mult=[1, 1, 1, 1],
                num_res_blocks=1,
                is_residual=True,
                in_channels=12,
                out_channels=12,
                patch_size=2,
                scale_factor_spatial=16,
                latents_mean=[0.0] * 8,
                latents_std=[1.0] * 8,
            ),
            scheduler=UniPCMultistepScheduler(
                prediction_type="flow_prediction", use_flow_sigmas=True
            ),
            transformer=WanTransformer3DModel(
                num_attention_heads=2,
                attention_head_dim=12,
                in_channels=8,
                out_channels=8,
                text_dim=16,
                freq_dim=16,
                ffn_dim=16,
                num_layers=1,
            ),
            expand_timesteps=True,
        )
    pipeline.save_pretrained(folder := tmp_path_factory.mktemp("wan"))
    return str(folder)


def test_a_clip_follows_its_photo_prompt_and_seed(weights, plan, monkeypatch):
    for name, value in {"AREA": 60 * 60, "FRAMES": 5, "STEPS": 2}.items():
        monkeypatch.setattr(wan, name, value)
    model = wan.Wan(weights)
    first, second = plan(model, 2)
    changes = [
        {},
        {},
        {"reference": second.reference},
        {"prompt": replace(first.prompt, environment="soil")},
        {"seed": 1},
    ]
    orders = [
        replace(first, path=first.path.with_stem(str(i)), **change)
        for i, change in enumerate(changes)
    ]

    assert make_clips(model, orders) == {}

    assert [frame.shape for frame in read_video(orders[0].path)] == [(64, 64, 3)] * 5
    clips = [order.path.read_bytes() for order in orders]
    assert clips[0] == clips[1] and len(set(clips)) == 4


def test_an_overlong_prompt_is_refused_and_not_cut(weights, plan):
    (order,) = plan(model := wan.Wan(weights), 1)
    with pytest.raises(CropsynthError, match="reads only 512"):
        make_clips(model, [replace(order, prompt=replace(order.prompt, object="leaf " * 600))])
