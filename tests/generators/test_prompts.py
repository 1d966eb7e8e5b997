import pytest
import transformers as hf

from cropsynth import CropsynthError
from cropsynth.data.datasets import read_dataset
from cropsynth.generators.prompts import Captioner, describe
from cropsynth.runs.weights import seeded


def test_a_prompt_says_what_the_images_show(scenes):
    night, day = (
        describe(read_dataset(scenes / s).samples, ["bunch"], "here") for s in ("source", "test")
    )
    assert "at night" in night and "in daylight, mostly green" in day and "bunch" in day


def test_a_captioning_model_writes_the_prompt(scenes, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "vine"]
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    text = sizes | {"vocab_size": 6, "bos_token_id": 2, "sep_token_id": 3, "encoder_hidden_size": 8}
    with seeded(0):
        model = hf.BlipForConditionalGeneration(
            hf.BlipConfig(text_config=text, vision_config=sizes)
        )
    model.text_decoder.cls.predictions.bias.data[
        5
    ] = model.text_decoder.cls.predictions.decoder.bias.data[5] = 100
    model.save_pretrained(tmp_path)
    tokenizer = hf.BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    hf.BlipProcessor(hf.BlipImageProcessor(), tokenizer).save_pretrained(tmp_path)
    samples = read_dataset(scenes / "test").samples[:2]
    assert Captioner(str(tmp_path)).describe(samples, "here").endswith("vine vine, here.")
    with pytest.raises(CropsynthError, match="cannot use the captioning model"):
        Captioner(str(scenes))
