#include "test/fuzz/tree.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace bitlane::fuzz {
namespace {

namespace fb = flatbuffers;

const uint8_t* Unsigned(const char* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }

std::string Contents(const fb::FlatBufferBuilder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

// Gives 0 for what is absent.
fb::uoffset_t Store(const Tree& tree, fb::FlatBufferBuilder& builder) {
  if (tree.kind == Tree::kText) return builder.CreateString(tree.bytes).o;
  if (tree.kind == Tree::kScalar || (tree.field != nullptr && tree.bytes.empty() && tree.children.empty())) return 0;
  if (tree.kind == Tree::kNumbers) {
    builder.StartVector(tree.size(), fb::GetTypeSize(tree.type), 8);
    builder.PushBytes(Unsigned(tree.bytes.data()), tree.bytes.size());
    return builder.EndVector(tree.size());
  }
  std::vector<fb::Offset<>> offsets;
  for (const Tree& child : tree.children) offsets.emplace_back(Store(child, builder));
  if (tree.kind == Tree::kList) return builder.CreateVector(offsets).o;

  const fb::uoffset_t start = builder.StartTable();
  for (size_t i = 0; const Tree& child : tree.children) {
    builder.AddOffset(child.field->offset(), offsets[i++]);
    if (child.kind != Tree::kScalar) continue;
    builder.Align(child.bytes.size());
    builder.PushBytes(Unsigned(child.bytes.data()), child.bytes.size());
    builder.TrackField(child.field->offset(), builder.GetSize());
  }
  return builder.EndTable(start);
}

}  // namespace

Tree* Tree::Find(std::string_view name) {
  const auto found = std::ranges::find(children, name, &Tree::name);
  return found == children.end() ? nullptr : &*found;
}

int64_t Tree::Integer(size_t index) const {
  return fb::GetAnyValueI(type, Unsigned(&bytes[index * fb::GetTypeSize(type)]));
}

double Tree::Real(size_t index) const {
  return fb::GetAnyValueF(type, Unsigned(&bytes[index * fb::GetTypeSize(type)]));
}

void Tree::SetInteger(int64_t value, size_t index) {
  fb::SetAnyValueI(type, reinterpret_cast<uint8_t*>(&bytes[index * fb::GetTypeSize(type)]), value);
}

void Tree::SetReal(double value, size_t index) {
  fb::SetAnyValueF(type, reinterpret_cast<uint8_t*>(&bytes[index * fb::GetTypeSize(type)]), value);
}

void Tree::Append(int64_t value) {
  Resize(size() + 1);
  SetInteger(value, size() - 1);
}

void Tree::Extend(const Tree& more) {
  bytes += more.bytes;
  children.insert(children.end(), more.children.begin(), more.children.end());
}

void Tree::Resize(size_t count) {
  const size_t period = bytes.size();
  bytes.resize(count * fb::GetTypeSize(type));
  for (size_t i = period; i < bytes.size(); ++i) bytes[i] = bytes[i - period];
}

std::string_view Tree::Enumerator() const {
  const reflection::EnumVal* value = enumerators->values()->LookupByKey(Integer());
  return value == nullptr ? "" : value->name()->string_view();
}

void Tree::Visit(absl::FunctionRef<void(Tree&)> visit) {
  visit(*this);
  for (Tree& child : children) child.Visit(visit);
}

Schema::Schema(const std::string& text) {
  parser_.opts.strict_json = true;
  parser_.opts.allow_non_utf8 = true;
  parser_.opts.skip_unexpected_fields_in_json = true;
  parser_.opts.indent_step = 0;
  parser_.Parse(text.c_str());
  parser_.Serialize();
  serialized_ = Contents(parser_.builder_);
  schema_ = reflection::GetSchema(serialized_.data());
}

std::optional<Tree> Schema::Read(std::string_view file, bool json) {
  std::string binary(file);
  if (json) {
    if (!parser_.ParseJson(binary.c_str())) return std::nullopt;
    binary = Contents(parser_.builder_);
  }
  const uint8_t* const data = Unsigned(binary.data());
  if (binary.size() < 8 || fb::ReadScalar<fb::uoffset_t>(data) > binary.size() - 4 ||
      !fb::Verify(*schema_, *schema_->root_table(), data, binary.size(), /*max_depth=*/16, /*max_tables=*/10'000)) {
    return std::nullopt;
  }
  return ReadTable(schema_->root_table(), fb::GetAnyRoot(data));
}

std::string Schema::Write(const Tree& root, bool json) {
  fb::FlatBufferBuilder builder;
  builder.Finish(fb::Offset<>(Store(root, builder)), parser_.file_identifier_.c_str());
  if (!json) return Contents(builder);
  std::string text;
  // After a change to a union's type, the printer would read out of bounds.
  if (!Read(Contents(builder), /*json=*/false)) return text;
  fb::GenText(parser_, builder.GetBufferPointer(), &text);
  return text;
}

Tree Schema::ReadTable(const reflection::Object* object, const fb::Table* table) const {
  Tree tree = {.table = object};
  if (object == nullptr || table == nullptr) return tree;
  for (const reflection::Field* field : *object->fields()) {
    tree.children.emplace_back(ReadField(*object, *field, *table)).field = field;
  }
  return tree;
}

Tree Schema::ReadField(const reflection::Object& object, const reflection::Field& field, const fb::Table& table) const {
  const reflection::Type& type = *field.type();
  const auto text = [](const fb::String* string) { return Tree{.kind = Tree::kText, .bytes = fb::GetString(string)}; };
  if (fb::IsScalar(type.base_type())) {
    Tree scalar = {.kind = Tree::kScalar, .type = type.base_type()};
    if (type.index() >= 0) scalar.enumerators = schema_->enums()->Get(type.index());
    scalar.Resize(1);
    fb::IsFloat(scalar.type) ? scalar.SetReal(fb::GetAnyFieldF(table, field))
                             : scalar.SetInteger(fb::GetAnyFieldI(table, field));
    return scalar;
  }
  if (type.base_type() == reflection::String) return text(fb::GetFieldS(table, field));
  if (type.base_type() == reflection::Obj) {
    return ReadTable(schema_->objects()->Get(type.index()), fb::GetFieldT(table, field));
  }
  if (type.base_type() == reflection::Union) {
    const auto* tag = object.fields()->LookupByKey(absl::StrCat(field.name()->string_view(), "_type").c_str());
    const auto* member = schema_->enums()->Get(type.index())->values()->LookupByKey(fb::GetAnyFieldI(table, *tag));
    if (member == nullptr || member->value() == 0) return {};
    return ReadTable(schema_->objects()->Get(member->union_type()->index()), fb::GetFieldT(table, field));
  }
  const fb::VectorOfAny* vector = fb::GetFieldAnyV(table, field);
  const size_t count = vector == nullptr ? 0 : vector->size();
  if (fb::IsScalar(type.element())) {
    Tree numbers = {.kind = Tree::kNumbers, .type = type.element()};
    if (count > 0) numbers.bytes.assign(vector->Data(), vector->Data() + count * fb::GetTypeSize(numbers.type));
    return numbers;
  }
  Tree list = {.kind = Tree::kList};
  for (size_t i = 0; i < count; ++i) {
    list.children.push_back(type.element() == reflection::String
                                ? text(fb::GetAnyVectorElemPointer<const fb::String>(vector, i))
                                : ReadTable(schema_->objects()->Get(type.index()),
                                            fb::GetAnyVectorElemPointer<const fb::Table>(vector, i)));
  }
  return list;
}

}  // namespace bitlane::fuzz
