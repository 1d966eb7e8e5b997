"""Sentence embeddings of prompts."""

from functools import cache

import torch
from torch import Tensor

from cropsynth.errors import CropsynthError
from cropsynth.runs.weights import model_files

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
TEXT_WIDTH = 384
MOST_TOKENS = 256  # What the encoder was trained on.


@cache
def embed_prompt(prompt: str) -> Tensor:
    """(TEXT_WIDTH,) on the CPU, with a mean square of 1."""
    from transformers import AutoModel, AutoTokenizer  # Seconds to import.
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    # Without its tokenizer.json, transformers would read every word as unknown and say nothing.
    folder = model_files(TEXT_ENCODER, FILES)
    tokens = AutoTokenizer.from_pretrained(folder)(prompt, return_tensors="pt", verbose=False)
    if (length := tokens["input_ids"].shape[1]) > MOST_TOKENS:
        raise CropsynthError(f"the prompt has {length} tokens; the limit is {MOST_TOKENS}")
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        mean: Tensor = AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0].mean(0)
    return mean / mean.square().mean().sqrt()
