#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bitlane/bitlane.h"
#include "engine/model/tensor_info.h"
#include "graph/importer.h"

namespace bitlane::internal {

// One of a file's entry points, as a session's options have made it. A *port* is a place in the entry point's list of
// inputs or of outputs. Callers give and get only the ports that are not carried.
struct Entry {
  // A port whose value stays in the stream.
  struct Carried {
    size_t port;
    Variable variable;
  };

  // The inputs or the outputs.
  struct Side {
    std::vector<Port> ports;  // With the shapes that the session was opened with.
    std::vector<Carried> carried;
    std::vector<size_t> visible;                 // The other ports.
    std::vector<TensorInfo> infos;               // Of those, under the names that a trace has too.
    std::vector<TensorInfo> signature_infos;     // The same under the signature's own names.
    std::map<std::string, size_t> port_by_name;  // By each name that a caller may use.
  };

  size_t number = 0;  // Its place among the entry points.
  const EntryPoint* point = nullptr;
  UniqueNames names;  // Of the subgraph's tensors.
  Side inputs, outputs;

  absl::Status status;       // Why it cannot run, whatever the inputs' sizes.
  bool needs_sizes = false;  // Whether it cannot take the placeholders for its open sizes.
};

// An entry for each entry point, with its ports and their names.
absl::StatusOr<std::vector<Entry>> MakeEntries(const Importer& importer, Budget& budget);

// The one that `key` names, or else the main graph's.
absl::StatusOr<size_t> FindEntry(const std::vector<Entry>& entries, const std::optional<std::string>& key);

// Gives inputs of `opened`, and of the other entries into its subgraph, these shapes. Returns the ports that got one.
absl::StatusOr<std::vector<size_t>> ApplyShapes(const std::map<std::string, Shape>& shapes, const Importer& importer,
                                                size_t opened, std::vector<Entry>& entries);

// Fills in `visible` and the infos, once the ports' types are final.
void DescribeSides(Entry& entry);

// A value that stands for a tensor of the entry's subgraph, as a trace shows it.
TensorInfo DescribeEntryTensor(const Value& value, const Entry& entry);

// The type that callers give or get.
DataType DataTypeOfPort(const Port& port);

// The signature's name for a port, if there is one, and else the tensor's.
std::string OwnName(const Entry& entry, const Port& port);

}  // namespace bitlane::internal
