"""Each script runs on LiteRT's reference kernels and on the stand-in, and must give the same."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as real

from bitlane import litert
from support.loop_models import open_tensor
from support.shaped_models import tflite_sparse
from support.tflite_model import Model

BOTH = (litert.Interpreter, real.Interpreter)


def side_by_side(script, path, **options):
    results = []
    for make in BOTH:
        interpreter = make(str(path), experimental_op_resolver_type=real.OpResolverType.BUILTIN_REF, **options)
        interpreter.allocate_tensors()
        results.append(list(script(interpreter)))
    np.testing.assert_equal(*results)


def invoke(interpreter, x):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_evaluation(network_path, images):
    def script(interpreter):
        yield interpreter.get_input_details(), interpreter.get_output_details()
        yield from (invoke(interpreter, image) for image in images)
        interpreter.tensor(0)()[0, :3] = 9
        interpreter.invoke()
        yield interpreter.get_tensor(0), interpreter.get_tensor(10)

    side_by_side(script, network_path)


def test_every_tensor(network_path, images):
    def script(interpreter):
        invoke(interpreter, images[0])
        for index in (0, 1, 2, 3, 6, 7, 10):
            yield interpreter.get_tensor_details()[index], interpreter.get_tensor(index)

    side_by_side(script, network_path, experimental_preserve_all_tensors=True)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
def test_types_that_the_engine_holds_in_another_form(dtype, tmp_path):
    model = Model()
    real = model.op("CAST", [model.input([2, 3], dtype)], model.tensor([2, 3], "float32"))
    within = model.op("CAST", [real], model.tensor([2, 3], dtype))
    y = model.op("RESHAPE", [within, model.constant([6])], model.tensor([6], dtype))
    (tmp_path / "model.tflite").write_bytes(model.finish(y))

    def script(interpreter):
        yield invoke(interpreter, np.linspace(-1, 2, 6).reshape(2, 3).astype(dtype))
        for details in interpreter.get_tensor_details():
            value = interpreter.get_tensor(details["index"])
            yield details, value, value.dtype

    side_by_side(script, tmp_path / "model.tflite", experimental_preserve_all_tensors=True)


def test_sparsity_parameters(tmp_path):
    model, dense = tflite_sparse([1, 0, 1])
    (tmp_path / "model.tflite").write_bytes(model.finish(dense))
    side_by_side(lambda interpreter: interpreter.get_tensor_details()[:1], tmp_path / "model.tflite")


def test_resizing(network_path, images):
    def script(interpreter):
        interpreter.resize_tensor_input(0, [4, 6, 6, 3], strict=True)
        yield interpreter.get_input_details()
        interpreter.allocate_tensors()
        yield interpreter.get_output_details()[0]["shape"], invoke(interpreter, images[:, 0])

    side_by_side(script, network_path)


def test_signatures(network_path, images):
    def script(interpreter):
        runner = interpreter.get_signature_runner()
        yield interpreter.get_signature_list(), runner.get_input_details(), runner.get_output_details()
        yield runner(pixels=images[0]), runner(pixels=images[:, 0])

    side_by_side(script, network_path)


def test_state(lstm_path, clips):
    def script(interpreter):
        yield from (invoke(interpreter, clip) for clip in clips)
        interpreter.reset_all_variables()
        yield invoke(interpreter, clips[1])

    side_by_side(script, lstm_path)


@pytest.mark.parametrize("make", BOTH, ids=["ours", "real"])
@pytest.mark.parametrize(
    ("error", "mistake"),
    [
        (ValueError, lambda i: i.set_tensor(0, np.zeros((1, 6, 6, 3), np.float32))),
        (ValueError, lambda i: i.set_tensor(0, np.zeros((6, 6, 3), np.int8))),
        (ValueError, lambda i: i.get_tensor(999)),
        (ValueError, lambda i: i.get_signature_runner("other")),
        (ValueError, lambda i: i.get_signature_runner()(other=np.zeros(1))),
        (ValueError, lambda i: type(i)(model_content=b"\0" * 64)),
        (ValueError, lambda i: type(i)(model_path="absent")),
        (RuntimeError, lambda i: i.resize_tensor_input(0, [1, 7, 6, 3], strict=True)),
        (RuntimeError, lambda i: (i.resize_tensor_input(0, [2, 6, 6, 3]), i.invoke())),
    ],
)
def test_mistakes_raise_the_same_class(make, network, error, mistake):
    interpreter = make(model_content=network.finish())
    interpreter.allocate_tensors()
    with pytest.raises(error):
        mistake(interpreter)


def test_operators_and_subgraphs(network_path):
    def script(interpreter):
        yield interpreter.num_subgraphs(), interpreter._get_ops_details(), interpreter._get_full_signature_list()
        yield interpreter._get_tensor_details(3, subgraph_index=0), interpreter.get_tensor(2, subgraph_index=0)

    side_by_side(script, network_path)


def test_state_is_read_and_set(lstm_path, clips):
    def script(interpreter):
        hidden, cell = interpreter._get_ops_details()[0]["inputs"][18:20]
        invoke(interpreter, clips[0])
        saved = interpreter.get_tensor(hidden), interpreter.get_tensor(cell)
        yield saved, invoke(interpreter, clips[1])
        interpreter.set_tensor(hidden, saved[0])
        interpreter.tensor(cell)()[...] = saved[1]
        yield interpreter.get_tensor(cell), invoke(interpreter, clips[1]), interpreter.tensor(cell)().copy()
        interpreter.reset_all_variables()
        yield interpreter.tensor(cell)().copy(), invoke(interpreter, clips[2])

    side_by_side(script, lstm_path)


@pytest.mark.parametrize("preserve", [False, True])
def test_sizes_that_follow_the_data(tmp_path, preserve):
    model = Model()
    places = model.op("WHERE", [model.input([4], "bool")], open_tensor(model, 2, "int64"))
    shape = model.op("SHAPE", [places], model.tensor([2], "int32"), out_type="INT32")
    filled = model.op("FILL", [shape, model.constant(7)], open_tensor(model, 2))
    (path := tmp_path / "where.tflite").write_bytes(model.finish(filled))

    def script(interpreter):
        for mask in ([1, 0, 1, 1], [0, 1, 0, 1]):
            yield invoke(interpreter, np.array(mask, bool)), interpreter.get_output_details()
            if preserve:
                yield interpreter.get_tensor(places.index), interpreter.get_tensor(shape.index)

    side_by_side(script, path, experimental_preserve_all_tensors=preserve)


def test_compressed_zero_points(tmp_path):
    model = Model()
    weights = model.constant(np.ones([3, 4], np.int8), scale=[0.1, 0.2, 0.3])
    x, y = model.input([1, 4], "int8", scale=0.5), model.tensor([1, 3], "int8", scale=0.5)
    (path := tmp_path / "dense.tflite").write_bytes(model.finish(model.op("FULLY_CONNECTED", [x, weights, None], y)))
    for compress in (False, True):
        side_by_side(
            lambda i: [i.get_tensor_details()[0]], path, experimental_compress_quantization_zero_points=compress
        )


def test_arithmetic_is_the_sessions(network):
    with pytest.raises(ValueError, match="arithmetic"):
        litert.Interpreter(model_content=network.finish(), arithmetic="other")


def test_a_delegate_has_no_effect(network, images):
    plain = litert.Interpreter(model_content=network.finish())
    delegated = litert.Interpreter(
        model_content=network.finish(), experimental_delegates=[litert.load_delegate("x.so")]
    )
    np.testing.assert_equal(invoke(plain, images[0]), invoke(delegated, images[0]))


@pytest.mark.parametrize("index", [1, 999, 2**31, 2**32 - 1])
@pytest.mark.parametrize("field", ["subgraph_index", "inputs", "outputs"])
def test_a_damaged_signature_is_a_value_error(network, images, field, index):
    (signature,) = network.root["signature_defs"]
    if field == "subgraph_index":
        signature[field] = index
    else:
        signature[field][0]["tensor_index"] = index
    interpreter = litert.Interpreter(model_content=network.finish())
    with pytest.raises(ValueError, match=str(index)):
        interpreter.get_signature_runner()
    assert invoke(interpreter, images[0]).shape == (1, 200)
    with pytest.raises(RuntimeError, match=str(index)):
        litert.CompiledModel.from_buffer(network.finish())
