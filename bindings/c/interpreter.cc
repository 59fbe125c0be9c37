#include "bindings/c/interpreter.h"

#include "base/status.h"

using bitlane::InputError;
using bitlane::c::ItemAt;
using bitlane::c::Subgraph;

namespace {

int32_t IndexAt(const TfLiteInterpreter& interpreter, const std::vector<int>& indices, int32_t place,
                const char* kind) {
  const int* const index = ItemAt(interpreter.options.reporter, indices, place, kind);
  return index == nullptr ? -1 : *index;
}

}  // namespace

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model, const TfLiteInterpreterOptions* options) {
  const TfLiteInterpreterOptions defaults;
  const TfLiteInterpreterOptions& chosen = options == nullptr ? defaults : *options;
  return chosen.reporter.Pointer<TfLiteInterpreter>([&]() -> absl::StatusOr<TfLiteInterpreter*> {
    if (model == nullptr) return InputError("the model is null; expected one that was created without an error");
    BITLANE_ASSIGN_OR_RETURN(bitlane::Session session, model->SessionFor(chosen.arithmetic));
    return new TfLiteInterpreter(std::move(session), model->declarations, chosen);
  });
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* /*interpreter*/,
                                                      TfLiteDelegate* /*delegate*/) {
  return kTfLiteOk;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->inputs().size());
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->outputs().size());
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->inputs().data();
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->outputs().data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t input) {
  return IndexAt(*interpreter, interpreter->inputs(), input, "input");
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t output) {
  return IndexAt(*interpreter, interpreter->outputs(), output, "output");
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  return interpreter->main.tensor(index);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t input) {
  return interpreter->main.tensor(TfLiteInterpreterGetInputTensorIndex(interpreter, input));
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter, int32_t output) {
  return interpreter->main.tensor(TfLiteInterpreterGetOutputTensorIndex(interpreter, output));
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t input, const int* sizes,
                                                int32_t rank) {
  Subgraph& main = interpreter->main;
  return interpreter->Resize(main, main.tensor(TfLiteInterpreterGetInputTensorIndex(interpreter, input)), sizes, rank);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return interpreter->Allocate(interpreter->main);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) { return interpreter->Invoke(interpreter->main); }

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.Status([&]() -> absl::Status {
    if (!interpreter->options.can_cancel) return InputError("cancellation is not enabled in the interpreter's options");
    interpreter->cancelled = true;
    return absl::OkStatus();
  });
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.Status([&] { return interpreter->main.ResetVariables(); });
}
