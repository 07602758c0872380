"""Clips of speakers, as log-mel spectrograms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.extras import import_extra
from labelnoise.datasets.base import DataRequest, Table, check_pair
from labelnoise.datasets.folders import DataFolders

MEL_BANDS = 128
_WINDOW, _HOP = 2048, 512
_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")


@dataclass(frozen=True)
class Recordings:
    """A folder of clips, which are resampled to `rate` and cut or padded to `seconds`."""

    folder: str
    origin: str
    rate: int
    seconds: float
    speaker: Callable[[Path], str]
    """The speaker of a clip, from its path within the folder."""


RECORDINGS = {
    # Five seconds at 16 kHz give the NDX paper's 128 x 157 values.
    "speakers": Recordings(
        "speakers",
        "your own clips, with a subfolder for each speaker,",
        16_000,
        5.0,
        lambda clip: clip.parts[0] if len(clip.parts) > 1 else "",
    ),
    "fsdd": Recordings(
        "fsdd/recordings",
        "https://github.com/Jakobovski/free-spoken-digit-dataset",
        8000,
        1.0,
        lambda clip: "".join(clip.stem.split("_")[1:-1]),
    ),
}


def clips_by_speaker(name: str, folders: DataFolders) -> list[list[Path]]:
    """Each speaker's clips. Speakers are numbered from 0 in the order of their names."""
    recordings = RECORDINGS[name]
    root = folders.require(recordings.folder, recordings.origin)
    speakers: dict[str, list[Path]] = {}
    for path in sorted(root.rglob("*")):
        clip = path.relative_to(root)
        hidden = any(part.startswith((".", "__MACOSX")) for part in clip.parts)
        if hidden or path.suffix.lower() not in _SUFFIXES:
            continue
        if not (speaker := recordings.speaker(clip)):
            raise ValueError(f"The place of {path} names no speaker. Move or remove it.")
        speakers.setdefault(speaker, []).append(path)
    if not speakers:
        raise ValueError(f"{root} holds no clips. Their names must end in {', '.join(_SUFFIXES)}.")
    return [speakers[speaker] for speaker in sorted(speakers)]


def log_mel(path: Path, recordings: Recordings) -> Array:
    """The clip's power in decibels, with shape `MEL_BANDS` x frames."""
    librosa = import_extra("librosa", "audio", "Reading audio")
    soundfile = import_extra("soundfile", "audio", "Reading audio")
    try:
        with soundfile.SoundFile(path) as file:
            rate = file.samplerate
            channels = file.read(round(recordings.seconds * rate), "float32", always_2d=True)
    except (RuntimeError, OSError) as error:
        raise ValueError(
            f"{path} cannot be read as audio ({error}). Replace or remove it."
        ) from None
    if not channels.size or not np.isfinite(channels).all():
        raise ValueError(f"{path} holds no sound, or invalid samples. Replace or remove it.")
    samples = librosa.resample(channels.mean(axis=1), orig_sr=rate, target_sr=recordings.rate)
    samples = librosa.util.fix_length(samples, size=round(recordings.seconds * recordings.rate))
    power = librosa.feature.melspectrogram(
        y=samples, sr=recordings.rate, n_fft=_WINDOW, hop_length=_HOP, n_mels=MEL_BANDS
    )
    return librosa.power_to_db(power)


def load_speakers(name: str, request: DataRequest) -> Table:
    """The class is the speaker."""
    speakers = clips_by_speaker(name, request.folders)
    if request.pair:
        check_pair(request.pair, len(speakers), name)
    clips = [(clip, k) for k in request.pair or range(len(speakers)) for clip in speakers[k]]
    features = np.array([log_mel(clip, RECORDINGS[name]).ravel() for clip, _ in clips])
    return Table(features, np.array([k for _, k in clips]), tuple(map(str, range(len(speakers)))))


DATASETS = {name: partial(load_speakers, name) for name in RECORDINGS}
