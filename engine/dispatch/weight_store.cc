#include "engine/dispatch/weight_store.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/hash/hash.h"
#include "engine/threads/fork.h"

namespace bitlane {

void WeightStore::Key::Add(const Value& constant) {
  Add(constant.type.element);
  Add(constant.type.shape);
  // An address before the file wraps around to a large offset.
  const size_t offset =
      reinterpret_cast<uintptr_t>(constant.constant.get()) - reinterpret_cast<uintptr_t>(file_.data());
  const bool in_file = offset < file_.size();
  Add(in_file ? 'f' : constant.constant ? 'c' : 'r');
  if (in_file) {
    Add(offset);
    in_file_.emplace_back(constant.constant.get(), constant.type.bytes());
  } else if (constant.constant) {
    AddDigest({constant.constant.get(), constant.type.bytes()});
  }
}

void WeightStore::Key::Add(std::string_view text) {
  Add(text.size());
  bytes_.append(text);
}

void WeightStore::Key::Add(const Requantization& requantization) {
  static_assert(sizeof(Scale) == 2 * sizeof(int32_t) + sizeof(double), "padding would make equal scales differ");
  Add(requantization.type);
  Add(requantization.rounding);
  Add(requantization.scales);
  for (const int32_t number : {requantization.zero_point, requantization.min, requantization.max}) Add(number);
}

// Two unrelated functions give 96 bits, so the odds that any two of a million entries agree by chance are 10^-17.
void WeightStore::Key::AddDigest(std::span<const std::byte> bytes) {
  constexpr size_t kLongestKeptWhole = 64;
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.size() <= kLongestKeptWhole) return Add(text);
  Add(text.size());
  Add(absl::HashOf(text));
  Add(static_cast<uint32_t>(absl::ComputeCrc32c(text)));
}

struct WeightStore::Entries {
  struct Entry {
    std::weak_ptr<const void> value;
    size_t bytes = 0;
  };

  std::mutex mutex;
  std::map<std::string, Entry> by_key;
};

WeightStore::WeightStore(std::span<const std::byte> file, void (*release)(std::span<const std::byte>))
    : file_(file), release_(release), entries_(std::make_shared<Entries>()) {}

std::shared_ptr<const void> WeightStore::FindOrMake(const Key& key,
                                                    absl::FunctionRef<std::shared_ptr<const void>()> make) {
  uncharged_.push_back(key.bytes_);
  const auto find_or_put = [&](std::shared_ptr<const void> made) {
    const ForkSafeLock lock(entries_->mutex);
    std::weak_ptr<const void>& value = entries_->by_key[key.bytes_].value;
    if (std::shared_ptr<const void> found = value.lock()) return found;
    value = made;
    return made;
  };
  if (std::shared_ptr<const void> found = find_or_put(nullptr)) return found;
  std::shared_ptr<const void> made = make();
  if (release_ != nullptr) std::ranges::for_each(key.in_file_, release_);
  // If another thread has made the same meanwhile, the first copy is the one that stays.
  return find_or_put(std::move(made));
}

void WeightStore::Charge(size_t bytes) {
  const ForkSafeLock lock(entries_->mutex);
  const auto found = uncharged_.empty() ? entries_->by_key.end() : entries_->by_key.find(uncharged_.front());
  if (found != entries_->by_key.end() && !found->second.value.expired()) {
    found->second.bytes = std::max(found->second.bytes, bytes);
  } else {
    unshared_bytes_ += bytes;
  }
  uncharged_.clear();
}

size_t WeightStore::shared_bytes() const {
  const ForkSafeLock lock(entries_->mutex);
  std::erase_if(entries_->by_key, [](const auto& pair) { return pair.second.value.expired(); });
  size_t bytes = 0;
  for (const auto& [key, entry] : entries_->by_key) bytes += entry.bytes;
  return bytes;
}

}  // namespace bitlane
