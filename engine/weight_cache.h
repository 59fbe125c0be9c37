#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/backend.h"

namespace bitlane {

// Lets all plans of a model share one copy of what a backend derives from a node's constants, such as packed weights.
// One thread at a time may use it.
class WeightCache {
 public:
  // `make` returns a T that depends on nothing but `layout`, the node's op and its constant inputs.
  template <typename T, typename Make>
  std::shared_ptr<const T> Get(const Site& site, std::string_view layout, Make make) {
    const Op& op = site.node().op;
    Key key = {std::string(layout), {}};
    for (const ValueId id : site.node().inputs) key.second.push_back(site.graph.values[id].constant);
    key.second.push_back(op.identity());
    std::shared_ptr<const void>& entry = entries_[std::move(key)];
    if (!entry) entry = std::make_shared<const T>(make());
    return std::static_pointer_cast<const T>(entry);
  }

 private:
  // Keys own what they point to, so that no address is reused.
  using Key = std::pair<std::string, std::vector<std::shared_ptr<const void>>>;
  std::map<Key, std::shared_ptr<const void>> entries_;
};

}  // namespace bitlane
