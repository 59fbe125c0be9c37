#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "test/fuzz/dice.h"
#include "test/fuzz/tree.h"

namespace bitlane::fuzz {

// What the mutator must know of a model format for its edits to leave models valid. Every method takes any tree that
// Read gave.
class Format {
 public:
  virtual ~Format() = default;

  virtual std::optional<Tree> Read(std::string_view file, bool json) = 0;
  virtual std::string Write(const Tree& model, bool json) = 0;

  // The bytes of one of the model's tensors; null or empty unless it is a constant.
  virtual Tree* DataOf(Tree& model, Tree& tensor) = 0;

  // Lets computed tensors have any shape.
  virtual void OpenShapes(Tree& model) = 0;

  // Makes a constant an input, or an input a constant of one byte, or any tensor an output.
  virtual void ChangeRole(Tree& model, Dice& dice) = 0;

  // The main graph's first input or last output, or null.
  virtual Tree* FirstInput(Tree& model) = 0;
  virtual Tree* LastOutput(Tree& model) = 0;

  // Adds the main graph of `next`, whose first input becomes the model's last output. Both exist.
  virtual void Chain(Tree& model, Tree next, Dice& dice) = 0;
};

Format& TfliteFormat();
Format& TosaFormat();

}  // namespace bitlane::fuzz
