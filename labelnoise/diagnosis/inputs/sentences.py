"""Texts as vectors, from a pretrained sentence model. This module imports torch."""

import hashlib
import io
import json
from typing import Any

import numpy as np
import torch

from labelnoise.core.arrays import Array
from labelnoise.core.extras import import_extra
from labelnoise.core.progress import Progress
from labelnoise.datasets.folders import cache_folder
from labelnoise.methods.training.devices import Backend
from labelnoise.storage.atomic import write_atomically

_CHUNK = 1000
_BATCH = 50
_MAX_TOKENS = 256


def sentence_features(texts: list[str], encoder: str, progress: Progress) -> Array:
    """The mean of each text's token vectors. Chunks are cached by the weights and the texts."""
    tokenizer, network = _load(encoder)
    weights = hashlib.sha256()
    for parameter in network.parameters():
        weights.update(parameter.detach().float().numpy().tobytes())
    network.to(Backend.choose().device).eval()
    chunks = []
    for start in range(0, len(texts), _CHUNK):
        progress("Encoding texts", start, len(texts))
        chunk = texts[start : start + _CHUNK]
        key = hashlib.sha256(weights.digest() + json.dumps(chunk).encode()).hexdigest()[:32]
        path = cache_folder() / "features" / f"{key}.npy"
        try:
            chunks.append(np.load(path, allow_pickle=False))
        except (FileNotFoundError, ValueError, EOFError):
            chunks.append(_encode(chunk, tokenizer, network))
            np.save(saved := io.BytesIO(), chunks[-1])
            write_atomically(path, saved.getvalue())
    progress("Encoding texts", len(texts), len(texts))
    return np.vstack(chunks)


def _load(name: str) -> tuple[Any, Any]:
    """Only safetensors weights are loaded, and no code from the model's repository is run."""
    transformers = import_extra("transformers", "pretrained", "A sentence model")
    try:
        network = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        if network.main_input_name != "input_ids" or network.config.is_encoder_decoder:
            raise ValueError("It is not a text encoder.")
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False), network
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot load the sentence model {name!r}: {str(error).splitlines()[0]} Give a folder "
            "or a hub name, such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None


@torch.no_grad()
def _encode(texts: list[str], tokenizer: Any, network: Any) -> Array:
    # Texts of like length share a batch, which saves padding.
    order, vectors = np.argsort(list(map(len, texts)), kind="stable"), []
    longest = min(_MAX_TOKENS, tokenizer.model_max_length)
    for start in range(0, len(texts), _BATCH):
        batch = [texts[i] for i in order[start : start + _BATCH]]
        tokens = tokenizer(
            batch, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        ).to(network.device)
        mask = tokens["attention_mask"][..., None]
        totals = (network(**tokens).last_hidden_state * mask).sum(dim=1)
        vectors.append((totals / mask.sum(dim=1).clamp(min=1)).float().cpu().numpy())
    return np.vstack(vectors)[np.argsort(order)]
