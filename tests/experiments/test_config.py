import pytest

from labelnoise.experiments.config import RunConfig
from labelnoise.experiments.presets import OURS, PAPER, USER, presets, resolve
from labelnoise.methods.algorithms.registry import METHODS


def resolved(settings, preset=None):
    setup = resolve(settings, preset)
    return setup.config, setup.origins


@pytest.mark.parametrize("preset", presets())
def test_every_preset_goes_with_every_method(preset):
    for method in METHODS:
        config, origins = resolved({"method": method}, preset)
        assert RunConfig.of(config.model_dump()) == config
        assert origins.keys() == RunConfig.model_fields.keys()


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("cifar100-symmetric-80", ("preact-resnet18", 120, 0.02, (60, 80), 5e-4, 128)),
        ("cifar10-long", ("preact-resnet18", 800, 0.02, (400, 600), 5e-4, 128)),
        ("clothing1m", ("resnet50", 150, 0.002, (50, 100), 1e-3, 32)),
    ],
)
def test_presets_hold_the_settings_of_appendix_g(preset, expected):
    config, origins = resolved({}, preset)
    names = ("model", "epochs", "learning_rate", "milestones", "weight_decay", "batch_size")
    assert tuple(getattr(config, name) for name in names) == expected
    assert {origins[name] for name in names} == {PAPER}
    assert origins["momentum"] == origins["augment"] == OURS


def test_dividemix_takes_its_own_settings_and_the_user_has_the_last_word():
    config, origins = resolved({"method": "dividemix", "epochs": 3}, "cifar10-asymmetric-40")
    assert (config.lambda_u, config.confidence_penalty, config.batch_size, config.epochs) == (
        0,
        True,
        64,
        3,
    )
    assert (origins["lambda_u"], origins["epochs"]) == ("DivideMix", USER)
    hardest, _ = resolved({"method": "dividemix"}, "cifar10-uniform-90")
    assert (hardest.lambda_u, hardest.clean_threshold, hardest.loss_history) == (50, 0.6, 5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"data": ""}, "data is ''"),
        ({"epochs": 0}, "epochs is 0"),
        ({"learning_rate": float("nan")}, "learning_rate is nan"),
        ({"model": "vgg"}, "preact-resnet18"),
        ({"method": "fec", "model": "mlp"}, "needs the model linear"),
        ({"transition": "guess"}, "transition is 'guess'"),
        ({"noise": [[0.9, 0.3], [0.1, 0.7]]}, "transpose"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        resolve(settings)


def test_a_parameter_after_the_name_outranks_the_setting_and_both_reach_the_method():
    def parameters(**settings):
        setup = resolve(settings)
        return setup.config.parameters_for(setup.method) | dict(setup.method.given)

    assert parameters(method="gce", gce_q=0.3) == {"q": 0.3}
    assert parameters(method="gce:q=0.5", gce_q=0.3) == {"q": 0.5}
    assert parameters(method="plc:warmup_epochs=2", warmup_epochs=7) == {"warmup_epochs": 2}
    assert parameters(method="ndx", epochs=50) == {"warmup_epochs": 10}
    assert parameters(method="ndx", epochs=50, warmup_epochs=1) == {"warmup_epochs": 1}
