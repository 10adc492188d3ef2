"""Everything public has a docstring with an example, and every example gives what it shows."""

import doctest
import inspect
import re

import numpy as np
import pytest

import tfbuf
from tests.release.surface import public_objects


def is_named_by_users(path):
    """False for special methods and for private classes, which users reach through syntax."""
    return not re.search(r"<_|\.__(?!array_namespace_info__)", path)


PUBLIC = {path: value for path, value in public_objects() if is_named_by_users(path)}
CALLABLES = [path for path, value in PUBLIC.items() if callable(value)]
WITH_EXAMPLES = [path for path, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")]


@pytest.mark.parametrize("path", CALLABLES)
def test_a_function_or_class_has_a_description_and_an_example(path):
    description, heading, examples = inspect.cleandoc(PUBLIC[path].__doc__ or "").partition(
        "\n\nExamples:\n"
    )
    assert description and heading and ">>> " in examples


@pytest.mark.parametrize("path", CALLABLES)
def test_the_arguments_that_a_docstring_describes_exist(path):
    section = re.search(r"^Args:\n((?: .*\n)+)", inspect.getdoc(PUBLIC[path]), re.M)
    described = re.findall(r"^    (\S[^:]*):", section[1], re.M) if section else []
    for names in described:
        for name in names.split(", "):
            assert name.lstrip("*") in inspect.signature(PUBLIC[path]).parameters


def test_every_property_has_a_description():
    """A plain attribute of a compiled class is a property too, which its class describes."""
    bare = []
    for path, value in PUBLIC.items():
        owner, _, name = path.rpartition(".")
        is_property = isinstance(value, property) or inspect.isgetsetdescriptor(value)
        if is_property and not (value.__doc__ or f"    {name}: " in PUBLIC[owner].__doc__):
            bare.append(path)
    assert bare == []


def failures_in(docstring, name):
    """A report of the examples that fail. They may use `tfbuf` and `np` without an import."""
    names = {"tfbuf": tfbuf, "np": np, "__name__": "__main__"}
    examples = doctest.DocTestParser().get_doctest(docstring, names, name, None, None)
    report = []
    doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    return "".join(report)


@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_an_example_gives_what_it_shows(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the files that examples write
    if report := failures_in(PUBLIC[path].__doc__, path):
        pytest.fail(report, pytrace=False)


def test_a_wrong_example_is_caught():
    assert "Expected:\n    3" in failures_in(">>> tfbuf.add(1, 1).item()\n3\n", "planted")
