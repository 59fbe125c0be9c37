#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "base/requantization.h"
#include "base/window.h"
#include "graph/tflite/emitter.h"
#include "graph/tflite/subgraph.h"

namespace bitlane::tflite {

// The scale and zero point of a whole tensor, both checked.
struct Affine {
  float scale = 1;
  int32_t zero_point = 0;
};

// One operator of the file while it is lowered. As in Emitter, the first error sticks: a method that cannot return one
// gives a harmless value instead.
class Operator : public Emitter {
 public:
  // Reads the operands. The first `required_inputs` must be present. See Lowering for `weights_input`.
  Operator(const fb::Operator& table, Subgraph& subgraph, size_t required_inputs, int weights_input = -1);

  // Gives that input its value, unpacked and dequantized like any other.
  const Tensor& ReadWeights(size_t i);

  const fb::Operator& table() const { return table_; }
  Subgraph& subgraph() const { return subgraph_; }
  const Arithmetic& arithmetic() const { return subgraph_.context().arithmetic; }

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }  // As the file declares them.

  // Past the last one, a tensor that is not present.
  const Tensor& input(size_t i) const { return i < inputs_.size() ? inputs_[i] : absent_; }
  const Tensor& output(size_t i = 0) const { return i < outputs_.size() ? outputs_[i] : absent_; }

  // An operand's type in the file. That of an omitted one is float32.
  fb::TensorType StoredType(const Tensor& operand) const;

  // From now on, each element of a complex input, output or result is one int64. See wide_types.h.
  void PackComplexOperands();

  // For the operators whose output TensorFlow Lite gives the first input's type, though it be declared float32.
  void InferOutputType();

  // Ends a lowering.
  absl::Status Finish(const std::vector<Tensor>& results);
  absl::Status Finish(const Tensor& result) { return Finish(std::vector{result}); }

  // Fails as unsupported unless the tensor has one of the types. Returns whether all is still well.
  bool Expect(const Tensor& tensor, std::initializer_list<ElementType> types);

  // The elements of an integer operand that must be known at load. `role` names it in errors.
  absl::StatusOr<std::vector<int64_t>> KnownIntegers(std::string_view role, const Tensor& tensor);
  absl::StatusOr<std::vector<int64_t>> KnownIntegers(std::string_view role, const Tensor& tensor, int64_t count);
  absl::StatusOr<int> KnownAxis(const Tensor& tensor, int rank);
  absl::StatusOr<std::vector<int>> KnownAxes(const Tensor& tensor, int rank);

  // The elements of an operand that gives sizes. If it arrives at run time they are `declared`, which each run checks.
  absl::StatusOr<Shape> Sizes(const Tensor& tensor, const Shape& declared);

  // Fails if the first input is an image too small for one window of these taps, unless the output is declared empty.
  absl::Status CheckWindowFits(const Window& window, int64_t height, int64_t width) const;

  // The output's zero point as a scalar, or 0 if it has none.
  Tensor OutputZero();

  Affine AffineOf(const Tensor& tensor);

  // The same for weights, whose scale may be negative or 0.
  Affine AffineOfWeights(const Tensor& tensor);

  // To the first output, clamped to its type and to a fused activation.
  Requantization ToOutput(Scale scale, fb::Activation activation = fb::Activation::NONE);
  Requantization ToOutput(double factor, fb::Activation activation = fb::Activation::NONE);

  // Applies a fused activation to `x`, which has the first output's type and quantization, as the references'
  // convolutions, pools and binary operators do. They know only clamps and ignore any other activation, and they always
  // clamp floats to the finite range.
  Tensor Activate(const Tensor& x, fb::Activation activation);

 private:
  const fb::Operator& table_;
  Subgraph& subgraph_;
  std::vector<Tensor> inputs_, outputs_;
  Tensor absent_;
  bool packs_complex_ = false;
};

// As the recurrent and dynamic-range kernels do, which know every activation and leave infinities alone.
Tensor ActivateFloats(Emitter& emitter, const Tensor& x, fb::Activation activation);

// Where a negative `axis` counts from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);

// How a window of `taps` moves over `size` positions.
absl::StatusOr<WindowAxis> SlidingWindow(fb::Padding padding, int64_t size, int64_t taps, int32_t stride,
                                         int32_t dilation = 1);

// The integer nearest to a real `bound`, within the type.
int32_t QuantizeBound(float bound, const Affine& affine, ElementType type);

}  // namespace bitlane::tflite
