"""Every public name is in the reference, with its arguments, its result and an example."""

import doctest
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import griffe
import pytest

import labelnoise
from labelnoise import strategies

PAGE = Path(__file__).parents[2] / "docs/api.md"
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (labelnoise, strategies)
    for name in module.__all__
}


def returned_classes(function):
    """Those of the package's own classes that a function's annotation names."""
    returned = inspect.signature(function, eval_str=True).return_annotation
    named = (typing.get_origin(returned), returned, *typing.get_args(returned))
    return {each for each in named if inspect.isclass(each) and "labelnoise" in each.__module__}


RESULTS = set().union(*map(returned_classes, filter(inspect.isfunction, PUBLIC.values())))


def gaps(thing):
    """What a docstring lacks. A result is not made by hand, so it lists attributes instead."""
    parsed = griffe.Docstring(inspect.cleandoc(thing.__doc__ or "")).parse("google", warnings=False)
    sections = {section.kind.value: section.value for section in parsed}
    if thing in RESULTS and "parameters" not in sections:
        kind, names = "attributes", set(getattr(thing, "__dataclass_fields__", ()))
        wanted = {"text", "attributes", "examples"}
    else:
        kind, names = "parameters", set(inspect.signature(thing).parameters)
        wanted = {"text", "examples"} | ({"returns"} if inspect.isfunction(thing) else set())
    described = {each.name.lstrip("*") for each in sections.get(kind, ()) if each.description}
    unknown = described - names if kind == "parameters" else set()
    if not any(each.want for each in examples_of(thing)) and "assert " not in (thing.__doc__ or ""):
        sections.pop("examples", None)
    return (wanted - sections.keys()) | (names - described) | unknown


def examples_of(thing):
    return doctest.DocTestParser().get_examples(thing.__doc__ or "")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_gives_its_arguments_its_result_and_an_example(name):
    assert not gaps(PUBLIC[name])


@pytest.mark.parametrize(
    ("old", "new", "gap"),
    [
        ("seed: An", "sead: An", {"seed", "sead"}),
        ("Returns:", "It gives", {"returns"}),
        ("Examples:", "For example", {"examples"}),
        ("array([1, 1, 1])", "", {"examples"}),
    ],
)
def test_a_gap_in_a_docstring_is_found(monkeypatch, old, new, gap):
    monkeypatch.setattr(labelnoise.corrupt, "__doc__", labelnoise.corrupt.__doc__.replace(old, new))
    assert gaps(labelnoise.corrupt) == gap


def test_what_a_public_function_returns_is_public():
    assert {labelnoise.BridgePoint, labelnoise.Interval, labelnoise.World} < RESULTS
    assert not RESULTS - set(PUBLIC.values())


def test_the_reference_lists_every_public_name_once():
    assert sorted(re.findall(r"(?m)^::: (\S+)", PAGE.read_text(encoding="utf-8"))) == sorted(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_example_runs_as_a_reader_would_paste_it(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTest(examples_of(PUBLIC[name]), {"__name__": "example"}, name, None, 0, None)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


def test_the_examples_in_the_other_docstrings_run():
    public = {each.__doc__ for each in PUBLIC.values()}
    tests = [
        test
        for module in pkgutil.walk_packages(labelnoise.__path__, "labelnoise.")
        for test in doctest.DocTestFinder().find(importlib.import_module(module.name))
        if test.examples and test.docstring not in public
    ]
    assert tests
    assert not any(doctest.DocTestRunner().run(test).failed for test in tests)
