"""A training run in a folder. Running it again resumes it, and nothing there is overwritten."""

import time
from pathlib import Path

import numpy as np
import torch

from labelnoise.experiments.checkpoints import load_checkpoint, save_checkpoint
from labelnoise.experiments.config import RunConfig
from labelnoise.experiments.execution.hardware import torch_threads
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.experiment import Experiment
from labelnoise.experiments.run_records import (
    METRICS_FILE,
    RECORD_FILE,
    Run,
    RunRecord,
    as_line,
    finished_run,
    read_record,
    read_run,
    write_record,
)
from labelnoise.experiments.setups import Setup
from labelnoise.experiments.splits import fixed_split
from labelnoise.methods.training.loop import DivergedError
from labelnoise.storage.atomic import write_atomically
from labelnoise.storage.fingerprints import path_fingerprint
from labelnoise.storage.locks import sole_writer

CHECKPOINT_FILE = "checkpoint.safetensors"

# Saving may take a tenth of the time. Fast epochs of a large model are saved less often than each.
_WORK_PER_SAVE = 10


def train(setup: Setup, folder: Path, execution: Execution) -> Run:
    """Start or resume the run in `folder`. One that has finished is only read."""
    setup.backend(execution.device, execution.compile)
    stored = _stored_record(folder, setup)
    # The first release kept no fingerprint of a user's files, so only reading them can tell.
    unverified = stored and setup.data_path and "data" not in stored.fingerprints
    if stored and not unverified and (run := finished_run(folder)):
        return run
    resume(setup, folder, execution)
    return read_run(folder)


def resume(setup: Setup, folder: Path, execution: Execution) -> Experiment:
    """Load what `folder` holds of the run, and train until the last epoch or the deadline."""
    backend = setup.backend(execution.device, execution.compile)
    data = fixed_split(setup, execution.folders, backend, execution.progress)
    setup.method.check_fits(len(data.classes), setup.config.model)
    with sole_writer(folder):
        stored = _stored_record(folder, setup)
        if stored and stored.data.fingerprint != data.fingerprint():
            raise ValueError(
                f"The data have changed since the run in {folder} began. Choose another folder."
            )
        # Sums round differently with more threads, so a run keeps the number that it began with.
        with torch_threads(stored.threads if stored else torch.get_num_threads()):
            estimate = stored and stored.estimated_transition
            experiment = Experiment(setup, data, backend, np.array(estimate) if estimate else None)
            record = stored or experiment.new_record().changed(fingerprints=fingerprints_of(setup))
            if (folder / CHECKPOINT_FILE).exists():
                load_checkpoint(folder / CHECKPOINT_FILE, experiment)
            _run_slice(experiment, record, folder, execution)
    return experiment


def fingerprints_of(setup: Setup) -> dict[str, str]:
    path = setup.data_path
    return setup.fingerprints | ({"data": path_fingerprint(path)} if path else {})


def _stored_record(folder: Path, setup: Setup) -> RunRecord | None:
    if not (folder / RECORD_FILE).is_file():
        for name in (METRICS_FILE, CHECKPOINT_FILE):
            if (folder / name).exists():
                raise ValueError(
                    f"{folder} holds a {name} of an unknown run. Choose another folder."
                )
        return None
    record = read_record(folder)
    stored, wanted = RunConfig.of(record.config).model_dump(), setup.config.model_dump()
    differences = [
        f"{name} is {stored[name]!r:.40} there and {value!r:.40} here"
        for name, value in wanted.items()
        if stored[name] != value
    ]
    if differences:
        raise ValueError(
            f"{folder} holds a run with a different config: {'; '.join(differences)}. "
            "Choose another folder, or repeat those settings to resume it."
        )
    # A name that now stands for the user's own object stood for a built-in one before.
    as_before = dict.fromkeys(setup.own, "built in") | record.fingerprints
    record.changed(fingerprints=as_before).check_same_as(fingerprints_of(setup), folder)
    return record


def _run_slice(
    experiment: Experiment, record: RunRecord, folder: Path, execution: Execution
) -> None:
    """Train until the last epoch or the deadline. The checkpoint is the truth on resuming."""
    epochs, first = experiment.config.epochs, len(experiment.history) + 1
    lines = list(map(as_line, experiment.history))

    def set_status(status: str) -> None:
        escapes = {name: values.tolist() for name, values in experiment.monitor.escapes.items()}
        slices = record.slices + ((experiment.slice_since(first),) if first <= epochs else ())
        write_record(folder, record.changed(status=status, escapes=escapes, slices=slices))

    set_status("running")
    write_atomically(folder / METRICS_FILE, "".join(lines))
    next_save = 0.0
    for epoch in range(first, epochs + 1):
        execution.progress("Training", epoch - 1, epochs)
        try:
            lines.append(as_line(experiment.advance()))
        except DivergedError as error:
            set_status("diverged")
            kept = "The last good checkpoint is kept" if epoch > 1 else "No epoch had finished"
            raise DivergedError(
                f"Training diverged. {error} {kept} in {folder}. Lower the learning rate, and "
                "train in a new folder."
            ) from error
        if epoch == first:  # Only now is it known whether compilation worked.
            set_status("running")
        stopping = epoch == epochs or execution.out_of_time
        if stopping or time.monotonic() >= next_save:
            started = time.monotonic()
            save_checkpoint(folder / CHECKPOINT_FILE, experiment)
            next_save = started + _WORK_PER_SAVE * (time.monotonic() - started)
        write_atomically(folder / METRICS_FILE, "".join(lines))
        if stopping:
            break
    execution.progress("Training", epochs, epochs)
    set_status("finished" if len(lines) == epochs else "paused")
