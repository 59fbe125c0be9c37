"""Signatures, dynamic dimensions, and sizes that arrive at run time."""

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model


def flattening_model():
    """Keeps the batch axis and joins the others, as converters write it for a dynamic batch."""
    model = Model()
    x = model.input([1, 2, 3], "float32", name="x", shape_signature=[-1, 2, 3])
    shape = model.op("SHAPE", [x], model.tensor([3], "int32"), out_type="INT32")
    bounds = [model.constant([bound]) for bound in (0, 1, 1)]
    batch = model.op("STRIDED_SLICE", [shape, *bounds], model.tensor([], "int32"), shrink_axis_mask=1)
    target = model.op("PACK", [batch, model.constant(-1)], model.tensor([2], "int32"), values_count=2)
    return model.finish(model.op("RESHAPE", [x, target], model.tensor([1, 6], "float32", shape_signature=[-1, 6])))


@pytest.mark.parametrize(("shapes", "expected"), [(None, (1, 6)), ({"x": [4, 2, 5]}, (4, 10))])
def test_shape_arithmetic_follows_the_given_shapes(shapes, expected):
    session = bitlane.Session(flattening_model(), shapes=shapes)
    assert tuple(session.outputs[0].shape) == expected
    x = np.arange(np.prod(expected), dtype=np.float32)
    np.testing.assert_array_equal(session.run([x.reshape(session.inputs[0].shape)])[0], x.reshape(expected))


@pytest.mark.parametrize(("shapes", "message"), [({"y": [1]}, 'the inputs are "x"'), ({"x": [-1, 2, 3]}, "negative")])
def test_refuses_wrong_shapes(shapes, message):
    with pytest.raises(bitlane.InputError, match=message):
        bitlane.Session(flattening_model(), shapes=shapes)


def test_runs_a_signature_under_its_own_names():
    model = Model()
    model.root["signature_defs"] = []
    for graph, operator in [(model, "NEG"), (model.subgraph(), "ABS")]:
        graph.output(graph.op(operator, [graph.input([1], "int32")], graph.tensor([1], "int32")))
        names = {"inputs": [{"name": "value", "tensor_index": 0}], "outputs": [{"name": "result", "tensor_index": 1}]}
        model.root["signature_defs"].append({"signature_key": operator.lower(), "subgraph_index": graph.index, **names})
    file = model.finish()

    assert bitlane.Session(file).run({"t0": np.int32([3])})[0].tolist() == [-3]
    session = bitlane.Session(file, signature="abs", shapes={"value": [2]})
    assert session.outputs[0].name == "result"
    assert session.run({"value": np.int32([3, -4])})[0].tolist() == [3, 4]
    with pytest.raises(bitlane.InputError, match='the model has "neg", "abs"'):
        bitlane.Session(file, signature="other")


def test_a_shape_that_arrives_at_run_time_is_checked():
    model = Model()
    inputs = [model.input([6], "int32"), model.input([2], "int32", name="shape")]
    session = bitlane.Session(model.finish(model.op("RESHAPE", inputs, model.tensor([2, 3], "int32"))))
    x = np.arange(6, dtype=np.int32)
    for shape in [2, 3], [-1, 3]:
        assert session.run([x, np.int32(shape)])[0].tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(bitlane.Unpredictable, match=r'"shape" .* expected \[2, 3\]'):
        session.run([x, np.int32([3, 2])])


def test_slices_from_bounds_that_arrive_at_run_time():
    model = Model()
    inputs = [
        model.input([4, 5], "int32"),
        model.input([2], "int32"),
        model.input([2], "int32"),
        model.constant([1, -2]),
    ]
    session = bitlane.Session(
        model.finish(model.op("STRIDED_SLICE", inputs, model.tensor([2], "int32"), shrink_axis_mask=1))
    )
    x = np.arange(20, dtype=np.int32).reshape(4, 5)
    assert session.run([x, np.int32([-1, 4]), np.int32([0, 1])])[0].tolist() == x[-1, 4:1:-2].tolist()
    with pytest.raises(bitlane.Unpredictable):
        session.run([x, np.int32([0, 4]), np.int32([1, 3])])


def test_slices_with_an_ellipsis_and_a_new_axis():
    model = Model()
    inputs = [model.input([2, 3, 4], "int32"), *map(model.constant, ([0, 0, 1], [0, 0, 3], [1, 1, 1]))]
    y = model.op("STRIDED_SLICE", inputs, model.tensor([2, 3, 1, 2], "int32"), ellipsis_mask=1, new_axis_mask=2)
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    np.testing.assert_array_equal(bitlane.Session(model.finish(y)).run([x])[0], x[..., None, 1:3])


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D"])
def test_refuses_an_image_that_is_smaller_than_a_valid_window(operator):
    model = Model()
    inputs = [model.input([1, 4, 4, 1], "float32", name="x")]
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    if operator == "MAX_POOL_2D":
        options |= {"filter_height": 3, "filter_width": 2}
    else:
        inputs.append(model.constant(np.ones([1, 3, 2, 1], np.float32)))
    file = model.finish(model.op(operator, inputs, model.tensor([1, 2, 3, 1], "float32"), **options))
    assert tuple(bitlane.Session(file, shapes={"x": [1, 3, 2, 1]}).outputs[0].shape) == (1, 1, 1, 1)
    for shape in [1, 2, 4, 1], [1, 4, 1, 1]:
        with pytest.raises(bitlane.ModelError, match=f'{operator}.*"x" .* smaller than the window; .* 3 by 2 pixels'):
            bitlane.Session(file, shapes={"x": shape})


def test_a_long_list_of_axes_to_reverse_is_one_step():
    model = Model()
    inputs = [model.input([2, 3], "int32"), model.constant([0, 0, 1] * 1001)]
    session = bitlane.Session(model.finish(model.op("REVERSE_V2", inputs, model.tensor([2, 3], "int32"))))
    assert len(session.plan()) == 1
    assert session.run([np.int32([[1, 2, 3], [4, 5, 6]])])[0].tolist() == [[3, 2, 1], [6, 5, 4]]


def test_refuses_a_real_scalar_that_is_declared_complex():
    model = Model()
    pretender = model.op("SQUEEZE", [model.input([1], "float32")], model.tensor([], "complex64"))
    with pytest.raises(bitlane.ModelError, match="is float32; expected complex64"):
        bitlane.Session(model.finish(model.op("REAL", [pretender], model.tensor([], "float32"))))


def test_spreads_one_pixel_over_a_large_filter():
    model, size = Model(), 700
    inputs = [model.constant([1, size, size, 1]), *(model.input([1, n, n, 1], "float32") for n in (size, 1))]
    y = model.op(
        "TRANSPOSE_CONV", inputs, model.tensor([1, size, size, 1], "float32"), padding="VALID", stride_h=1, stride_w=1
    )
    weights = np.arange(size * size, dtype=np.float32).reshape(1, size, size, 1)
    np.testing.assert_array_equal(
        bitlane.Session(model.finish(y)).run([weights, np.float32([[[[2]]]])])[0], 2 * weights
    )
