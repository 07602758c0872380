"""One training run from Python."""

from typing import Any

from torch import nn

from labelnoise.api.options import output_folder, read_arguments
from labelnoise.api.views import RunView
from labelnoise.experiments.presets import resolve
from labelnoise.experiments.run_records import Run, read_run
from labelnoise.experiments.runs import resume
from labelnoise.methods.training.loop import DivergedError


class TrainedRun(RunView):
    """A run's `metrics`, its trained `model`, its `figure()` and its `report(out)`.

    Attributes:
        model: In evaluation mode. It maps inputs to logits, and takes uint8 images divided by 255.
        classes: The label that each logit stands for.
        config: Every setting.
    """

    def __init__(self, run: Run, model: nn.Module) -> None:
        self._stored, self.model = run, model
        self.classes, self.config = run.record.data.classes, run.record.config

    def _run(self) -> Run:
        return self._stored

    def __repr__(self) -> str:
        last = self._stored.history[-1]
        return (
            f"<{self.config['method']} on {self.config['data']}: test accuracy "
            f"{last['test_accuracy']:.3f} after {last['epoch']} epochs>"
        )


def train(
    data: Any,
    model: Any = None,
    method: Any = None,
    noise: Any = None,
    epochs: int | None = None,
    seed: int | None = None,
    out: Any = None,
    **settings: Any,
) -> TrainedRun:
    """Train one model on noisy labels, and measure it after every epoch.

    Args:
        data: A name, a path, (x, y), (x_train, y_train, x_test, y_test), or two torch Datasets.
        model: A name, or a function of (shape, classes) that returns a module. By default "mlp".
        method: A name, a formula, or a torch function of (logits, labels). By default "none".
        noise: "NAME:RATE", a matrix, or a function of (features, labels, rng). It is put on the
            training labels. By default there is none.
        epochs: By default 30.
        seed: Of the noise and of training. By default 0.
        out: A folder in which the run is kept, and from which it resumes.
        settings: Any in docs/training.md, and `preset`, `device`, `data_dir` or `progress`.

    >>> run = train("digits", method="gce", noise="symmetric:0.3", epochs=2, progress=False)
    >>> run.metrics["epoch"].tolist()
    [1, 2]
    """
    named = {"data": data, "model": model, "method": method, "noise": noise}
    settings, options = read_arguments(named | {"epochs": epochs, "seed": seed} | settings)
    for name in ("scheduler", "runs_per_gpu"):
        if getattr(options, name) is not None:
            raise ValueError(
                f"{name} says how the runs of compare are shared out, and train has only one. "
                "Leave it out. To lower the learning rate, set milestones."
            )
    setup = resolve(settings, options.preset)
    with output_folder(out) as folder, options.executing() as execution:
        try:
            experiment = resume(setup, folder, execution)
        except DivergedError as error:
            if out is not None:
                raise
            raise DivergedError(f"{error.__cause__ or error} Lower the learning rate.") from None
        return TrainedRun(read_run(folder), experiment.trainer.model().eval())
