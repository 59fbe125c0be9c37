"""A process that runs out of memory or threads gets the right result or a bitlane.Error."""

import os
import subprocess
import sys

import numpy as np
import pytest

from support.tflite_model import Model

PRELUDE = """
import copy, os, resource, signal, sys, numpy as np, bitlane

def leave(room):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))

def load(**options):
    return bitlane.Session(sys.argv[1], runtime=bitlane.Runtime(threads=2), **options)

def check(outputs):
    assert abs(outputs[0].sum() / want - 1) < 1e-3

x = [np.ones((1, 128, 128, 16), np.float32)]
want = load(backends=[], threads=1).run(x)[0].sum()
"""


@pytest.fixture
def run(tmp_path):
    """Runs code in a new process, on a model for oneDNN and XNNPACK, and returns the words that it prints."""
    model = Model()
    shape = [1, 128, 128, 16]
    weights = [model.constant(np.full(size, 0.01, np.float32)) for size in ([16, 3, 3, 16], [16])]
    operands = [model.input(shape, "float32"), *weights]
    y = model.op("CONV_2D", operands, model.tensor(shape, "float32"), padding="SAME", stride_h=1, stride_w=1)
    y = model.op("TANH", [y], model.tensor(shape, "float32"))
    y = model.op("BATCH_MATMUL", [y, y], model.tensor([1, 128, 128, 128], "float32"), adj_y=True)
    path = tmp_path / "model.tflite"
    path.write_bytes(model.finish(y))

    def run(code):
        command = [sys.executable, "-Wignore", "-c", PRELUDE + code, path]
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


def test_any_limit_on_memory_gives_a_result_or_an_error(run):
    code = """
for room in [*range(0, 4 << 20, 1 << 18), *range(4 << 20, 100 << 20, 4 << 20), 1 << 30]:
    if os.fork() == 0:
        signal.alarm(60)
        leave(room)
        try:
            session = load()
            check(session.run(x))
            check(copy.copy(session.stream()).run(x))
            check(session.submit(x, timeout=60).result())
            check(session.run_batch([x, x])[1])
            os._exit(0)
        except bitlane.Error as error:
            os._exit(10 if type(error) is bitlane.Error else 11)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert set(run(code)) == {"0", "10"}


def test_without_threads_work_stays_on_the_callers_or_is_refused(run):
    code = """
import ctypes
session = load()
# No new thread can get a stack this large.
libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
libc.pthread_attr_init(attributes)
libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 40))

def refuse_threads():
    assert libc.pthread_setattr_default_np(attributes) == 0
    leave(1 << 30)

def attempt(target, **options):
    try:
        check(target.submit(x, **options).result())
        print("answered")
    except bitlane.Error as error:
        print(str(error).replace(" ", "_"), flush=True)

if os.fork() == 0:
    refuse_threads()
    check(session.run(x))
    check(session.run_batch([x, x])[1])
    attempt(session)
    os._exit(0)
assert os.wait()[1] == 0
check(load().submit(x).result())  # Starts the thread that completes futures.
refuse_threads()
attempt(session)
attempt(session, timeout=60)
"""
    assert run(code) == [
        "cannot_start_a_thread_to_complete_futures",
        "answered",
        "cannot_start_a_thread_to_keep_time",
    ]
