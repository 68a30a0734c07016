"""Threads, fork, interrupts and memory. Most tests run in a subprocess."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import superpix
from support import ALGORITHM_NAMES

PRELUDE = """
import os, re, resource, signal, threading, time
import numpy as np
import superpix

image = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)

def read_megabytes(field):
    with open("/proc/self/status") as status:
        return int(re.search(field + r":\\s+(\\d+)", status.read())[1]) / 1024
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run_program(program, **environment):
    """Run PRELUDE and `program` in a subprocess. Return its stdout, or its stderr on failure."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        env=os.environ | environment,
    )
    return result.stdout.strip() if result.returncode == 0 else result.stderr


def test_python_threads_get_the_same_results(photo):
    def compute_features(algorithm):
        labels = superpix.segment(photo, 50, algorithm=algorithm, n_jobs=2)
        return superpix.describe(
            photo, labels, features=("color", "texture", "saliency")
        ).to_numpy()

    algorithms = ALGORITHM_NAMES * 4
    with ThreadPoolExecutor(6) as executor:
        results = executor.map(compute_features, algorithms)
        for algorithm, actual in zip(algorithms, results, strict=True):
            assert np.array_equal(actual, compute_features(algorithm)), algorithm


@linux_only
def test_threads_work_after_fork():
    program = f"""
        def run_algorithms():
            return [superpix.segment(image, algorithm=name, n_jobs=2) for name in {ALGORITHM_NAMES}]

        expected = run_algorithms()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(0 if np.array_equal(run_algorithms(), expected) else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_program(program) == "0"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_sigint_stops_a_long_batch(n_jobs):
    program = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        calls = []

        def segment_and_interrupt(pixels):
            calls.append(1)
            if len(calls) == 5:
                signal.raise_signal(signal.SIGINT)
            return superpix.segment(pixels)

        model = superpix.SuperpixelFeatures(algorithm=segment_and_interrupt, n_jobs={n_jobs})
        try:
            model.fit_transform([image] * 9999)
        except KeyboardInterrupt:
            print(len(calls) < 100)
    """
    assert run_program(program) == "True"


@linux_only
def test_exhausted_memory_raises_memory_error():
    program = f"""
        large = np.broadcast_to(np.uint8(0), (6000, 6000, 3))
        for name in {ALGORITHM_NAMES}:
            superpix.segment(image, algorithm=name)
        error_count = 0
        for headroom in (50, 250):
            limit = int(read_megabytes("VmSize") + headroom) << 20
            resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
            for name in {ALGORITHM_NAMES}:
                try:
                    superpix.segment(large, 10**6, algorithm=name, n_jobs=2)
                except MemoryError:
                    error_count += 1
        print(error_count, superpix.segment(image, 7).max())
    """
    assert run_program(program) == f"{2 * len(ALGORITHM_NAMES)} 6"


@linux_only
def test_ten_thousand_calls_leak_no_memory():
    program = f"""
        small, names, sizes = image[:20, :20], {ALGORITHM_NAMES}, []
        for call in range(10_000):
            labels = superpix.segment(small, 9, algorithm=names[call % len(names)])
            superpix.describe(small, labels, features=("color", "lab", "quantiles", "texture"))
            if call % 2000 == 1999:
                sizes.append(read_megabytes("VmRSS"))
        # Python's internal tables grow occasionally, but a leak grows RSS in every interval.
        print(np.diff(sizes).min() < 0.05)
    """
    assert run_program(program) == "True"


@linux_only
def test_memory_use_does_not_depend_on_the_max_label():
    program = """
        def process_labels(max_label):
            labels = np.array([[0, max_label]], np.int32)
            superpix.describe(image[:1, :2], labels)
            superpix.adjacency(labels), superpix.paint([1, 2], labels)

        process_labels(1)
        before = read_megabytes("VmPeak")
        process_labels(2**31 - 1)
        print(read_megabytes("VmPeak") - before < 20)
    """
    assert run_program(program) == "True"


def test_environment_variable_selects_the_instruction_set():
    program = "from superpix import _core; print(_core.get_instruction_set())"
    assert run_program(program, SUPERPIX_SIMD="baseline") == "baseline"
    assert "this processor runs baseline" in run_program(program, SUPERPIX_SIMD="mmx")


def test_argument_parsing_does_not_import_numpy():
    program = (
        "import sys; from superpix._cli.parser import build_parser; "
        "build_parser().parse_args(['table']); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_global_warning_logging_and_pillow_settings_are_unchanged(tmp_path):
    program = f"""
        import logging, warnings, PIL.Image, tifffile, rasterio, dask.array, dask.dataframe
        from superpix._cli import main

        class GuardedModule(type(PIL.Image)):
            def __setattr__(self, name, value):
                assert name != "MAX_IMAGE_PIXELS"
                super().__setattr__(name, value)

        PIL.Image.__class__ = GuardedModule
        PIL.Image.fromarray(image).save("{tmp_path}/a.png")
        tifffile.imwrite("{tmp_path}/a.tif", image)
        before = list(warnings.filters), logging.getLogger("tifffile").level
        assert main(["segment", "{tmp_path}", "-q", "-o", "{tmp_path}"]) == 0
        superpix.segment(dask.array.from_array(image)).compute()
        print(before == (warnings.filters, logging.getLogger("tifffile").level))
    """
    assert run_program(program) == "True"
