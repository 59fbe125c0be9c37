import numpy as np
import pytest

import bitlane
from support.loop_models import apply, below, loop, open_tensor, read_row, write_row
from support.tflite_model import Model

RNG = np.random.default_rng(0)


def kernels(session):
    return [step.kernel for step in session.plan()]


def recurrence(positions, *, length=6, start_is_input=False, skipped=1):
    """For each i of the range `positions`: state = 3 * state + x[i] * x[i], and rows[i] = state + i."""
    model = Model()
    x, rows = model.input([length, 2, 3], "int32"), model.input([length, 2, 3], "int32")
    start = model.input([], "int32") if start_is_input else model.constant(positions.start)

    def condition(graph, i, *_):
        return apply(graph, "LESS" if positions.step > 0 else "GREATER", i, positions.stop, "bool")

    def body(graph, i, rows, state, x):
        element = read_row(graph, x, i)
        state = apply(graph, "ADD", apply(graph, "MUL", state, 3), apply(graph, "MUL", element, element))
        rows = write_row(graph, rows, i, apply(graph, "ADD", state, i), skipped=skipped)
        return apply(graph, "ADD", i, positions.step), rows, state, x

    operands = [start, rows, model.constant(np.ones([2, 3], np.int32)), x]
    return model.finish(*loop(model, model, operands, condition, body, growing=[1] if skipped != 1 else []))


def expected_recurrence(positions, x, rows):
    i, state, rows = positions.start, np.ones([2, 3], np.int32), rows.copy()
    for i in positions:
        state = 3 * state + x[i] * x[i]
        rows[i] = state + i
    return [i + positions.step if positions else i, rows, state, x]


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, np.asarray(b, a.dtype), strict=True)


RANGES = [range(6), range(5, -1, -1), range(1, 6, 2), range(2, 4), range(3, 4), range(3, 3)]


@pytest.mark.parametrize("positions", RANGES, ids=str)
def test_counted_loop_needs_no_condition(positions):
    session = bitlane.Session(recurrence(positions))
    inputs = list(RNG.integers(-9, 9, [2, 6, 2, 3], np.int32))
    assert_same(session.run(inputs), expected_recurrence(positions, *inputs))
    assert "While" not in kernels(session)
    assert ("Scan" in kernels(session)) == (len(positions) > 1)


@pytest.mark.parametrize("positions", RANGES, ids=str)
def test_loop_from_a_given_start_writes_rows(positions):
    session = bitlane.Session(recurrence(positions, start_is_input=True))
    inputs = list(RNG.integers(-9, 9, [2, 6, 2, 3], np.int32))
    assert_same(session.run([*inputs, np.int32(positions.start)]), expected_recurrence(positions, *inputs))
    assert kernels(session) == ["While"]


def test_a_write_of_a_row_is_refused_if_its_operators_are_too_new():
    model = Model()
    array, index, row = model.input([4, 3], "int32"), model.input([], "int32"), model.input([3], "int32")
    written = write_row(model, array, index, row)
    [code] = (code for code in model.root["operator_codes"] if code["builtin_code"] == "SLICE")
    code["version"] = 99
    with pytest.raises(bitlane.UnsupportedError, match=r"SLICE.*its version is 99"):
        bitlane.Session(model.finish(written))


def test_merged_requests_each_get_their_own_rows():
    session = bitlane.Session(recurrence(range(6)))
    requests = [list(inputs) for inputs in RNG.integers(-9, 9, [8, 2, 6, 2, 3], np.int32)]
    for inputs, future in [(inputs, session.submit(inputs)) for inputs in requests]:
        assert_same(future.result(), expected_recurrence(range(6), *inputs))


def test_a_trace_gives_what_the_rewritten_loop_does():
    session = bitlane.Session(recurrence(range(6)))
    inputs = list(RNG.integers(-9, 9, [2, 6, 2, 3], np.int32))
    trace = session.trace(inputs)
    assert_same([trace[info.name] for info in session.outputs], session.run(inputs))


def test_row_past_the_array_fails_the_run():
    model = Model()

    def body(graph, i, rows):
        return apply(graph, "ADD", i, 1), write_row(graph, rows, i, graph.constant([7]))

    outputs = loop(model, model, [model.constant(0), model.input([3, 1], "int32")], below(4), body)
    with pytest.raises(bitlane.Unpredictable, match="writes a row that"):
        bitlane.Session(model.finish(*outputs)).run([np.zeros([3, 1], np.int32)])


def test_slices_that_insert_a_row_are_no_row_write():
    x, rows = RNG.integers(-9, 9, [2, 6, 2, 3], np.int32)
    written = expected_recurrence(range(2), x, rows)[1][:2]
    found = bitlane.Session(recurrence(range(2), skipped=0)).run([x, rows])[1]
    assert_same([found], [np.concatenate([written, rows])])


def test_states_may_swap():
    model = Model()

    def body(graph, i, a, b):
        return apply(graph, "ADD", i, 1), b, apply(graph, "ADD", a, b)

    operands = [model.constant(0), model.input([], "int32"), model.input([], "int32")]
    session = bitlane.Session(model.finish(*loop(model, model, operands, below(10), body)))
    assert_same(session.run([np.int32(0), np.int32(1)]), [10, 55, 89])


def test_counted_loops_nest_and_share_the_limit():
    model = Model()

    def inner(graph, j, total):
        return apply(graph, "ADD", j, 1), apply(graph, "ADD", total, j)

    def outer(graph, i, total):
        return apply(graph, "ADD", i, 1), loop(model, graph, [graph.constant(0), total], below(4), inner)[1]

    file = model.finish(loop(model, model, [model.constant(0), model.input([], "int32")], below(3), outer)[1])
    assert bitlane.Session(file, limits=bitlane.Limits(loop_iterations=15)).run([np.int32(1)])[0] == 19
    with pytest.raises(bitlane.ModelError, match="loop_iterations=14"):
        bitlane.Session(file, limits=bitlane.Limits(loop_iterations=14)).run([np.int32(1)])


def growing_list(condition):
    model = Model()

    def body(graph, i, items, x):
        x = apply(graph, "MUL", x, 2)
        return apply(graph, "ADD", i, 1), graph.op("CONCATENATION", [items, x], open_tensor(graph, 1)), x

    x = model.input([1], "int32")
    return model.finish(loop(model, model, [model.constant(0), x, x], condition, body, growing=[1])[1])


def test_counted_loop_may_grow_a_tensor():
    session = bitlane.Session(growing_list(below(4)))
    assert session.outputs[0].shape == (5,)
    assert session.run([np.int32([3])])[0].tolist() == [3, 6, 12, 24, 48]


def test_endless_growth_meets_a_limit():
    with pytest.raises(bitlane.ModelError, match="loop_iterations=20"):
        bitlane.Session(growing_list(below(2**31 - 1)), limits=bitlane.Limits(loop_iterations=20))
