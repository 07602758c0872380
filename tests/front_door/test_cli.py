import io
import json
import sys

import pytest

from labelnoise.cli import main
from labelnoise.cli.output import print_notes
from labelnoise.methods.training.devices import CPU
from labelnoise.methods.training.loop import Trainer

WORLD = (
    '{\n "weights": [1],\n "eta": [["3/4", "1/4"]],\n "T": [["3/4", "1/4"], ["1/4", "3/4"]]\n}\n'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_predict_reads_a_world_however_it_was_saved(cli, tmp_path, encoding):
    text = WORLD.replace("{", '{"classes": ["café", "thé"],').replace("\n", "\r\n")
    (tmp_path / "world.json").write_bytes(text.encode(encoding))
    predicted = cli("predict", tmp_path / "world.json", "--json").json
    assert predicted["overfitted"]["fc"] == {
        "accuracy": 0.75,
        "ece": 0.25,
        "fresh_accuracy": 9 / 16,
    }
    assert predicted["exact"]["overfitted.fc.fresh_accuracy"] == "9/16"
    assert predicted["information"] == {"clean": None, "noisy": None}
    assert "hypotheses" in predicted["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (WORLD[:-3], "not valid JSON"),
        (WORLD.replace('"3/4", "1/4"]],\n', "3/4, 1/4]],\n"), "line 3"),
        (WORLD.replace("[1]", "[NaN]"), "weights[0] is NaN"),
        (WORLD.replace('"T"', '"t"'), "Did you mean T?"),
        (WORLD.replace('"weights": [1],', ""), '"weights" is missing'),
        (WORLD.replace("{", '{"eta": 1,'), "'eta' is given twice"),
        (WORLD.replace("{", '{"format_version": 2,'), "Upgrade"),
        ("[1]", "one JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("command", ["predict", "simulate"])
def test_a_bad_world_file_gets_one_message(cli, tmp_path, command, text, message):
    (tmp_path / "world.json").write_text(text)
    finished = cli(command, tmp_path / "world.json")
    assert (finished.status, finished.out) == (2, "")
    assert "world.json" in finished.err
    assert message in finished.err


def test_a_file_past_the_limit_is_refused(cli, tmp_path):
    with (tmp_path / "world.json").open("wb") as file:
        file.truncate(2**30)
    assert "limit of 64 MiB" in cli("predict", tmp_path / "world.json").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict nowhere", "bird-dog-cat"),
        ("predict two-gaussians", "Use simulate"),
        ("verify --only nothing", "No claim matches"),
        ("train nowhere.toml", "cifar10-symmetric-50"),
        ("train --noise symmetric:2", "from 0 to 1"),
        ("train --noise human:worst", "cifar10n"),
        ("train --train-size 99999", "only 1198"),
        ("train --data cifar10", "cifar-10-binary.tar.gz"),
        ("train --set epochs", "NAME=VALUE"),
        ("reproduce nothing", "fc-collapse"),
        ("reproduce fc-collapse --workers 1", "cifar-10-binary.tar.gz"),
        ("reproduce fc-digits --datasets heart", "Use digits"),
    ],
)
def test_a_bad_request_gets_one_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    finished = cli(*arguments.split())
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err


def test_simulate_is_seeded_and_has_the_keys_of_predict(cli):
    first, again, other = (
        cli("simulate", "pair-flip", "-n", 1000, "--seed", seed, "--json").json
        for seed in (1, 1, 2)
    )
    assert first == again
    assert first["overfitted"] != other["overfitted"]
    assert (
        first["overfitted"]["fc"].keys()
        == cli("predict", "pair-flip", "--json").json["overfitted"]["fc"].keys()
    )
    assert first["ideal"]["fc"]["ece"].keys() == {"estimate", "low", "high"}


def test_commands_print_tables_for_people(cli):
    assert "193/400" in cli("predict", "bird-dog-cat").out
    assert "95% interval, 5,000 draws" in cli("simulate", "two-gaussians", "-n", 5000).out
    assert "entropy: 6" in cli("bridge", "pair-flip", "--annotators", "-n", 2, "-n", 5000).out


def test_flags_win_over_a_config_file_and_that_over_its_preset(cli, tmp_path):
    text = """
        preset = "cifar10-symmetric-50"
        data = "digits"
        model = "linear"
        epochs = 9
        batch-size = 500
    """
    (tmp_path / "run.toml").write_text(text, encoding="utf-16")
    config = cli(
        "train",
        tmp_path / "run.toml",
        "--epochs",
        1,
        "--set",
        "momentum=0",
        "--out",
        tmp_path / "run",
        "--json",
    ).json["config"]
    assert [config[name] for name in ("noise", "batch_size", "epochs", "momentum")] == [
        "symmetric:0.5",
        500,
        1,
        0,
    ]
    (line,) = (tmp_path / "run/metrics.jsonl").read_text().splitlines()
    assert json.loads(line).keys() >= {
        "epoch",
        "test_accuracy",
        "test_ece",
        "train_clean_accuracy",
        "train_noisy_accuracy",
    }


def test_a_matrix_file_is_stored_in_the_config_and_the_run_resumes(cli, tmp_path):
    matrix = [[0.7 * (i == j) + 0.03 + 1e-5 * i for j in range(10)] for i in range(10)]
    (tmp_path / "T.json").write_text(json.dumps(matrix))
    command = (
        "train",
        "--noise",
        tmp_path / "T.json",
        "--method",
        "forward",
        "--epochs",
        2,
        "--out",
        tmp_path / "run",
    )
    assert "Paused at epoch 1 of 2" in cli(*command, "--max-minutes", 0).out
    assert cli(*command, "--json").json["config"]["noise"][0][0] == pytest.approx(0.73)


def test_an_empty_config_file_is_not_taken_for_the_defaults(cli, tmp_path):
    (tmp_path / "run.toml").touch()
    assert "holds no settings" in cli("train", tmp_path / "run.toml", "--out", tmp_path).err


def test_a_singular_noise_trains_with_a_warning(cli, tmp_path):
    finished = cli("train", "--noise", "symmetric:0.9", "--epochs", 1, "--out", tmp_path)
    assert finished.status == 0
    assert "warning: symmetric:0.9 is singular" in finished.err


def test_the_gpu_check_runs_on_the_cpu_and_says_so(cli, tmp_path, monkeypatch):
    command = (
        "gpu-check",
        "--data",
        "digits",
        "--device",
        "cpu",
        "--no-compile",
        "--out",
        tmp_path,
    )
    results = cli(*command, "--json").json
    assert results["reduced"]
    assert "No GPU" in results["notes"][-1]
    assert results["training"].keys() == {"none", "forward"}

    def replay_the_second_batch(trainer, inputs):
        """As a CUDA graph would if it kept the inputs that it was recorded with."""
        batches = vars(trainer).setdefault("batches", [])
        batches.append(inputs)
        return trainer.networks[0](inputs if trainer.backend is CPU else batches[:2][-1])

    monkeypatch.setattr(Trainer, "forward", replay_the_second_batch)
    failed = cli(*command, "--json")
    numerics = json.loads(failed.out)["numerics"]
    assert failed.status == 1
    assert {each["what"].split(",")[0] for each in numerics if not each["agrees"]} == {"weights"}


def test_output_in_a_narrow_encoding_is_spelled_out(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    with pytest.raises(SystemExit):
        main(["--version"])
    print_notes(["η ≤ Σ é 猫"])
    assert stream.buffer.getvalue().decode("cp1252").endswith("eta <= Sigma é \\u732b\n")
