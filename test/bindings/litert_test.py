"""Each script runs on LiteRT's reference kernels and on the stand-in, and must give the same."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as real

from bitlane import litert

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
