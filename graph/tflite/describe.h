#pragma once

#include <string>

#include "graph/tflite/file.h"

namespace bitlane::tflite {

// What the file declares, whether or not it can run, as a FlexBuffer. Text and lists of numbers are blobs, since names
// need not be UTF-8. A range is an offset in `binary` and a size.
//   subgraphs: inputs, outputs (int32), operators: (name, inputs, outputs), and
//     tensors: name, type, shape, shape_signature (int32), scales (float32), zero_points (int64), quantized_dimension,
//              block_size, is_variable, is_sparse, buffer, and if it is sparse:
//              traversal_order, block_map (int32), axes: (is_dense, dense_size, segments, indices (int64))
//   buffers: a range for each, whether it lies inside the FlatBuffer or after it
//   metadata: name, buffer
//   signatures: key, subgraph, inputs and outputs: (name, tensor)
absl::StatusOr<std::string> Describe(const File& file, const ModelFile& binary, Budget& budget);

}  // namespace bitlane::tflite
