#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "bindings/c/interpreter.h"

using bitlane::InputError;
using bitlane::c::Declarations;
using bitlane::c::ItemAt;
using bitlane::c::OwnedTensor;
using bitlane::c::Quote;
using bitlane::c::Subgraph;

struct TfLiteSignatureRunner {
  const TfLiteInterpreter& interpreter;
  const Declarations::Signature& declared;
  Subgraph& subgraph;
};

namespace {

const char* NameAt(const TfLiteSignatureRunner& runner, const std::map<std::string, int>& names, int32_t place,
                   const char* kind) {
  const auto* const entry = ItemAt(runner.interpreter.options.reporter, names, place, kind);
  return entry == nullptr ? nullptr : entry->first.c_str();
}

OwnedTensor* TensorNamed(const TfLiteSignatureRunner& runner, const std::map<std::string, int>& names, const char* name,
                         const char* kind) {
  return runner.interpreter.options.reporter.Pointer<OwnedTensor>([&]() -> absl::StatusOr<OwnedTensor*> {
    const std::string wanted = name == nullptr ? "" : name;
    if (const auto found = names.find(wanted); found != names.end()) return runner.subgraph.tensor(found->second);
    std::string known;
    for (const auto& [own, index] : names) absl::StrAppend(&known, known.empty() ? "" : ", ", Quote(own));
    return InputError("signature ", Quote(runner.declared.key), " has no ", kind, " ", Quote(wanted), "; it has ",
                      known);
  });
}

}  // namespace

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->declared->signatures.size());
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t signature) {
  const auto* found = ItemAt(interpreter->options.reporter, interpreter->declared->signatures, signature, "signature");
  return found == nullptr ? nullptr : found->key.c_str();
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter, const char* key) {
  return interpreter->options.reporter.Pointer<TfLiteSignatureRunner>([&]() -> absl::StatusOr<TfLiteSignatureRunner*> {
    const std::vector<Declarations::Signature>& signatures = interpreter->declared->signatures;
    const std::string wanted = key != nullptr ? key : signatures.empty() ? "" : signatures[0].key;
    BITLANE_ASSIGN_OR_RETURN(const bitlane::Signature way_in, interpreter->session.FindSignature(wanted));
    const auto found = std::ranges::find(signatures, wanted, &Declarations::Signature::key);
    const Declarations::Signature& declared = signatures.at(found - signatures.begin());
    return new TfLiteSignatureRunner{*interpreter, declared, interpreter->Open(declared.subgraph, way_in)};
  });
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) {
  return runner->declared.inputs.size();
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) {
  return runner->declared.outputs.size();
}

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t input) {
  return NameAt(*runner, runner->declared.inputs, input, "input");
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t output) {
  return NameAt(*runner, runner->declared.outputs, output, "output");
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name) {
  return TensorNamed(*runner, runner->declared.inputs, name, "input");
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner, const char* name) {
  return TensorNamed(*runner, runner->declared.outputs, name, "output");
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name, const int* sizes,
                                                    int32_t rank) {
  OwnedTensor* const input = TensorNamed(*runner, runner->declared.inputs, name, "input");
  return runner->interpreter.Resize(runner->subgraph, input, sizes, rank);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner) {
  return runner->interpreter.Allocate(runner->subgraph);
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner) {
  return runner->interpreter.Invoke(runner->subgraph);
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner) {
  return TfLiteInterpreterCancel(&runner->interpreter);
}
