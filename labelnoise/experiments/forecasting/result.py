"""What a forecast says. Accuracies lie from 0 to 1, and intervals are at 95%."""

from labelnoise.core.intervals import Interval
from labelnoise.core.records import Record
from labelnoise.storage.documents import Format

FORECAST = Format("labelnoise-forecast", 1)


class Course(Record):
    """One accuracy: as recorded in each epoch so far, and as forecast for the epochs `ahead`."""

    recorded: list[float]
    ahead: list[Interval]


class Forecast(Record):
    """The accuracies at the epoch `at`, from the first `from_epoch` epochs.

    Attributes:
        train_clean_accuracy: None without the clean training labels, as `theorem` is.
        theorem: The training accuracy of a network that memorizes every label.
        margin_growth: c, the median margin's gain for each e-fold of training time.
        stalled: Whether the margins have outrun the gradient already.
        epochs_ahead: The epochs of each course, which end with `at`.
    """

    at: int
    from_epoch: int
    test_accuracy: Interval
    train_clean_accuracy: Interval | None
    theorem: float | None
    margin_growth: float
    stalled: bool
    notes: list[str]
    epochs_ahead: list[int]
    courses: dict[str, Course]
