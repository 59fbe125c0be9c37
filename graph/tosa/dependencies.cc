#include "graph/tosa/dependencies.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status.h"

namespace bitlane::tosa {
namespace {

using Names = std::vector<std::string_view>;

class Finder {
 public:
  Finder(const File& file, Budget& budget) : file_(file), budget_(budget), found_(file.blocks.size()) {}

  absl::StatusOr<Dependencies> Find() && {
    BITLANE_RETURN_IF_ERROR(Visit(file_.main));
    return std::move(found_);
  }

 private:
  // Null for an input of the block.
  using Producers = std::map<std::string_view, const Operator*>;

  // Each call of a block looks up and copies its names anew.
  template <typename Name>
  absl::Status Reserve(const std::vector<Name>& names) {
    uint64_t bytes = 0;
    for (const std::string_view name : names) bytes += sizeof(std::string) + name.size();
    return budget_.Reserve(bytes);
  }

  // Variables are no part of the data flow: the file's order decides which write a read sees.
  bool IsVariable(std::string_view name) const {
    for (size_t i = scopes_.size(); i-- > 0;) {
      const auto found = scopes_[i]->tensors.find(name);
      if (found != scopes_[i]->tensors.end()) return found->second.variable.has_value();
    }
    return false;
  }

  absl::StatusOr<Producers> FindProducers(const Block& block) const {
    Producers producers;
    for (const std::string& name : block.inputs) {
      if (!producers.emplace(name, nullptr).second) return ModelError("input ", Quote(name), " is listed twice");
    }
    for (const Operator& op : block.operators) {
      for (const std::string& name : op.outputs) {
        if (IsVariable(name) || producers.emplace(name, &op).second) continue;
        return ModelError(Where(file_, block, op), ": writes ", Quote(name),
                          " again; expected one producer for each tensor");
      }
    }
    return producers;
  }

  absl::StatusOr<Names> NamesRead(const Block& block, const Operator& op) {
    Names names(op.inputs.begin(), op.inputs.end());
    const absl::StatusOr<std::vector<size_t>> called = BlocksCalled(file_, op);
    if (!called.ok()) return At(Where(file_, block, op), called.status());
    for (const size_t index : *called) {
      if (const int64_t limit = budget_.limits().subgraph_depth; std::ssize(scopes_) > limit) {
        return PastLimit("subgraph_depth", limit, Where(file_, block, op), ": blocks call themselves or nest too deep");
      }
      BITLANE_RETURN_IF_ERROR(Visit(index));
      names.insert(names.end(), found_[index].captured.begin(), found_[index].captured.end());
    }
    return names;
  }

  // A depth-first search on a stack of its own, since a chain of operators may be longer than the thread's.
  absl::StatusOr<std::vector<const Operator*>> Order(const Block& block, const Producers& producers,
                                                     std::vector<Names> unmet) const {
    enum State : uint8_t { kNew, kWaiting, kPlaced };
    std::vector<State> states(block.operators.size(), kNew);
    std::vector<const Operator*> order, stack;
    for (size_t i = block.operators.size(); i-- > 0;) stack.push_back(&block.operators[i]);
    while (!stack.empty()) {
      const Operator& op = *stack.back();
      Names& names = unmet[op.index];
      if (names.empty()) {
        if (std::exchange(states[op.index], kPlaced) != kPlaced) order.push_back(&op);
        stack.pop_back();
        continue;
      }
      states[op.index] = kWaiting;
      const auto producer = producers.find(names.back());
      names.pop_back();
      if (producer == producers.end() || producer->second == nullptr) continue;
      if (states[producer->second->index] == kWaiting) {
        return ModelError(Where(file_, block, op), ": reads ", Quote(producer->first),
                          ", which depends on its own result; expected no cycle");
      }
      stack.push_back(producer->second);
    }
    return order;
  }

  absl::Status Visit(size_t index) {
    const Block& block = file_.blocks[index];
    BITLANE_RETURN_IF_ERROR(budget_.CountNodes(block.operators.size()));
    BITLANE_RETURN_IF_ERROR(Reserve(block.inputs));
    BITLANE_RETURN_IF_ERROR(Reserve(block.outputs));
    scopes_.push_back(&block);
    BITLANE_ASSIGN_OR_RETURN(const Producers producers, FindProducers(block));
    std::vector<Names> reads;
    Names captured(block.outputs.begin(), block.outputs.end());
    for (const Operator& op : block.operators) {
      BITLANE_ASSIGN_OR_RETURN(reads.emplace_back(), NamesRead(block, op));
      BITLANE_RETURN_IF_ERROR(Reserve(reads.back()));
      BITLANE_RETURN_IF_ERROR(Reserve(op.outputs));
      captured.insert(captured.end(), reads.back().begin(), reads.back().end());
    }
    std::erase_if(captured, [&](std::string_view name) { return producers.contains(name) || IsVariable(name); });
    std::ranges::sort(captured);
    captured.erase(std::unique(captured.begin(), captured.end()), captured.end());
    found_[index].captured = std::move(captured);
    BITLANE_ASSIGN_OR_RETURN(found_[index].order, Order(block, producers, std::move(reads)));
    scopes_.pop_back();
    return absl::OkStatus();
  }

  const File& file_;
  Budget& budget_;
  Dependencies found_;
  std::vector<const Block*> scopes_;
};

}  // namespace

absl::StatusOr<Dependencies> FindDependencies(const File& file, Budget& budget) { return Finder(file, budget).Find(); }

absl::StatusOr<std::vector<size_t>> BlocksCalled(const File& file, const Operator& op) {
  std::vector<size_t> blocks;
  if (!IsControlFlow(op)) return blocks;
  for (const std::string_view role : op.name == "COND_IF" ? Names{"then", "else"} : Names{"cond", "body"}) {
    const auto attribute =
        op.attributes.find(absl::StrCat(role, file.release->parameters_are_operands ? "_graph" : "_branch"));
    const std::string name = attribute == op.attributes.end() ? "" : attribute->second.text;
    const auto block = file.block_by_name.find(name);
    if (name.empty() || block == file.block_by_name.end()) {
      return ModelError("the ", role, " graph is ", Quote(name), "; expected the name of a region or block");
    }
    blocks.push_back(block->second);
  }
  return blocks;
}

std::string Where(const File& file, const Block& block, const Operator& op) {
  const std::string node = Describe(Source{op.index, op.name});
  return &block == &file.blocks[file.main] ? node : absl::StrCat("block ", Quote(block.name), ", ", node);
}

}  // namespace bitlane::tosa
