#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/c/options.h"
#include "bindings/c/subgraph.h"
#include "bitlane/interpreter_support.h"

// One stream of a session, which its subgraphs share.
struct TfLiteInterpreter {
  using Declarations = bitlane::c::Declarations;
  using Subgraph = bitlane::c::Subgraph;

  TfLiteInterpreter(bitlane::Session loaded, std::shared_ptr<const Declarations> declarations,
                    TfLiteInterpreterOptions options)
      : session(std::move(loaded)),
        declared(std::move(declarations)),
        options(std::move(options)),
        main(Open(0, bitlane::support::Opened(session))) {}

  Subgraph& Open(int number, const bitlane::Signature& way_in) const {
    return subgraphs.try_emplace(number, session, stream, way_in, number, declared->subgraphs.at(number)).first->second;
  }

  const std::vector<int>& inputs() const { return declared->subgraphs[0].inputs; }
  const std::vector<int>& outputs() const { return declared->subgraphs[0].outputs; }

  TfLiteStatus Resize(Subgraph& subgraph, bitlane::c::OwnedTensor* input, const int* sizes, int rank) const {
    if (input == nullptr) return kTfLiteError;
    return options.reporter.Status([&] { return subgraph.Resize(*input, sizes, rank); });
  }

  TfLiteStatus Allocate(Subgraph& subgraph) const {
    return options.reporter.Status([&] { return subgraph.Allocate(); });
  }

  TfLiteStatus Invoke(Subgraph& subgraph) const {
    cancelled = false;
    return options.reporter.Status([&] { return subgraph.Invoke(options.threads, cancelled); });
  }

  const bitlane::Session session;
  const std::shared_ptr<const Declarations> declared;
  const TfLiteInterpreterOptions options;

  // The API takes a const interpreter for calls that lead to these.
  mutable bitlane::Stream stream = session.NewStream();
  mutable std::map<int, Subgraph> subgraphs;
  mutable std::atomic<bool> cancelled = false;
  Subgraph& main;
};
