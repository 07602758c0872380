import doctest
import importlib
import inspect
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

import labelnoise
from examples import failures
from labelnoise.methods.training.encoders import PretrainedEncoder

ROOT = Path(__file__).parents[2]
MODULES = [module.name for module in pkgutil.walk_packages(labelnoise.__path__, "labelnoise.")]


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def python(code, **options):
    return run(sys.executable, "-c", code, **options)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_every_public_name_resolves_to_something_documented():
    assert all(getattr(labelnoise, name).__doc__ for name in labelnoise.__all__)
    with pytest.raises(AttributeError):
        labelnoise.nothing  # noqa: B018


def test_the_api_page_lists_the_public_names_with_their_arguments():
    calls = dict(re.findall(r"`(\w+)\(([^`]*)\)`", (ROOT / "docs/api.md").read_text()))
    del calls["help"]
    assert sorted(calls) == sorted(labelnoise.__all__)
    for name, arguments in calls.items():
        parameters = inspect.signature(getattr(labelnoise, name)).parameters
        assert set(re.findall(r"\w+", arguments)) <= set(parameters), name


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "predict symmetric",
        "simulate symmetric",
        "sweep sweep.toml --workers 1",
        "verify --only fc.ideal-gap",
    ],
)
def test_commands_that_do_not_train_do_not_import_torch(tmp_path, arguments):
    shutil.copy(ROOT / "tests/storage/samples/1/sweep/sweep.toml", tmp_path)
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
def test_the_examples_and_links_in_the_docs_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not failures(page)
    assert Path(f"{page.stem}.png").exists() == page.name.startswith("tutorial")
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize(
    ("shown", "passes"),
    [("Is 0.6666 ... end", True), ("Is 0.6700 of 3 end", False), ("Is 0.6667 of 4 end", False)],
)
def test_a_tutorials_output_may_differ_only_in_its_last_digits(tmp_path, shown, passes):
    page = tmp_path / "tutorial.md"
    page.write_text(f'```pycon\n>>> print("Is 0.6667 of 3 end")\n{shown}\n\n```')
    assert (not failures(page)) == passes


def test_the_wheel_works_in_a_new_environment_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "report")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    python(
        f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})", cwd=source
    )
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    # The walk follows the links in labelnoise/, so it finds templates and other data too.
    wanted = {
        Path(folder, file).relative_to(source).as_posix()
        for folder, _, files in os.walk(source / "labelnoise", followlinks=True)
        for file in files
    }
    assert {name for name in names if ".dist-info/" not in name} == wanted
    shutil.rmtree(source)

    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", environment / "bin/python")
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    # Third-party packages are borrowed. The editable install is not, since it needs a .pth file.
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    code = f"import importlib\nfor m in {MODULES}: print(importlib.import_module(m).__file__)"
    files = run(environment / "bin/python", "-c", code, cwd=tmp_path).splitlines()
    assert all(Path(file).is_relative_to(site_packages) for file in files)
    command = (environment / "bin/labelnoise", "verify", "--only", "fc.ideal-gap", "--json")
    (claim,) = json.loads(run(*command, "--out", "report", cwd=tmp_path))["claims"]
    assert claim["id"] in (tmp_path / "report/report.html").read_text()


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[pretrained\]"'):
        PretrainedEncoder("any", 8)


def test_a_clone_without_symbolic_links_imports_from_its_root(tmp_path):
    for name in ("labelnoise", "theory", "simulate", "figures", "paper_checks"):
        ignored = shutil.ignore_patterns("results", "__pycache__")
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True, ignore=ignored)
    for link in filter(Path.is_symlink, list((tmp_path / "labelnoise").iterdir())):
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    # Without site, the editable install cannot supply what the clone lacks.
    path = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})"
    code = f"{path}; import labelnoise.theory.worlds as module; print(module.__file__)"
    found = run(sys.executable, "-S", "-c", code, cwd=tmp_path).strip()
    assert Path(found).is_relative_to(tmp_path)
