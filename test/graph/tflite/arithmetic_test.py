"""Where the arithmetics part, on values worked by hand. test/differential compares them with the live references."""

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model


def run(file, *inputs, **options):
    return bitlane.Session(file, **options).run(list(inputs))[0].ravel().tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, -1, 1, -2]),
        ({"arithmetic": "tflite-micro"}, [1, -1, 1, -2]),
        ({"arithmetic": "cmsis-nn", "rounding": "single"}, [0, 0, 1, -1]),
        ({"arithmetic": "litert"}, [0, -1, 1, -2]),
    ],
)
def test_a_quarter_of_a_sum(options, expected):
    model = Model()
    inputs = [model.input([4, 1], "int8", scale=1), model.constant([[1]], "int8", scale=1)]
    file = model.finish(model.op("FULLY_CONNECTED", inputs, model.tensor([4, 1], "int8", scale=4)))
    assert run(file, np.int8([[1], [-2], [2], [-6]]), **options) == expected


@pytest.mark.parametrize(("arithmetic", "expected"), [("tflite", [0, 4, 12]), ("tflite-micro", [0, 2, 6])])
def test_only_tensorflow_lite_rescales_relu6(arithmetic, expected):
    model = Model()
    file = model.finish(model.op("RELU6", [model.input([3], "int8", scale=1)], model.tensor([3], "int8", scale=0.5)))
    assert run(file, np.int8([-1, 2, 9]), arithmetic=arithmetic) == expected


@pytest.mark.parametrize(("arithmetic", "expected"), [("tflite", [0]), ("tflite-micro", [1])])
def test_adding_by_shifts_rounds_each_term(arithmetic, expected):
    model = Model()
    inputs = [model.input([1], "int16", scale=1), model.input([1], "int16", scale=0.5)]
    file = model.finish(model.op("ADD", inputs, model.tensor([1], "int16", scale=1)))
    assert run(file, np.int16([1]), np.int16([-1]), arithmetic=arithmetic) == expected


def test_a_quantized_divisor_of_zero_saturates():
    model = Model()
    inputs = [model.input([3], "int8", scale=1), model.input([3], "int8", scale=1)]
    file = model.finish(model.op("DIV", inputs, model.tensor([3], "int8", scale=1)))
    assert run(file, np.int8([5, -5, 100]), np.int8([0, 0, 2])) == [127, -128, 50]


def test_a_flat_softmax_row_of_any_length_has_a_result():
    model = Model()
    x, y = model.input([5000], "int8", scale=0.1), model.tensor([5000], "int8", scale=2**-8, zero_point=-128)
    assert run(model.finish(model.op("SOFTMAX", [x], y, beta=1)), np.zeros(5000, np.int8)) == [-128] * 5000


def test_names_the_known_arithmetics():
    with pytest.raises(bitlane.InputError, match="tflite, litert, tflite-micro"):
        bitlane.Session(Model().finish(), arithmetic="npu")
