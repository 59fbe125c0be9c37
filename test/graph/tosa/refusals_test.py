"""A file that breaks a rule is refused at load, with the place and the reason."""

import contextlib
import warnings

import numpy as np
import pytest

import bitlane
from support.tosa_cases import Case
from support.tosa_model import TosaModel

IMAGE, FILTER, BIAS = ("INT8", [1, 4, 4, 2]), ("INT8", [3, 2, 2, 2]), ("INT32", [3])
CONV = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "input_zp": 0, "weight_zp": 0}
POOL = {"pad": [0] * 4, "stride": [1, 1], "kernel": [2, 2]}
RESCALE = {"multiplier": [2**30], "shift": [30], "scale32": True, "input_zp": 0, "output_zp": 0}
RESIZE = {"scale": [2, 1, 2, 1], "offset": [0, 0], "border": [0, 0], "mode": "NEAREST"}
SPREAD = {"out_pad": [0, -2, 0, 0], "stride": [1, 1], "input_zp": 0, "weight_zp": 0}
WORDS = ("INT32", [2, 3])

# Operator, inputs, parameters, result type, and a part of the message.
CASES = [
    ("ADD", [("INT8", [2])] * 2, {}, "INT8", "has the operands int8 int8 -> int8; expected T T -> T, of int32 or"),
    ("ADD", [WORDS], {}, "INT32", "has 1 inputs; expected 2"),
    ("ADD", [WORDS, ("INT32", [3])], {}, "INT32", "has rank 1; expected 2"),
    ("ADD", [WORDS, ("INT32", [2, 4])], {}, "INT32", "do not broadcast"),
    ("CONV2D", [IMAGE, FILTER, BIAS], CONV | {"stride": [0, 1]}, "INT32", "stride is 0"),
    ("CONV2D", [IMAGE, FILTER, BIAS], CONV | {"pad": [0, 0]}, "INT32", "pad has 2 values; expected 4"),
    ("CONV2D", [IMAGE, FILTER, BIAS], CONV | {"pad": [0, -1, 0, 0]}, "INT32", "padding is -1"),
    ("CONV2D", [IMAGE, FILTER, BIAS], CONV | {"dilation": [9, 1]}, "INT32", "is empty"),
    (
        "CONV2D",
        [IMAGE, ("INT8", [2, 1, 1, 1]), ("INT32", [2])],
        CONV,
        "INT32",
        "take 1 channels; expected the input's 2",
    ),
    ("CONV2D", [IMAGE, ("INT4", FILTER[1]), BIAS], CONV | {"weight_zp": 1}, "INT32", "expected 0 for int4"),
    ("CONV2D", [IMAGE, FILTER, ("INT32", [2])], CONV, "INT32", "bias is"),
    ("TRANSPOSE_CONV2D", [IMAGE, FILTER, BIAS], SPREAD, "INT32", "out_pad holds -2"),
    ("MATMUL", [("INT8", [2, 1, 3]), ("INT8", [1, 3, 1])], {"a_zp": 0, "b_zp": 0}, "INT32", "1 matrices; expected 2"),
    ("MAX_POOL2D", [IMAGE], POOL | {"pad": [2, 0, 0, 0]}, "INT8", "less than the window size 2"),
    ("CLAMP", [IMAGE], {"min_val": 2, "max_val": 1}, "INT8", r"clamps to \[2, 1\]"),
    ("CLAMP", [("FP32", [1])], {"min_val": np.nan, "max_val": 1}, "FP32", "clamps to"),
    ("TABLE", [IMAGE], {"table": [0] * 255}, "INT8", "table .*256"),
    ("RESCALE", [WORDS], RESCALE | {"input_zp": 1}, "INT8", "input_zp is 1; expected 0 for int32"),
    ("RESCALE", [WORDS], RESCALE | {"per_channel": True}, "INT8", "1 multipliers; expected 3"),
    ("RESCALE", [WORDS], RESCALE | {"output_unsigned": True}, "INT8", "turns int32 into uint8"),
    ("RESCALE", [WORDS], RESCALE | {"multiplier": [1], "scale32": False, "double_round": True}, "INT8", "double round"),
    ("RESCALE", [("INT48", [1])], RESCALE, "INT8", "scale32 is set"),
    ("RESIZE", [IMAGE], RESIZE | {"scale": [4096, 4096, 1, 1]}, "INT8", "numerator is 4096; expected 1 to 2048"),
    ("RESIZE", [IMAGE], RESIZE | {"border": [2, 0]}, "INT8", "border is 2"),
    ("RESIZE", [IMAGE], RESIZE | {"mode": "BILINEAR"}, "INT8", "expected int32 from int8"),
    ("RESIZE", [IMAGE], RESIZE, "INT32", "is declared as .* expected int8"),
    ("REDUCE_SUM", [WORDS], {"axis": 2}, "INT32", "axis is 2"),
    ("REVERSE", [WORDS], {"axis": -1}, "INT32", "axis is -1"),
    ("RESHAPE", [WORDS], {"new_shape": [8]}, "INT32", "expected the same 6 elements"),
    ("SLICE", [WORDS], {"start": [1, 0], "size": [2, 1]}, "INT32", "positions 1 to 2 of axis 0"),
    ("TILE", [WORDS], {"multiples": [2**30, 2**30]}, "INT32", "past the limit"),
    ("TRANSPOSE", [WORDS], {"perms": [0, 0]}, "INT32", "each axis of .* once"),
]


