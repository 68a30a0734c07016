"""`help()` is complete, and its examples run."""

import doctest
import inspect
import pydoc
from typing import Any

import pytest
from numpydoc.docscrape import NumpyDocString

import superpix
from superpix._cli import main
from superpix._features.table_schema import GROUP_NAMES
from superpix._saliency.maps import METHODS
from superpix._segmentation.algorithms import ALGORITHMS


def iterate_public_callables(module):
    for name in module.__all__:
        item = getattr(module, name)
        if inspect.ismodule(item):
            yield from iterate_public_callables(item)
        elif callable(item):
            yield item
        if inspect.isclass(item):
            methods = [method for name, method in vars(item).items() if not name.startswith("_")]
            yield from (method for method in methods if inspect.isfunction(method))


@pytest.mark.parametrize(
    "item", list(iterate_public_callables(superpix)), ids=lambda item: item.__qualname__
)
def test_docstring_is_complete_and_its_examples_pass(item, working_directory):
    text, signature = inspect.getdoc(item), inspect.signature(item)
    sections = NumpyDocString(text)
    documented = [
        parameter.name.lstrip("*") for parameter in sections["Parameters"] if parameter.desc
    ]
    assert documented == [name for name in signature.parameters if name != "self"]
    assert signature.return_annotation not in ("Any", Any)
    assert bool(sections["Returns"]) == (signature.return_annotation not in (None, "None"))
    assert all(len(str(parameter)) < 80 for parameter in signature.parameters.values())

    examples = doctest.DocTestParser().get_doctest(text, {}, item.__qualname__, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def test_package_docstring_example_passes():
    failed, attempted = doctest.testmod(superpix)
    assert attempted and not failed


def test_help_lists_every_choice(capsys):
    options = {option for algorithm in ALGORITHMS.values() for option in algorithm.options}
    for command, function, choices in (
        ("segment", superpix.segment, ALGORITHMS),
        ("table", superpix.describe, GROUP_NAMES),
        ("saliency", superpix.saliency, METHODS),
    ):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        output = capsys.readouterr().out
        assert all(name in output and f'"{name}"' in pydoc.render_doc(function) for name in choices)
    assert all(option in superpix.segment.__doc__ for option in options)
