#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/import.h"

namespace bitlane {

// The types that callers know and the graph does not. It takes and gives their bits, as uint16 or int64.
enum class Encoding : uint8_t { kNone, kFloat16, kFloat64, kComplex64, kUint64 };

// An input or output as the file declares it. The value has the tensor's own name, and a placeholder for each open
// size.
struct Port : Value {
  Shape shape_signature = {};             // The shape, with -1 for each open size.
  bool has_rank = true;                   // If not, the caller must give a shape.
  std::optional<std::string> alias = {};  // The signature's name for it.
  Encoding encoding = Encoding::kNone;
};

// A way into a model: its main graph, or a signature.
struct EntryPoint {
  std::optional<std::string> key = {};  // A signature's.
  int32_t subgraph = 0;
  std::vector<Port> inputs = {}, outputs = {};
  // By index, for the tensors that the subgraph uses. They point into the importer.
  std::vector<std::string_view> tensor_names = {};
  // Likewise, or empty: kFloat64 and kUint64 for such tensors, which are their bits within the graph too.
  std::vector<Encoding> tensor_encodings = {};
  absl::Status status = {};  // Why the lists are not whole, if they are not.
};

// A model's file, read and verified as far as that goes without knowing any size. Any number of threads may use it.
class Importer {
 public:
  // Reads TFLite or TOSA, binary or JSON, told apart by content.
  static absl::StatusOr<std::unique_ptr<Importer>> Open(const ModelFile& file, const ImportOptions& options);

  virtual ~Importer() = default;

  // The main graph, then the signatures in the file's order.
  const std::vector<EntryPoint>& entry_points() const { return entry_points_; }

  // The graph of one of those, not fused, with an input and an output for each port. `shapes` has one for each input.
  virtual absl::StatusOr<Model> Import(const EntryPoint& entry, std::span<const Shape> shapes,
                                       const ImportOptions& options) const = 0;

  // For the LiteRT stand-in and the command line: what a TFLite file declares, as a FlexBuffer (see tflite/describe.h),
  // and the binary file that its offsets refer to.
  virtual absl::StatusOr<std::string> DescribeFile(Budget& /*budget*/) const {
    return InputError("the model is not TFLite");
  }
  virtual std::string_view binary() const { return {}; }

  // Refuses a shape that the format allows no input to have.
  virtual absl::Status CheckShape(const Port& /*input*/, const Shape& /*shape*/) const { return absl::OkStatus(); }

 protected:
  std::vector<EntryPoint> entry_points_;
};

}  // namespace bitlane
