#pragma once

#include <pybind11/pybind11.h>

#include "bitlane/bitlane.h"

namespace bitlane::python {

// A stream does not show its model's inputs, so its session comes along.
struct SessionStream {
  Session session;
  Stream stream;
};

// Adds submitting, batches and metrics to the module's classes.
void DefineServing(pybind11::module_& module, pybind11::class_<Session>& session,
                   pybind11::class_<SessionStream>& stream);

}  // namespace bitlane::python
