// Finds where a picture turns from black to white. Run it with the path of examples/edges.json.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

#include "bitlane/bitlane.h"

namespace {

absl::Status FindEdge(const char* path) {
  const absl::StatusOr<bitlane::Session> session = bitlane::Session::Load(path, {.threads = 2});
  if (!session.ok()) return session.status();

  std::vector<int8_t> pixels(14 * 30);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i % 30 < 15 ? INT8_MIN : INT8_MAX;
  const absl::StatusOr<std::vector<bitlane::Tensor>> outputs =
      session->Run({bitlane::TensorView(pixels, {1, 14, 30, 1})});
  if (!outputs.ok()) return outputs.status();

  // The first row: 28 columns of two channels.
  const absl::Span<const int8_t> row = outputs->front().values<int8_t>().first(56);
  const auto* strongest = std::ranges::max_element(row);
  std::cout << "The strongest edge is " << int{*strongest} << ", at column " << (strongest - row.data()) / 2 << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 ? FindEdge(argv[1]) : absl::InvalidArgumentError("usage: edges MODEL");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
