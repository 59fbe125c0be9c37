// A FlatBuffer of any schema as a tree that can be edited.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "flatbuffers/idl.h"

namespace bitlane::fuzz {

struct Tree {
  enum Kind : uint8_t { kScalar, kNumbers, kText, kTable, kList };

  // A table's field. It must exist in the schema.
  Tree& operator[](std::string_view name) { return *Find(name); }
  Tree* Find(std::string_view name);
  std::string_view name() const { return field == nullptr ? "" : field->name()->string_view(); }

  // For a scalar, which has one element, and for numbers.
  size_t size() const { return bytes.size() / flatbuffers::GetTypeSize(type); }
  int64_t Integer(size_t index = 0) const;
  double Real(size_t index = 0) const;
  void SetInteger(int64_t value, size_t index = 0);
  void SetReal(double value, size_t index = 0);
  void Append(int64_t value);
  // For numbers and lists.
  void Extend(const Tree& more);
  // Repeats the elements, or zeros if there are none.
  void Resize(size_t count);

  // The name of an enum's value; empty if it has none.
  std::string_view Enumerator() const;

  // Calls `visit` on this and all below it.
  void Visit(absl::FunctionRef<void(Tree&)> visit);

  Kind kind = kTable;
  const reflection::Field* field = nullptr;  // Null for the root and for an element of a list.
  const reflection::Object* table = nullptr;
  const reflection::Enum* enumerators = nullptr;
  reflection::BaseType type = reflection::UByte;  // Of the elements in `bytes`.
  std::string bytes = {};
  std::vector<Tree> children = {};  // A table has one for each field of its schema, or none if it is absent.
};

class Schema {
 public:
  explicit Schema(const std::string& text);

  const reflection::Object* root() const { return schema_->root_table(); }

  // Nothing if the file does not follow the schema.
  std::optional<Tree> Read(std::string_view file, bool json);
  // Empty if it has no form as JSON.
  std::string Write(const Tree& root, bool json);

 private:
  Tree ReadTable(const reflection::Object* object, const flatbuffers::Table* table) const;
  Tree ReadField(const reflection::Object& object, const reflection::Field& field,
                 const flatbuffers::Table& table) const;

  flatbuffers::Parser parser_;
  std::string serialized_;
  const reflection::Schema* schema_;
};

}  // namespace bitlane::fuzz
