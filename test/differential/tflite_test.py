"""Random models give the same results as LiteRT's reference kernels and as TFLite Micro."""

from contextlib import closing
from importlib.metadata import version

import numpy as np
import pytest

import bitlane
from differential.tflite_cases import GENERATORS, Case
from differential.tflite_references import Reference, Refused

LITE = ("tflite", "litert")
MICRO = ("tflite-micro",)


@pytest.fixture(scope="module", params=["litert", "micro"])
def reference(request):
    """A running reference and the name of its arithmetic."""
    if request.param == "micro":
        pytest.importorskip("tflite_micro")
        arithmetic = "tflite-micro"
    else:
        pytest.importorskip("ai_edge_litert")
        arithmetic = "tflite" if version("ai-edge-litert").startswith("1.2.") else "litert"
    with closing(Reference(request.param)) as running:
        yield running, arithmetic


def is_no_oracle(case, arithmetic):
    """Whether the reference runs the case although it has no kernel for it, or is not the build that we follow."""
    operator = case.fields["operators"][-1]
    options = operator.get("builtin_options", {})
    inputs = [case.fields["tensors"][index] for index in operator["inputs"] if index >= 0]
    sums_32 = case.dtype == "int16" and options.get("quantized_bias_type") == "INT32"
    bias_32 = case.dtype == "int16" and any(x["type"] == "INT32" and "quantization" in x for x in inputs)
    by_channel = any(len(x.get("quantization", {}).get("scale", [])) > 1 for x in inputs)
    output_scales = case.fields["tensors"][case.fields["outputs"][0]].get("quantization", {}).get("scale", [])
    divides_exactly = all(abs(np.frexp(factor)[0]) == 0.5 for factor in [*output_scales, options.get("alpha", 1)])
    faults = [
        # They read one type as another.
        (LITE, ["CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"], bias_32 and not sums_32),
        (MICRO, ["DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"], bias_32 or sums_32),
        (MICRO, ["UNIDIRECTIONAL_SEQUENCE_LSTM"], case.dtype == "float32" and any(x["type"] == "INT8" for x in inputs)),
        (LITE, ["SVDF"], case.dtype == "int8" and inputs[-1]["type"] == "INT8"),
        (LITE, ["SUM"], case.dtype in ("int8", "int16")),
        # They ignore a part of the model, or use parameters that they never set.
        (MICRO, ["ADD"], case.dtype == "int32" and options.get("fused_activation_function") != "NONE"),
        (MICRO, ["DEQUANTIZE", "EMBEDDING_LOOKUP"], by_channel),
        (MICRO, ["GREATER"], case.dtype == "int16"),
        (MICRO, ["SPACE_TO_BATCH_ND"], case.quantized),
        (["tflite"], ["BATCH_MATMUL"], options.get("adj_x")),
        # Releases after the one that we follow round these factors in another way.
        (MICRO, ["ABS", "LEAKY_RELU", "RELU"], case.quantized and not divides_exactly),
        (MICRO, ["RSQRT"], case.dtype == "int16"),
        # Only the builds for Arm fuse multiply-adds.
        (["tflite"], ["EXP", "LOG", "RSQRT"], case.dtype == "int16"),
        (["tflite"], ["CONCATENATION", "RESIZE_BILINEAR"], case.dtype == "uint8"),
    ]
    return any(arithmetic in where and case.operator in operators and when for where, operators, when in faults)


@pytest.mark.parametrize("operator", GENERATORS)
def test_agrees_with_the_reference(reference, operator, seeds, record_property):
    running, arithmetic = reference
    compared = 0
    for seed in seeds:
        case = Case(operator, seed)
        if is_no_oracle(case, arithmetic):
            continue
        try:
            calls = running.run(case.file, [case.arrays] * 2)
        except Refused:
            continue
        stream = bitlane.Session(case.file, arithmetic=arithmetic, strict=True).stream()
        for wanted in calls:
            for got, want in zip(stream.run(case.arrays), wanted, strict=True):
                if want.dtype == np.float32:
                    np.testing.assert_allclose(got, want, 1e-4, 1e-4, err_msg=f"seed {seed}", strict=True)
                else:
                    np.testing.assert_array_equal(got, want, f"seed {seed}", strict=True)
        compared += 1
    record_property("compared", compared)
    if not compared:
        pytest.skip("the reference runs none of these cases")
