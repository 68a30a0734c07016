"""Shared fixtures, and the seeds of the property tests."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # without it, scikit-learn skips an estimator check

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from superpix import _core

CURRENT_SEED = pytest.StashKey[int]()


@pytest.fixture(scope="session")
def photo():
    """A small photograph. It is read-only, so a function that modifies its input raises."""
    image = np.ascontiguousarray(load_sample_image("china.jpg")[::3, ::3])
    image.flags.writeable = False
    return image


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run_on_each_instruction_set():
    """A function that calls its argument under each instruction set and returns the results."""
    original_name = _core.get_instruction_set()

    def collect_results(function):
        results = []
        for name in _core.list_instruction_sets():
            _core.use_instruction_set(name)
            results.append(function())
        return results

    yield collect_results
    _core.use_instruction_set(original_name)


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=150, help="random cases in each property test")


@dataclass(frozen=True)
class SeedRange:
    """A sliceable range of seeds that records the current seed in `stash` during iteration.

    Check each seed inside the loop: a list of the seeds records nothing.
    """

    seeds: range
    stash: pytest.Stash

    def __getitem__(self, selection):
        return SeedRange(self.seeds[selection], self.stash)

    def __iter__(self):
        for seed in self.seeds:
            self.stash[CURRENT_SEED] = seed
            yield seed
            del self.stash[CURRENT_SEED]  # not reached if the loop body raises


@pytest.fixture
def cases(request):
    """The seeds of a property test. A failure inside a loop over them reports its seed."""
    return SeedRange(range(request.config.getoption("--cases")), request.node.stash)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except BaseException as error:  # pytest.fail and pytest.raises do not raise an Exception
        if CURRENT_SEED in item.stash:
            error.add_note(f"Failing seed: {item.stash[CURRENT_SEED]}")
        raise


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
