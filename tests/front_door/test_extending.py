"""The examples of docs/extending.md, added to a copy of the package as that page says."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

COMMANDS = """
import shlex, sys
import labelnoise.cli
for command in sys.argv[1:]:
    try:
        labelnoise.cli.main(shlex.split(command))
    except SystemExit as stop:
        assert not stop.code, command
"""


def test_a_loss_a_method_a_data_set_and_a_paper_each_take_one_file(tmp_path):
    package = tmp_path / "labelnoise"
    shutil.copytree(ROOT / "labelnoise", package)
    page = (ROOT / "docs/extending.md").read_text()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        path = (package if name.startswith("paper_checks") else tmp_path) / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(code)
    losses = (ROOT / "docs/losses.md").read_text()
    with (package / "theory/losses/registry.py").open("a") as registry:
        registry.write(re.search(r"```python\n(@registered.*?)```", losses, re.DOTALL)[1])
    (package / "paper_checks/trimming/__init__.py").touch()

    commands = re.findall(r"(?m)^labelnoise (train .*)", page)
    commands.append(
        "reproduce trimming-table1 --trials 1 --workers 1 --out out "
        "--set methods=trimmed,trimmed:dropped=0.3,poly:epsilon=1"
    )
    commands.append("verify --only trim.* --out report")
    ran = subprocess.run(
        [sys.executable, "-c", COMMANDS, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    report = (tmp_path / "report/report.html").read_text()
    assert "What trimming keeps" in report
    assert "The mean of the losses that are kept." in report
    assert (tmp_path / "report/figures/kept.pdf").exists()
    rows = json.loads((tmp_path / "out/results.json").read_text())["rows"]
    assert [(row["method"], row["published"], row["mean"] > 60) for row in rows] == [
        ("trimmed", 91, True),
        ("trimmed:dropped=0.3", None, True),
        ("poly:epsilon=1", None, True),
    ]
