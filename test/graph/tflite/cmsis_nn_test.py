"""Where CMSIS-NN's kernels differ from TFLite Micro's own. LSTM and SVDF are in recurrent_test.py."""

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model

ONE_BY_ONE = {"stride_h": 1, "stride_w": 1}


def results(model, x):
    return [bitlane.Session(model, arithmetic=name).run([x])[0].item() for name in ("tflite-micro", "cmsis-nn")]


def test_transposed_convolution_ignores_its_activation():
    model = Model()
    x, y = model.input([1] * 4, "int8", scale=1), model.tensor([1] * 4, "int8", scale=1)
    inputs = [model.constant([1] * 4), model.constant([[[[1]]]], "int8", scale=1), x]
    model.op("TRANSPOSE_CONV", inputs, y, fused_activation_function="RELU", **ONE_BY_ONE)
    assert results(model.finish(y), np.int8([[[[-5]]]])) == [0, -5]


# A sum of 1 times 1/4 is rounded twice to 1 if it has 32 bits, and once to 0 if it has 64.
@pytest.mark.parametrize(
    ("operator", "options", "expected"),
    [
        ("CONV_2D", {"quantized_bias_type": "INT64", **ONE_BY_ONE}, [0, 1]),
        ("FULLY_CONNECTED", {"quantized_bias_type": "INT32"}, [1, 0]),
    ],
)
def test_width_of_sums_without_a_bias(operator, options, expected):
    shape = [1] * (4 if operator == "CONV_2D" else 2)
    model = Model()
    inputs = [model.input(shape, "int16", scale=1), model.constant(np.ones(shape, "int8"), scale=1)]
    y = model.op(operator, inputs, model.tensor(shape, "int16", scale=4), **options)
    assert results(model.finish(y), np.ones(shape, "int16")) == expected
