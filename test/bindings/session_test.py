import ctypes
import gc
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
ONES = np.ones((2, 3), np.float32)


@pytest.fixture
def subtract():
    model = Model()
    a, b = (model.input([2, 3], "float32", name=name) for name in "ab")
    return bitlane.Session(model.finish(model.op("SUB", [a, b], model.tensor([2, 3], "float32"))))


def test_describes_its_tensors(network_path, subtract):
    (image,) = bitlane.Session(network_path).inputs
    assert image == bitlane.TensorInfo("image:0", 0, (1, 6, 6, 3), np.dtype(np.int8), float(np.float32(0.05)), 2)
    assert (subtract.outputs[0].scale, subtract.outputs[0].zero_point) == (None, None)


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: bytearray(path.read_bytes())])
def test_takes_a_path_or_contents(network_path, images, form):
    expected = bitlane.Session(network_path.read_bytes()).run([images[0]])
    np.testing.assert_array_equal(bitlane.Session(form(network_path)).run([images[0]]), expected)


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        A[::-1].copy()[::-1],
        A.astype(">f4"),
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
    ids=["fortran", "strided", "reversed", "big-endian", "misaligned"],
)
def test_any_layout_works(subtract, a):
    for inputs in ([a, ONES], (a, ONES), {"b": ONES, "a": a}):
        np.testing.assert_array_equal(subtract.run(inputs)[0], A - 1, strict=True)


@pytest.mark.parametrize(
    "inputs",
    [
        [A],
        [A, A, A],
        [A, A, None],
        [A, A.T],
        [A, A.astype(np.int32)],
        [A, A.astype(np.float64)],
        [A, None],
        [A, [[1], [2, 3]]],
        {"a": A},
        {"a": A, "b": A, "c": A},
        A,
    ],
)
def test_wrong_inputs_show_what_was_expected(subtract, inputs):
    with pytest.raises(bitlane.InputError, match=r"expected.*float32\[2, 3\]"):
        subtract.run(inputs)


def test_outputs_are_new_arrays_that_outlive_the_session(subtract):
    (first,) = subtract.run([A, ONES])
    (second,) = subtract.run([A, A])
    second += 5
    subtract.close()
    gc.collect()
    np.testing.assert_array_equal(first, A - 1)


def test_closing_leaves_streams_working(subtract):
    with subtract as session:
        stream = session.stream()
    with pytest.raises(bitlane.Error, match="closed"):
        session.run([A, A])
    np.testing.assert_array_equal(stream.run([A, ONES])[0], A - 1)


@pytest.mark.parametrize(
    "options", [{"threads": 0}, {"arithmetic": "x"}, {"rounding": "x"}, {"max_isa": "x"}, {"backends": ["x"]}]
)
def test_wrong_options_are_input_errors(network_path, options):
    with pytest.raises(bitlane.InputError, match="expected"):
        bitlane.Session(network_path, **options)


@pytest.mark.parametrize("name", bitlane.Session.__init__.__kwdefaults__)
@pytest.mark.parametrize("value", [[1], {"x": 1.5}], ids=str)
def test_an_option_of_the_wrong_type_is_named(network_path, name, value):
    with pytest.raises(TypeError, match=f"^{name} is {re.escape(repr(value))}; expected an? "):
        bitlane.Session(network_path, **{name: value})


def test_each_kind_of_failure_has_its_class(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        bitlane.Session(tmp_path / "absent")
    with pytest.raises(bitlane.ModelError):
        bitlane.Session(b"\xff" * 64)
    model = Model()
    contents = model.finish(model.op("Unheard", [model.input([1], "int8")], model.tensor([1], "int8")))
    with pytest.raises(bitlane.UnsupportedError, match="Unheard"):
        bitlane.Session(contents)


def test_names_need_not_be_utf8(network, images):
    session = bitlane.Session(network.finish().replace(b"image:0", b"im\xffge:0"))
    assert session.inputs[0].name == r"im\xffge:0"
    assert r"im\xffge:0" in session.trace({r"im\xffge:0": images[0]})
    with pytest.raises(bitlane.InputError, match=r"im\\xffge:0"):
        session.run([])


def test_plan_lists_every_operator(network_path):
    plan = bitlane.Session(network_path, backends=[]).plan()
    assert {op for step in plan for op in step.ops} == {"CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "FULLY_CONNECTED"}
    assert {step.backend for step in plan} == {"reference"}


def test_threads_share_a_session(network_path, images):
    session = bitlane.Session(network_path)
    expected = [session.run([image]) for image in images]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda x: session.run([x]), [*images] * 50)), expected * 50)


def test_stream_carries_state_and_session_does_not(lstm_path, clips):
    session = bitlane.Session(lstm_path)
    stream, fresh = session.stream(), session.run([clips[0]])
    np.testing.assert_array_equal(stream.run([clips[0]]), fresh)
    assert not np.array_equal(stream.run([clips[0]]), fresh)
    np.testing.assert_array_equal(session.run([clips[0]]), fresh)
    stream.reset()
    np.testing.assert_array_equal(stream.run([clips[0]]), fresh)


def test_trace_holds_every_tensor_in_order(network_path, images):
    session = bitlane.Session(network_path)
    trace = session.trace([images[0]])
    assert list(trace) == ["image:0", "net/conv;bias", "net/dw", "net/add", "logits"]
    np.testing.assert_array_equal(trace["image:0"], images[0])
    np.testing.assert_array_equal(trace["logits"], session.run([images[0]])[0])


def test_tracing_a_stream_advances_it_as_running_does(lstm_path, clips):
    session = bitlane.Session(lstm_path)
    traced, plain = session.stream(), session.stream()
    for clip in clips:
        np.testing.assert_array_equal(traced.trace([clip])["y"], plain.run([clip])[0])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantization_helpers_are_the_operators(dtype):
    model = Model()
    real = model.input([1004], "float32")
    quantized = model.op("QUANTIZE", [real], model.tensor([1004], dtype, scale=0.1, zero_point=7 * (dtype != "int16")))
    restored = model.op("DEQUANTIZE", [quantized], model.tensor([1004], "float32"))
    session = bitlane.Session(model.finish(quantized, restored))
    values = np.float32([*np.arange(-500, 500) * 0.05, 1e5, -1e5, 0.049999997, -0.0])
    integers, back = session.run([values])
    np.testing.assert_array_equal(session.outputs[0].quantize(values), integers, strict=True)
    np.testing.assert_array_equal(session.outputs[0].dequantize(integers), back, strict=True)
    with pytest.raises(bitlane.InputError, match="NaN"):
        session.outputs[0].quantize(np.nan)
    with pytest.raises(bitlane.InputError, match="not quantized"):
        session.inputs[0].quantize(values)

    libm = ctypes.CDLL("libm.so.6")
    assert libm.fesetround(0x400000 if platform.machine() == "aarch64" else 0x800) == 0  # Upward.
    try:
        found = session.outputs[0].quantize(values), session.outputs[0].dequantize(integers)
    finally:
        libm.fesetround(0)
    np.testing.assert_equal(found, (integers, back))


def test_exits_cleanly_while_a_daemon_thread_runs(network_path):
    script = """
import sys, threading, numpy, bitlane
session, started = bitlane.Session(sys.argv[1]), threading.Event()
def loop():
    while True:
        session.run([numpy.zeros((1, 6, 6, 3), "int8")])
        started.set()
threading.Thread(target=loop, daemon=True).start()
started.wait()
"""
    result = subprocess.run([sys.executable, "-c", script, network_path], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
