"""What Arm's converter leaves in a file beside the operators of the profiles."""

import numpy as np
import pytest

import bitlane
from differential.tflite_cases import Case
from support.shaped_models import tosa_custom
from support.tosa_model import TosaModel


@pytest.mark.parametrize("release", ["0.80", "1.1"])
@pytest.mark.parametrize("operator", ["TFLite_Detection_PostProcess", "Convolution2DTransposeBias"])
def test_a_custom_operator_of_tflite_gives_what_it_gives_there(operator, release, seeds):
    for seed in seeds:
        case = Case(operator, seed, "float32")
        model, results = tosa_custom(case, release)
        got, want = (bitlane.Session(file).run(case.arrays) for file in (model.binary(*results), case.file))
        for ours, theirs in zip(got, want, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_results_of_a_detector_may_be_unranked():
    case = Case("TFLite_Detection_PostProcess", 0, "float32")
    model, results = tosa_custom(case)
    for tensor in model.block["tensors"][-4:]:
        tensor |= {"shape": [], "is_unranked": True}
    assert [info.shape for info in bitlane.Session(model.binary(*results)).outputs] == [x.shape for x in results]


@pytest.mark.parametrize(
    ("name", "domain", "kind", "message"),
    [
        ("Warp", "TFL", "FP32", r"Warp \(float32 -> float32\)"),
        ("TFLite_Detection_PostProcess", "TFL", "INT8", "scale the file does not keep"),
        ("TFLite_Detection_PostProcess", "other", "FP32", 'CUSTOM "TFLite_Detection_PostProcess"'),
    ],
)
def test_another_custom_operator_is_unsupported(name, domain, kind, message):
    model = TosaModel()
    result = model.op("CUSTOM", [model.input(kind, [1])], "FP32", [1], operator_name=name, domain_name=domain)
    with pytest.raises(bitlane.UnsupportedError, match=message):
        bitlane.Session(model.binary(result))


def test_bfloat16_weights_are_widened():
    model = TosaModel()
    stored = model.constant("UINT16", [0x3FC0, 0xC120])
    model.block["tensors"][0]["type"] = "BF16"
    assert bitlane.Session(model.binary(model.op("CAST", [stored], "FP32", [2]))).run([])[0].tolist() == [1.5, -10]


def test_bfloat16_crosses_the_api_as_float32_and_is_rounded_at_each_step():
    model = TosaModel()
    x = model.input("BF16", [2])
    session = bitlane.Session(model.binary(model.op("ADD", [x, model.op("CEIL", [x], "BF16", [2])], "BF16", [2])))
    # 259 becomes 260 on the way in, and 100.5 + 101 is a tie.
    assert session.run([np.float32([259, 100.5])])[0].tolist() == [520, 202]


@pytest.mark.parametrize("wide", ["INT48", "INT64"])
@pytest.mark.parametrize(
    ("kind", "values"), [("BOOL", [True, False]), ("INT32", [-(2**31), 7]), ("FP32", [-(2.0**40), 3])]
)
def test_casts_through_wide_integers(wide, kind, values):
    model = TosaModel("1.1")
    widened = model.op("CAST", [model.input(kind, [2])], wide, [2])
    session = bitlane.Session(model.binary(widened, model.op("CAST", [widened], kind, [2])))
    assert [y.tolist() for y in session.run([np.array(values, session.inputs[0].dtype)])] == [values] * 2


def test_casts_an_unsigned_int64():
    model = TosaModel("1.1")
    result = model.op("CAST", [model.input("INT64", [3])], "FP32", [3], input_unsigned=True)
    values = np.uint64([5, 2**63 + 2**39, 2**63 + 2**39 + 1])
    [got] = bitlane.Session(model.binary(result)).run([values.view(np.int64)])
    assert got.tolist() == [5, 2**63, 2**63 + 2**40]


def stamped(**fields):
    model = TosaModel("1.1")
    return model.schema.pack(model.root(model.constant("INT8", [4])) | fields)


def test_a_calendar_version_is_read_as_1_1():
    file = stamped(version={"_major": 2026, "_minor": 5, "_patch": 0}, compatibility={"features": 0b100})
    assert bitlane.Session(file).run([])[0].tolist() == [4]


def test_an_unknown_feature_of_the_format_is_refused():
    with pytest.raises(bitlane.UnsupportedError, match="feature 5"):
        bitlane.Session(stamped(compatibility={"features": 1 << 5}))
