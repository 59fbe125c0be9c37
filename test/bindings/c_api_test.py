"""TensorFlow Lite's C API, called through ctypes as its users call it."""

import ctypes as c
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as real

import bitlane
from bitlane.litert import Interpreter, c_library
from support.signature_models import counter, sliding_sums
from support.tflite_model import Model

HEADER = (Path(__file__).parents[2] / "bindings/c/include/bitlane/tflite_c.h").read_text()
FUNCTIONS = re.findall(r"^(?!typedef)(\w[\w *]*?) ?((?:TfLite|Bitlane)\w+)\((.*?)\);", HEADER, re.MULTILINE | re.DOTALL)
OK, ERROR, CANCELLED = 0, 1, 8
DTYPES = {1: np.float32, 2: np.int32, 9: np.int8}
Reporter = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_void_p)


class Quantization(c.Structure):
    _fields_ = [("scale", c.c_float), ("zero_point", c.c_int32)]


def c_type(declaration):
    kinds = {"const char*": c.c_char_p, "Reporter": Reporter, "*": c.c_void_p, "size_t": c.c_size_t}
    kinds |= {"bool": c.c_bool, "QuantizationParams": Quantization, "void": None}
    return next((kind for word, kind in kinds.items() if word in declaration), c.c_int)


class Api:
    """The header's functions, without the prefix TfLite."""

    def __init__(self):
        library = c.CDLL(c_library())
        for result, name, parameters in FUNCTIONS:
            function = getattr(library, name)
            function.restype = c_type(result)
            function.argtypes = [] if parameters == "void" else [c_type(each) for each in parameters.split(",")]
            setattr(self, name.removeprefix("TfLite"), function)

    def open(self, contents, options=None):
        model = self.ModelCreate(contents, len(contents))
        interpreter = self.InterpreterCreate(model, options)
        self.ModelDelete(model)
        return interpreter

    def write(self, tensor, array):
        assert self.TensorCopyFromBuffer(tensor, array.ctypes.data, array.nbytes) == OK

    def read(self, tensor):
        shape = [self.TensorDim(tensor, axis) for axis in range(self.TensorNumDims(tensor))]
        array = np.empty(shape, DTYPES[self.TensorType(tensor)])
        assert self.TensorCopyToBuffer(tensor, array.ctypes.data, self.TensorByteSize(tensor)) == OK
        return array

    def run(self, interpreter, array):
        assert self.InterpreterAllocateTensors(interpreter) == OK
        self.write(self.InterpreterGetInputTensor(interpreter, 0), array)
        assert self.InterpreterInvoke(interpreter) == OK
        return self.read(self.InterpreterGetOutputTensor(interpreter, 0))


@pytest.fixture(scope="module")
def api():
    return Api()


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def test_it_exports_the_headers_functions_and_nothing_else():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", c_library()], text=True)
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()} - {"VERS_1.0"}
    assert exported == {name for _, name, _ in FUNCTIONS}


def test_another_library_cannot_stand_in_for_its_own_functions():
    relocations = subprocess.check_output(["readelf", "--relocs", "--wide", c_library()], text=True)
    assert "JUMP_SLOT" in relocations
    assert not [name for _, name, _ in FUNCTIONS if f" {name}" in relocations]


def test_tensors_describe_themselves_and_keep_their_addresses(api, network_path, images):
    model = api.ModelCreateFromFile(bytes(network_path))
    interpreter = api.InterpreterCreate(model, None)
    x, y = api.InterpreterGetInputTensor(interpreter, 0), api.InterpreterGetOutputTensor(interpreter, 0)
    assert (api.InterpreterGetInputTensorCount(interpreter), api.InterpreterGetOutputTensorCount(interpreter)) == (1, 1)
    assert (api.TensorName(x), api.TypeGetName(api.TensorType(x)), api.TensorByteSize(x)) == (b"image:0", b"INT8", 108)
    quantization = api.TensorQuantizationParams(x)
    assert (quantization.scale, quantization.zero_point) == (np.float32(0.05), 2)
    assert api.InterpreterGetTensor(interpreter, api.InterpreterGetOutputTensorIndex(interpreter, 0)) == y
    assert (api.TensorData(x), api.InterpreterInvoke(interpreter)) == (None, ERROR)

    assert api.InterpreterAllocateTensors(interpreter) == OK
    pixels = np.ctypeslib.as_array(c.cast(api.TensorData(x), c.POINTER(c.c_int8)), (1, 6, 6, 3))
    scores = np.ctypeslib.as_array(c.cast(api.TensorData(y), c.POINTER(c.c_int8)), (1, 200))
    session = bitlane.Session(network_path, arithmetic="litert-2.4")
    for image in images:
        pixels[...] = image
        assert (api.InterpreterAllocateTensors(interpreter), api.InterpreterInvoke(interpreter)) == (OK, OK)
        same(scores, session.run([image])[0])
    api.InterpreterDelete(interpreter)
    api.ModelDelete(model)


