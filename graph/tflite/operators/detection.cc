// Operators that choose among a detector's boxes.
#include "graph/ops/detection.h"

#include <vector>

#include "graph/ops/quantized.h"
#include "graph/tflite/custom_options.h"
#include "graph/tflite/lowering.h"
#include "graph/tflite/staged.h"

namespace bitlane::tflite {
namespace {

Tensor RealValues(Operator& op, const Tensor& x) {
  if (x.is_float()) return x;
  const Affine affine = op.AffineOf(x);
  return op.Add(ops::Dequantize{.scale = affine.scale, .zero_point = affine.zero_point}, {x});
}

absl::Status LowerDetectionPostProcess(Operator& op) {
  CustomOptions options(op);
  const ops::Detect detect = {{
      .encoding_scales = {options.Float("y_scale"), options.Float("x_scale"), options.Float("h_scale"),
                          options.Float("w_scale")},
      .classes = options.Integer("num_classes"),
      .score_threshold = options.Float("nms_score_threshold"),
      .overlap_threshold = options.Float("nms_iou_threshold"),
      .max_boxes = options.Integer("max_detections"),
      .by_class = options.Integer("use_regular_nms", 0) != 0,
      .boxes_per_class = options.Integer("detections_per_class", 100),
      .classes_per_box = options.Integer("max_classes_per_detection"),
  }};
  const std::vector<Tensor> results =
      op.AddMulti(detect, {RealValues(op, op.input(0)), RealValues(op, op.input(1)), RealValues(op, op.input(2))}, 4);
  BITLANE_RETURN_IF_ERROR(op.status());
  // Converters do not know this operator, so its shapes in the file are only what an exporting script claimed.
  if (const Tensor& boxes = op.output(); !HasOpenShape(op) && boxes.type.count() != results[0].type.count()) {
    BITLANE_RETURN_IF_ERROR(op.subgraph().context().Warn(absl::StrCat("tensor ", boxes.source_index, " is declared as ",
                                                                      Describe(boxes.type), ", but its value is ",
                                                                      Describe(results[0].type))));
    op.subgraph().MarkResized();
  }
  return op.Finish(results);
}

// With `kSoft` it also takes sigma and gives the scores.
template <bool kSoft>
absl::Status LowerNonMaxSuppression(Operator& op) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<int64_t> most, op.KnownIntegers("number of boxes", op.input(2), 1));
  const Tensor sigma = kSoft ? op.input(5) : op.Scalar(ElementType::kFloat32, 0);
  const std::vector<Tensor> results =
      op.AddMulti(ops::SuppressBoxes{most[0]}, {op.input(0), op.input(1), op.input(3), op.input(4), sigma}, 3);
  return op.Finish(kSoft ? results : std::vector{results[0], results[2]});
}

constexpr Lowering kDetectionLowerings[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, LowerNonMaxSuppression<false>},
    {"NON_MAX_SUPPRESSION_V5", 6, LowerNonMaxSuppression<true>},
    {"TFLite_Detection_PostProcess", 3, LowerDetectionPostProcess},
};

}  // namespace

Lowerings DetectionLowerings() { return kDetectionLowerings; }

}  // namespace bitlane::tflite
