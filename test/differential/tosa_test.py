"""Random models give the same results as Arm's reference model."""

import pytest

import bitlane
from differential.tosa_reference import PACKAGE, run_reference
from support.tosa_cases import GENERATORS, Case, assert_same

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