@pytest.mark.parametrize("way", ["environment", "call"])
def test_another_arithmetic_can_be_chosen(api, network, images, monkeypatch, way):
    contents, options = network.finish(), api.InterpreterOptionsCreate()
    expected = {name: bitlane.Session(contents, arithmetic=name).run_batch(images) for name in ("litert-2.4", "tflite")}
    assert not np.array_equal(*expected.values())

    def choose(name):
        if way == "call":
            api.BitlaneInterpreterOptionsSetArithmetic(options, name.encode())
        else:
            monkeypatch.setenv("BITLANE_ARITHMETIC", name)

    choose("tflite")
    interpreter = api.open(contents, options)
    same([[api.run(interpreter, image)] for image in images], expected["tflite"])
    choose("nonsense")
    assert api.open(contents, options) is None


def test_inputs_are_resized_and_a_wrong_size_is_reported(api):
    messages = []

    @Reporter
    def report(user_data, text, arguments):
        buffer = c.create_string_buffer(999)
        c.CDLL(None).vsnprintf(buffer, len(buffer), text, c.c_void_p(arguments))
        messages.append((user_data, buffer.value.decode()))

    model, options = sliding_sums(), api.InterpreterOptionsCreate()
    model.fields["tensors"][0]["name"] = "100%s%n"
    api.InterpreterOptionsSetErrorReporter(options, report, 7)
    api.InterpreterOptionsAddDelegate(options, 1)
    interpreter = api.open(model.finish(), api.InterpreterOptionsCopy(options))
    assert api.InterpreterAllocateTensors(interpreter) == ERROR
    assert messages[0][0] == 7 and '"100%s%n" of shape [1, 1, 1, 1]' in messages[0][1]
    for length in (4, 9):
        assert api.InterpreterResizeInputTensor(interpreter, 0, (c.c_int * 4)(1, 1, length, 1), 4) == OK
        assert api.InterpreterInvoke(interpreter) == ERROR
        same(api.run(interpreter, np.ones(length, np.float32)), np.full([1, 1, length - 2, 1], 3, np.float32))
    assert api.InterpreterResizeInputTensor(interpreter, 0, (c.c_int * 1)(-1), 1) == ERROR
    assert api.InterpreterResizeInputTensor(interpreter, 1, (c.c_int * 1)(1), 1) == ERROR
    assert api.InterpreterGetOutputTensor(interpreter, -1) is None
    assert api.TensorCopyFromBuffer(api.InterpreterGetInputTensor(interpreter, 0), bytes(8), 8) == ERROR
    assert b"8 bytes; expected 36" in api.BitlaneLastError()


def test_bad_models_give_null_and_a_message(api, tmp_path):
    assert api.ModelCreateFromFile(bytes(tmp_path / "missing")) is None
    assert b"missing" in api.BitlaneLastError()
    assert api.ModelCreate(b"not a model", 11) is None
    assert api.InterpreterCreate(None, None) is None
    model = Model()
    assert api.open(model.finish(model.op("Unknown", [], model.tensor([1], "int32")))) is None
    assert b"Unknown" in api.BitlaneLastError()


def test_signature_runners_share_the_interpreters_variables(api):
    interpreter = api.open(counter().finish())
    keys = [
        api.InterpreterGetSignatureKey(interpreter, i) for i in range(api.InterpreterGetSignatureCount(interpreter))
    ]
    assert keys == [b"add", b"read", b"odd"]
    assert api.InterpreterGetSignatureRunner(interpreter, b"other") is None
    add, read, odd = (api.InterpreterGetSignatureRunner(interpreter, key) for key in keys)
    assert api.SignatureRunnerAllocateTensors(odd) == ERROR
    assert (api.SignatureRunnerGetInputCount(read), api.SignatureRunnerGetOutputCount(read)) == (1, 1)
    assert (api.SignatureRunnerGetInputName(read, 0), api.SignatureRunnerGetOutputName(read, 0)) == (b"x", b"y")
    assert api.SignatureRunnerGetInputTensor(add, b"x") == api.InterpreterGetInputTensor(interpreter, 0)
    assert api.SignatureRunnerGetInputTensor(add, b"y") is None
    for runner in (add, add, read):
        assert api.SignatureRunnerAllocateTensors(runner) == OK
        api.write(api.SignatureRunnerGetInputTensor(runner, b"x"), np.int32([2, 3]))
        assert api.SignatureRunnerInvoke(runner) == OK
    same(api.read(api.SignatureRunnerGetOutputTensor(read, b"y")), np.int32([8, 18]))
    for runner in (add, read, odd):
        api.SignatureRunnerDelete(runner)
    api.InterpreterDelete(interpreter)


