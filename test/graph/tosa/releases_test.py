"""Every release and form of a file means the same."""

import json
import re

import numpy as np
import pytest

import bitlane
from support.tosa_cases import GENERATORS, Case, assert_same, releases_with
from support.tosa_model import RELEASES, TosaModel


def run(model, *inputs, **options):
    return [output.tolist() for output in bitlane.Session(model, **options).run(list(inputs))]


@pytest.mark.parametrize("name", GENERATORS)
def test_releases_and_forms_agree(name):
    for seed, release in enumerate(releases_with(name)):
        case, latest = Case(name, seed, release), Case(name, seed)
        [want] = bitlane.Session(latest.binary(latest.result)).run(case.arrays)
        for model in (case.binary(case.result), case.json(case.result)):
            assert_same(bitlane.Session(model, strict=True).run(case.arrays)[0], want, release)


def float_clamp(release):
    model = TosaModel(release)
    return model, model.root(model.op("CLAMP", [model.input("FP32", [3])], "FP32", [3], min_val=0.0, max_val=1.5))


@pytest.mark.parametrize("release", ["0.50", "0.60"])
def test_the_earliest_releases_are_told_by_their_layout(release):
    model, root = float_clamp(release)
    root["version"] = {}
    for contents in (model.schema.pack(root), json.dumps(root).encode()):
        assert run(contents, np.float32([-1, 1, 2])) == [[0, 1, 1.5]]


def test_json_may_be_relaxed_reordered_and_saved_on_windows():
    _, root = float_clamp("1.0")
    root["software_version"] = {"_major": 2026, "_modifier": ""}
    text = re.sub(r'"(\w+)":', r"\1:", json.dumps(root, indent=1, sort_keys=True)).replace("\n", "\r\n")
    assert run(text.encode("utf-8-sig"), np.float32([-1, 1, 2])) == [[0, 1, 1.5]]


@pytest.mark.parametrize("version", [(7, 3), (0, 90), (1, 2)])
def test_an_unknown_version_is_named(version):
    model, root = float_clamp("1.0")
    root["version"] |= {"_major": version[0], "_minor": version[1]}
    with pytest.raises(bitlane.UnsupportedError, match=rf"version is {version[0]}\.{version[1]}\.0; expected one of"):
        bitlane.Session(model.schema.pack(root))


@pytest.mark.parametrize("release", RELEASES[:4])
def test_fully_connected(release):
    model = TosaModel(release)
    inputs = [model.input("INT8", [1, 3]), model.constant("INT4", [[1, -7, 7]] * 2), model.constant("INT32", [0, 100])]
    result = model.op("FULLY_CONNECTED", inputs, "INT32", [1, 2], input_zp=-128, weight_zp=0)
    assert run(model.binary(result), np.int8([[127, -128, -127]])) == [[[262, 362]]]


def test_unsigned_types_before_1_0():
    model = TosaModel("0.70")
    scale = {"multiplier": [2**30], "shift": [30], "scale32": True}
    result = model.op("RESCALE", [model.input("UINT8", [2])], "INT8", [2], input_zp=200, output_zp=1, **scale)
    assert run(model.binary(result), np.uint8([255, 0])) == [[56, -128]]


@pytest.mark.parametrize("release", RELEASES)
def test_one_bias_serves_every_channel_from_0_80(release):
    model = TosaModel(release)
    inputs = [model.input("INT8", [1] * 4), model.constant("INT8", [[[[2]]], [[[3]]]]), model.constant("INT32", [10])]
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "input_zp": 0, "weight_zp": 0}
    contents = model.binary(model.op("CONV2D", inputs, "INT32", [1, 1, 1, 2], **window))
    if release in RELEASES[:3]:
        with pytest.raises(bitlane.ModelError, match="bias"):
            bitlane.Session(contents)
    else:
        assert run(contents, np.int8([[[[5]]]])) == [[[[[20, 25]]]]]


def test_data_may_lie_after_the_flatbuffer():
    model = TosaModel("1.1")
    result = model.constant("INT16", [0, 0])
    model.block["tensors"][0] |= {"data": [], "offset": 1001, "size": 4}
    assert run(model.binary(result).ljust(1001, b"\0") + np.int16([5, -6]).tobytes()) == [[5, -6]]
    with pytest.raises(bitlane.ModelError, match="4 bytes at offset 1001"):
        bitlane.Session(model.binary(result))


@pytest.mark.parametrize(
    ("name", "inputs", "parameters", "want"),
    [
        ("ARGMIN", [[3, -1, -1]], {"axis": 0}, np.int32(1)),
        ("CAST", [[-1, 2]], {"input_unsigned": True}, np.int32([255, 2])),
        ("MATMUL", [[[1, 2]], [[[5], [6]], [[7], [8]]]], {"a_zp": 0, "b_zp": 0}, np.int32([[[17]], [[23]]])),
        ("MATMUL_T", [[[[1, 2]], [[3, 4]]], [[[5, 6]]]], {"a_zp": 1, "b_zp": 0}, np.int32([[[6]], [[28]]])),
        (
            "MAX_POOL2D_ADAPTIVE",
            [[[[[1], [4]]]]],
            {"kernel": [1, 2], "stride": [1, 1], "pad": [0] * 4},
            np.int8([[[[4]]]]),
        ),
    ],
)
def test_operators_of_1_1(name, inputs, parameters, want):
    model = TosaModel("1.1")
    operands = [model.input("INT8", np.shape(x)) for x in inputs]
    result = model.op(name, operands, want.dtype.name.upper(), want.shape, **parameters)
    assert run(model.binary(result), *map(np.int8, inputs)) == [want.tolist()]


def test_row_gather():
    model = TosaModel("1.1")
    inputs = [model.constant("INT8", [[[5], [6], [7]]]), model.input("INT32", [1, 2])]
    result = model.op("ROW_GATHER", inputs, "INT8", [1, 4, 1], row_count=2)
    assert run(model.binary(result), np.int32([[1, 0]])) == [[[[6], [7], [5], [6]]]]


@pytest.mark.parametrize(
    ("name", "operands", "want"),
    [
        ("ADD", [[1, 2], [3, 1]], (4, 3)),
        ("SUB", [[5, 2], [3, 1]], (2, 1)),
        ("MUL", [[1, 2], [3, 2]], (3, 4)),
        ("MAX", [[1, 2], [3, 1]], (3, 2)),
        ("MIN", [[1, 2], [3, 4]], (1, 2)),
        ("MOD", [[7, 5], [4, 2]], (3, 1)),
        ("DIV_FLOOR", [[7, 4], [2, 2]], (3, 2)),
        ("DIV_CEIL", [[7, 4], [2, 2]], (4, 2)),
        ("EXP2", [[0, 3]], (1, 8)),
        ("LOG2_FLOOR", [[7, 8]], (2, 3)),
        ("LOG2_CEIL", [[8, 9]], (3, 4)),
        ("CONCAT", [[2], [3]], (2, 3)),
    ],
)
def test_shape_arithmetic(name, operands, want):
    model = TosaModel("1.1")
    multiples = model.shape(2)
    model.add(f"{name}_SHAPE", [model.shape(len(sizes), sizes) for sizes in operands], [multiples])
    model.add("ASSERT_EQUAL_SHAPE", [multiples, model.shape(2, want)], [])
    result = model.op("TILE", [model.input("INT8", [1, 1]), multiples], "INT8", [-1, -1])
    assert bitlane.Session(model.binary(result), checked=True).outputs[0].shape == want
