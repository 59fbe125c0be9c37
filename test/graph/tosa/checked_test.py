"""Data that breaks a REQUIRE gives some result, or Unpredictable in a checked model."""

import numpy as np
import pytest

import bitlane
from support.tosa_model import DTYPES, TosaModel

LEAST, MOST = -(2**31), 2**31 - 1
CONV = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "input_zp": 0, "weight_zp": 0}
RESCALE = {"multiplier": [2**30], "shift": [10], "scale32": True, "input_zp": 0, "output_zp": 0}
ONE = [[[[1]]]]

# Operator, parameters, result type, and for each input its type, an allowed value and perhaps a value that is not.
CASES = [
    ("ADD", {}, "INT32", [("INT32", MOST - 1, MOST), ("INT32", 1)]),
    ("SUB", {}, "INT32", [("INT32", LEAST + 1, LEAST), ("INT32", 1)]),
    ("ABS", {}, "INT32", [("INT32", LEAST + 1, LEAST)]),
    ("NEGATE", {"input1_zp": 0, "output_zp": 0}, "INT32", [("INT32", LEAST + 1, LEAST)]),
    ("INTDIV", {}, "INT32", [("INT32", 5), ("INT32", 1, 0)]),
    ("INTDIV", {}, "INT32", [("INT32", LEAST), ("INT32", 1, -1)]),
    ("MUL", {"shift": 1}, "INT32", [("INT32", MOST), ("INT32", 2, 3)]),
    ("POW", {}, "FP32", [("FP32", 0, -1), ("FP32", 2)]),
    ("POW", {}, "FP32", [("FP32", 0), ("FP32", 2, 0)]),
    ("POW", {}, "FP32", [("FP32", 2), ("FP32", -2, -np.inf)]),
    ("ARITHMETIC_RIGHT_SHIFT", {"round": True}, "INT8", [("INT8", 1), ("INT8", 7, 8)]),
    ("LOGICAL_LEFT_SHIFT", {}, "INT16", [("INT16", 1), ("INT16", 15, 16)]),
    ("LOGICAL_RIGHT_SHIFT", {}, "INT32", [("INT32", 1), ("INT32", 0, -1)]),
    ("REDUCE_SUM", {"axis": 0}, "INT32", [("INT32", [MOST, -1, 1], [MOST, 1, -1])]),
    ("RESCALE", RESCALE, "INT32", [("INT32", 511, 512)]),
    ("RESCALE", RESCALE | {"multiplier": [8], "shift": [2], "scale32": False}, "INT8", [("INT32", 2**30 - 1, 2**30)]),
    ("TABLE", {"table": [-32768] + [32767] * 512}, "INT32", [("INT16", -32640, -32641)]),
    ("GATHER", {}, "INT8", [("INT8", [[[1], [2]]]), ("INT32", [[1]], [[2]])]),
    ("SCATTER", {}, "INT8", [("INT8", [[[1], [2]]]), ("INT32", [[1, 0]], [[1, 1]]), ("INT8", [[[3], [4]]])]),
    ("SCATTER", {}, "INT8", [("INT8", [[[1], [2]]]), ("INT32", [[0]], [[LEAST]]), ("INT8", [[[3]]])]),
    ("CONV2D", CONV, "INT32", [("INT8", [[[[0]]]], ONE), ("INT8", ONE), ("INT32", [MOST])]),
    ("CONV2D", CONV, "INT48", [("INT16", [[[[0]]]], ONE), ("INT8", ONE), ("INT48", [2**47 - 1])]),
]


@pytest.mark.parametrize(("name", "parameters", "kind", "operands"), CASES, ids=[case[0] for case in CASES])
def test_data_just_past_a_requirement(name, parameters, kind, operands):
    model = TosaModel()
    result = model.tensor(kind, [], is_unranked=True)
    model.add(name, [model.input(kind, np.shape(values[0])) for kind, *values in operands], [result], **parameters)
    allowed, broken = ([np.array(values[i], DTYPES[kind]) for kind, *values in operands] for i in (0, -1))
    plain, checked = (bitlane.Session(model.binary(result), checked=flag) for flag in (False, True))
    np.testing.assert_array_equal(checked.run(allowed), plain.run(allowed))
    assert plain.run(broken)[0].dtype == DTYPES[kind]
    with pytest.raises(bitlane.Unpredictable, match=rf"node \d+ \({name}\)"):
        checked.run(broken)


@pytest.mark.parametrize("change", [{"shift": [1]}, {"shift": [-128]}, {"shift": [100]}, {"multiplier": [-1]}])
def test_a_parameter_that_breaks_a_requirement_warns(change):
    model = TosaModel()
    contents = model.binary(model.op("RESCALE", [model.input("INT32", [1])], "INT8", [1], **RESCALE | change))
    with pytest.warns(UserWarning, match="unpredictable"):
        plain, checked = bitlane.Session(contents), bitlane.Session(contents, checked=True)
    assert plain.run([np.int32([0])])[0].tolist() == [0]
    with pytest.raises(bitlane.Unpredictable):
        checked.run([np.int32([0])])


def test_a_logical_shift_may_pass_the_width_before_1_0():
    model = TosaModel("0.80")
    result = model.op("LOGICAL_RIGHT_SHIFT", [model.input("INT8", [2]), model.constant("INT8", [1, 31])], "INT8", [2])
    assert bitlane.Session(model.binary(result), checked=True).run([np.int8([-2, -2])])[0].tolist() == [127, 0]


def test_a_variable_is_written_before_it_is_read():
    for write in (True, False):
        model = TosaModel()
        x, variable = model.input("INT8", []), model.tensor("INT8", [], variable=True)
        if write:
            model.add("VARIABLE_WRITE", [x], [variable])
        session = bitlane.Session(model.binary(model.op("VARIABLE_READ", [variable], "INT8", [])), checked=True)
        if write:
            assert session.run([np.int8(4)]) == [4]
        else:
            with pytest.raises(bitlane.Unpredictable, match="read before it is written"):
                session.run([np.int8(4)])
