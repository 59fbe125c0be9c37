"""SECURITY.md promises that 256 KiB of stack suffice for 32 levels of subgraphs, and 512 KiB for the default limit."""

import subprocess
import sys

import pytest

import bitlane
from support import shaped_models as shaped
from support.loop_models import apply, loop
from support.tflite_model import Model
from support.tosa_model import TosaModel

# An overflow ends the process, so it has one of its own.
ON_A_SMALL_STACK = """
import sys, threading, bitlane, numpy
def work():
    for path in sys.argv[3:]:
        try:
            session = bitlane.Session(path, threads=1, limits=bitlane.Limits(subgraph_depth=int(sys.argv[1])))
        except bitlane.ModelError as error:
            print(str(error).rpartition(" ")[2], flush=True)
            continue
        inputs = [numpy.ones(info.shape, info.dtype) for info in session.inputs]
        session.trace(inputs)
        print(session.run(inputs)[0].sum(), flush=True)
threading.stack_size(int(sys.argv[2]) << 10)
threading.Thread(target=work).start()
"""


def tflite_branches(depth):
    """Each branch chooses between the next one and a subgraph that does nothing. The last adds 4."""
    model = graph = Model()
    idle = model.subgraph()
    idle.output([idle.input([1], "bool"), idle.input([1], "int32")][1])
    for _ in range(depth):
        flag, x, inner = graph.input([1], "bool"), graph.input([1], "int32"), model.subgraph()
        indices = {"then_subgraph_index": inner.index, "else_subgraph_index": idle.index}
        graph.output(graph.op("IF", [flag, flag, x], graph.tensor([1], "int32"), **indices))
        graph = inner
    graph.input([1], "bool")
    graph.output(apply(graph, "ADD", graph.input([1], "int32"), 4))
    return model.finish()


def tflite_loops(depth):
    """Each loop turns while its operand is positive. The innermost subtracts 4."""
    model = Model()

    def nest(graph, x, left):
        if left == 0:
            return apply(graph, "SUB", x, 4)
        is_positive = lambda inner, y: apply(inner, "GREATER", y, 0, "bool")  # noqa: E731
        return loop(model, graph, [x], is_positive, lambda inner, y: nest(inner, y, left - 1))[0]

    return model.finish(nest(model, model.input([1], "int32"), depth))


def tosa_branches(depth):
    """As `tflite_branches`."""
    model = block = TosaModel()
    idle = model.subgraph("idle")
    idle.returns([idle.input("BOOL", []), idle.input("INT32", [])][1])
    results = []
    for level in range(depth):
        flag, x, name = block.input("BOOL", []), block.input("INT32", []), f"level {level}"
        results.append(block.op("COND_IF", [flag, flag, x], "INT32", [], then_branch=name, else_branch="idle"))
        block.returns(results[-1])
        block = model.subgraph(name)
    block.input("BOOL", [])
    block.returns(block.op("ADD", [block.input("INT32", []), block.constant("INT32", 4)], "INT32", []))
    return model.binary(results[0])


def deep_json():
    depth = bitlane.Limits().json_depth - 1
    return ('{"unknown": ' + "[" * depth + "]" * depth + "," + shaped.tflite_calls(0).json().lstrip()[1:]).encode()


@pytest.mark.parametrize(("depth", "kibibytes"), [(32, 256), (bitlane.Limits().subgraph_depth, 512)])
def test_the_deepest_models_run_and_deeper_ones_are_refused(tmp_path, depth, kibibytes):
    cases = [
        (shaped.tflite_calls(depth).finish(), "-1"),
        (shaped.tflite_calls(depth + 1).finish(), f"subgraph_depth={depth}"),
        (tflite_branches(depth), "5"),
        (tflite_loops(depth), "-3"),
        (tosa_branches(depth), "5"),
        (deep_json(), "-1"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (contents, _) in zip(paths, cases, strict=True):
        path.write_bytes(contents)
    done = subprocess.run(
        [sys.executable, "-c", ON_A_SMALL_STACK, str(depth), str(kibibytes), *paths],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [printed for _, printed in cases], "")