@pytest.mark.parametrize("release", ["0.80", "1.0"])
@pytest.mark.parametrize(("name", "inputs", "parameters", "kind", "message"), CASES, ids=[case[0] for case in CASES])
def test_a_broken_operator(release, name, inputs, parameters, kind, message):
    model = TosaModel(release)
    result = model.tensor(kind, [], is_unranked=True)
    model.add(name, [model.input(*operand) for operand in inputs], [result], **parameters)
    with pytest.raises(bitlane.ModelError, match=rf"node \d+ \({name}\): .*{message}"):
        bitlane.Session(model.binary(result))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda block: block["operators"][1].update(inputs=["t3", "t1"]), "expected no cycle"),
        (lambda block: block["operators"][2].update(outputs=["t2"]), 'writes "t2" again'),
        (lambda block: block["operators"][1].update(inputs=["t0", "a\nb"]), r'"a\\nb" is not declared'),
        (lambda block: block["operators"].pop(0), 'nothing writes tensor "t1"'),
        (lambda block: block["tensors"][1].update(data=[1, 2, 3]), "has 3 bytes of data; expected 4"),
        (lambda block: block["tensors"][2].update(shape=[2]), r"INT32\[2\]; expected int32\[1\]"),
        (lambda block: block["tensors"].append(block["tensors"][0]), 'declares "t0" twice'),
    ],
)
def test_a_broken_graph(damage, message):
    model = TosaModel()
    total = model.op("ADD", [model.input("INT32", [1]), model.constant("INT32", [1])], "INT32", [1])
    result = model.op("ABS", [total], "INT32", [1])
    damage(model.block)
    with pytest.raises(bitlane.ModelError, match=message):
        bitlane.Session(model.binary(result))


@pytest.mark.parametrize(
    ("depth", "last", "message"),
    [(0, "main", "call themselves"), (40, "leaf", "limit nodes"), (1, "absent", 'graph is "absent"')],
)
def test_blocks_that_cannot_be_called(depth, last, message):
    block = model = TosaModel()
    flag = model.input("BOOL", [])
    model.subgraph("leaf").constant("BOOL", True)
    for name in [*map(str, range(depth)), last]:
        block.add("COND_IF", [flag], [], then_branch=name, else_branch=name)
        block = model.subgraph(name) if name != last else None
    with pytest.raises(bitlane.ModelError, match=message):
        bitlane.Session(model.binary(flag))


def test_an_inexact_size_is_rounded_down_unless_strict():
    model = TosaModel("0.50")
    result = model.op(
        "MAX_POOL2D",
        [model.input("INT8", [1, 1, 5, 1])],
        "INT8",
        [1, 1, 2, 1],
        **POOL | {"kernel": [1, 2], "stride": [1, 2]},
    )
    with pytest.warns(UserWarning, match="3 / 2 rounded down"):
        session = bitlane.Session(model.binary(result))
    assert session.run([np.int8([1, 2, 3, 4, 5]).reshape(1, 1, 5, 1)])[0].ravel().tolist() == [2, 4]
    with pytest.raises(bitlane.ModelError, match="exact division"):
        bitlane.Session(model.binary(result), strict=True)


def test_one_error_lists_every_unsupported_operator():
    model = TosaModel()
    narrow, single = model.input("FP8E4M3", [1]), model.input("FP32", [1, 2, 2])
    model.op("ABS", [model.op("ABS", [narrow], "FP8E4M3", [1])], "FP8E4M3", [1])
    model.op("CUSTOM", [single], "INT8", [1], operator_name="Warp")
    with pytest.raises(
        bitlane.UnsupportedError, match=r': ABS \(FP8E4M3 -> FP8E4M3\); CUSTOM "Warp" \(FP32 -> INT8\)$'
    ):
        bitlane.Session(model.binary(narrow))


@pytest.mark.parametrize("release", ["0.50", "1.0"])
def test_a_damaged_file_is_refused_or_loads(release):
    case = Case("COND_IF", 0, release)
    whole = case.binary(case.result)
    for size in range(8, len(whole) - 4, 7):
        with pytest.raises(bitlane.ModelError, match="cut short"):
            bitlane.Session(whole[:size])
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        with contextlib.suppress(bitlane.ModelError), warnings.catch_warnings(record=True):
            bitlane.Session(bytes(damaged))


def test_refuses_to_rescale_a_variable_without_channels():
    model = TosaModel("0.80")
    parameters = RESCALE | {"multiplier": [], "shift": [], "per_channel": True}
    y = model.op("RESCALE", [model.tensor("INT32", [0], variable=True)], "INT8", [0], **parameters)
    with pytest.raises(bitlane.ModelError, match=r"RESCALE.*(no channels|is empty)"):
        bitlane.Session(model.binary(y))
