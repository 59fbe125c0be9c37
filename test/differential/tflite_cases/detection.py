import numpy as np
from flatbuffers import flexbuffers

from .case import generates


@generates("TFLite_Detection_PostProcess", types=["uint8", "float32"])
def detection_post_process(case):
    def real(make, shape, low, high):
        if not case.quantized:
            return make(case.values(shape, low=low, high=high))
        scale = (high - low) / 255
        return make(case.values(shape, low=1), scale=scale, zero_point=max(round(-low / scale), 0))

    boxes, classes, most = case.between(30, 80), case.between(1, 5), case.between(1, 8)
    inputs = [
        real(case.feed, [1, boxes, case.pick(4, 4, 6)], -3, 3),
        real(case.feed, [1, boxes, classes + case.flip()], 0, 1),
        real(case.constant, [boxes, 4], 0.3, 1),
    ]
    options = {
        "max_detections": most,
        "max_classes_per_detection": 1,
        "detections_per_class": case.between(1, 6),
        "use_regular_nms": case.flip(),
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": case.pick(0.3, 0.6),
        "num_classes": classes,
    } | {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    outputs = [case.tensor(shape, "float32") for shape in ([1, most, 4], [1, most], [1, most], [1])]
    return case.apply(inputs, outputs, custom_options=flexbuffers.Dumps(options))


@generates("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", types=["float32"])
def non_max_suppression(case):
    boxes, most, soft = case.between(1, 40), case.between(1, 12), case.operator.endswith("V5")
    scores = case.values([boxes], low=0, high=1).round(case.pick(1, 6))  # One digit makes ties.
    inputs = [case.feed(case.values([boxes, 4])), case.feed(scores), case.constant(most)]
    limits = [case.pick(0.2, 0.5), case.pick(0, 0.4), *[case.pick(0, 0.5)] * soft]
    inputs += [case.constant(np.float32(limit)) for limit in limits]
    outputs = [
        case.tensor([most], "int32"),
        *([case.tensor([most], "float32")] if soft else []),
        case.tensor([], "int32"),
    ]
    return case.apply(inputs, outputs)
