import numpy as np
import pytest
from flatbuffers import flexbuffers

import bitlane
from support.tflite_model import Model

# The first two overlap by 0.6 of their union.
ANCHORS = [[0.5, 0.5, 1, 1], [0.5, 0.75, 1, 1], [5, 5, 2, 2]]
BOXES = [[0, 0, 1, 1], [0, 0.25, 1, 1.25], [4, 4, 6, 6]]
SCORES = [[1, 0.875, 0.125], [1, 0.625, 0.75], [1, 0.125, 0.5]]  # The first column is the background's.


def detector(declared=(), **changes):
    options = {f"{axis}_scale": 1.0 for axis in "yxhw"} | {"nms_score_threshold": 0.25, "nms_iou_threshold": 0.5}
    options |= {"num_classes": 2, "max_detections": 3, "max_classes_per_detection": 1} | changes
    model = Model()
    inputs = [model.input([1, 3, 4], "float32"), model.input([1, 3, 3], "float32"), model.constant(ANCHORS, "float32")]
    outputs = [model.tensor(declared, "float32") for _ in range(4)]  # Most converters leave the shapes out.
    model.op("TFLite_Detection_PostProcess", inputs, outputs, custom_options=flexbuffers.Dumps(options))
    return bitlane.Session(model.finish(*outputs))


@pytest.mark.parametrize(
    ("options", "count", "found"),  # Each found is a box and a class.
    [
        ({}, 2, [(0, 0), (2, 1)]),
        ({"nms_iou_threshold": 0.75}, 3, [(0, 0), (1, 1), (2, 1)]),
        ({"max_classes_per_detection": 2}, 2, [(0, 0), (0, 1), (2, 1), (2, 0)]),
        ({"use_regular_nms": True}, 3, [(0, 0), (1, 1), (2, 1)]),
        ({"use_regular_nms": True, "detections_per_class": 1}, 2, [(0, 0), (1, 1)]),
    ],
)
def test_detections(options, count, found):
    boxes, classes, scores, number = detector(**options).run([np.zeros([1, 3, 4], "float32"), np.float32([SCORES])])
    unused = classes.size - len(found)
    assert boxes[0].tolist() == [BOXES[box] for box, _ in found] + [[0] * 4] * unused
    assert classes[0].tolist() == [label for _, label in found] + [0] * unused
    assert scores[0].tolist() == [SCORES[box][1 + label] for box, label in found] + [0] * unused
    assert number.tolist() == [count]


def test_shapes_that_an_exporter_made_up_are_a_warning():
    with pytest.warns(Warning, match=r"declared as float32\[10\], but its value is float32\[1, 3, 4\]"):
        session = detector(declared=[10])
    assert session.run([np.zeros([1, 3, 4], "float32"), np.float32([SCORES])])[0].shape == (1, 3, 4)


@pytest.mark.parametrize("by_class", [False, True])
def test_nan_scores_detect_nothing(by_class):
    inputs = [np.zeros([1, 3, 4], "float32"), np.full([1, 3, 3], np.nan, "float32")]
    assert detector(use_regular_nms=by_class).run(inputs)[3].tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 5}, r"scores .* expected .*\[1, 3, 5\]"),
        ({"y_scale": None}, "y_scale is missing"),
        ({"notes": "x" * 3000}, "the limit is 2048"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(bitlane.ModelError, match=message):
        detector(**options)
