#include "bitlane/debug.h"

#include <vector>

#include "bindings/convert.h"
#include "bindings/parts.h"

namespace bitlane::python {
namespace {

using namespace py::literals;

py::dict LayerFields(const debug::Layer& layer) {
  return py::dict("index"_a = layer.index, "op"_a = ToText(layer.op), "reads"_a = ToList(layer.reads, InfoFields),
                  "writes"_a = ToList(layer.writes, InfoFields), "macs"_a = layer.macs,
                  "time_axis"_a = layer.time_axis);
}

py::dict TimedStepFields(const debug::TimedStep& step) {
  py::dict declined;
  for (const auto& [backend, reason] : step.declined) declined[ToText(backend)] = ToText(reason);
  return py::dict("layers"_a = step.layers, "ops"_a = ToList(step.ops, ToText), "backend"_a = step.backend,
                  "kernel"_a = step.kernel, "declined"_a = declined, "depth"_a = step.depth, "calls"_a = step.calls,
                  "macs"_a = step.macs, "nanoseconds"_a = step.nanoseconds,
                  "estimated_nanoseconds"_a = step.estimated_nanoseconds, "tasks"_a = step.tasks);
}

}  // namespace

void DefineDebug(py::class_<Session>& session, py::class_<Stream>& stream) {
  session
      .def("layers",
           [](const Session& self) { return ToList(WithoutGil([&] { return debug::Layers(self); }), LayerFields); })
      .def("step_layers", [](const Session& self) { return WithoutGil([&] { return debug::StepLayers(self); }); })
      .def("time_steps", [](const Session& self, const py::list& inputs) {
        const Views views(inputs, self.inputs());
        const debug::TimedRun run = WithoutGil([&] { return debug::TimeSteps(self, views.span()); });
        return py::make_tuple(ToList(run.steps, TimedStepFields), run.nanoseconds);
      });
  stream.def("replay",
             [](Stream& self, const py::list& inputs, const std::vector<int>& indices, const py::list& values) {
               const Views views(inputs, {}), given(values, {});
               return ByName(WithoutGil([&] { return debug::Replay(self, views.span(), indices, given.span()); }));
             });
}

}  // namespace bitlane::python
