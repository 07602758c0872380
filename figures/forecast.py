"""A forecast, drawn over the curves that it continues."""

from labelnoise.core.plots import BLUE, VERMILION, Plot, legend_below, panels, plain_log_axis
from labelnoise.experiments.forecasting.result import Forecast

_TITLES = {
    "train_clean_accuracy": "Training accuracy, clean labels",
    "test_accuracy": "Test accuracy",
}


def forecast_plot(forecast: Forecast) -> Plot:
    shown = [metric for metric in _TITLES if metric in forecast.courses]
    figure, (row,) = panels(1, len(shown), height=3.8, width=2 + 4 * len(shown), sharey=True)
    for axes, metric in zip(row, shown, strict=True):
        course, epochs = forecast.courses[metric], forecast.epochs_ahead
        axes.plot(range(1, forecast.from_epoch + 1), course.recorded, color=BLUE, label="Recorded")
        estimates, lows, highs = zip(
            *((each.estimate, each.low, each.high) for each in course.ahead), strict=True
        )
        axes.plot(epochs, estimates, "o:", markevery=[-1], color=VERMILION, label="Forecast")
        axes.fill_between(
            epochs, lows, highs, color=VERMILION, alpha=0.18, linewidth=0, label="95% interval"
        )
        if metric == "train_clean_accuracy" and forecast.theorem is not None:
            style = {"color": "black", "linewidth": 1, "linestyle": "--"}
            axes.axhline(forecast.theorem, label="Overfitted theorem", **style)
        axes.set(title=_TITLES[metric], xlabel="Epoch", xscale="log")
        plain_log_axis(axes.xaxis)
    legend_below(figure, 4)
    caption = f"The first {forecast.from_epoch} epochs, and the forecast up to epoch {forecast.at}."
    return Plot("forecast", figure, caption)