def test_interpreters_of_one_model_run_at_once_with_their_own_state(api, lstm_path, clips):
    stream = bitlane.Session(lstm_path, arithmetic="litert-2.4").stream()
    expected = [stream.run([clip])[0] for clip in clips]
    model = api.ModelCreateFromFile(bytes(lstm_path))

    def work(threads):
        options = api.InterpreterOptionsCreate()
        api.InterpreterOptionsSetNumThreads(options, threads)
        interpreter = api.InterpreterCreate(model, options)
        api.InterpreterOptionsDelete(options)
        for _ in range(20):
            same([api.run(interpreter, clip) for clip in clips], expected)
            assert api.InterpreterResetVariableTensors(interpreter) == OK
        api.InterpreterDelete(interpreter)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, [-1, 1, 2, 99]))


@pytest.mark.parametrize(("lengths", "resets"), [([], False), ([5], False), ([4], True), ([4, 5], True)], ids=str)
def test_allocating_resets_the_state_as_in_litert_and_its_stand_in(api, lstm_path, clips, lengths, resets):
    """The C API and the Python stand-in each keep tensors of their own, so this holds both to LiteRT's rules."""
    shapes = [(1, length, 3) for length in lengths]
    first, second = clips[0], np.resize(clips[1], shapes[-1] if shapes else clips[1].shape)

    def in_python(make):
        interpreter = make(str(lstm_path), experimental_op_resolver_type=real.OpResolverType.BUILTIN_REF)
        for resizes, clip in [([], first), (shapes, second)]:
            for shape in resizes:
                interpreter.resize_tensor_input(0, shape)
            interpreter.allocate_tensors()
            interpreter.set_tensor(0, clip)
            interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    expected = in_python(real.Interpreter)
    fresh = bitlane.Session(lstm_path, arithmetic="litert", shapes={"x": second.shape}).run([second])[0]
    assert np.array_equal(expected, fresh) == resets
    same(in_python(Interpreter), expected)
    interpreter = api.open(lstm_path.read_bytes())
    api.run(interpreter, first)
    for shape in shapes:
        assert api.InterpreterResizeInputTensor(interpreter, 0, (c.c_int * 3)(*shape), 3) == OK
    same(api.run(interpreter, second), expected)


def test_a_run_is_cancelled_from_another_thread(api, countdown):
    assert api.InterpreterCancel(api.open(countdown.read_bytes())) == ERROR
    options = api.InterpreterOptionsCreate()
    api.InterpreterOptionsEnableCancellation(options, True)
    interpreter = api.open(countdown.read_bytes(), options)
    api.run(interpreter, np.int32([3]))
    api.write(api.InterpreterGetInputTensor(interpreter, 0), np.int32([-1]))
    statuses = []
    running = threading.Thread(target=lambda: statuses.append(api.InterpreterInvoke(interpreter)))
    running.start()
    while running.is_alive():
        assert api.InterpreterCancel(interpreter) == OK
    assert statuses == [CANCELLED]
    same(api.run(interpreter, np.int32([4])), np.int32([7]))


def test_it_can_be_unloaded_and_loaded_again_without_the_python_module(network_path):
    code = """if True:
        import ctypes as c, _ctypes, os, sys
        for _ in range(3):
            library = c.CDLL(sys.argv[1])
            for name in ["ModelCreateFromFile", "InterpreterOptionsCreate", "InterpreterCreate"]:
                getattr(library, "TfLite" + name).restype = c.c_void_p
            model = c.c_void_p(library.TfLiteModelCreateFromFile(os.fsencode(sys.argv[2])))
            options = c.c_void_p(library.TfLiteInterpreterOptionsCreate())
            library.TfLiteInterpreterOptionsSetNumThreads(options, 2)
            interpreter = c.c_void_p(library.TfLiteInterpreterCreate(model, options))
            library.TfLiteInterpreterResizeInputTensor(interpreter, 0, (c.c_int * 4)(2000, 6, 6, 3), 4)
            print(library.TfLiteInterpreterAllocateTensors(interpreter), library.TfLiteInterpreterInvoke(interpreter))
            library.TfLiteInterpreterDelete(interpreter)
            library.TfLiteModelDelete(model)
            _ctypes.dlclose(library._handle)
        if os.fork() == 0:
            os._exit(0)
        print(os.wait()[1])
    """
    assert subprocess.check_output([sys.executable, "-c", code, c_library(), network_path]).split() == [b"0"] * 7
