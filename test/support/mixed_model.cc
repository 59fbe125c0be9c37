#include "test/support/mixed_model.h"

#include <string_view>

#include "absl/strings/substitute.h"
#include "graph/json_model.h"
#include "graph/tflite/schema_text.h"

namespace bitlane::test {

std::string MixedModel(int64_t size, bool sums) {
  constexpr std::string_view kModel = R"({"version": 3, "buffers": [{}],
    "operator_codes": [{"builtin_code": "QUANTIZE"}, {"builtin_code": "LOGISTIC"}, {"builtin_code": "VAR_HANDLE"},
                       {"builtin_code": "READ_VARIABLE"}, {"builtin_code": "ADD"}, {"builtin_code": "ASSIGN_VARIABLE"}],
    "subgraphs": [{"inputs": [0], "outputs": [2],
      "tensors": [{"shape": [1, $0]},
                  {"type": "INT8", "shape": [1, $0], "quantization": {"scale": [0.03], "zero_point": [3]}},
                  {"type": "INT8", "shape": [1, $0], "quantization": {"scale": [0.00390625], "zero_point": [-128]}},
                  {"type": "RESOURCE"}, {"shape": [1, $0]}, {"shape": [1, $0]}],
      "operators": [$1 {"inputs": [$2], "outputs": [1]}, {"opcode_index": 1, "inputs": [1], "outputs": [2]}]}]})";
  constexpr std::string_view kSum = R"(
    {"opcode_index": 2, "outputs": [3], "builtin_options_type": "VarHandleOptions",
     "builtin_options": {"shared_name": "v"}},
    {"opcode_index": 3, "inputs": [3], "outputs": [4]}, {"opcode_index": 4, "inputs": [0, 4], "outputs": [5]},
    {"opcode_index": 5, "inputs": [3, 5]},)";
  const std::string json = absl::Substitute(kModel, size, sums ? kSum : "", sums ? 5 : 0);
  return std::string(ParseJsonModel(ModelFile::Copy(json), kTfliteSchemaText).value().text());
}

}  // namespace bitlane::test
