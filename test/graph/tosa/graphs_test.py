"""Order, open sizes, subgraphs, variables and NaN."""

import numpy as np
import pytest

import bitlane
from support.tosa_model import TosaModel

NAN = float("nan")


def add(block, a, b):
    return block.op("ADD", [a, b], "INT32", a.shape)


def test_operators_may_stand_in_any_order():
    model = TosaModel()
    total = x = model.input("INT32", [])
    for _ in range(5000):
        total = add(model, total, x)
    model.block["operators"].reverse()
    assert bitlane.Session(model.binary(total)).run([np.int32(2)]) == [10002]


def test_open_sizes_are_1_unless_given():
    model = TosaModel("1.1")
    x, rows = model.input("INT8", [-1, 3]), model.shape(1)
    part = model.op("SLICE", [x], "INT8", [-1, 2], start=[0, 1], size=[-1, 2])
    model.add("DIM", [x], [rows], axis=0)
    flat = model.op("RESHAPE", [part], "INT8", [-1], new_shape=[-1])
    contents = model.binary(model.op("TILE", [flat, rows], "INT8", [-1]))
    assert bitlane.Session(contents).run([np.int8([[1, 2, 3]])])[0].tolist() == [2, 3]
    session = bitlane.Session(contents, shapes={x.name: [2, 3]})
    assert session.run([np.int8([[1, 2, 3], [4, 5, 6]])])[0].tolist() == [2, 3, 5, 6] * 2
    for shapes in ({"other": [2, 3]}, {x.name: [3]}, {x.name: [0, 3]}):
        with pytest.raises(bitlane.InputError, match="shapes"):
            bitlane.Session(contents, shapes=shapes)


def counting_loop(model, limit, step, start):
    """Adds `step` to `start` until it reaches `limit`. The subgraphs read those two from the enclosing block."""
    condition, body = model.subgraph("condition"), model.subgraph("body")
    condition.returns(condition.op("GREATER", [limit, condition.input("INT32", [])], "BOOL", []))
    body.returns(add(body, body.input("INT32", []), step))
    return model.op("WHILE_LOOP", [start], "INT32", [], cond_branch="condition", body_branch="body")


def test_subgraphs_read_the_enclosing_block():
    model = TosaModel()
    x = model.input("INT32", [])
    result = counting_loop(model, add(model, x, x), model.constant("INT32", 3), x)
    model.block["operators"].reverse()
    assert bitlane.Session(model.binary(result)).run([np.int32(10)]) == [22]


@pytest.mark.parametrize(
    ("release", "read", "write"), [("0.80", "IDENTITY", "IDENTITY"), ("1.0", "VARIABLE_READ", "VARIABLE_WRITE")]
)
def test_a_variable_lasts_in_a_stream(release, read, write):
    model = TosaModel(release)
    variable = model.tensor("INT32", [], variable=True, data=[100, 0, 0, 0])
    before = model.op(read, [variable], "INT32", [])
    model.add(write, [add(model, before, model.input("INT32", []))], [variable])
    session = bitlane.Session(model.binary(before, model.op(read, [variable], "INT32", [])))
    stream = session.stream()
    assert [stream.run([np.int32(x)]) for x in (1, 2)] == [[100, 101], [101, 103]]
    assert session.run([np.int32(5)]) == [100, 105]


def test_blocks_share_a_variable_by_name():
    model = TosaModel()
    declare = {"variable": True, "variable_name": "count"}
    taken, skipped = model.subgraph("taken"), model.subgraph("skipped")
    inner = taken.tensor("INT32", [], **declare)
    taken.add("ADD", [inner, taken.constant("INT32", 1)], [inner])
    model.add("COND_IF", [model.input("BOOL", [])], [], then_branch=taken.returns(), else_branch=skipped.returns())
    stream = bitlane.Session(model.binary(model.tensor("INT32", [], **declare))).stream()
    assert [stream.run([np.bool_(flag)]) for flag in (True, False, True)] == [[1], [1], [2]]


POOL = {"kernel": [1, 2], "stride": [1, 1], "pad": [0] * 4}


@pytest.mark.parametrize(
    ("name", "parameters", "propagated", "ignored"),
    [
        ("REDUCE_MAX", {"axis": 2}, [NAN, NAN, NAN, 2], [-np.inf, 1, NAN, 2]),
        ("REDUCE_MIN", {"axis": 2}, [NAN, NAN, NAN, -3], [-np.inf, 1, NAN, -3]),
        ("MAX_POOL2D", POOL, [NAN, NAN, NAN, 2], [-np.inf, 1, NAN, 2]),
        ("ARGMAX", {"axis": 2}, [0, 1, 0, 1], [1, 0, 0, 1]),
        ("MAXIMUM", {}, [NAN, -np.inf, 1, NAN, NAN, NAN, -3, 2], [NAN, -np.inf, 1, NAN, NAN, NAN, -3, 2]),
        ("CLAMP", {"min_val": -1, "max_val": 1}, [NAN, -1, 1, NAN, NAN, NAN, -1, 1], [-1, -1, 1, -1, -1, -1, -1, 1]),
    ],
)
def test_nan_modes(name, parameters, propagated, ignored):
    data = np.float32([NAN, -np.inf, 1, NAN, NAN, NAN, -3, 2]).reshape(1, 4, 2, 1)
    for mode, want in [("PROPAGATE", propagated), ("IGNORE", ignored)]:
        model = TosaModel()
        inputs = [model.input("FP32", data.shape)] * (2 if name == "MAXIMUM" else 1)
        result = model.tensor("INT32" if name == "ARGMAX" else "FP32", [], is_unranked=True)
        model.add(name, inputs, [result], nan_mode=mode, **parameters)
        [got] = bitlane.Session(model.binary(result), backends=["reference"]).run([data])
        np.testing.assert_array_equal(got.ravel(), want, mode)
