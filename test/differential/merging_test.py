"""Requests of random models give the same results merged as alone."""

import numpy as np
import pytest

import bitlane
from differential import tflite_cases
from support import tosa_cases

pytestmark = pytest.mark.filterwarnings("ignore:an LSTM has a result only in")


def check_merging(model, arrays):
    """Runs 7 sequences of two requests, each with the elements of `arrays` in its own order."""
    session = bitlane.Session(model, threads=1)
    rng = np.random.default_rng(0)
    sequences = [[[rng.permutation(x.ravel()).reshape(x.shape) for x in arrays] for _ in range(2)] for _ in range(7)]
    for sequence, merged in zip(sequences, session.run_sequences(sequences, return_exceptions=True), strict=True):
        stream = session.stream()
        for inputs, found in zip(sequence, merged, strict=True):
            if isinstance(found, bitlane.Error):
                with pytest.raises(type(found)):
                    stream.run(inputs)
                continue
            for x, expected in zip(found, stream.run(inputs), strict=True):
                if expected.dtype == np.float32:
                    np.testing.assert_allclose(x, expected, rtol=1e-4, atol=1e-4)
                else:
                    np.testing.assert_array_equal(x, expected, strict=True)


@pytest.mark.parametrize("operator", tflite_cases.GENERATORS)
def test_tflite(operator, seeds):
    for seed in seeds:
        case = tflite_cases.Case(operator, seed)
        check_merging(case.file, case.arrays)


@pytest.mark.parametrize("name", tosa_cases.GENERATORS)
def test_tosa(name, seeds):
    for seed in seeds:
        case = tosa_cases.Case(name, seed)
        check_merging(case.binary(case.result), case.arrays)
