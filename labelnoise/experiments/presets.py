"""The paper's settings by name, and the defaults of each model and method.

Settings are laid over one another, and each remembers where it came from, so that a report can
mark what the paper gives and what is our choice.
"""

from dataclasses import dataclass

from labelnoise.core.records import Settings
from labelnoise.experiments.config import RunConfig
from labelnoise.experiments.own import Own, adopt
from labelnoise.experiments.setups import Setup
from labelnoise.methods.algorithms.registry import find_method
from labelnoise.methods.algorithms.spec import MethodSpec
from labelnoise.methods.training.encoders import DEFAULT_ENCODER, PRETRAINED_MODELS

PAPER = "the paper"
OURS = "our choice"
USER = "set by the user"


@dataclass(frozen=True)
class Preset:
    """`paper` is what the paper's appendix G states, and `ours` fills its gaps."""

    paper: Settings
    ours: Settings


_CIFAR_SCHEDULE = {
    "model": "preact-resnet18",
    "epochs": 120,
    "optimizer": "sgd",
    "learning_rate": 0.02,
    "milestones": (60, 80),
    "weight_decay": 5e-4,
    "batch_size": 128,
}


def _cifar_presets(data: str, asymmetric: str) -> dict[str, Preset]:
    def preset(stated: Settings, ours: Settings) -> Preset:
        return Preset({"data": data} | _CIFAR_SCHEDULE | stated, {"augment": True} | ours)

    presets = {}
    for percent in (20, 50, 80, 90):
        rate = percent / 100
        presets[f"{data}-symmetric-{percent}"] = preset({"noise": f"symmetric:{rate}"}, {})
        presets[f"{data}-uniform-{percent}"] = preset({}, {"noise": f"uniform:{rate}"})
    # The paper gives the 40% and the 50 groups, but neither the flips nor the groups' matrices.
    presets[f"{data}-asymmetric-40"] = preset({}, {"noise": f"{asymmetric}:0.4"})
    presets[f"{data}-grouped"] = preset({}, {"noise": "grouped:0.3"})
    presets[f"{data}-long"] = preset(
        {"epochs": 800, "milestones": (400, 600)}, {"noise": "symmetric:0.5"}
    )
    return presets


PRESETS: dict[str, Preset] = {
    **_cifar_presets("cifar10", "cifar10-pairs"),
    **_cifar_presets("cifar100", "cifar100-superclasses"),
    "clothing1m": Preset(
        paper={
            "data": "clothing1m",
            "model": "resnet50",
            "epochs": 150,
            "learning_rate": 0.002,
            "milestones": (50, 100),
            "weight_decay": 1e-3,
            "batch_size": 32,
        },
        ours={"augment": True, "mixup_alpha": 0.5},
    ),
}


def resolve(settings: Settings, preset: str | None = None) -> Setup:
    """Later layers win: the model's defaults, the preset, the method's own, and `settings`.

    A setting may be an object, as `adopt` takes it.
    """
    if preset is not None and preset not in PRESETS:
        raise ValueError(f"Unknown preset {preset!r}. Use one of {', '.join(PRESETS)}.")
    settings = adopt(settings)
    own = {name: value for name, value in settings.items() if isinstance(value, Own)}
    method = own["method"].value if "method" in own else find_method(settings.get("method", "none"))
    user = (USER, settings | {name: each.name for name, each in own.items()})
    layers = [(OURS, PRESETS[preset].ours), (PAPER, PRESETS[preset].paper)] if preset else []
    layers += [_method_layer(method, _merged([*layers, user])), user]
    chosen = _merged(layers)
    defaults = {} if "model" in own else PRETRAINED_MODELS.get(str(chosen.get("model")), {})
    layers.insert(0, (OURS, defaults or (DEFAULT_ENCODER if chosen.get("encoder") else {})))
    origins = {name: origin for origin, layer in layers for name in layer}
    config = RunConfig.of(_merged(layers))
    if method.warm_up is not None and "warmup_epochs" not in origins:
        config = config.changed(warmup_epochs=round(method.warm_up * config.epochs))
    return Setup(config, dict.fromkeys(RunConfig.model_fields, OURS) | origins, own)


def _merged(layers: list[tuple[str, Settings]]) -> Settings:
    return {name: value for _, layer in layers for name, value in layer.items()}


def _method_layer(method: MethodSpec, chosen: Settings) -> tuple[str, Settings]:
    return method.origin or OURS, method.defaults(chosen) if method.defaults else {}
