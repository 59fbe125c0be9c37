"""A file that is cut short or has wrong bytes runs or is refused, in each format."""

import numpy as np
import pytest

from fuzz.damage import damaged, outcome
from support.shaped_models import tflite_layers
from support.tosa_cases import Case

LAYER = Case("CONV2D layer", 1)
FILES = {
    "tflite": tflite_layers(4).finish(),
    "tflite_json": tflite_layers(4).json().encode(),
    "tosa": LAYER.binary(LAYER.result),
    "tosa_json": LAYER.json(LAYER.result),
}


@pytest.mark.parametrize("form", FILES)
def test_every_prefix_is_refused_or_lacks_only_padding(form):
    file = FILES[form]
    outcomes = [outcome(file[:size]) for size in range(len(file) + 1)]
    assert outcomes[-1] == "result"
    assert set(outcomes[:-8]) == {"ModelError"}


@pytest.mark.parametrize("form", FILES)
def test_damaged_bytes_give_results_and_refusals(form):
    rng = np.random.default_rng(0)
    assert {outcome(damaged(FILES[form], rng)) for _ in range(300)} >= {"result", "ModelError"}
