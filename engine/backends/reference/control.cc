#include "graph/ops/control.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/reference/families.h"
#include "engine/program.h"
#include "engine/state_layout.h"

namespace bitlane::reference {
namespace {

class IfStep final : public Step {
 public:
  IfStep(Program then_program, Program else_program) : then_(std::move(then_program)), else_(std::move(else_program)) {}

  size_t scratch_bytes() const { return std::max(then_.memory_bytes(), else_.memory_bytes()); }

  absl::Status Run(const Call& call) const override {
    const Program& branch = *call.inputs[0] != std::byte{0} ? then_ : else_;
    return branch.Run(call.inputs.subspan(1), call.outputs, call.scratch, call.context);
  }

 private:
  Program then_, else_;
};

// The loop's values live in the step's outputs. Its scratch holds the programs' memory, the values for the next turn,
// and pointers to those.
class WhileStep final : public Step {
 public:
  WhileStep(Program condition, Program body, Operands values)
      : condition_(std::move(condition)), body_(std::move(body)) {
    pointers_offset_ = std::max(condition_.memory_bytes(), body_.memory_bytes());
    for (const Value* value : values) {
      next_.push_back({pointers_offset_, value->type.bytes()});
      pointers_offset_ += RoundUp(value->type.bytes(), kCacheLine);
    }
  }

  size_t scratch_bytes() const { return pointers_offset_ + next_.size() * sizeof(std::byte*); }

  absl::Status Run(const Call& call) const override {
    const std::span next(reinterpret_cast<std::byte**>(call.scratch + pointers_offset_), next_.size());
    for (size_t i = 0; i < next.size(); ++i) next[i] = call.scratch + next_[i].offset;
    Copy(call.inputs, call.outputs);
    while (!call.context.is_cancelled()) {
      std::byte again = {};
      std::byte* const answer = &again;
      BITLANE_RETURN_IF_ERROR(condition_.Run(call.outputs, {&answer, 1}, call.scratch, call.context));
      if (again == std::byte{0}) return absl::OkStatus();
      BITLANE_RETURN_IF_ERROR(body_.Run(call.outputs, next, call.scratch, call.context));
      Copy(next, call.outputs);
    }
    return absl::CancelledError("the request was cancelled");
  }

 private:
  struct Buffer {
    size_t offset, bytes;
  };

  void Copy(std::span<const std::byte* const> from, std::span<std::byte* const> to) const {
    for (size_t i = 0; i < next_.size(); ++i) std::copy_n(from[i], next_[i].bytes, to[i]);
  }

  Program condition_, body_;
  std::vector<Buffer> next_;
  size_t pointers_offset_;
};

// Copies a variable to the step's output if it has one, and else the step's input to the variable.
class VariableStep final : public Step {
 public:
  VariableStep(size_t offset, size_t bytes) : offset_(offset), bytes_(bytes) {}

  absl::Status Run(const Call& call) const override {
    if (call.outputs.empty()) {
      std::copy_n(call.inputs[0], bytes_, call.context.state + offset_);
    } else {
      std::copy_n(call.context.state + offset_, bytes_, call.outputs[0]);
    }
    return absl::OkStatus();
  }

 private:
  size_t offset_, bytes_;
};

// A subgraph must be compiled before its memory is known, so these steps are made with the offer.
Offers OfferStep(const Site& site, std::unique_ptr<Step> step, size_t scratch_bytes) {
  const auto held = std::make_shared<std::unique_ptr<Step>>(std::move(step));
  return std::vector<Offer>{{.kernel = std::string(site.node().op.name()),
                             .prepare = [held] { return std::move(*held); },
                             .scratch_bytes = scratch_bytes}};
}

Offers OfferIf(const Site& site) {
  const ops::If& op = *site.node().op.As<ops::If>();
  BITLANE_ASSIGN_OR_RETURN(Program then_program, Program::Compile(*op.then_graph, site.options));
  BITLANE_ASSIGN_OR_RETURN(Program else_program, Program::Compile(*op.else_graph, site.options));
  auto step = std::make_unique<IfStep>(std::move(then_program), std::move(else_program));
  const size_t scratch_bytes = step->scratch_bytes();
  return OfferStep(site, std::move(step), scratch_bytes);
}

Offers OfferWhile(const Site& site) {
  const ops::While& op = *site.node().op.As<ops::While>();
  BITLANE_ASSIGN_OR_RETURN(Program condition, Program::Compile(*op.condition, site.options));
  BITLANE_ASSIGN_OR_RETURN(Program body, Program::Compile(*op.body, site.options));
  auto step = std::make_unique<WhileStep>(std::move(condition), std::move(body), site.graph.operands(site.node()));
  const size_t scratch_bytes = step->scratch_bytes();
  return OfferStep(site, std::move(step), scratch_bytes);
}

template <typename Access>
Offers OfferVariable(const Site& site) {
  const Access& op = *site.node().op.As<Access>();
  return OfferStep(site, std::make_unique<VariableStep>(site.options.state->offsets[op.variable], op.type.bytes()), 0);
}

}  // namespace

void AddControl(Registry& registry) {
  registry.AddOffer<ops::If>(OfferIf);
  registry.AddOffer<ops::While>(OfferWhile);
  registry.AddOffer<ops::ReadVariable>(OfferVariable<ops::ReadVariable>);
  registry.AddOffer<ops::WriteVariable>(OfferVariable<ops::WriteVariable>);
}

}  // namespace bitlane::reference
