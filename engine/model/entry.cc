#include "engine/model/entry.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"

namespace bitlane::internal {
namespace {

DataType Decoded(Encoding encoding, DataType otherwise) {
  switch (encoding) {
    case Encoding::kFloat16:
      return DataType::kFloat16;
    case Encoding::kFloat64:
      return DataType::kFloat64;
    case Encoding::kComplex64:
      return DataType::kComplex64;
    case Encoding::kUint64:
      return DataType::kUint64;
    case Encoding::kNone:
      break;
  }
  return otherwise;
}

// A signature's names stand in for the tensors' own. A tensor that is both has its input's.
UniqueNames NamesOf(const EntryPoint& point) {
  std::vector<std::string_view> names = point.tensor_names;
  for (const std::vector<Port>* ports : {&point.outputs, &point.inputs}) {
    for (auto port = ports->rbegin(); port != ports->rend(); ++port) {
      if (port->alias) names[port->source_index] = *port->alias;
    }
  }
  return UniqueNames(std::move(names));
}

// The main graph goes by its tensors' names, but answers to those of a signature that leads into it too.
void BorrowAliases(const std::vector<Port>& from, std::vector<Port>& to) {
  for (size_t i = 0; i < std::min(from.size(), to.size()); ++i) to[i].alias = from[i].alias;
}

// Where two ports have a claim to a name, the one that `inputs()` shows under it wins.
void IndexNames(const Entry& entry, Entry::Side& side) {
  for (size_t i = 0; i < side.ports.size(); ++i) side.port_by_name.emplace(entry.names[side.ports[i].source_index], i);
  for (size_t i = 0; i < side.ports.size(); ++i) side.port_by_name.emplace(OwnName(entry, side.ports[i]), i);
  std::map<std::string_view, int> bearers = {{"", 1}};
  for (const Port& port : side.ports) ++bearers[port.name];
  for (size_t i = 0; i < side.ports.size(); ++i) {
    if (bearers[side.ports[i].name] == 1) side.port_by_name.emplace(side.ports[i].name, i);
  }
}

void DescribeSide(const Entry& entry, Entry::Side& side) {
  std::vector<bool> is_carried(side.ports.size());
  for (const Entry::Carried& carried : side.carried) is_carried[carried.port] = true;
  std::set<int32_t> seen;
  for (size_t i = 0; i < side.ports.size(); ++i) {
    if (is_carried[i]) continue;
    const Port& port = side.ports[i];
    TensorInfo info = DescribeEntryTensor(port, entry);
    info.type = DataTypeOfPort(port);
    for (size_t axis = 0; axis < info.shape.size() && port.shape_signature.size() == info.shape.size(); ++axis) {
      if (port.shape_signature[axis] == -1) info.shape_signature[axis] = -1;
    }
    // A signature may give one tensor under several names.
    const bool is_first = seen.insert(port.source_index).second;
    if (!is_first && entry.point->key && port.alias) info.name = *port.alias;
    side.visible.push_back(i);
    side.infos.push_back(info);
    info.name = OwnName(entry, port);
    side.signature_infos.push_back(std::move(info));
  }
}

}  // namespace

TensorInfo DescribeEntryTensor(const Value& value, const Entry& entry) {
  TensorInfo info = DescribeTensor(value, entry.names);
  const std::vector<Encoding>& encodings = entry.point->tensor_encodings;
  const auto index = static_cast<size_t>(value.source_index);
  if (info.type == DataType::kInt64 && index < encodings.size()) info.type = Decoded(encodings[index], info.type);
  return info;
}

DataType DataTypeOfPort(const Port& port) { return Decoded(port.encoding, ToDataType(port.type.element)); }

std::string OwnName(const Entry& entry, const Port& port) {
  return port.alias && !port.alias->empty() ? *port.alias : entry.names[port.source_index];
}

absl::StatusOr<std::vector<Entry>> MakeEntries(const Importer& importer, Budget& budget) {
  const std::vector<EntryPoint>& points = importer.entry_points();
  std::vector<Entry> entries(points.size());
  for (size_t number = 0; number < points.size(); ++number) {
    const EntryPoint& point = points[number];
    // Tensors may share one long name, which takes its time for each of them.
    for (const std::string_view name : point.tensor_names) BITLANE_RETURN_IF_ERROR(budget.Reserve(name.size()));
    Entry& entry = entries[number];
    entry.number = number;
    entry.point = &point;
    entry.names = NamesOf(point);
    entry.inputs.ports = point.inputs;
    entry.outputs.ports = point.outputs;
  }
  const auto twin = std::ranges::find_if(
      points, [](const EntryPoint& point) { return point.key && point.subgraph == 0 && point.status.ok(); });
  if (twin != points.end()) {
    BorrowAliases(twin->inputs, entries[0].inputs.ports);
    BorrowAliases(twin->outputs, entries[0].outputs.ports);
  }
  for (Entry& entry : entries) {
    IndexNames(entry, entry.inputs);
    IndexNames(entry, entry.outputs);
  }
  return entries;
}

absl::StatusOr<size_t> FindEntry(const std::vector<Entry>& entries, const std::optional<std::string>& key) {
  const auto found = std::ranges::find(entries, key, [](const Entry& entry) { return entry.point->key; });
  if (found != entries.end()) return found->number;
  std::vector<std::string> keys;
  for (const Entry& entry : std::span(entries).subspan(1)) keys.push_back(Quote(entry.point->key->substr(0, 100)));
  return InputError("signature is ", Quote(*key), "; the model has ",
                    keys.empty() ? "none" : absl::StrJoin(keys, ", "));
}

absl::StatusOr<std::vector<size_t>> ApplyShapes(const std::map<std::string, Shape>& shapes, const Importer& importer,
                                                size_t opened, std::vector<Entry>& entries) {
  const Entry& entry = entries[opened];
  std::vector<size_t> given;
  for (const auto& [name, shape] : shapes) {
    const auto found = entry.inputs.port_by_name.find(name);
    if (found == entry.inputs.port_by_name.end()) {
      const auto append = [&](std::string* text, const Port& port) {
        text->append(Quote(entry.names[port.source_index]));
      };
      return InputError("shapes names ", Quote(name), "; the inputs are ",
                        absl::StrJoin(entry.inputs.ports, ", ", append));
    }
    const size_t index = found->second;
    const Port& port = entry.point->inputs[index];
    absl::Status valid = importer.CheckShape(port, shape);
    valid.Update(CheckType({port.type.element, shape}));
    if (std::ranges::count(given, index) > 0) valid.Update(InputError("that input has a shape under another name too"));
    if (!valid.ok())
      return InputError("shapes gives [", absl::StrJoin(shape, ", "), "] for ", Quote(name), ": ", valid.message());
    given.push_back(index);
    for (Entry& other : entries) {
      if (other.point->subgraph == entry.point->subgraph && index < other.inputs.ports.size()) {
        other.inputs.ports[index].type.shape = shape;
      }
    }
  }
  return given;
}

void DescribeSides(Entry& entry) {
  DescribeSide(entry, entry.inputs);
  DescribeSide(entry, entry.outputs);
}

}  // namespace bitlane::internal
