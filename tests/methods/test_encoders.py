import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from labelnoise.methods.training.encoders import PretrainedEncoder


def test_a_vision_transformer_takes_another_size_and_skips_its_untrained_pooler(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ViTConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        image_size=32,
        patch_size=8,
    )
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    grey = torch.rand(2, 1, 10, 10)
    first, second = (PretrainedEncoder(str(tmp_path), 16)(grey) for _ in range(2))
    assert first.shape == (2, 16)
    assert torch.equal(first, second)


def test_missing_weights_are_refused_and_not_drawn_at_random(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    weights = load_file(folder / "model.safetensors")
    del weights["embedder.embedder.convolution.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match="no weights for embedder"):
        PretrainedEncoder(str(folder), 16)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_checkpoint_is_loaded_as_float32(tiny_encoder, tmp_path, dtype):
    PretrainedEncoder(tiny_encoder, 16).backbone.to(dtype).save_pretrained(tmp_path)
    assert PretrainedEncoder(str(tmp_path), 16)(torch.rand(2, 3, 16, 16)).dtype == torch.float32


def test_a_folder_without_a_model_is_named(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(ValueError, match="Cannot load the encoder"):
        PretrainedEncoder(str(tmp_path), 16)
