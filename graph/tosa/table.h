// Reads a FlatBuffer by field name, through a schema parsed at run time. One reader then serves every TOSA release.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flatbuffers/flatbuffers.h"
#include "graph/budget.h"

namespace flatbuffers {
struct FieldDef;
struct StructDef;
}  // namespace flatbuffers

namespace bitlane::tosa {

// The bytes that tables are read from. Each part is verified as it is read.
class TableSource {
 public:
  // A list that the budget has no room for reads as empty.
  TableSource(std::span<const uint8_t> bytes, Budget& budget);

  // Whether any read has failed verification. Such a read gave an absent field.
  bool damaged() const { return damaged_; }

 private:
  friend class Table;

  bool Check(bool verified);

  std::span<const uint8_t> bytes_;
  Budget& budget_;
  flatbuffers::Verifier verifier_;
  size_t bytes_left_;  // Tables may share their parts, so a small file could otherwise stand for a huge one.
  bool damaged_ = false;
};

// A table, or the absence of one. A field that the table or its schema lacks reads as its default, or as empty.
class Table {
 public:
  static Table Root(TableSource& source, const flatbuffers::StructDef& definition);

  // The names of the fields in this table's schema.
  std::vector<std::string_view> Fields() const;
  bool Stores(std::string_view field) const;

  // An integer or bool as one element, or a vector of integers wider than a byte.
  std::vector<int64_t> Integers(std::string_view field) const;
  // An integer or bool; 0 for a field of another type.
  int64_t Integer(std::string_view field) const;
  // A vector of bytes, or the bytes of a float.
  std::span<const uint8_t> Bytes(std::string_view field) const;
  // A string, or the name of an enum value. A value without a name gives its digits.
  std::string Text(std::string_view field) const;
  std::vector<std::string> Texts(std::string_view field) const;
  // A table, or the member of a union.
  Table Child(std::string_view field) const;
  std::vector<Table> Children(std::string_view field) const;

 private:
  Table(TableSource& source, const flatbuffers::StructDef* definition, const uint8_t* address);

  const flatbuffers::FieldDef* Find(std::string_view field) const;
  const uint8_t* ScalarAddress(const flatbuffers::FieldDef& field) const;
  const uint8_t* Follow(const uint8_t* offset) const;
  const uint8_t* Target(const flatbuffers::FieldDef& field) const;
  std::span<const uint8_t> VectorAt(const uint8_t* address, size_t element_size) const;
  std::string StringAt(const uint8_t* address) const;
  std::vector<const uint8_t*> Targets(const flatbuffers::FieldDef* field) const;

  TableSource* source_;
  const flatbuffers::StructDef* definition_;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace bitlane::tosa
