"""A folder of images by class, as a table of a pretrained encoder's features. It imports torch."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from labelnoise.core.arrays import Array
from labelnoise.core.progress import Progress
from labelnoise.datasets.image_folder import list_images
from labelnoise.experiments.features import frozen_features
from labelnoise.methods.training.devices import Backend
from labelnoise.methods.training.image_files import ImageFiles

DEFAULT_ENCODER = "facebook/dinov2-small"

_IMAGE_SIZE = 98
_PICTURE_SIZE = 128


def read_images(folder: Path, notes: list[str]) -> pd.DataFrame:
    """A row for each image, with its `file` and its `label`, numbered from 1 as a file's are."""
    files, labels = list_images(folder, notes)
    return pd.DataFrame(
        {"file": files, "label": labels}, pd.RangeIndex(1, len(files) + 1, name="row")
    )


def image_features(folder: Path, files: pd.Series, encoder: str, progress: Progress) -> Array:
    images = ImageFiles(folder, files.to_numpy(object), _IMAGE_SIZE)
    features = frozen_features(images, encoder, _IMAGE_SIZE, Backend.choose(), progress)
    return features.values.numpy()


def pictures(folder: Path, files: pd.Series) -> list[str]:
    """What the encoder saw of each file, as a small JPEG in base 64."""
    images, encoded = ImageFiles(folder, files.to_numpy(object), _PICTURE_SIZE), []
    for (image,) in images.batches(np.arange(len(images)), 1):
        pixels = image.mul(255).round().byte().permute(1, 2, 0).numpy()
        Image.fromarray(pixels).save(saved := io.BytesIO(), "JPEG", quality=85)
        encoded.append(base64.b64encode(saved.getvalue()).decode())
    return encoded
