#include "graph/tosa/table.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "absl/strings/str_cat.h"
#include "flatbuffers/idl.h"

namespace bitlane::tosa {
namespace {

namespace fb = flatbuffers;

// How many times over the bytes of a file may be read.
constexpr size_t kMaxSharing = 16;

// About what a name, or a tensor, an operator or one of its attributes, takes once it is read.
constexpr size_t kEntryBytes = 192;

int64_t IntegerAt(const uint8_t* address, fb::BaseType type) {
  switch (type) {
    case fb::BASE_TYPE_SHORT:
      return fb::ReadScalar<int16_t>(address);
    case fb::BASE_TYPE_INT:
      return fb::ReadScalar<int32_t>(address);
    case fb::BASE_TYPE_UINT:
      return fb::ReadScalar<uint32_t>(address);
    case fb::BASE_TYPE_ULONG:
      return fb::ReadScalar<int64_t>(address);
    default:  // The schemas' other integers are single bytes.
      return *address;
  }
}

}  // namespace

TableSource::TableSource(std::span<const uint8_t> bytes, Budget& budget)
    : bytes_(bytes),
      budget_(budget),
      verifier_(bytes.data(), std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                {.max_tables = std::numeric_limits<fb::uoffset_t>::max()}),
      bytes_left_(kMaxSharing * bytes.size()) {}

bool TableSource::Check(bool verified) {
  damaged_ = damaged_ || !verified;
  return !damaged_;
}

Table::Table(TableSource& source, const fb::StructDef* definition, const uint8_t* address)
    : source_(&source), definition_(definition) {
  if (address != nullptr && source.Check(source.verifier_.VerifyTableStart(address) && source.verifier_.EndTable())) {
    table_ = reinterpret_cast<const fb::Table*>(address);
  }
}

Table Table::Root(TableSource& source, const fb::StructDef& definition) {
  return {source, &definition, Table(source, nullptr, nullptr).Follow(source.bytes_.data())};
}

const fb::FieldDef* Table::Find(std::string_view field) const {
  return definition_ == nullptr ? nullptr : definition_->fields.Lookup(std::string(field));
}

const uint8_t* Table::ScalarAddress(const fb::FieldDef& field) const {
  const fb::voffset_t offset = table_ == nullptr ? 0 : table_->GetOptionalFieldOffset(field.value.offset);
  const auto* start = reinterpret_cast<const uint8_t*>(table_);
  const size_t size = fb::SizeOf(field.value.type.base_type);
  const bool present = offset != 0 && source_->Check(source_->verifier_.VerifyFieldStruct(start, offset, size, size));
  return present ? start + offset : nullptr;
}

const uint8_t* Table::Follow(const uint8_t* offset) const {
  const size_t distance = source_->verifier_.VerifyOffset(static_cast<size_t>(offset - source_->bytes_.data()));
  return source_->Check(distance != 0) ? offset + distance : nullptr;
}

const uint8_t* Table::Target(const fb::FieldDef& field) const {
  const uint8_t* offset = ScalarAddress(field);
  return offset == nullptr ? nullptr : Follow(offset);
}

std::span<const uint8_t> Table::VectorAt(const uint8_t* address, size_t element_size) const {
  if (address == nullptr || !source_->Check(source_->verifier_.VerifyVectorOrString(address, element_size))) return {};
  const size_t size = fb::ReadScalar<fb::uoffset_t>(address) * element_size;
  if (!source_->Check(size <= source_->bytes_left_)) return {};
  source_->bytes_left_ -= size;
  return {address + sizeof(fb::uoffset_t), size};
}

std::string Table::StringAt(const uint8_t* address) const {
  const std::span<const uint8_t> characters = VectorAt(address, 1);
  if (!source_->budget_.Reserve(characters.size()).ok()) return {};
  return {characters.begin(), characters.end()};
}

std::vector<const uint8_t*> Table::Targets(const fb::FieldDef* field) const {
  std::vector<const uint8_t*> targets;
  const auto offsets = VectorAt(field == nullptr ? nullptr : Target(*field), sizeof(fb::uoffset_t));
  if (!source_->budget_.Reserve(offsets.size() / sizeof(fb::uoffset_t) * kEntryBytes).ok()) return targets;
  for (size_t i = 0; i < offsets.size(); i += sizeof(fb::uoffset_t)) targets.push_back(Follow(&offsets[i]));
  return targets;
}

std::vector<std::string_view> Table::Fields() const {
  std::vector<std::string_view> names;
  if (definition_ == nullptr || !source_->budget_.Reserve(definition_->fields.vec.size() * kEntryBytes).ok())
    return names;
  for (const fb::FieldDef* field : definition_->fields.vec) names.emplace_back(field->name);
  return names;
}

bool Table::Stores(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  return found != nullptr && table_ != nullptr && table_->CheckField(found->value.offset);
}

std::vector<int64_t> Table::Integers(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  if (found == nullptr) return {};
  const fb::Type& type = found->value.type;
  if (fb::IsInteger(type.base_type)) return {Integer(field)};
  if (!fb::IsVector(type) || fb::IsOneByte(type.element)) return {};
  std::vector<int64_t> values;
  const size_t size = fb::SizeOf(type.element);
  const std::span<const uint8_t> bytes = VectorAt(Target(*found), size);
  if (!source_->budget_.Reserve(bytes.size() / size * sizeof(int64_t)).ok()) return values;
  for (size_t i = 0; i < bytes.size(); i += size) values.push_back(IntegerAt(&bytes[i], type.element));
  return values;
}

int64_t Table::Integer(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  if (found == nullptr || !fb::IsInteger(found->value.type.base_type)) return 0;
  const uint8_t* address = ScalarAddress(*found);
  return address == nullptr ? std::strtoll(found->value.constant.c_str(), nullptr, 10)
                            : IntegerAt(address, found->value.type.base_type);
}

std::span<const uint8_t> Table::Bytes(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  if (found == nullptr) return {};
  const fb::Type& type = found->value.type;
  if (fb::IsVector(type) && fb::IsOneByte(type.element)) return VectorAt(Target(*found), 1);
  const uint8_t* address = type.base_type == fb::BASE_TYPE_FLOAT ? ScalarAddress(*found) : nullptr;
  return {address, address == nullptr ? 0 : sizeof(float)};
}

std::string Table::Text(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  if (found == nullptr) return {};
  const fb::Type& type = found->value.type;
  if (fb::IsString(type)) return StringAt(Target(*found));
  if (!fb::IsEnum(type)) return {};
  const fb::EnumVal* value = type.enum_def->ReverseLookup(Integer(field));
  return value == nullptr ? absl::StrCat(Integer(field)) : value->name;
}

std::vector<std::string> Table::Texts(std::string_view field) const {
  std::vector<std::string> texts;
  for (const uint8_t* address : Targets(Find(field))) texts.push_back(StringAt(address));
  return texts;
}

Table Table::Child(std::string_view field) const {
  const fb::FieldDef* found = Find(field);
  if (found == nullptr) return {*source_, nullptr, nullptr};
  const fb::Type* type = &found->value.type;
  if (fb::IsUnion(*type)) {
    const fb::EnumVal* member = type->enum_def->ReverseLookup(Integer(absl::StrCat(field, "_type")));
    if (member == nullptr) return {*source_, nullptr, nullptr};
    type = &member->union_type;
  }
  return {*source_, type->struct_def, Target(*found)};
}

std::vector<Table> Table::Children(std::string_view field) const {
  std::vector<Table> children;
  const fb::FieldDef* found = Find(field);
  for (const uint8_t* address : Targets(found)) children.push_back({*source_, found->value.type.struct_def, address});
  return children;
}

}  // namespace bitlane::tosa
