"""A forecast from Python. It needs no torch."""

from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from labelnoise.api.views import RunView
from labelnoise.core.plots import RC
from labelnoise.experiments.forecasting.forecast import forecast_run
from labelnoise.experiments.forecasting.result import FORECAST, Forecast
from labelnoise.experiments.run_records import RECORD_FILE, read_run
from labelnoise.figures.forecast import forecast_plot
from labelnoise.storage.output_folders import write_folder

_CAUTION = (
    "The test accuracy is a rough guide: on new problems its interval missed one time in five."
)


class RunForecast(dict[str, Any]):
    """What `labelnoise forecast --json` prints, with the main entries as attributes too.

    Attributes:
        test_accuracy: Its `estimate`, and the `low` and `high` ends of a 95% interval.
        train_clean_accuracy: The same, or None without the clean training labels.
        notes: What a reader of the numbers must know.
    """

    def __init__(self, found: Forecast) -> None:
        super().__init__(FORECAST.stamp(found.to_document()))
        self._found, self.notes = found, found.notes
        self.test_accuracy = found.test_accuracy
        self.train_clean_accuracy = found.train_clean_accuracy

    def figure(self) -> Figure:
        """The forecast, drawn over the run's curves."""
        with matplotlib.rc_context(RC):
            return forecast_plot(self._found).figure

    def save_figure(self, path: Any) -> Path:
        path = Path(path).expanduser()
        if path.suffix not in (".png", ".pdf"):
            raise ValueError(f"The figure is {path}, but its name must end in .png or .pdf.")
        with matplotlib.rc_context(RC):
            picture = forecast_plot(self._found).render(path.suffix[1:])
        write_folder(path.parent, {f"forecast {path.name}": {path.name: picture}})
        return path

    def __repr__(self) -> str:
        found = self._found
        lines = [f"At epoch {found.at}, from the first {found.from_epoch}, with 95% intervals:"]
        for name, metric in (("Test", "test_accuracy"), ("Training", "train_clean_accuracy")):
            if each := getattr(found, metric):
                lines.append(
                    f"{name} accuracy {each.estimate:.3f} ({each.low:.3f} to {each.high:.3f}). "
                    f"It is {found.courses[metric].recorded[-1]:.3f} now."
                )
        if found.theorem is not None:
            lines[-1] += f" Memorizing every label would give {found.theorem:.3f}."
        return "\n".join([*lines, _CAUTION])


def forecast(run: Any, at: int) -> RunForecast:
    """Forecast a run's test and training accuracy at a later epoch.

    Args:
        run: What `train` returned, a `Recorder`, or the folder of either.
        at: An epoch after the last one recorded. It is designed for up to ten times that one.
    """
    if isinstance(run, RunView):
        return RunForecast(forecast_run(run._run(), at))
    if not isinstance(run, str | PathLike):
        raise ValueError(
            f"run is {run!r:.40}, but it must be what train returns, a Recorder, or a run's folder."
        )
    folder = Path(run).expanduser()
    if not (folder / RECORD_FILE).is_file():
        raise ValueError(
            f"{folder} has no {RECORD_FILE}. Give the folder of one run: the --out of labelnoise "
            "train, or a folder under a suite's runs/."
        )
    return RunForecast(forecast_run(read_run(folder), at))
