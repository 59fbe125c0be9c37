"""Writes the tests' random models into a folder for each target of the fuzzer.

PYTHONPATH=test python -m fuzz.seeds FOLDER
"""

import argparse
from pathlib import Path

from differential import tflite_cases
from differential.tflite_chains import Chain
from support import litertlm, shaped_models, tosa_cases
from support.tosa_model import TosaModel

LONGEST = 32768


def tflite_models(seeds):
    for operator in tflite_cases.GENERATORS:
        yield from ((f"{operator}-{seed}", tflite_cases.Case(operator, seed)) for seed in range(seeds))
    for operator, dtype in tflite_cases.wide.USES:
        yield f"{operator}-{dtype}", tflite_cases.wide.WideCase(operator, 0, dtype)
    for dtype in ("int8", "float32"):
        yield from ((f"chain-{dtype}-{seed}", Chain(seed, dtype)) for seed in range(5 * seeds))
    stored = {"sparse": shaped_models.tflite_sparse([1, 0, 1]), "compressed": shaped_models.tflite_compressed()}
    for name, (model, dense) in stored.items():
        model.output(dense)
        yield name, model
    yield "layers", shaped_models.tflite_layers(8)
    yield "variables", shaped_models.tflite_variables(6)
    yield "calls", shaped_models.tflite_calls(2, 2)


def tosa_of_some_releases():
    """The operators that have no random cases, since Arm's reference model lacks them."""
    window = {"kernel": [2, 2], "stride": [1, 1], "pad": [0] * 4}
    for name, release, inputs, result, parameters in [
        ("ARGMIN", "1.1", [("INT8", [2, 3])], ("INT32", [2]), {"axis": 1}),
        (
            "AVG_POOL2D_ADAPTIVE",
            "1.1",
            [("INT8", [1, 3, 3, 2])],
            ("INT8", [1, 2, 2, 2]),
            window | {"input_zp": 1, "output_zp": 2},
        ),
        ("MAX_POOL2D_ADAPTIVE", "1.1", [("INT8", [1, 3, 3, 2])], ("INT8", [1, 2, 2, 2]), window),
        ("MATMUL_T", "1.1", [("INT8", [2, 3, 4]), ("INT8", [1, 5, 4])], ("INT32", [2, 3, 5]), {"a_zp": 1, "b_zp": 0}),
        ("ROW_GATHER", "1.1", [("INT8", [1, 3, 2]), ("INT32", [1, 2])], ("INT8", [1, 4, 2]), {"row_count": 2}),
        (
            "FULLY_CONNECTED",
            "0.80",
            [("INT8", [2, 3]), ("INT8", [4, 3]), ("INT32", [4])],
            ("INT32", [2, 4]),
            {"input_zp": 1, "weight_zp": 0},
        ),
    ]:
        model = TosaModel(release)
        yield name, (model, model.op(name, [model.input(*operand) for operand in inputs], *result, **parameters))


def tosa_shape_arithmetic():
    """Each tiles its input as often as an operator makes of the input's size."""
    pairs = ["ADD", "SUB", "MUL", "MAX", "MIN", "MOD", "DIV_FLOOR", "DIV_CEIL", "CONCAT"]
    for name in [*pairs, "EXP2", "LOG2_CEIL", "LOG2_FLOOR"]:
        model = TosaModel("1.1")
        x, size, multiples = model.input("INT8", [3]), model.shape(1), model.shape(1)
        sizes = model.shape(2 if name == "CONCAT" else 1)
        model.add("DIM", [x], [size], axis=0)
        model.add("ASSERT_EQUAL_SHAPE", [size, model.shape(1, [3])], [])
        model.add(f"{name}_SHAPE", [size, model.shape(1, [2])] if name in pairs else [size], [sizes])
        model.add("SLICE_SHAPE", [sizes, *(model.constant("INT32", [bound]) for bound in (0, 1))], [multiples])
        yield f"{name}_SHAPE", (model, model.op("TILE", [x, multiples], "INT8", [-1]))


def tosa_models(seeds):
    yield from tosa_of_some_releases()
    yield from tosa_shape_arithmetic()
    for name in tosa_cases.GENERATORS:
        for seed in range(seeds * (10 if name == "network" else 1)):
            releases = tosa_cases.releases_with(name)
            case = tosa_cases.Case(name, seed, releases[-1 - seed % len(releases)])
            yield f"{name}-{seed}", (case, case.result)
        case = tosa_cases.Case(name)
        if tosa_cases.in_halves(case):
            yield f"{name}-halves", (case, case.result)
    for operator in ("TFLite_Detection_PostProcess", "Convolution2DTransposeBias"):
        for seed in range(seeds):
            model, results = shaped_models.tosa_custom(tflite_cases.Case(operator, seed, "float32"))
            yield f"{operator}-{seed}", (model, results[0])
    for release in ("0.80", "1.0"):
        yield f"layers-{release}", shaped_models.tosa_layers(10, release)
        yield f"branches-{release}", shaped_models.tosa_branches(6, release)
        yield f"countdown-{release}", shaped_models.tosa_countdown(release)
        for kind in ("BOOL", "INT4", "INT8", "INT48", "FP32"):
            yield f"delay-{kind}-{release}", shaped_models.tosa_delay(kind, release)


def files(seeds):
    """Yields a target, a name and a model's file."""
    for name, model in tflite_models(seeds):
        yield "tflite", name, model.finish()
        yield "tflite_json", name, model.json().encode()
        if "is_variable" in model.json() or "VAR_HANDLE" in model.json():
            yield "state", name, model.finish()
    words, layers = (
        (litertlm.TOKENIZER, b"words", ""),
        (litertlm.MODEL, shaped_models.tflite_layers(1).finish(), "decoder"),
    )
    for name, sections in {"bundle": [layers], "bundle-with-tokenizer": [words, layers]}.items():
        yield "tflite", name, litertlm.bundle(*sections, block=512)  # Small blocks, so that most edits meet the header.
    for name, (model, result) in tosa_models(seeds):
        yield "tosa", name, model.binary(result)
        yield "tosa_json", name, model.json(result)
        if name.startswith("delay"):
            yield "state", name, model.binary(result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=6, help="how many models of each operator")
    arguments = parser.parse_args()
    for target, name, contents in files(arguments.seeds):
        (arguments.folder / target).mkdir(parents=True, exist_ok=True)
        if len(contents) <= LONGEST:
            (arguments.folder / target / name.replace(" ", "_")).write_bytes(contents)
