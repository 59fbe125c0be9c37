"""complex64, float64 and uint64. test/differential compares each operator that takes them with LiteRT."""

import numpy as np
import pytest

import bitlane
from support.tflite_model import Model

VALUES = {
    "complex64": np.complex64([1 - 2j, -0.0, complex(np.inf, np.nan)]),
    "float64": np.float64([1 + 2**-52, -1e300, np.nan]),
    "uint64": np.uint64([2**64 - 1, 2**63, 5]),
}


def tiling(dtype):
    model = Model()
    x = model.input([3], dtype, shape_signature=[-1])
    return model.finish(model.op("TILE", [x, model.constant([2])], model.tensor([6], dtype, shape_signature=[-1])))


@pytest.mark.parametrize("dtype", VALUES)
def test_they_cross_the_api_bit_for_bit(dtype):
    session, x = bitlane.Session(tiling(dtype)), VALUES[dtype]
    assert [(info.dtype, info.shape) for info in (*session.inputs, *session.outputs)] == [(dtype, (3,)), (dtype, (6,))]
    misaligned = np.frombuffer(bytearray(4) + x.tobytes(), dtype, offset=4)
    for [got] in (session.run([misaligned]), session.submit([x]).result(), *session.run_batch([[x]] * 2)):
        assert (got.dtype, got.tobytes()) == (dtype, x.tobytes() * 2)
    assert session.run([x[:1]])[0].tobytes() == x[:1].tobytes() * 2
    traced = session.trace([x])["t2"]
    assert (traced.dtype, traced.tobytes()) == (dtype.replace("complex64", "float32"), x.tobytes() * 2)
    with pytest.raises(bitlane.InputError, match=f"got int64.*expected {dtype}"):
        session.run([x.view(np.int64)])


@pytest.mark.parametrize("dtype", VALUES)
def test_they_pass_through_branches(dtype):
    model = Model()
    branches = {}
    for side in ("then", "else"):
        graph = model.subgraph()
        graph.output([graph.input([3], dtype) for _ in range(2)][side == "else"])
        branches[f"{side}_subgraph_index"] = graph.index
    inputs = [model.input([1], "bool"), model.input([3], dtype), model.constant(VALUES[dtype][::-1])]
    session = bitlane.Session(model.finish(model.op("IF", inputs, model.tensor([3], dtype), **branches)))
    for holds, expected in [(True, VALUES[dtype]), (False, VALUES[dtype][::-1])]:
        assert session.run([np.array([holds]), VALUES[dtype]])[0].tobytes() == expected.tobytes()


def test_casts_keep_the_precision_of_float64_and_saturate():
    model = Model()
    x = model.input([5], "float64")
    session = bitlane.Session(model.finish(model.op("CAST", [x], model.tensor([5], "int64"))))
    [got] = session.run([np.float64([2**53 - 1, -3 + 2**-50, 1e19, -np.inf, np.nan])])
    assert got.tolist() == [2**53 - 1, -2, 2**63 - 1, -(2**63), 0]


@pytest.mark.parametrize("dtype", VALUES)
@pytest.mark.parametrize("operator", ["ADD", "MAXIMUM", "SIGN", "LESS", "SUM", "ARG_MAX", "CONCATENATION", "WHERE"])
def test_their_bits_are_never_taken_for_integers(operator, dtype):
    model = Model()
    x = model.input([2], dtype)
    with pytest.raises(bitlane.UnsupportedError, match=f"no kernel for {dtype}"):
        bitlane.Session(model.finish(model.op(operator, [x, x], model.tensor([2], "int64"))))


@pytest.mark.parametrize(
    ("values", "multiples", "result", "message"),
    [
        ("float64", "int32", "int64", "input 0 is float64; expected int64"),
        ("int64", "int32", "complex64", "input 0 is int64; expected complex64"),
        ("float64", "float64", "float64", "input 1 is float64; expected int32"),
    ],
)
def test_moving_them_does_not_change_their_type(values, multiples, result, message):
    model = Model()
    y = model.op("TILE", [model.input([2], values), model.constant([1], multiples)], model.tensor([2], result))
    with pytest.raises(bitlane.ModelError, match=message):
        bitlane.Session(model.finish(y))


@pytest.mark.parametrize("dtype", ["float64", "uint64"])
def test_a_branch_does_not_take_their_bits_for_integers(dtype):
    model = Model()
    branch = model.subgraph()
    branch.output(branch.input([3], "int64"))
    inputs = [model.input([1], "bool"), model.input([3], dtype)]
    indices = {"then_subgraph_index": branch.index, "else_subgraph_index": branch.index}
    with pytest.raises(bitlane.ModelError, match="another type to input 0 of subgraph 1; expected int64"):
        bitlane.Session(model.finish(model.op("IF", inputs, model.tensor([3], "int64"), **indices)))


def test_a_shape_is_not_float64():
    model = Model()
    with pytest.raises(bitlane.UnsupportedError, match="no kernel for float64"):
        bitlane.Session(model.finish(model.op("SHAPE", [model.input([3], "float64")], model.tensor([1], "float64"))))


@pytest.mark.parametrize("dtype", VALUES)
def test_they_are_not_carried_from_integers(dtype):
    model = Model()
    model.input([3], dtype, name="state")
    y = model.op("ABS", [model.input([3], "int32")], model.tensor([3], "int32"))
    y = model.op("CAST", [y], model.tensor([3], "int64", name="next"))
    with pytest.raises(bitlane.InputError, match=f'"next" is int64; expected {dtype}'):
        bitlane.Session(model.finish(y), carry={"next": "state"})


@pytest.mark.parametrize("dtype", ["float64", "uint64"])
def test_a_users_operator_is_not_given_their_bits(dtype):
    model = Model()
    y = model.op("Halve", [model.input([3], dtype)], model.tensor([3], dtype))
    with pytest.raises(bitlane.UnsupportedError, match=f"cannot take {dtype}"):
        bitlane.Session(model.finish(y), custom_operators={"Halve": bitlane.CustomOperator(lambda *_: [])})
