"""Random models give the same results as Arm's reference model."""

import numpy as np
import pytest

import bitlane
from differential.tosa_reference import PACKAGE, run_reference
from support.tosa_cases import GENERATORS, Case, assert_same, in_halves

pytestmark = pytest.mark.skipif(PACKAGE is None, reason="tosa-tools is not installed")


@pytest.mark.parametrize("name", GENERATORS)
def test_agrees_with_the_reference_model(name, seeds, tmp_path):
    for seed in seeds:
        case = Case(name, seed)
        model = case.binary(case.result)
        inputs = {tensor.name: array for tensor, array in zip(case.inputs, case.arrays, strict=True)}
        want = run_reference(tmp_path, model, inputs, [case.result.name])
        if want is None:
            with pytest.raises(bitlane.Unpredictable):
                bitlane.Session(model, checked=True).run(inputs)
            continue
        for checked in (False, True):
            [got] = bitlane.Session(model, checked=checked, strict=True).run(inputs)
            assert_same(got, want[0].astype(got.dtype), f"seed {seed}")


# fmt: off
TAKE_HALVES = [
    "ABS", "ADD", "ARGMAX", "AVG_POOL2D", "CAST", "CEIL", "CLAMP", "CONCAT", "CONV2D", "CONV3D", "COS",
    "DEPTHWISE_CONV2D", "ERF", "EXP", "FLOOR", "GATHER", "LOG", "MATMUL", "MAXIMUM", "MAX_POOL2D", "MINIMUM", "MUL",
    "NEGATE", "PAD", "POW", "RECIPROCAL", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PRODUCT", "REDUCE_SUM", "RESIZE", "RSQRT",
    "SCATTER", "SELECT", "SIGMOID", "SIN", "SUB", "TANH", "TRANSPOSE_CONV2D",
]
# fmt: on


@pytest.mark.parametrize("name", TAKE_HALVES)
def test_fp16_agrees_with_the_reference_model(name, seeds, tmp_path):
    cases = (case for seed in range(1000) if in_halves(case := Case(name, seed)))
    for _ in range(0, len(seeds), 2):
        case = next(cases)
        model = case.binary(case.result)
        inputs = {tensor.name: array for tensor, array in zip(case.inputs, case.arrays, strict=True)}
        [want] = run_reference(tmp_path, model, inputs, [case.result.name])
        [got] = bitlane.Session(model, strict=True).run(inputs)
        if got.dtype == np.float16:
            # Arm's model rounds a convolution's sum before it adds the bias.
            largest = np.abs(np.float32(want[np.isfinite(want)])).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=2e-3 * largest, strict=True)
        else:
            np.testing.assert_array_equal(got, want.astype(got.dtype), strict=True)
