// libFuzzer's entry points. BITLANE_FUZZ_TARGET names what is mutated: tflite, tosa, tflite_json, tosa_json or state.
// An input is a model's file, followed by a stream's saved state for the last target, so any target replays any input.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "test/fuzz/exercise.h"
#include "test/fuzz/mutator.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace bitlane::fuzz {
namespace {

std::string_view Target() {
  const char* const name = std::getenv("BITLANE_FUZZ_TARGET");
  return name == nullptr ? "tflite" : name;
}

bool IsJson() { return Target().ends_with("_json"); }

Format& TargetFormat() { return Target().starts_with("tosa") ? TosaFormat() : TfliteFormat(); }

std::string_view Text(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

// Returns the new size, or 0 if there is no room.
size_t Overwrite(uint8_t* data, size_t max_size, std::string_view input) {
  return input.size() > max_size ? 0 : input.copy(reinterpret_cast<char*>(data), max_size);
}

// The model, and the saved state if there is one.
std::pair<std::string_view, std::string_view> Split(std::string_view input) {
  const size_t end = std::min(input.find("bitlane-state\n"), input.size());
  return {input.substr(0, end), input.substr(end)};
}

const absl::StatusOr<Session>& SessionFor(std::string_view file) {
  static auto* const sessions = new std::map<std::string, absl::StatusOr<Session>, std::less<>>;
  const auto found = sessions->find(file);
  if (found != sessions->end()) return found->second;
  return (*sessions)[std::string(file)] = Session::LoadFromMemory(file, {.threads = 1, .backends = {{"highway"}}});
}

std::string MutateState(std::string_view input, Dice& dice) {
  const auto [file, old] = Split(input);
  const absl::StatusOr<Session>& session = SessionFor(file);
  if (!session.ok()) return {};
  std::string saved = old.size() < 32 || dice.OneIn(50) ? session->NewStream().Save().value() : std::string(old);
  // Most edits keep to the variables' bytes, which come last before the checksum.
  size_t state_bytes = 0;
  const std::vector<StateTensor> variables = session->NewStream().State().value();
  for (const StateTensor& variable : variables) state_bytes += variable.value.byte_size();
  saved.resize(saved.size() - sizeof(uint32_t));
  const size_t start = state_bytes == 0 || dice.OneIn(5) ? 14 : saved.size() - std::min(state_bytes, saved.size() - 14);
  const size_t size = saved.size() - start;
  saved.resize(saved.size() + 16);
  const size_t new_size = LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(&saved[start]), size, size + 16);
  saved.resize(start + (dice.OneIn(10) ? new_size : size));
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(saved)) + (dice.OneIn(20) ? 1 : 0);
  return std::string(file) + saved.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

struct Tally {
  ~Tally() {
    std::printf("bitlane: %ld mutants, %ld loaded, %ld compared with the reference\n", inputs, loaded, compared);
  }

  bool mutating = false;  // Before that, libFuzzer runs the inputs that it was given.
  long inputs = 0, loaded = 0, compared = 0;
} tally;

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Dice dice(seed);
  tally.mutating = true;
  if (Target() == "state") return Overwrite(data, max_size, MutateState(Text(data, size), dice));
  std::optional<Tree> model = TargetFormat().Read(Text(data, size), IsJson());
  if (!model || dice.OneIn(IsJson() ? 10 : 20)) {
    // Moving the bytes of a FlatBuffer nearly always breaks it.
    const size_t changed = LLVMFuzzerMutate(data, size, IsJson() || dice.OneIn(10) ? max_size : size);
    return IsJson() || dice.OneIn(10) ? changed : std::max(changed, size);
  }
  Mutate(TargetFormat(), *model, dice);
  return Overwrite(data, max_size, TargetFormat().Write(*model, IsJson()));
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* output, size_t max_size, unsigned seed) {
  // libFuzzer would cross as often as it mutates, and most pairs do not fit.
  Dice dice(seed);
  if (Target() == "state" || !dice.OneIn(5)) return 0;
  std::optional<Tree> model = TargetFormat().Read(Text(first, first_size), IsJson());
  std::optional<Tree> next = TargetFormat().Read(Text(second, second_size), IsJson());
  if (!model || !next) return 0;
  Cross(TargetFormat(), *model, *std::move(next), dice);
  return Overwrite(output, max_size, TargetFormat().Write(*model, IsJson()));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto [file, saved] = Split(Text(data, size));
  const absl::StatusOr<Outcome> outcome =
      !saved.empty() && SessionFor(file).ok() ? ExerciseState(*SessionFor(file), saved) : Exercise(Text(data, size));
  if (!outcome.ok()) {
    std::fprintf(stderr, "bitlane: FAULT: %s\n", outcome.status().ToString().c_str());
    std::abort();
  }
  if (tally.mutating) {
    ++tally.inputs;
    tally.loaded += outcome->loaded;
    tally.compared += outcome->compared;
  }
  // Only what loads is kept, so that every input is a few edits from a valid one.
  return outcome->loaded ? 0 : -1;
}

}  // namespace bitlane::fuzz
