"""The questions that an audit asks. Each may build on the answers before it."""

from collections.abc import Callable
from dataclasses import dataclass

from labelnoise.auditing.answers import Answer, Known
from labelnoise.auditing.questions import decisions, gradients, in_world, minimizers, risks, shape
from labelnoise.auditing.reading.problem import NoisyProblem


@dataclass(frozen=True)
class Property:
    """One that is `about_training` turns on what descent minimizes, and not on the loss's value."""

    id: str
    statement: str
    decide: Callable[[NoisyProblem, Known], Answer]
    ask_in_world: in_world.Question | None = None
    about_training: bool = False


PROPERTIES = (
    Property(
        "symmetric",
        "The losses of all the labels have the same sum at every output",
        shape.symmetric,
    ),
    Property("bounded-below", "The loss has a floor", shape.bounded_below),
    Property("bounded-above", "The loss has a ceiling", shape.bounded_above),
    Property(
        "proper",
        "On clean labels, the softmax with the least risk is the posterior η",
        risks.proper,
        in_world.proper,
        about_training=True,
    ),
    Property(
        "calibrated",
        "On clean labels, the least risk picks the likeliest class",
        decisions.calibrated,
        in_world.calibrated,
        about_training=True,
    ),
    Property("unbiased", "The loss's mean over the noise is the clean loss", risks.unbiased),
    Property(
        "noise-tolerant",
        "The noise never changes which of two models has the lower risk. This asks more than "
        "the papers do: for their sense, see keeps-minimizer",
        risks.noise_tolerant,
        in_world.noise_tolerant,
        about_training=True,
    ),
    Property(
        "recovers-probabilities",
        "Under the noise, the softmax with the least risk is the clean posterior η",
        risks.recovers_probabilities,
        in_world.recovers_probabilities,
        about_training=True,
    ),
    Property(
        "consistent",
        "Under the noise, the least risk picks the likeliest clean class",
        decisions.consistent,
        in_world.consistent,
        about_training=True,
    ),
    Property(
        "memorizes-label",
        "A model that minimizes one example's loss predicts its label, right or wrong",
        decisions.memorizes_label,
        about_training=True,
    ),
    Property(
        "gradient-survives",
        "The gradient does not die as the model grows sure of a class other than the label",
        gradients.gradient_survives,
    ),
    Property(
        "float32",
        "As written, the loss and its gradient are finite and accurate in float32",
        gradients.float32,
    ),
    Property(
        "keeps-minimizer",
        "Where the clean label is certain, what minimizes the noisy risk minimizes the clean risk. "
        "This is noise tolerance in the sense of Ghosh et al. (2017) and Zhou et al. (2021)",
        minimizers.keeps_minimizer,
        in_world.keeps_minimizer,
        about_training=True,
    ),
)
