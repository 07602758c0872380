"""The settings of the paper's appendix G, by name."""

from labelnoise.core.records import Settings
from labelnoise.experiments.presets import Preset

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
