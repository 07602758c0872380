import doctest
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import labelnoise

ROOT = Path(__file__).parents[2]
MODULES = [module.name for module in pkgutil.walk_packages(labelnoise.__path__, "labelnoise.")]


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True, **options
    ).stdout


def test_every_public_name_resolves_to_something_documented():
    assert all(getattr(labelnoise, name).__doc__ for name in labelnoise.__all__)
    with pytest.raises(AttributeError):
        labelnoise.nothing  # noqa: B018


@pytest.mark.parametrize(
    "arguments", ["--help", "predict symmetric", "simulate symmetric", "verify --only fc.ideal-gap"]
)
def test_commands_that_do_not_train_do_not_import_torch(tmp_path, arguments):
    code = f"""
import atexit, sys
from labelnoise.cli import main
atexit.register(lambda: print("torch" in sys.modules))
main({arguments.split()})
"""
    assert python(code, cwd=tmp_path).endswith("False\n")


def test_the_examples_in_docstrings_run():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 5
    assert not any(result.failed for result in results)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_examples_and_links_in_the_docs_work(page):
    text = page.read_text()
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL))
    assert (
        not doctest.DocTestRunner()
        .run(doctest.DocTestParser().get_doctest(examples, {}, page.name, None, 0))
        .failed
    )
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_wheel_holds_every_module_under_one_name(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "report")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    python(
        f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})", cwd=source
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        wheel.extractall(tmp_path / "installed")
    assert all(name.startswith("labelnoise") for name in names)
    assert "labelnoise/figures/templates/style.css" in names
    code = f"import importlib\nfor m in {MODULES}: print(importlib.import_module(m).__file__)"
    assert all(
        str(tmp_path) in file for file in python(code, cwd=tmp_path / "installed").splitlines()
    )
