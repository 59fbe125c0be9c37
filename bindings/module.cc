// bitlane._core: the C++ API in plain Python values. The package gives it its public form; _core.pyi has its types.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cfenv>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "bindings/convert.h"
#include "bindings/serving.h"
#include "bitlane/bitlane.h"
#include "bitlane/debug.h"

namespace bitlane::python {
namespace {

using namespace py::literals;

py::dict InfoFields(const TensorInfo& info) {
  return py::dict("name"_a = ToText(info.name), "index"_a = info.index, "shape"_a = py::tuple(py::cast(info.shape)),
                  "dtype"_a = ToDtype(info.type), "scale"_a = info.scale, "zero_point"_a = info.zero_point);
}

py::dict StepFields(const PlanStep& step) {
  py::dict declined;
  for (const auto& [backend, reason] : step.declined) declined[ToText(backend)] = ToText(reason);
  return py::dict("ops"_a = ToList(step.ops, ToText), "backend"_a = step.backend, "kernel"_a = step.kernel,
                  "declined"_a = declined);
}

py::dict LayerFields(const debug::Layer& layer) {
  return py::dict("index"_a = layer.index, "op"_a = ToText(layer.op), "reads"_a = ToList(layer.reads, InfoFields),
                  "writes"_a = ToList(layer.writes, InfoFields), "macs"_a = layer.macs,
                  "time_axis"_a = layer.time_axis);
}

py::dict ByName(std::vector<TracedTensor> trace) {
  py::dict arrays;
  for (TracedTensor& traced : trace) arrays[ToText(traced.info.name)] = ToArray(traced.value);
  return arrays;
}

void DefineOptions(py::module_& module) {
  py::class_<Runtime>(module, "Runtime")
      .def(py::init([](int threads) { return WithoutGil([&] { return Runtime::Create({.threads = threads}); }); }))
      .def("threads", &Runtime::threads);
  py::class_<Limits>(module, "Limits")
      .def(py::init())
      .def_readwrite("file_bytes", &Limits::file_bytes)
      .def_readwrite("tensor_bytes", &Limits::tensor_bytes)
      .def_readwrite("rank", &Limits::rank)
      .def_readwrite("memory_bytes", &Limits::memory_bytes)
      .def_readwrite("nodes", &Limits::nodes)
      .def_readwrite("json_depth", &Limits::json_depth)
      .def_readwrite("subgraph_depth", &Limits::subgraph_depth)
      .def_readwrite("loop_iterations", &Limits::loop_iterations)
      .def_readwrite("operations", &Limits::operations);
  py::class_<SessionOptions>(module, "Options")
      .def(py::init<>())
      .def_readwrite("threads", &SessionOptions::threads)
      .def_readwrite("arithmetic", &SessionOptions::arithmetic)
      .def_readwrite("rounding", &SessionOptions::rounding)
      .def_readwrite("max_isa", &SessionOptions::max_isa)
      .def_readwrite("backends", &SessionOptions::backends)
      .def_readwrite("strict", &SessionOptions::strict)
      .def_readwrite("checked", &SessionOptions::checked)
      .def_readwrite("signature", &SessionOptions::signature)
      .def_readwrite("shapes", &SessionOptions::shapes)
      .def_readwrite("max_queue", &SessionOptions::max_queue)
      .def_readwrite("max_batch", &SessionOptions::max_batch)
      .def_readwrite("runtime", &SessionOptions::runtime)
      .def_readwrite("limits", &SessionOptions::limits)
      .def_property("max_delay", nullptr,
                    [](SessionOptions& self, double seconds) { self.max_delay = absl::Seconds(seconds); });
}

py::class_<SessionStream> DefineStream(py::module_& module) {
  return py::class_<SessionStream>(module, "Stream")
      .def("run",
           [](SessionStream& self, const py::list& inputs) {
             const Views views(inputs, self.session.inputs());
             return ToList(WithoutGil([&] { return self.stream.Run(views.span()); }), ToArray);
           })
      .def("trace",
           [](SessionStream& self, const py::list& inputs) {
             const Views views(inputs, self.session.inputs());
             return ByName(WithoutGil([&] { return self.stream.Trace(views.span()); }));
           })
      .def("replay",
           [](SessionStream& self, const py::list& inputs, const std::vector<int>& indices, const py::list& values) {
             const Views views(inputs, self.session.inputs()), given(values, {});
             return ByName(WithoutGil([&] { return debug::Replay(self.stream, views.span(), indices, given.span()); }));
           })
      .def("state",
           [](const SessionStream& self) {
             py::dict arrays;
             for (auto& [name, value] : WithoutGil([&] { return self.stream.State(); }))
               arrays[ToText(name)] = ToArray(value);
             return arrays;
           })
      .def("copy",
           [](const SessionStream& self) { return WithoutGil([&] { return absl::StatusOr<SessionStream>(self); }); })
      .def("save", [](const SessionStream& self) { return py::bytes(WithoutGil([&] { return self.stream.Save(); })); })
      .def("reset", [](SessionStream& self) { Blocking([&] { self.stream.Reset(); }); });
}

py::class_<Session> DefineSession(py::module_& module) {
  return py::class_<Session>(module, "Session")
      .def_static("load",
                  [](const std::string& path, const SessionOptions& options) {
                    return WithoutGil([&] { return Session::Load(path, options); });
                  })
      .def_static("load_from_memory",
                  [](std::string_view contents, const SessionOptions& options) {
                    return WithoutGil([&] { return Session::LoadFromMemory(contents, options); });
                  })
      .def("inputs", [](const Session& self) { return ToList(self.inputs(), InfoFields); })
      .def("outputs", [](const Session& self) { return ToList(self.outputs(), InfoFields); })
      .def("warnings", [](const Session& self) { return ToList(self.warnings(), ToText); })
      .def("plan", [](const Session& self) { return ToList(self.Plan(), StepFields); })
      .def("run",
           [](const Session& self, const py::list& inputs) {
             const Views views(inputs, self.inputs());
             return ToList(WithoutGil([&] { return self.Run(views.span()); }), ToArray);
           })
      .def("layers", [](const Session& self) { return ToList(debug::Layers(self), LayerFields); })
      .def("step_layers", &debug::StepLayers)
      .def("time_steps",
           [](const Session& self, const py::list& inputs) {
             const Views views(inputs, self.inputs());
             return WithoutGil([&] { return debug::TimeSteps(self, views.span()); });
           })
      .def("stream", [](const Session& self) { return SessionStream{self, self.NewStream()}; })
      .def("resume_stream", [](const Session& self, std::string_view saved) {
        return SessionStream{self, WithoutGil([&] { return self.ResumeStream(saved); })};
      });
}

// pybind11 would raise MemoryError, or RuntimeError where Python could not make an object for it.
void TranslateLackOfMemory(
    std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's type.
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const std::exception& exception) {
    if (dynamic_cast<const std::bad_alloc*>(&exception) == nullptr && PyErr_ExceptionMatches(PyExc_MemoryError) == 0)
      throw;
    PyErr_Clear();
    py::set_error(ErrorClass(absl::StatusCode::kInternal), "out of memory");
  }
}

// NumPy rounds as the thread is set to.
py::object CallInDefaultFloatEnvironment(const py::function& work) {
  std::fenv_t owners;
  std::fegetenv(&owners);
  const absl::Cleanup restore = [&] { std::fesetenv(&owners); };
  std::fesetenv(FE_DFL_ENV);
  return work();
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("version") = BITLANE_VERSION;
  py::register_local_exception_translator(TranslateLackOfMemory);
  module.def("in_default_float_environment", CallInDefaultFloatEnvironment);
  module.def("isas", &Isas);
  module.def("backends", &Backends);
  DefineOptions(module);
  py::class_<SessionStream> stream = DefineStream(module);
  py::class_<Session> session = DefineSession(module);
  DefineServing(module, session, stream);
}

}  // namespace bitlane::python
