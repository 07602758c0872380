"""Pretrained image encoders, loaded by hub name or folder through transformers."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelnoise.core.extras import import_extra

DEFAULT_ENCODER: dict[str, Any] = {"encoder": "facebook/dinov2-small", "image_size": 98}
FINE_TUNING = {"optimizer": "adamw", "learning_rate": 2e-5, "weight_decay": 0.05, "augment": True}
PRETRAINED_MODELS: dict[str, dict[str, Any]] = {
    "resnet50": {"encoder": "microsoft/resnet-50", "image_size": 224, "learning_rate": 0.002},
    "encoder": DEFAULT_ENCODER | FINE_TUNING,
}
"""The models that train their encoder, with their default settings."""

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class PretrainedEncoder(nn.Module):
    """Maps images with values in [0, 1] to one feature vector each.

    Images are resized to `image_size` and normalized with ImageNet's statistics. Only safetensors
    weights are loaded, and no code from the model's repository is run.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, image_size: int) -> None:
        super().__init__()
        self.backbone = _load_backbone(name)
        self.image_size = image_size
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(1, 3, 1, 1))
        accepted = inspect.signature(self.backbone.forward).parameters
        if "pixel_values" not in accepted:
            raise ValueError(f"{name} does not take images. Name an image encoder.")
        # Vision transformers refuse other sizes than their own unless they are told to resize.
        resizes = "interpolate_pos_encoding"
        self._options = {resizes: True} if resizes in accepted else {}
        with torch.no_grad():
            self.width: int = self.eval()(torch.zeros(1, 3, image_size, image_size)).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        size = (self.image_size, self.image_size)
        if images.shape[-2:] != size:
            images = functional.interpolate(images, size, mode="bicubic").clamp(0, 1)
        output = self.backbone(pixel_values=(images - self.mean) / self.std, **self._options)
        pooled = getattr(output, "pooler_output", None)
        return (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1)


def check_encodable(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or shape[0] not in (1, 3):
        raise ValueError(f"The inputs have shape {shape}, but an encoder needs grey or RGB images.")


def _load_backbone(name: str) -> Any:
    transformers = import_extra("transformers", "pretrained", "A pretrained encoder")
    try:
        backbone, loading = transformers.AutoModel.from_pretrained(
            name,
            dtype=torch.float32,  # transformers 5 would keep a checkpoint's half precision.
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot load the encoder {name!r}: {str(error).splitlines()[0]} Give a hub name, or "
            "a folder that holds config.json and model.safetensors."
        ) from None
    missing = sorted(key for key in loading["missing_keys"] if "num_batches_tracked" not in key)
    for key in missing:
        if not key.startswith("pooler."):
            raise ValueError(
                f"The encoder {name!r} has no weights for {key}. Use a whole checkpoint."
            )
        # A classifier's checkpoint has none for the pooler, which would then be random.
        backbone.pooler = None
    return backbone


def encoder_classifier(name: str, image_size: int, classes: int) -> nn.Module:
    """The encoder under a linear head, which starts at zero so that early steps spare it."""
    encoder = PretrainedEncoder(name, image_size)
    head = nn.Linear(encoder.width, classes)
    nn.init.zeros_(head.weight)
    return nn.Sequential(encoder, head)
