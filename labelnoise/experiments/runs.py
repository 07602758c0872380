"""A training run in a folder. Running it again resumes it, and nothing there is overwritten."""

import time
from collections.abc import Callable
from pathlib import Path

import torch

from labelnoise.core.fingerprints import path_fingerprint
from labelnoise.experiments.checkpoints import checkpoint_of, load_checkpoint
from labelnoise.experiments.config import RunConfig
from labelnoise.experiments.execution.hardware import torch_threads
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.experiment import Experiment
from labelnoise.experiments.features import encoder_fingerprint
from labelnoise.experiments.run_records import (
    METRICS_FILE,
    RECORD_FILE,
    RUN,
    RUN_PART,
    Run,
    RunRecord,
    finished_run,
    read_record,
    read_run,
    run_files,
)
from labelnoise.experiments.setups import Setup
from labelnoise.experiments.splits import fixed_split
from labelnoise.methods.training.loop import DivergedError
from labelnoise.methods.training.sharing import out_of_turn, processor_time
from labelnoise.storage.documents import as_stored
from labelnoise.storage.locks import sole_writer
from labelnoise.storage.output_folders import Parts, write_folder
from labelnoise.storage.results import RUN_REPORT

CHECKPOINT_FILE = "checkpoint.safetensors"

# Saving may take a thirtieth of the time, so fast epochs of a large model are not all saved.
_WORK_PER_SAVE = 30
# Another device's rounding may move this share of the test examples across a boundary.
_ROUNDING_SHARE = 0.01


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
    started, cpu_started = time.perf_counter(), processor_time()

    def spent() -> tuple[float, float]:
        return time.perf_counter() - started, processor_time() - cpu_started

    backend = setup.backend(execution.device, execution.compile)
    # Taken first, so that a file that changes while it is read cannot pass for the new one later.
    fingerprints = fingerprints_of(setup)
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
            experiment = Experiment(setup, data, backend, stored)
            record = stored or experiment.new_record().changed(fingerprints=fingerprints)
            if (folder / CHECKPOINT_FILE).exists():
                load_checkpoint(folder / CHECKPOINT_FILE, experiment)
            unedited = _unedited(folder, stored, experiment) if stored else []
            if setup.data_path and "data" not in record.fingerprints and experiment.history:
                _check_scores_as_before(experiment, folder)
                record = record.changed(fingerprints=fingerprints)
            _run_slice(experiment, record, folder, execution, unedited, spent)
    return experiment


def fingerprints_of(setup: Setup) -> dict[str, str]:
    path, encoder = setup.data_path, encoder_fingerprint(setup.config.encoder)
    files = {"data": path and path_fingerprint(path), "encoder": encoder}
    return setup.fingerprints | {name: found for name, found in files.items() if found}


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


def _check_scores_as_before(experiment: Experiment, folder: Path) -> None:
    """Without a fingerprint of the inputs, only the model's accuracy can show that they changed."""
    recorded, found = experiment.history[-1]["test_accuracy"], experiment.test_accuracy()
    if abs(found - recorded) > _ROUNDING_SHARE + 1 / len(experiment.data.test):
        raise ValueError(
            f"The data have changed since the run in {folder} began: its model had a test accuracy "
            f"of {recorded:.3f}, and now has {found:.3f}. Choose another folder."
        )


def _unedited(folder: Path, record: RunRecord, experiment: Experiment) -> list[str]:
    """The files that hold nothing but the run as it was loaded, even if no manifest says so."""
    lines, metrics = run_files(record, experiment.history)[METRICS_FILE], folder / METRICS_FILE
    is_whole = {
        CHECKPOINT_FILE: True,
        RECORD_FILE: RUN.read(folder / RECORD_FILE) == as_stored(RUN.stamp(record.to_document())),
        METRICS_FILE: metrics.is_file() and lines.encode().startswith(metrics.read_bytes()),
    }
    return [name for name, whole in is_whole.items() if whole]


def _run_slice(
    experiment: Experiment,
    record: RunRecord,
    folder: Path,
    execution: Execution,
    unedited: list[str],
    spent: Callable[[], tuple[float, float]],
) -> None:
    """Train until the last epoch or the deadline. The checkpoint is the truth on resuming."""
    epochs, history = experiment.config.epochs, experiment.history
    first = len(history) + 1

    @out_of_turn()
    def save(status: str, *, with_weights: bool = False) -> None:
        escapes = {name: values.tolist() for name, values in experiment.monitor.escapes.items()}
        slices = record.slices
        if first <= epochs:
            slices += (experiment.slice_since(first, *spent()),)
        files = run_files(record.changed(status=status, escapes=escapes, slices=slices), history)
        weights: Parts = {}
        if with_weights:
            weights = {"checkpoint": {CHECKPOINT_FILE: checkpoint_of(experiment)}, RUN_REPORT: {}}
            # The status goes last, so that a reader never finds a finished run without its metrics.
            files = dict(reversed(files.items()))
        write_folder(folder, weights | {RUN_PART: files}, unedited)

    if first > epochs:
        save("finished")
        return
    save("running")
    next_save = 0.0
    for epoch in range(first, epochs + 1):
        execution.progress("Training", epoch - 1, epochs)
        try:
            experiment.advance()
        except DivergedError as error:
            save("diverged")
            kept = "The last good checkpoint is kept" if epoch > 1 else "No epoch had finished"
            raise DivergedError(
                f"Training diverged. {error} {kept} in {folder}. Lower the learning rate, and "
                "train in a new folder."
            ) from error
        if epoch == epochs or execution.out_of_time:
            save("finished" if epoch == epochs else "paused", with_weights=True)
            break
        if (started := time.monotonic()) >= next_save:
            save("running", with_weights=True)
            next_save = started + _WORK_PER_SAVE * (time.monotonic() - started)
    execution.progress("Training", epochs, epochs)
