"""Reading TFLite files: their forms, their storage, the slips that load and the faults that do not."""

import json
import re

import numpy as np
import pytest

import bitlane
from differential.tflite_cases import Case
from support.shaped_models import tflite_compressed, tflite_sparse
from support.tflite_model import Model

X = np.int8([[1, -2, 3]])


def dense_model():
    """y = x @ weights.T + bias, with every scale 1. Tensors 0 to 3 are x, the weights, the bias and y."""
    model = Model()
    x = model.input([1, 3], "int8", scale=1, name="x")
    weights = model.constant([[1, 2, 3], [-8, 7, 0]], "int4", scale=[1, 1], name="weights")
    bias = model.constant([10, 20], scale=1)
    model.output(model.op("FULLY_CONNECTED", [x, weights, bias], model.tensor([1, 2], "int8", scale=1, name="y")))
    return model


def result(file, **options):
    return bitlane.Session(file, **options).run([X])[0].tolist()


def constant_output(model, tensor):
    return bitlane.Session(model.finish(tensor)).run([])[0].tolist()


@pytest.mark.parametrize(
    "save",
    [
        lambda model: model.finish(),
        lambda model: model.json().encode(),
        lambda model: model.json(sort_keys=True).encode(),
        lambda model: model.json(indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda model: b"// relaxed\n" + re.sub(r'"(\w+)":', r"\1:", model.json()).encode(),
        lambda model: json.dumps({"description": "regions, blocks", "new": [{}], **json.loads(model.json())}).encode(),
        lambda model: b'/* "blocks": two */ {// blocks: regions\n' + model.json().encode()[1:],
    ],
    ids=["binary", "json", "sorted keys", "bom and crlf", "relaxed", "other fields", "comment"],
)
def test_every_form_gives_the_same_result(save):
    assert result(save(dense_model())) == [[16, -2]]


@pytest.mark.parametrize(
    ("filled", "placeholder"), [("   10,", "bias_low,"), ('"INT4"', '"weight_type"'), ("1.0,", "weight_scale,")]
)
def test_a_placeholder_is_named_with_its_line(filled, placeholder):
    text = dense_model().json(indent=1)
    line = text[: text.index(filled)].count("\n") + 1
    with pytest.raises(bitlane.ModelError, match=f'line {line}: found "{placeholder.strip(chr(34) + ",")}"'):
        bitlane.Session(text.replace(filled, placeholder, 1).encode())


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "has 0 bytes"),
        (b"\0\0\0\0ONNX", 'identifier is "ONNX"'),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (dense_model().json().encode("utf-16"), "UTF-16"),
        (dense_model().json().encode()[:-2], "cut short"),
        (dense_model().finish()[:-40], "cut short"),
        (dense_model().json().encode() + b"\n\0junk", "line 2: found a zero byte"),
        (dense_model().json().encode() + b"junk", "after the closing brace"),
    ],
    ids=range(8),
)
def test_says_why_a_file_is_no_model(file, message):
    with pytest.raises(bitlane.ModelError, match=message):
        bitlane.Session(file)


def edited(tensor=None, **fields):
    model = dense_model()
    (model.fields["operators"][0] if tensor is None else model.fields["tensors"][tensor]).update(fields)
    return model.finish()


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (edited(inputs=[0, 9, 2]), r"node 0 \(FULLY_CONNECTED\): refers to tensor 9; expected one of the 4"),
        (edited(inputs=[0, -1, 2]), "omits input 1"),
        (edited(inputs=[3, 1, 2]), 'tensor 3 "y": has no value'),
        (edited(outputs=[0]), 'tensor 0 "x"'),
        (edited(opcode_index=1), "refers to operator code 1"),
        (edited(0, shape=[1, -3]), "negative size"),
        (edited(0, shape=[65536] * 4), "past the limit"),
        (edited(0, shape=[1, 4]), "expected rows of 3"),
        (edited(1, shape=[3, 3]), "buffer 1 has 3 bytes; expected 5"),
        (edited(1, buffer=7), "refers to buffer 7"),
        (edited(1, quantization={"scale": [1, 1, 1]}), "has 3 scales for 2 channels"),
        (edited(1, quantization={"scale": [1, np.nan]}), "has the scale nan"),
        (edited(3, quantization={"scale": [0]}), 'output "y" .* has the scale 0'),
        (edited(3, shape=[1, 3]), r"declared as int8\[1, 3\], but its value is int8\[1, 2\]"),
        (edited(1, name="a\n\x1b[2J", buffer=7), r'"a\\n\\x1b\[2J"'),
    ],
    ids=range(15),
)
def test_refuses_a_faulty_model(file, message):
    with pytest.raises(bitlane.ModelError, match=message):
        bitlane.Session(file)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (edited(2, quantization={"scale": [1, 1], "quantized_dimension": 3}), [[16, -2]]),
        (edited(2, quantization={"scale": [0]}), [[16, -2]]),
        (edited(3, shape=[]), [[16, -2]]),
        (edited(3, shape=[7, 2], shape_signature=[-1, 2]), [[16, -2]]),
        (edited(3, quantization={"scale": [1], "zero_point": [128]}), [[127, 126]]),
    ],
    ids=["bias axis", "bias scale", "unknown rank", "dynamic size", "zero point"],
)
def test_accepts_what_the_references_accept(file, expected):
    assert result(file, strict=True) == expected


