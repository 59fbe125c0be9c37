"""The manual's loop that generates tokens, and the bundles in which language models come."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import bitlane
from support.litertlm import MODEL, TOKENIZER, WEIGHTS, bundle
from support.tflite_model import Model

ROOT = Path(__file__).parents[2]
VOCABULARY, WIDTH, CAPACITY, CHUNK = 50, 8, 16, 4
KEYS, VALUES, QUERIES, HEAD = np.float32(np.random.default_rng(3).normal(size=(4, VOCABULARY, WIDTH)))


def add_signature(model, graph, key, count):
    """One head of attention, whose queries, keys and values are looked up by token."""

    def apply(name, inputs, shape, dtype="float32", **options):
        return graph.op(name, inputs, graph.tensor(shape, dtype), **options)

    inputs = {
        "tokens": graph.input([1, count], "int32"),
        "input_pos": graph.input([count], "int32"),
        "mask": graph.input([1, 1, count, CAPACITY], "float32"),
        **{name: graph.input([1, CAPACITY, WIDTH], "float32") for name in "kv"},
    }
    q, k, v = (
        apply("GATHER", [graph.constant(x), inputs["tokens"]], [1, count, WIDTH]) for x in (QUERIES, KEYS, VALUES)
    )
    zero, one = graph.constant([0]), graph.constant([1])
    position = apply("SLICE", [inputs["input_pos"], zero, one], [1], "int32")
    corner = apply("CONCATENATION", [zero, position, zero], [3], "int32")
    outputs = {
        name: apply("DYNAMIC_UPDATE_SLICE", [inputs[name], x, corner], [1, CAPACITY, WIDTH])
        for name, x in [("k", k), ("v", v)]
    }
    if key == "decode":
        scores = apply("BATCH_MATMUL", [q, outputs["k"]], [1, 1, CAPACITY], adj_y=True)
        scores = apply("ADD", [scores, inputs["mask"]], [1, 1, 1, CAPACITY])
        mixed = apply(
            "BATCH_MATMUL", [apply("SOFTMAX", [scores], scores.shape, beta=1), outputs["v"]], [1, 1, 1, WIDTH]
        )
        outputs["logits"] = apply("FULLY_CONNECTED", [mixed, graph.constant(HEAD), None], [1, VOCABULARY])
    graph.output(*outputs.values())
    sides = {
        side: [{"name": name, "tensor_index": tensor.index} for name, tensor in tensors.items()]
        for side, tensors in [("inputs", inputs), ("outputs", outputs)]
    }
    model.root.setdefault("signature_defs", []).append({"signature_key": key, "subgraph_index": graph.index, **sides})


def language_model():
    model = Model()
    add_signature(model, model, f"prefill_{CHUNK}", CHUNK)
    add_signature(model, model.subgraph(), "decode", 1)
    return model.finish()


def continuation(prompt):
    """What the model should generate, computed without a cache."""
    tokens = list(prompt)
    while len(tokens) <= CAPACITY:
        weights = np.exp(KEYS[tokens] @ QUERIES[tokens[-1]])
        tokens.append(int((HEAD @ (weights @ VALUES[tokens])).argmax()))
    return tokens[len(prompt) :]


@pytest.fixture(scope="module")
def generate():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/language-models.md").read_text(), re.DOTALL)[1], names)
    return lambda model, prompt: names["generate"](model, prompt, CHUNK)


@pytest.mark.parametrize("length", [1, 2, CHUNK, CHUNK + 1, CHUNK + 2, CAPACITY])
def test_the_manual_generates_what_a_model_without_a_cache_would(generate, length):
    prompt = list(range(7, 7 + length))
    assert list(generate(language_model(), prompt)) == continuation(prompt)


def test_a_bundle_gives_its_model(generate, tmp_path):
    path = tmp_path / "model.litertlm"
    path.write_bytes(bundle((TOKENIZER, b"words", ""), (MODEL, language_model(), "decoder"), (200, b"new", "")))
    assert list(islice(generate(path, [7, 8, 9]), 5)) == continuation([7, 8, 9])[:5]


def test_the_error_for_several_models_says_how_to_get_each():
    data = bundle((MODEL, b"other", "em\nbedder"), (MODEL, language_model(), "decoder"))
    with pytest.raises(
        bitlane.UnsupportedError, match=r"2 TFLite models.*em\\.*bedder in bytes \[16384:16389\]"
    ) as error:
        bitlane.Session(data)
    begin, end = map(int, re.search(r"decoder in bytes \[(\d+):(\d+)\]", str(error.value)).groups())
    assert list(bitlane.Session(data[begin:end]).signatures) == ["prefill_4", "decode"]


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda model: bundle(model, version=2), bitlane.UnsupportedError, "version is 2; expected 1"),
        (lambda model: bundle(model, (WEIGHTS, b"w", "")), bitlane.UnsupportedError, "weights apart"),
        (lambda _: bundle((TOKENIZER, b"words", "")), bitlane.ModelError, "no TFLite model in its 1 sections"),
        (lambda _: bundle((MODEL, b"{}", "decoder")), bitlane.ModelError, "decoder .* expected the identifier"),
        *((lambda model, end=end: bundle(model)[:end], bitlane.ModelError, "cut short") for end in (8, 32, 60, -1)),
    ],
)
def test_a_bundle_that_cannot_load_says_why(make, kind, message):
    with pytest.raises(kind, match=message):
        bitlane.Session(make((MODEL, language_model(), "decoder")))
