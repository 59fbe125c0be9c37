#include "graph/tflite/lowering.h"

#include <algorithm>
#include <string_view>

#include "graph/tflite/user_operator.h"
#include "graph/tflite/vintage.h"
#include "graph/tflite/wide_types.h"

namespace bitlane::tflite {

// Each is defined in the file of the same name in operators/, custom/ or stablehlo/.
Lowerings ActivationLowerings();
Lowerings BinaryLowerings();
Lowerings CaseLowerings();
Lowerings ControlLowerings();
Lowerings ConversionLowerings();
Lowerings DecodeLowerings();
Lowerings DetectionLowerings();
Lowerings DynamicSizeLowerings();
Lowerings FeaturesLowerings();
Lowerings GatherLowerings();
Lowerings ImageLowerings();
Lowerings IndexingLowerings();
Lowerings MediaPipeLowerings();
Lowerings NormalizationLowerings();
Lowerings RearrangementLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();
Lowerings ShapeLowerings();
Lowerings SignalBuffersLowerings();
Lowerings SignalSpectrumLowerings();
Lowerings SliceLowerings();
Lowerings SlicesLowerings();
Lowerings SpectrumLowerings();
Lowerings VariableLowerings();
Lowerings VolumeLowerings();
Lowerings WeightedLowerings();
Lowerings WindowsLowerings();

namespace {

// clang-format off
constexpr Lowerings (*kFamilies[])() = {
    ActivationLowerings,
    BinaryLowerings,
    CaseLowerings,
    ControlLowerings,
    ConversionLowerings,
    DecodeLowerings,
    DetectionLowerings, DynamicSizeLowerings,
    FeaturesLowerings,
    GatherLowerings,
    ImageLowerings,
    IndexingLowerings,
    MediaPipeLowerings,
    NormalizationLowerings,
    RearrangementLowerings,
    RecurrentLowerings,
    ReductionLowerings,
    ShapeLowerings,
    SignalBuffersLowerings,
    SignalSpectrumLowerings,
    SliceLowerings,
    SlicesLowerings,
    SpectrumLowerings,
    VariableLowerings,
    VolumeLowerings,
    WeightedLowerings,
    WindowsLowerings,
};
// clang-format on

}  // namespace

const Lowering* FindLowering(std::string_view name) {
  for (const auto family : kFamilies) {
    const Lowerings list = family();
    if (const auto found = std::ranges::find(list, name, &Lowering::name); found != list.end()) return &*found;
  }
  return nullptr;
}

absl::Status LowerByName(std::string_view name, const fb::Operator& table, Subgraph& subgraph) {
  if (std::optional<absl::Status> status = LowerUserOperator(table, subgraph)) return *std::move(status);
  const Lowering* lowering = FindLowering(name);
  if (lowering == nullptr) return UnsupportedError();
  BITLANE_RETURN_IF_ERROR(CheckVintage(subgraph.context().file.model(), table));
  Operator op(table, subgraph, lowering->required_inputs, lowering->weights_input);
  BITLANE_RETURN_IF_ERROR(AdmitWideOperands(name, op));
  if (op.status().ok()) op.Check(lowering->lower(op));
  return op.status();
}

}  // namespace bitlane::tflite
