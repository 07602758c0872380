"""The runs that need a GPU, most informative first. `make gpu` starts this.

It checks the GPU, and then runs the paper's network for 120 epochs and for 800. Each stage that
finishes leaves one small file in labelnoise/results, where the report looks for it. Run it again
to go on from where its time ran out.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from labelnoise import cli
from labelnoise.experiments.execution.options import deadline_after
from labelnoise.experiments.gpu_check import GPU_CHECK
from labelnoise.experiments.suites.stored import open_result
from labelnoise.methods.training.devices import Backend
from labelnoise.paper_checks.stored import GPU_SUITES, RESULTS
from labelnoise.storage.documents import Document
from labelnoise.storage.results import REPRODUCTION, RESULTS_FILE

CHECK_FILE = "gpu-check.json"
TINY = ("--epochs=2", "--train-size=64", "--test-size=32", "--set=width=4", "--workers=1")


@dataclass(frozen=True)
class Plan:
    """Checkpoints and reports go under `work`, and finished results under `results`."""

    work: Path
    results: Path
    device: str
    flags: tuple[str, ...]
    check_flags: tuple[str, ...] = ()
    suite_flags: tuple[str, ...] = ()

    def run(self, folder: str, *command: str) -> int:
        """A labelnoise command's exit status. Bad input ends everything."""
        arguments = [
            *command,
            f"--out={self.work / folder}",
            f"--device={self.device}",
            *self.flags,
        ]
        print(f"\n$ labelnoise {' '.join(arguments)}", flush=True)
        try:
            cli.main(arguments)
        except SystemExit as stop:
            if stop.code not in (0, 1):
                raise
            return stop.code
        return 0


def check_device(plan: Plan) -> Document:
    """A passed check stands for as long as the device, torch and the flags stay the same."""
    path = plan.results / CHECK_FILE
    here = [Backend.choose(plan.device, "float32").device_name, version("torch"), *plan.flags]
    if path.exists() and (stored := GPU_CHECK.read(path)).get("valid_for") == here:
        return stored
    if plan.run("check", "gpu-check", *plan.check_flags):
        sys.exit(
            "The device disagrees with the CPU, so nothing was trained. If only the compiled rows "
            "are over their limit, run again with --no-compile."
        )
    check = GPU_CHECK.read(plan.work / "check" / CHECK_FILE) | {"valid_for": here}
    GPU_CHECK.write(path, check)
    return check


def run_suite(name: str, plan: Plan, check: Document, deadline: float) -> bool:
    """Whether the suite is finished and stored. Half a suite is never stored.

    A stored run on stand-in data is kept only until this one can replace it.
    """
    path = plan.results / name / RESULTS_FILE
    if path.exists() and not open_result(path.parent).on_stand_in_data:
        return True
    minutes = (deadline - time.monotonic()) / 60
    if minutes <= 0:
        return False
    if plan.run(name, "reproduce", name, f"--max-minutes={minutes:.4g}", *plan.suite_flags):
        sys.exit(f"A run of {name} failed. Its report under {plan.work / name} says why.")
    result = open_result(plan.work / name)
    if any(row.status != "finished" for row in result.rows):
        return False
    note = (
        f"Finished on {check['device']}, which passed the GPU check. There, an epoch of "
        f"{check['speed']['images']:,} images took {check['speed']['tuned_seconds']:.2f} s."
    )
    REPRODUCTION.write(path, result.changed(notes=[*result.notes, note]).to_document())
    return True


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=55, help="Pause after this long.")
    parser.add_argument("--work", type=Path, default=Path("runs/gpu"), help="For checkpoints.")
    parser.add_argument("--no-compile", action="store_true", help="Leave out torch.compile.")
    parser.add_argument(
        "--rehearse",
        metavar="DATA",
        nargs="?",
        const="cifar10",
        help="Try every stage on the CPU at a tiny size, and keep the results out of the report.",
    )
    options = parser.parse_args(arguments)
    if not options.minutes > 0:
        parser.error(f"--minutes is {options.minutes}, but it must be above 0.")
    deadline = deadline_after(options.minutes)
    flags = ("--download", "--no-compile" if options.no_compile else "--compile")
    if data := options.rehearse:
        work, tiny = options.work / "rehearsal", (*TINY, f"--set=data={data}")
        plan = Plan(work, work / "results", "cpu", flags, (f"--data={data}",), tiny)
    elif torch.cuda.is_available():
        plan = Plan(options.work, RESULTS, "cuda", flags)
    else:
        build = "sees no GPU" if torch.version.cuda else "is a build without CUDA"
        parser.exit(
            2,
            f"error: These runs need an NVIDIA GPU, and torch {torch.__version__} {build}. See "
            "docs/gpu.md, or try the stages on the CPU with --rehearse.\n",
        )
    check = check_device(plan)
    for name in GPU_SUITES:
        if not run_suite(name, plan, check, deadline):
            print(f"\nTime ran out before {name} finished. Run the same command to go on.")
            return
        print(f"\n{name} is stored in {plan.results / name}.")
    print("Every stage has finished.")


if __name__ == "__main__":
    main()
