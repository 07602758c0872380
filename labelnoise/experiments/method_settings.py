"""The method parameters that are also settings of a run.

Any parameter can be written after its method's name, so a new method adds nothing here.
"""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from labelnoise.core.names import split_name
from labelnoise.core.records import CheckedSettings, Settings
from labelnoise.methods.algorithms.spec import MethodSpec


class MethodSettings(CheckedSettings):
    mixup_alpha: Annotated[float, Field(gt=0)] = 4.0
    warmup_epochs: Annotated[int, Field(ge=0)] = 10
    lambda_u: Annotated[float, Field(ge=0)] = 25.0
    clean_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    loss_history: Annotated[int, Field(ge=1, le=100)] = 1
    confidence_penalty: bool = False
    balanced_batches: Annotated[int, Field(ge=0)] = 0
    labelled_only: bool = False
    gce_q: Annotated[float, Field(gt=0, le=1)] = 0.7
    loss_weights: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    peer_weight: NonNegativeFloat = 1.0
    forget_rate: Annotated[float, Field(ge=0, lt=1)] = 0.2

    def parameters_for(self, method: MethodSpec) -> Settings:
        """Those that `method` has a parameter for, under its own names."""
        same_name = self.model_dump(include=MethodSettings.model_fields.keys() & method.parameters)
        weights = dict(zip(("alpha", "beta"), self.loss_weights or (), strict=False))
        renamed = {
            "gce": {"q": self.gce_q},
            "sce": weights,
            "apl": weights,
            "peer": {"alpha": self.peer_weight},
        }
        is_own = method.loss is not None and method.loss.function is not None
        return {} if is_own else same_name | renamed.get(split_name(method.name)[0], {})
