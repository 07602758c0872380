"""A user's images, in one folder for each class."""

from pathlib import Path

import numpy as np

from labelnoise.datasets.base import Dataset, Split, hold_out_test
from labelnoise.methods.training.image_files import ImageFiles
from labelnoise.theory.transition import MAX_CLASSES

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
_TEST_FOLDERS = ("test", "val", "valid", "validation")
_UNLABELLED_FOLDERS = ("unlabeled", "unlabelled", "unsup")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def load_image_folder(root: Path, image_size: int) -> Dataset:
    """Read ROOT/train/CLASS and ROOT/test/CLASS, or ROOT/CLASS with a fifth held out."""
    train_folder, test_folder, classes = _find_splits(root)
    notes: list[str] = []
    train = _read_split(train_folder, classes, image_size, notes)
    if test_folder:
        test = _read_split(test_folder, classes, image_size, notes)
    else:
        train, test = hold_out_test(train)
        notes.append("The folder has no test set, so a fifth of its images are held out as one.")
    return Dataset(train, test, classes, tuple(notes))


def list_images(root: Path, notes: list[str]) -> tuple[list[str], list[str]]:
    """The path from `root` and the class of every image, in the training and the test set."""
    train_folder, test_folder, classes = _find_splits(root)
    paths, names = [], []
    for folder in filter(None, (train_folder, test_folder)):
        files, labels = _list_split(folder, classes, notes)
        paths += [(folder / file).relative_to(root).as_posix() for file in files]
        names += [classes[label] for label in labels]
    return paths, names


def _find_splits(root: Path) -> tuple[Path, Path | None, tuple[str, ...]]:
    """The training folder, the test folder if there is one, and the classes."""
    parts = {folder.name.lower(): folder for folder in _subfolders(root)}
    test_folder = next((parts[name] for name in _TEST_FOLDERS if name in parts), None)
    # Among others, a folder called "train" may be a class, as in a set of vehicles.
    has_splits = "train" in parts and (
        parts.keys() <= {"train", *_TEST_FOLDERS, *_UNLABELLED_FOLDERS}
        or (test_folder is not None and len(_subfolders(parts["train"])) > 1)
    )
    train_folder = parts["train"] if has_splits else root
    classes = tuple(folder.name for folder in _subfolders(train_folder))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"{train_folder} has {len(classes)} subfolders, but it needs one for each class, "
            f"2 to {MAX_CLASSES} of them, with the images inside."
        )
    return train_folder, test_folder if has_splits else None, classes


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _read_split(folder: Path, classes: tuple[str, ...], image_size: int, notes: list[str]) -> Split:
    paths, labels = _list_split(folder, classes, notes)
    return Split(ImageFiles(folder, np.array(paths, dtype=object), image_size), np.array(labels))


def _list_split(
    folder: Path, classes: tuple[str, ...], notes: list[str]
) -> tuple[list[str], list[int]]:
    paths, labels, skipped = [], [], []
    for class_folder in _subfolders(folder):
        if class_folder.name not in classes:
            raise ValueError(
                f"{class_folder} is not a class of the training set. Rename or remove it."
            )
        files = sorted(
            path.relative_to(folder) for path in class_folder.rglob("*") if path.is_file()
        )
        visible = [path for path in files if not any(map(_is_hidden, path.parts))]
        images = [str(path) for path in visible if path.suffix.lower() in _SUFFIXES]
        skipped += [path for path in visible if path.suffix.lower() not in _SUFFIXES]
        if not images:
            raise ValueError(f"{class_folder} holds no images. Add some, or remove the folder.")
        paths += images
        labels += [classes.index(class_folder.name)] * len(images)
    if not paths:
        raise ValueError(
            f"{folder} has no subfolders. Put its images in one folder for each class."
        )
    if skipped:
        notes.append(f"Skipped {len(skipped)} files that are not images, such as {skipped[0]}.")
    return paths, labels
