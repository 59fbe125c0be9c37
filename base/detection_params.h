#pragma once

#include <array>
#include <cstdint>

namespace bitlane {

// How a single-shot detector's predictions become a list of detections. From the best score down, a box is kept unless
// its intersection over union with one that was kept is above `overlap_threshold`. Ties go to the lower class, and then
// to the lower box.
struct DetectionParams {
  std::array<float, 4> encoding_scales = {1, 1, 1, 1};  // Divide a box's y, x, height and width.
  int32_t classes = 1;                                  // The last columns of the scores. One may come before them.
  float score_threshold = 0;                            // The least score of a detection.
  float overlap_threshold = 1;
  int32_t max_boxes = 0;

  // Either each class has its own round, of at most `boxes_per_class`, and the best of all rounds are kept; or there is
  // one round by each box's best score, and a box is listed for its best `classes_per_box`.
  bool by_class = false;
  int32_t boxes_per_class = 1;
  int32_t classes_per_box = 1;
};

}  // namespace bitlane
