"""Random models give the same results as LiteRT's reference kernels and as TFLite Micro."""

import functools
import re
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

import bitlane
from differential.tflite_cases import GENERATORS, Case, wide
from differential.tflite_oracles import find_oracles
from differential.tflite_references import LACKS_OPERATOR, Reference, Refused

ORACLES = find_oracles()
MOST_SEEDS = 300  # To try in search of one case that a reference runs.


@pytest.fixture(scope="module")
def agrees():
    """A function that checks a case against an oracle, and tells whether that could judge it."""
    with ExitStack() as stack:
        start = functools.cache(lambda *arguments: stack.enter_context(closing(Reference(*arguments))))

        def check(oracle, case, seed):
            if not oracle.judges(case):
                return False
            try:
                calls = start(oracle.runtime, oracle.folder).run(case.file, case.calls)
            except Refused as refusal:
                if oracle.folder and re.search(LACKS_OPERATOR, str(refusal)):
                    pytest.skip("this older release lacks the operator")
                return False
            stream = bitlane.Session(case.file, arithmetic=oracle.arithmetic, strict=True, threads=1).stream()
            for inputs, wanted in zip(case.calls, calls, strict=True):
                for got, want in zip(stream.run(inputs), wanted, strict=True):
                    if want.dtype in (np.float32, np.complex64):
                        np.testing.assert_allclose(got, want, 1e-4, 1e-4, err_msg=f"seed {seed}", strict=True)
                    else:
                        np.testing.assert_array_equal(got, want, f"seed {seed}", strict=True)
            return True

        yield check


@pytest.mark.parametrize(
    ("oracle", "operator"), [(oracle, x) for oracle in ORACLES for x in GENERATORS if oracle.has(x)], ids=str
)
def test_agrees_with_the_reference(agrees, oracle, operator, seeds, record_property):
    def compares(seed):
        return agrees(oracle, Case(operator, seed, coarse=not oracle.is_own), seed)

    compared = sum(map(compares, seeds))
    record_property("compared", compared)
    assert compared or any(map(compares, range(len(seeds), MOST_SEEDS))), "the reference runs none of the cases"


@pytest.mark.parametrize(("operator", "dtype"), wide.USES)
def test_wide_types_agree_with_litert(agrees, operator, dtype, seeds):
    oracle = next((x for x in ORACLES if x.is_own and x.runtime == "litert" and not x.folder), None)
    if oracle is None:
        pytest.skip("LiteRT is not installed")

    def compares(seed):
        return agrees(oracle, wide.WideCase(operator, seed, dtype), seed)

    assert sum(map(compares, seeds)) or any(map(compares, range(len(seeds), MOST_SEEDS)))


def documented_types():
    """Each operator and type in the first column of the table of TFLite operators, if it has random cases."""
    table = (Path(__file__).parents[2] / "docs/operators.md").read_text().split("\n## TFLite\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\S+) \| ((?:\w+(?:/\w+)?(?:, )?)+) \|", table, re.MULTILINE)
    return [(operator, label) for operator, labels in rows if operator in GENERATORS for label in labels.split(", ")]


# No reference has a sound kernel for these. docs/exactness.md says how they are worked out.
WITHOUT_REFERENCE = {
    ("DEPTH_TO_SPACE", "int16"),
    ("SPACE_TO_DEPTH", "int16"),
    ("DEPTHWISE_CONV_2D", "int16/int4"),
    ("DEPTHWISE_CONV_2D", "float32/int4"),
    ("EXP", "uint8"),
    ("ELU", "uint8"),
    ("ELU", "int16"),
    ("RELU_N1_TO_1", "int16"),
    ("RELU_0_TO_1", "int16"),
}


@pytest.mark.parametrize(("operator", "label"), [pair for pair in documented_types() if pair not in WITHOUT_REFERENCE])
def test_every_documented_type_meets_a_reference(agrees, operator, label):
    oracles = [oracle for oracle in ORACLES if oracle.is_own and not oracle.folder]
    if len(oracles) < 2:
        pytest.skip("it takes both references")
    cases = ((seed, Case(operator, seed, label.split("/")[0])) for seed in range(MOST_SEEDS))
    assert any(
        agrees(oracle, case, seed)
        for seed, case in cases
        for oracle in oracles
        if case.label == label and oracle.has(operator)
    )
