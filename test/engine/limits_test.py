"""Past a limit comes a refusal that names it, and nothing large is allocated first."""

import json
import subprocess
import sys

import numpy as np
import pytest

import bitlane
from support import shaped_models as shaped
from support.tflite_model import Model
from support.tosa_model import TosaModel

SAME = {"padding": "SAME", "stride_w": 1, "stride_h": 1}


def tosa(built):
    model, result = built
    return model.binary(result)


def negation(shape):
    model = Model()
    return model.finish(model.op("NEG", [model.input(shape, "int32")], model.tensor(shape, "int32")))


def tosa_negation(shape):
    model = TosaModel()
    return model.binary(model.op("BITWISE_NOT", [model.input("INT32", shape)], "INT32", shape))


@pytest.mark.parametrize(
    ("name", "needed", "file"),
    [
        ("file_bytes", len(negation([4])), negation([4])),
        ("tensor_bytes", 96, negation([4, 6])),
        ("tensor_bytes", 96, tosa_negation([4, 6])),
        ("rank", 3, negation([1, 2, 3])),
        ("rank", 3, tosa_negation([1, 2, 3])),
        ("nodes", 20, shaped.tflite_layers(20).finish()),
        ("nodes", 2 + 4 + 4, shaped.tflite_calls(2, 2).finish()),
        ("nodes", 12, tosa(shaped.tosa_branches(12))),
        ("json_depth", 6, shaped.tflite_calls(0).json().encode()),
        ("subgraph_depth", 5, shaped.tflite_calls(5).finish()),
        ("subgraph_depth", 1, tosa(shaped.tosa_countdown())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_is_exact(name, needed, file):
    assert bitlane.Session(file, limits=bitlane.Limits(**{name: needed})).outputs
    with pytest.raises(bitlane.ModelError, match=f"past the limit {name}={needed - 1}$"):
        bitlane.Session(file, limits=bitlane.Limits(**{name: needed - 1}))


@pytest.mark.parametrize("build", [negation, tosa_negation])
@pytest.mark.parametrize(
    ("name", "enough", "too_little"), [("memory_bytes", 900_000, 700_000), ("operations", 400_000, 200_000)]
)
def test_a_limit_follows_the_tensors(build, name, enough, too_little):
    file = build([100_000])
    assert bitlane.Session(file, limits=bitlane.Limits(**{name: enough})).outputs
    with pytest.raises(bitlane.ModelError, match=f"past the limit {name}={too_little}$"):
        bitlane.Session(file, limits=bitlane.Limits(**{name: too_little}))


def test_a_name_cannot_pass_for_a_limits_refusal():
    model = Model()
    x = model.input([2], "int32", name=", past the limit nodes=1")
    file = model.finish(model.op("ADD", [x, model.constant([1, 2])], model.tensor([2], "int32")))
    with pytest.raises(bitlane.InputError, match="past the limit nodes=1"):
        bitlane.Session(file, shapes={", past the limit nodes=1": [3]})


def test_a_file_is_measured_before_it_is_read(tmp_path):
    with (path := tmp_path / "hollow.tflite").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(bitlane.ModelError, match=f"has {1 << 40} bytes, past the limit file_bytes"):
        bitlane.Session(path)


@pytest.mark.parametrize(
    "file", [shaped.tflite_countdown().finish(), tosa(shaped.tosa_countdown())], ids=["tflite", "tosa"]
)
def test_loops_are_limited_in_each_run(file):
    session = bitlane.Session(file, limits=bitlane.Limits(loop_iterations=50))
    turns = [np.full(session.inputs[0].shape, count, np.int32) for count in (50, 51)]
    for _ in range(2):
        assert session.run(turns[:1])[0].item() == 0
        with pytest.raises(bitlane.ModelError, match=r"WHILE.*loop_iterations=50"):
            session.submit(turns[1:]).result()
    with pytest.raises(bitlane.ModelError, match="operations=200"):
        bitlane.Session(file, limits=bitlane.Limits(operations=200)).run(turns[:1])


def test_nested_loops_share_the_limit():
    model = shaped.tflite_countdown()
    outer = model.subgraph()
    count = outer.input([1], "int32")
    zero = outer.op("WHILE", [count], outer.tensor([1], "int32"), cond_subgraph_index=1, body_subgraph_index=2)
    less = outer.op("SUB", [count, outer.constant([1])], outer.tensor([1], "int32"))
    outer.output(outer.op("ADD", [less, zero], outer.tensor([1], "int32")))
    model.fields["operators"][0]["builtin_options"]["body_subgraph_index"] = outer.index
    session = bitlane.Session(model.finish(), limits=bitlane.Limits(loop_iterations=10 + 55))
    assert session.run([np.int32([10])])[0].item() == 0
    with pytest.raises(bitlane.ModelError, match="loop_iterations"):
        session.run([np.int32([11])])


def test_a_trace_is_limited_too():
    model = Model()
    x = model.input([100_000], "int32")
    for _ in range(20):
        x = model.op("NEG", [x], model.tensor(x.shape, "int32"))
    session, inputs = (
        bitlane.Session(model.finish(x), limits=bitlane.Limits(memory_bytes=4_000_000)),
        [np.ones(100_000, np.int32)],
    )
    assert session.run(inputs)[0].sum() == 100_000
    with pytest.raises(bitlane.ModelError, match="memory_bytes"):
        session.trace(inputs)


def test_brackets_in_strings_and_comments_are_no_nesting():
    model = shaped.tflite_calls(0)
    model.root["description"] = '\\"[[[[[[[[{{{{\\'
    text = "// [[[[[[[[\n" + model.json().replace('"version"', '/* {{{{{{{{ */ "version"')
    assert bitlane.Session(text.encode(), limits=bitlane.Limits(json_depth=6)).outputs


@pytest.mark.parametrize(
    ("limits", "error", "message"),
    [
        (bitlane.Limits(rank=9), bitlane.InputError, "rank is 9; expected 0 to 8"),
        (bitlane.Limits(nodes=-1), bitlane.InputError, "nodes is -1"),
        (bitlane.Limits(operations=1e9), TypeError, "operations is 1000000000.0"),
        ({"nodes": 5}, TypeError, "expected a bitlane.Limits"),
    ],
)
def test_wrong_limits_are_refused(limits, error, message):
    with pytest.raises(error, match=message):
        bitlane.Session(negation([1]), limits=limits)


def many_results(operator, *operands):
    """Twenty results of 1 GiB, from small constants."""
    model = Model()
    inputs = [model.constant(operand) for operand in operands]
    return model.finish(*(model.op(operator, inputs, model.tensor([1 << 28], "int32")) for _ in range(20)))


def many_variables():
    model = Model()
    return model.finish(*(model.variable([1 << 28], "int32") for _ in range(20)))


def shared_names():
    """A small file in which 100,000 inputs are one tensor with a name of 1 MB."""
    model = Model()
    model.fields["inputs"] = [model.tensor([1], "int32", name="x" * 1_000_000).index] * 100_000
    return model.finish()


def many_pieces():
    model, count = Model(), 5000
    x = model.input([count], "int32", name="x" * 1_000_000)
    return model.finish(*model.op("UNPACK", [x], [model.tensor([], "int32") for _ in range(count)], num=count))


def many_groups():
    """Each group's one weight would be packed into whole vectors, with an output stage of its own."""
    model, groups = Model(), 1 << 18
    quantization = {"scale": 0.1}
    x = model.input([1, 1, 1, 2 * groups], "int8", **quantization)
    weights = model.constant(np.ones([groups, 1, 1, 2], np.int8), **quantization)
    results = [model.tensor([1, 1, 1, groups], "int8", **quantization) for _ in range(20)]
    return model.finish(*(model.op("CONV_2D", [x, weights, None], y, **SAME) for y in results))


def huge_window():
    model, shape = Model(), [1, 16384, 16384, 1]
    window = SAME | {"filter_width": 16384, "filter_height": 16384}
    return model.finish(
        model.op("MAX_POOL_2D", [model.input(shape, "float32")], model.tensor(shape, "float32"), **window)
    )


def doubling_blocks():
    model = block = TosaModel()
    for level in range(40):
        flag = block.input("BOOL", [])
        block.add("COND_IF", [flag, flag], [], then_branch=f"b{level}", else_branch=f"b{level}")
        block = model.subgraph(f"b{level}")
    block.input("BOOL", [])
    return model.binary()


HOSTILE = {
    "filled": (lambda: many_results("FILL", [1 << 28], 7), "memory_bytes"),
    "tiled": (lambda: many_results("TILE", [1, 2], [1 << 27]), "memory_bytes"),
    "counted": (lambda: many_results("RANGE", 0, 1 << 28, 1), "memory_bytes"),
    "variables": (many_variables, "memory_bytes"),
    "shared names": (shared_names, "memory_bytes"),
    "pieces": (many_pieces, "memory_bytes"),
    "groups": (many_groups, "memory_bytes"),
    "window": (huge_window, "operations"),
    "doubling calls": (lambda: shaped.tflite_calls(40, 2).finish(), "nodes"),
    "doubling blocks": (doubling_blocks, "nodes"),
    "deep calls": (lambda: shaped.tflite_calls(1000).finish(), "subgraph_depth"),
    "deep JSON": (lambda: b'{"version": 3, "unknown": ' + b"[" * 1_000_000, "json_depth"),
    "overflowing sizes": (lambda: negation([1 << 16] * 4), "tensor_bytes"),
}


def chain(operator, count, shape, dtype="float32", **options):
    model = Model()
    x = model.input(shape, dtype)
    for _ in range(count):
        x = model.op(operator, [x], model.tensor(shape, dtype), **options)
    return model.finish(x)


def long_row():
    model, size = Model(), 1 << 21
    inputs = [model.input([1, 1, 2, 1], "int8", scale=0.1), model.constant([1, size])]
    return model.finish(model.op("RESIZE_BILINEAR", inputs, model.tensor([1, 1, size, 1], "int8", scale=0.1)))


def doubled_channels():
    model, groups = Model(), 1 << 16
    inputs = [
        model.input([1, 1, 1, groups], "float32"),
        model.constant(np.ones([1, 3, 3, 2 * groups], np.float32)),
        None,
    ]
    return model.finish(model.op("DEPTHWISE_CONV_2D", inputs, model.tensor([1, 1, 1, 2 * groups], "float32"), **SAME))


# Some backend keeps far more for each of these than the tensors take.
GREEDY = {
    "tall windows": lambda: chain("MAX_POOL_2D", 40, [1, 16, 16, 1], filter_height=680, filter_width=1, **SAME),
    "large image": lambda: chain("MAX_POOL_2D", 1, [1, 512, 512, 1], filter_height=31, filter_width=1, **SAME),
    "many nodes": lambda: chain("TANH", 1500, [256]),
    "long row": long_row,
    "doubled channels": doubled_channels,
}

# Prints each model's refusal or null, and the growth of the resident set at its peak.
LOAD_AND_RUN = r"""
import json, os, pathlib, re, sys, bitlane, numpy
def kib(field):
    return int(re.findall(field + r":\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[0])
for path, limit in zip(sys.argv[1::2], sys.argv[2::2]):
    if os.fork() > 0:
        assert os.wait()[1] == 0
        continue
    before, refusal = kib("VmRSS"), None
    try:
        session = bitlane.Session(path, threads=1, limits=bitlane.Limits(memory_bytes=int(limit), nodes=50_000))
        session.run([numpy.ones(info.shape, info.dtype) for info in session.inputs])
    except bitlane.ModelError as error:
        refusal = str(error)
    print(json.dumps([refusal, 1024 * (kib("VmHWM") - before)]), flush=True)
    os._exit(0)
"""


def load_and_run(path, file, *memory_limits):
    path.write_bytes(file)
    arguments = [str(argument) for limit in memory_limits for argument in (path, limit)]
    printed = subprocess.run([sys.executable, "-c", LOAD_AND_RUN, *arguments], capture_output=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("name", HOSTILE)
def test_a_small_file_that_stands_for_huge_work_is_refused_within_the_memory_limit(name, tmp_path):
    build, limit = HOSTILE[name]
    [(refusal, peak)] = load_and_run(tmp_path / "model", build(), 200_000_000)
    assert f"past the limit {limit}=" in refusal
    assert peak < 250_000_000


@pytest.mark.parametrize("name", GREEDY)
def test_a_model_that_runs_takes_at_most_about_its_limit(name, tmp_path):
    limits = [megabytes * 1_000_000 for megabytes in (10, 20, 40, 80, 160)]
    outcomes = load_and_run(tmp_path / "model", GREEDY[name](), *limits)
    assert not outcomes[-1][0] and (outcomes[0][0] or outcomes[0][1] <= limits[0])
    # The libraries' code is paged in too.
    assert [limit for limit, (_, peak) in zip(limits, outcomes, strict=True) if peak > 1.5 * limit + 20e6] == []


def test_real_sizes_are_within_the_defaults_on_many_threads():
    model, shape = Model(), [1, 1080, 1920, 32]
    x, weights = model.input(shape, "float32"), model.constant(np.ones([32, 3, 3, 32], np.float32))
    for _ in range(20):
        x = model.op("CONV_2D", [x, weights, None], model.tensor(shape, "float32"), **SAME)
    rows, weights = model.input([128, 1024], "float32"), model.constant(np.ones([1024, 1024], np.float32))
    for _ in range(36):
        rows = model.op("FULLY_CONNECTED", [rows, weights, None], model.tensor(rows.shape, "float32"))
    assert len(bitlane.Session(model.finish(x, rows), runtime=bitlane.Runtime(threads=64)).plan()) == 56


def test_a_gather_counts_only_what_it_takes():
    model = Model()
    inputs = [model.input([5000, 100], "int32"), model.input([1], "int32")]
    file = model.finish(model.op("GATHER", inputs, model.tensor([1, 100], "int32")))
    assert bitlane.Session(file, limits=bitlane.Limits(operations=400)).outputs


def test_no_rewrite_multiplies_the_work():
    model, size = Model(), 220
    filters = model.constant(np.ones([1, size, size, 1], np.int8), scale=0.1)
    inputs = [model.constant([1, 1, 1, 1]), filters, model.input(filters.shape, "int8", scale=0.1)]
    y = model.op("TRANSPOSE_CONV", inputs, model.tensor([1, 1, 1, 1], "int8", scale=0.1), **SAME | {"padding": "VALID"})
    session = bitlane.Session(model.finish(y), limits=bitlane.Limits(operations=300_000))
    assert session.plan()[0].kernel == "TransposeConv"
