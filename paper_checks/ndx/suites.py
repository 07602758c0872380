"""The NDX paper's tables and figures, as suites that `labelnoise reproduce` can run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from labelnoise.core.records import Settings
from labelnoise.experiments.suites.results import View
from labelnoise.experiments.suites.suite import Key, Suite
from labelnoise.paper_checks.ndx import published
from labelnoise.paper_checks.ndx.findings import Contrast, judge_suite
from labelnoise.paper_checks.ndx.protocol import BOOSTED, NDX, NORMAL, PaperCell
from labelnoise.paper_checks.ndx.protocol_cells import CrossedCell
from labelnoise.paper_checks.ndx.sensitivity import judge_protocols

DISJOINT = "NDX (disjoint)"
THE_PAPERS_BASELINES = (
    NORMAL, "BCN", "UB", "DMI", "Peer", "APL", "PTD", "BLTM", "GCE", "Coteaching+", "Forward",
    "Backward", "PLC",
)  # fmt: skip
_NETWORKS = (*THE_PAPERS_BASELINES, NDX, "MAE", "SCE")
_FOR_TABLES = (*THE_PAPERS_BASELINES, NDX, BOOSTED, "MAE", "SCE", "Logistic", "LightGBM")

_TABLES = ("adult", "diabetes", "heart", "segmentation", "splice")
_PAIRS = ("0v1", "2v3", "4v5", "6v7", "8v9")
_CIFAR, _SPEAKERS = (tuple(f"{data}:{pair}" for pair in _PAIRS) for data in ("cifar10", "speakers"))
_CLOTHING = tuple(
    f"clothing1m:{pair}"
    for pair in ("6v8", "6v7", "6v9", "1v6", "2v6", "0v2", "2v9", "2v11", "1v7", "0v11")
)
_TABLE_7_PAIRS = ("speakers:0v4", "speakers:2v7", "speakers:5v6")
_XIA, _TABLE_7_NOISE = ("xia:0.28", "xia:0.44"), ("xia:0.2", "xia:0.4")
_MATCHED = tuple(f"boundary:{rate}" for rate in (0.15, 0.3, 0.45))
_WARM_UPS = {f"Warm-up {share:g}": share for share in (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)}
# The spoken digits have six speakers.
_STAND_INS = ("fsdd:0v1", "fsdd:2v3", "fsdd:4v5")

# Heart and Diabetes cost the least, and vary the most.
_STUDY_TRIALS = {"diabetes": 9, "heart": 9, "segmentation": 3, "splice": 3}
_STUDY_RATES = (0.01, 0.1, 1)
_STUDY_GRIDS: dict[str, Settings] = {
    "Coteaching+": {"learning_rates": (0.0001, 0.001, 0.01)},  # It trains with Adam.
    NDX: {"learning_rates": _STUDY_RATES, "max_settings": 10},
    BOOSTED: {"max_settings": 5, "trees": 50},
    "UB": {"learning_rates": _STUDY_RATES, "max_settings": 5},
    "APL": {"learning_rates": _STUDY_RATES, "max_settings": 5},
    "Logistic": {},
    "LightGBM": {},
}


@dataclass(frozen=True)
class Design:
    """Every method on every data set and noise. Calling it makes the suite.

    Attributes:
        protocol: Where the suite departs from the default `Protocol`.
        references: The methods from which the others' paired differences are taken.
        stand_ins: The data sets to use with the spoken digits, in place of Speakers.
        view: What the report draws.
        published_choices: The key in `published.CHOSEN_PAIRS` to compare with.
    """

    title: str
    about: str
    datasets: tuple[str, ...]
    noises: tuple[str, ...]
    methods: tuple[str, ...]
    trials: int = 3
    trials_by_dataset: Mapping[str, int] = field(default_factory=dict)
    protocol: Settings = field(default_factory=dict)
    references: tuple[str, ...] = (NORMAL, NDX)
    contrasts: tuple[Contrast, ...] = ()
    published: Mapping[Key, float] = field(default_factory=dict)
    stand_ins: tuple[str, ...] = ()
    view: View = "table"
    published_choices: str | None = None

    def __call__(self, audio: str = "fsdd") -> Suite:
        if audio not in ("fsdd", "speakers"):
            raise ValueError(f"audio is {audio!r:.40}, but it must be fsdd or speakers.")
        datasets = self.stand_ins if self.stand_ins and audio == "fsdd" else self.datasets
        cells = [
            PaperCell(
                *key,
                range(self.trials_by_dataset.get(key[0], self.trials)),
                warm_up=_WARM_UPS.get(key[2]),
            ).changed(self.protocol)
            for key in product(datasets, self.noises, self.methods)
        ]
        for_stand_ins = {
            (dataset.replace("speakers:", "fsdd:"), noise, method): accuracy
            for (dataset, noise, method), accuracy in self.published.items()
        }
        return Suite(
            self.title,
            self.about,
            cells,
            self.references,
            for_stand_ins | dict(self.published),
            partial(judge_suite, self.contrasts, self.published_choices),
            self.view,
        )


def _by_cell(
    table: published.Table, datasets: tuple[str, ...], noises: tuple[str, ...]
) -> dict[Key, float]:
    return {
        (dataset, noise, NDX if method == "NDX" else method): float(accuracy)
        for method, row in table.items()
        for (dataset, noise), accuracy in zip(product(datasets, noises), row, strict=True)
    }


def _claims_for(method: str) -> tuple[Contrast, ...]:
    return (
        Contrast(f"{method} is more accurate than Normal", method, (NORMAL,)),
        Contrast(f"{method} is more accurate than each baseline", method, THE_PAPERS_BASELINES),
    )


_IMAGES = Design(
    "NDX on pairs of CIFAR-10 classes",
    "The paper's Table 1: a small CNN on two classes, with 28% or 44% of the labels flipped.",
    _CIFAR,
    _XIA,
    (*_NETWORKS, "Logistic"),
    contrasts=_claims_for(NDX),
    published=_by_cell(published.IMAGES, _CIFAR, _XIA),
)
_AUDIO = replace(
    _IMAGES,
    title="NDX on pairs of speakers",
    about="The paper's Table 2: an MLP on log-mel spectrograms of two speakers.",
    datasets=_SPEAKERS,
    protocol={"batch_size": 32},
    published=_by_cell(published.AUDIO, _SPEAKERS, _XIA),
    stand_ins=_STAND_INS,
)
_TABULAR = Design(
    "NDX on five tables",
    "The paper's Table 3, with more trials and with two plain baselines that it lacks.",
    _TABLES,
    _XIA,
    _FOR_TABLES,
    trials=10,
    trials_by_dataset={"adult": 3},
    contrasts=(*_claims_for(NDX), *_claims_for(BOOSTED)),
    published=_by_cell(published.TABULAR, _TABLES, _XIA),
)


def _table3_protocols() -> Suite:
    baselines = tuple(name for name in THE_PAPERS_BASELINES if name in published.TABULAR)
    cells = [
        CrossedCell(dataset, noise, method, range(_STUDY_TRIALS[dataset])).changed(
            _STUDY_GRIDS.get(method, {"learning_rates": _STUDY_RATES})
        )
        for dataset, noise, method in product(
            _STUDY_TRIALS, _XIA, (*baselines, NDX, BOOSTED, "Logistic", "LightGBM")
        )
    ]
    return Suite(
        "Table 3 under many protocols",
        "How the paper's Table 3 depends on the labels that select, on tuning, on Splice's "
        "encoding and on LightGBM's Hessian. It does not say what the authors did.",
        cells,
        _TABULAR.references,
        _TABULAR.published,
        judge_protocols,
        notes=[
            "Reduced from the paper by design: Adult is left out, and by default each network "
            "tries three of the five learning rates. NDX (NN) tries 10 of its 25 pairs of λ and β, "
            "UB and APL 5 of their settings, and NDX (GBM) 5 pairs with at most 50 trees."
        ],
    )


def _choices(suite: Design, table: int, data: str) -> Design:
    return replace(
        suite,
        title=f"The λ and β that NDX chooses for {data}",
        about=f"The paper's Table {table}: how often each pair wins on noisy validation labels.",
        methods=(NDX,),
        references=(),
        contrasts=(),
        view="choices",
        published_choices=data,
    )


SUITES: dict[str, Callable[..., Suite]] = {
    "ndx-table1": _IMAGES,
    "ndx-table2": _AUDIO,
    "ndx-table3": _TABULAR,
    "ndx-table3-protocols": _table3_protocols,
    "ndx-table4": Design(
        "NDX on pairs of Clothing1M classes",
        "The paper's Table 4: a small CNN on labels that are noisy as collected.",
        _CLOTHING,
        ("none",),
        _NETWORKS,
        trials=1,
        contrasts=_claims_for(NDX),
        published=_by_cell(published.CLOTHING, _CLOTHING, ("none",)),
    ),
    "ndx-table5": _choices(_IMAGES, 5, "CIFAR-10"),
    "ndx-table6": _choices(_AUDIO, 6, "Speakers"),
    "ndx-table7": replace(
        _AUDIO,
        title="Joint and disjoint estimates of the noisy posterior",
        about="The paper's Table 7: NDX reads P(noisy | x) off itself, or off a separate network.",
        datasets=_TABLE_7_PAIRS,
        noises=_TABLE_7_NOISE,
        methods=(NORMAL, DISJOINT, NDX),
        contrasts=(Contrast("The joint estimate is more accurate", NDX, (DISJOINT,)),),
        published=_by_cell(
            {DISJOINT: published.DISJOINT, NDX: published.JOINT}, _TABLE_7_PAIRS, _TABLE_7_NOISE
        ),
    ),
    "ndx-table8": Design(
        "The share of positives in each test set",
        "The paper's Table 8. The share is the accuracy of always answering positive.",
        (*_TABLES, *_CIFAR, *_SPEAKERS, *_CLOTHING),
        ("none",),
        ("Always positive",),
        trials=10,
        references=(),
        published={
            (dataset, "none", "Always positive"): share
            for dataset, share in zip(
                (*_TABLES, *_CIFAR, *_SPEAKERS, *_CLOTHING), published.POSITIVE_SHARES, strict=True
            )
        },
        stand_ins=(*_TABLES, *_CIFAR, *_STAND_INS, *_CLOTHING),
        view="shares",
    ),
    "ndx-figure1": Design(
        "NDX under the noise that it assumes",
        "The paper's Figure 1: an MLP on CIFAR-10 pairs, whose labels flip most near a clean "
        "model's boundary. The paper's text does not name its four pairs.",
        _CIFAR[:4],
        ("none", *_MATCHED),
        (NORMAL, NDX),
        protocol={"network": "mlp"},
        references=(NORMAL,),
        contrasts=tuple(
            Contrast(f"NDX is more accurate than Normal at {noise}", NDX, (NORMAL,), (noise,))
            for noise in _MATCHED
        ),
        view="noise",
    ),
    "ndx-figure2": Design(
        "The length of NDX's warm-up",
        "The paper's Figure 2: the share of the epochs spent on cross-entropy, on Adult. At 1 "
        "nothing is corrected.",
        ("adult",),
        _XIA,
        tuple(_WARM_UPS),
        references=("Warm-up 1", "Warm-up 0.2"),
        contrasts=(
            Contrast("A warm-up of 0.2 is better than none", "Warm-up 0.2", ("Warm-up 0",)),
            Contrast(
                "A warm-up of 0.2 is better than no correction", "Warm-up 0.2", ("Warm-up 1",)
            ),
        ),
        view="warm-up",
    ),
    "ndx-instance-noise": replace(
        _TABULAR,
        title="NDX under noise that depends on the input",
        about="Table 3's noise is uniform flipping. Here the flip rate is highest near a clean "
        "model's boundary, as NDX assumes, or differs between clusters, as it does not.",
        datasets=_TABLES[1:],
        noises=("boundary:0.28", "clusters:0.28"),
        contrasts=tuple(
            Contrast(f"NDX (NN) is more accurate than Normal at {noise}", NDX, (NORMAL,), (noise,))
            for noise in ("boundary:0.28", "clusters:0.28")
        )
        + _claims_for(NDX)[1:],
        published={},
    ),
}
