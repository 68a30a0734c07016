"""Signals and exhausted memory during native calls."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import superpix
from superpix import _core

TIMEOUT_SECONDS = 120
ENDLESS_ITERATIONS = 2**31 - 1


@contextmanager
def call_periodically(callback):
    """Run `callback` as a signal handler after each 20 ms of CPU time."""
    active = True

    def handle_signal(*_):
        callback()
        if active:  # a repeating timer would reenter a slow callback
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    previous_handler = signal.signal(signal.SIGVTALRM, handle_signal)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        yield
    finally:
        active = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)


def raise_interrupt():
    raise KeyboardInterrupt


def run_script(source):
    """Run `source` in a subprocess, so that a hang or an abort fails only one test."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize(
    "call",
    [
        f"superpix.segment(image, algorithm='slic', n_iter={ENDLESS_ITERATIONS})",
        f"superpix.segment(image, algorithm='slico', n_iter={ENDLESS_ITERATIONS}, n_jobs=3)",
        f"_core.diffuse_values(np.int32([[0, 1]]), [1], [1, 1], np.eye(2, 4000), "
        f"{ENDLESS_ITERATIONS})",
    ],
    ids=["one_thread", "three_threads", "spread"],
)
def test_sigint_cancels_an_endless_call_and_later_calls_work(call):
    output = run_script(f"""
        import os, signal, threading
        import numpy as np
        import superpix
        from superpix import _core

        signal.signal(signal.SIGINT, signal.default_int_handler)
        image = np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
        expected = superpix.segment(image, n_jobs=2)
        try:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            {call}
        except KeyboardInterrupt:
            print(np.array_equal(superpix.segment(image, n_jobs=2), expected))
    """)
    assert output == ["True"]


def test_child_forked_from_a_thread_is_interruptible():
    output = run_script(f"""
        import os, signal, threading
        import numpy as np
        import superpix

        def fork_and_segment():
            if pid := os.fork():
                print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                return
            signal.alarm({TIMEOUT_SECONDS // 2})
            signal.signal(signal.SIGVTALRM, lambda *_: os._exit(7))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
            superpix.segment(image, algorithm="slic", n_iter={ENDLESS_ITERATIONS})

        image = np.zeros((64, 64, 3), np.uint8)
        superpix.segment(image)
        thread = threading.Thread(target=fork_and_segment)
        thread.start()
        thread.join()
    """)
    assert output == ["7"]


def test_signal_handler_may_call_the_library_without_changing_the_result(rng, photo):
    image = rng.integers(0, 256, (600, 600, 3), np.uint8)
    options = {"algorithm": "slic", "n_iter": 200, "n_jobs": 2}
    expected, expected_nested = superpix.segment(image, **options), superpix.segment(photo)
    nested_results = []
    with call_periodically(lambda: nested_results.append(superpix.segment(photo))):
        labels = superpix.segment(image, **options)
    assert np.array_equal(labels, expected)
    assert nested_results
    assert all(np.array_equal(result, expected_nested) for result in nested_results)


def test_signal_does_not_change_the_result_of_a_call_on_another_thread(rng):
    image = rng.integers(0, 256, (600, 600, 3), np.uint8)
    options = {"algorithm": "slic", "n_iter": 300}
    handler_threads = set()
    with (
        call_periodically(lambda: handler_threads.add(threading.current_thread())),
        ThreadPoolExecutor(1) as executor,
    ):
        labels = executor.submit(superpix.segment, image, **options).result(TIMEOUT_SECONDS)
    assert handler_threads <= {threading.main_thread()}
    assert np.array_equal(labels, superpix.segment(image, **options))


def test_interrupting_the_main_thread_does_not_cancel_a_call_on_another_thread(rng):
    image = rng.integers(0, 256, (600, 600, 3), np.uint8)
    options = {"algorithm": "slic", "n_iter": 1000}
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(superpix.segment, image, **options)
        with pytest.raises(KeyboardInterrupt), call_periodically(raise_interrupt):
            superpix.segment(image, algorithm="slic", n_iter=100_000)
        actual = future.result(TIMEOUT_SECONDS)
    assert np.array_equal(actual, superpix.segment(image, **options))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_interrupted_tracker_update_leaves_the_state_unchanged(photo, dtype):
    scene = np.tile(photo, (12, 8, 1)).astype(dtype)
    tracker, reference = superpix.Tracker(100_000), superpix.Tracker(100_000)
    tracker.update(scene)
    reference.update(scene)
    with pytest.raises(KeyboardInterrupt), call_periodically(raise_interrupt):
        tracker.update(np.roll(scene, 3, axis=0) // 2)
    frame = np.roll(scene, 2, axis=1)
    assert np.array_equal(tracker.update(frame), reference.update(frame))
    assert np.array_equal(tracker.ids, reference.ids)


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_exhausted_memory_raises_memory_error_on_several_threads(limit):
    exit_codes = run_script(f"""
        import os, resource, signal
        import numpy as np
        import superpix

        image = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
        superpix.segment(image[:32, :32])
        field = "VmSize" if "{limit}" == "RLIMIT_AS" else "VmData"
        for headroom in [*range(0, 40 << 20, 700_000), 1 << 30]:
            if pid := os.fork():
                print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
                continue
            signal.alarm({TIMEOUT_SECONDS // 2})
            with open("/proc/self/status") as status:
                used = next(int(line.split()[1]) << 10 for line in status if field in line)
            resource.setrlimit(resource.{limit}, (used + headroom,) * 2)
            try:
                superpix.segment(image, 4000, n_jobs=3)
            except MemoryError:
                os._exit(3)
            os._exit(0)
    """)
    assert set(exit_codes) == {"0", "3"}


def test_spread_of_many_columns_equals_spread_of_each_column(rng):
    edges = np.int32([[0, 1], [1, 2], [2, 3], [0, 3]])
    graph, values = (edges, rng.random(4), rng.random(4)), rng.random((4, 101))
    expected = np.hstack([_core.diffuse_values(*graph, column[:, None], 3) for column in values.T])
    assert np.array_equal(_core.diffuse_values(*graph, values, 3), expected)