def test_a_wrong_shape_of_the_right_size_is_a_warning():
    file = edited(3, shape=[2])
    with pytest.warns(Warning, match=r"declared as int8\[2\]"):
        assert result(file) == [[16, -2]]
    with pytest.raises(bitlane.ModelError):
        bitlane.Session(file, strict=True)


def test_a_size_of_1_may_stand_for_one_that_the_converter_did_not_know():
    file = edited(0, shape=[2, 3])
    with pytest.warns(Warning, match=r"declared as int8\[1, 2\], but its value is int8\[2, 2\]"):
        assert bitlane.Session(file).run([np.concatenate([X, X])])[0].tolist() == [[16, -2]] * 2
    with pytest.raises(bitlane.ModelError):
        bitlane.Session(file, strict=True)


@pytest.mark.parametrize("declared", ["float16", "bfloat16", "complex64", "float64"])
@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
def test_only_a_result_that_is_declared_float32_takes_its_inputs_type(operator, declared):
    model = Model()
    x = model.input([3, 2], "int32")
    with pytest.raises(bitlane.ModelError, match=operator):
        bitlane.Session(model.finish(model.op(operator, [x, x], model.tensor([3, 2], declared))))


def test_lists_every_unsupported_operator_once():
    model = Model()
    words, x = model.input([2], "string"), model.input([2], "int8", scale=1)
    model.op("SKIP_GRAM", [words], model.tensor([2], "string"))
    for operator in ["Mine", "RELU", "Mine", "SIN"]:
        x = model.op(operator, [x], model.tensor([2], "int8", scale=1))
    with pytest.raises(bitlane.UnsupportedError) as error:
        bitlane.Session(model.finish(x))
    assert re.findall(r"\w+ \(.*?\)", str(error.value)) == [
        "Mine (int8 -> int8)",
        "SIN (int8 -> int8)",
        "SKIP_GRAM (string -> string)",
    ]


def test_reads_buffers_after_the_flatbuffer():
    model = dense_model()
    bias = model.root["buffers"][2]["data"].tobytes()
    model.root["buffers"][2] = {"offset": 4097, "size": len(bias)}
    file = model.finish().ljust(4097) + bias
    assert result(file) == [[16, -2]]
    with pytest.raises(bitlane.ModelError, match="8 bytes at offset 4097"):
        bitlane.Session(file[:-1])


def test_widens_every_float16():
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    model = Model()
    floats = model.op("DEQUANTIZE", [model.constant(halves)], model.tensor([65536], "float32"))
    np.testing.assert_array_equal(constant_output(model, floats), halves)


def test_unpacks_two_bit_weights():
    model = Model()
    packed = model.constant([-2, -1, 0, 1, -2], "int2", scale=0.5)
    assert constant_output(model, model.op("DEQUANTIZE", [packed], model.tensor([5], "float32"))) == [
        -1,
        -0.5,
        0,
        0.5,
        -1,
    ]


def test_densifies_sparse_weights():
    assert constant_output(*tflite_sparse([1, 0, 1])) == [[0, 0, 1, 2], [0, 0, 0, 0], [3, 4, 5, 6]]
    with pytest.raises(bitlane.ModelError, match="sparse index 2"):
        constant_output(*tflite_sparse([2, 0, 1]))


@pytest.mark.parametrize(
    "operator",
    [
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "TRANSPOSE_CONV",
        "FULLY_CONNECTED",
        "BATCH_MATMUL",
        "EMBEDDING_LOOKUP",
        "LSTM",
        "RNN",
        "SVDF",
    ],
)
def test_zero_points_of_dynamic_range_weights_are_dropped_with_a_warning(operator):
    case = next(case for seed in range(50) if (case := Case(operator, seed, "float32")).label == "float32/int8")
    expected = bitlane.Session(case.file, strict=True).run(case.arrays)
    weights = next(tensor["quantization"] for tensor in case.fields["tensors"] if tensor["type"] == "INT8")
    weights["zero_point"] = [3] * len(weights["scale"])
    with pytest.warns(UserWarning, match="has zero points, which count as 0"):
        np.testing.assert_array_equal(bitlane.Session(case.finish()).run(case.arrays), expected)


def test_two_outputs_of_a_signature_may_be_one_tensor():
    model = dense_model()
    outputs = [{"name": name, "tensor_index": 3} for name in ("scores", "logits")]
    signature = {"signature_key": "main", "inputs": [{"name": "x", "tensor_index": 0}], "outputs": outputs}
    model.root["signature_defs"] = [signature]
    session = bitlane.Session(model.finish(), signature="main")
    assert [info.name for info in session.outputs] == ["scores", "logits"]
    assert [output.tolist() for output in session.run([X])] == [[[16, -2]]] * 2


def test_reads_custom_options_after_the_flatbuffer():
    case = Case("AudioSpectrogram", 0)
    operator = case.fields["operators"][0]
    options = bytes(operator.pop("custom_options"))
    operator |= {"large_custom_options_offset": 4096, "large_custom_options_size": len(options)}
    file = case.finish().ljust(4096) + options
    np.testing.assert_array_equal(*(bitlane.Session(form).run(case.arrays) for form in (file, case.file)))
    with pytest.raises(bitlane.ModelError, match="bytes at offset 4096"):
        bitlane.Session(file[:-1])


def test_reads_compressed_weights():
    model, weights = tflite_compressed()
    assert constant_output(model, weights) == [[40, 10, 30], [-2, -2, -4]]
