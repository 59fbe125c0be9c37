"""Valid float32 layers that lie past what oneDNN and XNNPACK can take."""

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model


def weights(model, *shape):
    return model.constant(np.random.default_rng(0).uniform(-1, 1, shape), "float32")


def pool(name, shape, output, size, padding):
    def build(model):
        window = {"filter_height": size, "filter_width": size, "stride_h": 1, "stride_w": 1, "padding": padding}
        return model.op(name, [model.input(shape, "float32")], model.tensor(output, "float32"), **window)

    return build


def convolution(shape, taps, stride=1, dilation=1):
    def build(model):
        operands = [model.input(shape, "float32"), weights(model, 16, taps, taps, shape[3]), weights(model, 16)]
        output = model.tensor([1, -(-shape[1] // stride), -(-shape[2] // stride), 16], "float32")
        window = {"stride_h": stride, "stride_w": stride, "dilation_h_factor": dilation, "dilation_w_factor": dilation}
        return model.op("CONV_2D", operands, output, padding="SAME", **window)

    return build


def sum_of_wide_rows(model):
    x = model.input([8, 3_000_000], "float32")
    return model.op("SUM", [x, model.constant([0])], model.tensor([3_000_000], "float32"))


def output_shorter_than_stride(model):
    shape = [1, 40, 1, 64]
    operands = [model.constant(shape), weights(model, 64, 8, 8, 64), model.input([1, 10, 1, 64], "float32")]
    return model.op("TRANSPOSE_CONV", operands, model.tensor(shape, "float32"), padding="SAME", stride_h=4, stride_w=4)


def steep_softmax(model):
    return model.op("SOFTMAX", [model.input([50, 50], "float32")], model.tensor([50, 50], "float32"), beta=3e38)


LAYERS = {
    "taps past 32 bits": pool("MAX_POOL_2D", [1, 9, 9, 64], [1, 9, 9, 64], 65537, "SAME"),
    "window mostly of padding": pool("AVERAGE_POOL_2D", [1, 9, 9, 64], [1, 9, 9, 64], 40001, "SAME"),
    "average of many channels": pool("AVERAGE_POOL_2D", [1, 3, 3, 2_500_000], [1, 1, 1, 2_500_000], 3, "VALID"),
    "sum of many channels": sum_of_wide_rows,
    "output shorter than stride": output_shorter_than_stride,
    "huge dilation": convolution([1, 20, 20, 16], 3, dilation=2**29),
    "huge stride": convolution([1, 20, 20, 16], 3, stride=2**30),
    "huge filter": convolution([1, 12, 12, 4], 101),
    "steep softmax": steep_softmax,
}


@pytest.mark.parametrize("backend", ["onednn", "xnnpack"])
@pytest.mark.parametrize("layer", LAYERS)
def test_agrees_with_the_reference(layer, backend):
    model = Model()
    file = model.finish(LAYERS[layer](model))
    reference = bitlane.Session(file, backends=[])
    x = np.random.default_rng(1).random(reference.inputs[0].shape, np.float32) * 4
    *_, found = bitlane.Session(file, backends=[backend]).trace([x]).values()  # A trace is not rewritten.
    np.testing.assert_allclose(found, reference.run([x])[0], rtol=1e-4, atol=1e-3)
