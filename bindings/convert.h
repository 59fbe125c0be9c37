// Conversions between the C++ API's types and Python's. All but the work of WithoutGil need the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "bindings/blocking.h"
#include "bitlane/bitlane.h"
#include "bitlane/interpreter_support.h"

namespace bitlane::python {

namespace py = pybind11;

// A model's names need not be UTF-8. Stray bytes become escapes, so that the result can be printed and saved.
inline py::str ToText(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

template <typename Items, typename Convert>
py::list ToList(Items&& items, Convert convert) {
  py::list list(items.size());
  for (size_t i = 0; i < items.size(); ++i) list[i] = convert(items[i]);
  return list;
}

inline py::object ErrorClass(absl::StatusCode code) {
  const py::module_ ours = py::module_::import("bitlane._errors");
  const py::module_ builtins = py::module_::import("builtins");
  switch (code) {
    case absl::StatusCode::kFailedPrecondition:
      return ours.attr("ModelError");
    case absl::StatusCode::kUnimplemented:
      return ours.attr("UnsupportedError");
    case absl::StatusCode::kInvalidArgument:
      return ours.attr("InputError");
    case absl::StatusCode::kOutOfRange:
      return ours.attr("Unpredictable");
    case absl::StatusCode::kResourceExhausted:
      return ours.attr("Overloaded");
    case absl::StatusCode::kDeadlineExceeded:
      return ours.attr("DeadlineExceeded");
    case absl::StatusCode::kCancelled:
      return py::module_::import("concurrent.futures").attr("CancelledError");
    case absl::StatusCode::kNotFound:
      return builtins.attr("FileNotFoundError");
    case absl::StatusCode::kPermissionDenied:
      return builtins.attr("PermissionError");
    default:
      return ours.attr("Error");
  }
}

[[noreturn]] inline void Raise(const absl::Status& status) {
  const py::object kind = support::IsAboutShapes(status) ? py::module_::import("bitlane._errors").attr("ShapesError")
                                                         : ErrorClass(status.code());
  py::set_error(kind, ToText(status.message()));
  throw py::error_already_set();
}

// As Blocking, for work that returns an absl::StatusOr, whose error is raised.
template <typename Work>
auto WithoutGil(Work work) {
  decltype(work()) result;
  Blocking([&] { result = work(); });
  if (!result.ok()) Raise(result.status());
  return *std::move(result);
}

struct NumpyType {
  DataType type;
  int number;
};

template <typename... T>
constexpr auto NumpyTypes() {
  constexpr int kHalf = 23;  // NPY_HALF, for which pybind11 has no name.
  return std::array{NumpyType{DataTypeOf<T>(), py::dtype::num_of<T>()}..., NumpyType{DataType::kFloat16, kHalf},
                    NumpyType{DataType::kComplex64, py::detail::npy_api::NPY_CFLOAT_}};
}

inline constexpr auto kNumpyTypes =
    NumpyTypes<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float, double>();

inline py::dtype ToDtype(DataType type) {
  return py::dtype(std::ranges::find(kNumpyTypes, type, &NumpyType::type)->number);
}

// The array takes over a large tensor's memory. For a small one, a copy is quicker than an owner.
inline py::array ToArray(Tensor& tensor) {
  constexpr size_t kMostCopiedBytes = 4096;
  if (tensor.byte_size() <= kMostCopiedBytes) {
    // pybind11's constructor would allocate a shape and strides of its own.
    const auto& numpy = py::detail::npy_api::get();
    auto copy = py::reinterpret_steal<py::array>(numpy.PyArray_NewFromDescr_(
        numpy.PyArray_Type_, ToDtype(tensor.type()).release().ptr(), static_cast<int>(tensor.shape().size()),
        tensor.shape().data(), nullptr, nullptr, 0, nullptr));
    if (!copy) throw py::error_already_set();
    std::copy_n(static_cast<const char*>(tensor.data()), tensor.byte_size(), static_cast<char*>(copy.mutable_data()));
    return copy;
  }
  auto owned = std::make_unique<Tensor>(std::move(tensor));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<Tensor*>(held); });
  const Tensor& held = *owned.release();
  return {ToDtype(held.type()), held.shape(), held.data(), owner};
}

inline py::dict InfoFields(const TensorInfo& info) {
  using namespace py::literals;
  return py::dict("name"_a = ToText(info.name), "index"_a = info.index, "shape"_a = py::tuple(py::cast(info.shape)),
                  "dtype"_a = ToDtype(info.type), "scale"_a = info.scale, "zero_point"_a = info.zero_point,
                  "shape_signature"_a = py::tuple(py::cast(info.shape_signature)));
}

inline py::dict ByName(std::vector<TracedTensor> trace) {
  py::dict arrays;
  for (TracedTensor& traced : trace) arrays[ToText(traced.info.name)] = ToArray(traced.value);
  return arrays;
}

// Views of a list of arrays. Only an array that is strided, misaligned or byte-swapped is copied.
class Views {
 public:
  // The engine checks the count, types and shapes; `expected` is for what cannot even be shown to it.
  Views(const py::list& items, const std::vector<TensorInfo>& expected) {
    for (const py::handle item : items) {
      const bool is_ready = py::isinstance<py::array>(item) &&
                            (py::reinterpret_borrow<py::array>(item).flags() & kDenseAndAligned) == kDenseAndAligned;
      py::array array = is_ready ? py::reinterpret_borrow<py::array>(item) : py::array::ensure(item, kDenseAndAligned);
      const auto* known = array ? std::ranges::find(kNumpyTypes, array.dtype().normalized_num(), &NumpyType::number)
                                : kNumpyTypes.end();
      if (known == kNumpyTypes.end()) Refuse(array ? py::str(array.dtype()) : py::str("no array"), expected);
      // NumPy aligns a complex number only as it does a float.
      const bool is_misaligned = known->type == DataType::kComplex64 && std::bit_cast<uintptr_t>(array.data()) % 8 != 0;
      if (array.dtype().byteorder() == '>' || is_misaligned) array = array.attr("astype")(ToDtype(known->type));
      views_.emplace_back(known->type, array.data(), array.nbytes(), absl::MakeSpan(array.shape(), array.ndim()));
      arrays_.push_back(std::move(array));
    }
  }

  absl::Span<const TensorView> span() const { return views_; }

 private:
  static constexpr int kDenseAndAligned = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;

  [[noreturn]] void Refuse(const std::string& found, absl::Span<const TensorInfo> expected) const {
    const size_t index = views_.size();
    const auto append = [](std::string* text, const TensorInfo& info) {
      absl::StrAppend(text, "\"", info.name, "\" ", DataTypeName(info.type), "[", absl::StrJoin(info.shape, ", "), "]");
    };
    const auto shown = index < expected.size() ? expected.subspan(index, 1) : expected;
    Raise(absl::InvalidArgumentError(
        absl::StrCat("input ", index, ": got ", found, "; expected ", absl::StrJoin(shown, ", ", append))));
  }

  absl::InlinedVector<py::array, 4> arrays_;
  absl::InlinedVector<TensorView, 4> views_;
};

}  // namespace bitlane::python
