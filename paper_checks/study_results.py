"""What each study found: the numbers behind one figure of the report."""

from pydantic import ConfigDict

from labelnoise.core.intervals import Interval
from labelnoise.core.records import Record
from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.theory.repeated_labels import BridgePoint, Scheme

Vector = list[float]
Matrix = list[Vector]
# Not a type variable, since pydantic's generic records cannot be sent between processes.
Value = float | Interval
"""A prediction is a number, and a simulation gives an interval."""


class _Part(Record):
    """The entries that a figure reads from a prediction or a simulation. The others are kept."""

    model_config = ConfigDict(extra="allow")


class Scores(_Part):
    accuracy: Value
    ece: Value


class Regime(_Part):
    nc: Scores
    fc: Scores


class Information(_Part):
    clean: Value
    noisy: Value


class Regimes(_Part):
    ideal: Regime
    overfitted: Regime
    information: Information


class RatePanel(Record):
    noise: str
    rates: Vector
    predicted: list[Regimes]
    simulated_rates: Vector
    simulated: list[Regimes]


class NoiseRateStudy(Record):
    draws: int
    panels: list[RatePanel]


class GainLossStudy(Record):
    """`map` has k* for each noisy label. The other lists go by clean class."""

    gain: Vector
    loss: Vector
    classes: list[str]
    T: Matrix
    map: list[int]
    recovered: Vector


class FlowPanel(Record):
    noisy: int
    optimum: int
    column: Vector
    gradient_norm: Vector
    velocity: Matrix
    trajectories: list[Matrix]


class SimplexStudy(Record):
    """Each panel has the gradient's norm at the `points`, and the velocity at the `arrows`."""

    classes: list[str]
    points: Matrix
    arrows: Matrix
    panels: list[FlowPanel]


class EscapeCurve(Record):
    name: str
    law: Vector
    solved: Vector


class EscapeStudy(Record):
    margins: Vector
    solved_margins: Vector
    curves: list[EscapeCurve]


class BridgeCurve(Record):
    exact: list[BridgePoint[float]]
    simulated: list[BridgePoint[Interval]]


class AnnotatorsNeeded(Record):
    label: int | None
    hypothesis: int | None


class BridgeStudy(Record):
    world: str
    trials: int
    limits: Regimes
    curves: dict[Scheme, BridgeCurve]
    annotators_needed: dict[str, AnnotatorsNeeded]


class LossCurves(Record):
    lam: float
    beta: float
    pole: float | None
    equation_4: Vector
    equation_5: Vector
    gradient: Vector
    detached_gradient: Vector


class LossShapeStudy(Record):
    """`poles` has the margin of equation 4's pole for each β."""

    margins: Vector
    pairs: list[LossCurves]
    poles: dict[int, float]


class Certified(Record):
    calibrated: bool | None
    reason: str


class GridPair(Record):
    lam: float
    beta: int
    certificate: Certified
    threshold: float
    chosen: bool


class CalibrationStudy(Record):
    """`headline` goes on the report's first screen."""

    lambdas: Vector
    betas: Vector
    thresholds: Matrix
    pairs: list[GridPair]
    headline: str | None = None


class BiasStudy(Record):
    """`biases` go by noise, and then by loss."""

    draws: int
    biases: dict[str, dict[str, Interval]]


class Lead(Record):
    accuracy: Interval
    lead: Interval


class WorldLeads(Record):
    """The first of the `methods` is the one that the leads are over."""

    flipped: float
    methods: dict[str, Lead]


class TrainingSettings(Record):
    seeds: int
    train_size: int
    epochs: int
    warm_up: int


class LeadStudy(Record):
    settings: TrainingSettings
    noises: dict[str, WorldLeads]


class Studies(Record):
    """Those that a verification ran or read. One that has no field here is kept as plain JSON."""

    model_config = ConfigDict(extra="allow")

    noise_rates: NoiseRateStudy | None = None
    gain_loss: GainLossStudy | None = None
    simplex: SimplexStudy | None = None
    escape: EscapeStudy | None = None
    bridge: BridgeStudy | None = None
    digits: SuiteResult | None = None
    ndx_loss: LossShapeStudy | None = None
    ndx_calibration: CalibrationStudy | None = None
    ndx_bias: BiasStudy | None = None
    ndx_premise: LeadStudy | None = None
    ndx_classes: LeadStudy | None = None

    @property
    def by_name(self) -> dict[str, Record]:
        return {name: study for name, study in self if study is not None}
