// SPDX-License-Identifier: MIT
// The recurrence of RNN, GRU and LSTM layers.
#pragma once

#include <array>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// One of the functions that a recurrent layer may apply to its gates.
struct GateFunction {
  enum class Kind {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,  // This is a * x + b.
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,  // This is a * tanh(b * x).
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  Kind kind = Kind::kTanh;
  float a = 0;
  float b = 0;

  friend constexpr auto SavedNames(Kind /*tag*/) {
    return std::array{"sigmoid",          "tanh",        "relu",         "affine", "leaky_relu",
                      "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",    "softsign",
                      "softplus"};
  }
  static void Attributes(auto& self, auto f) {
    f("function", self.kind), f("a", self.a), f("b", self.b);
  }
  double operator()(double x) const;
};

// Runs one direction of a layer over all of its steps. The product of the layer's input and its
// weights does not depend on the state, so it is left to an earlier operator, which the NPU can
// run.
//
// An RNN has one gate. A GRU's are update, reset and candidate, and an LSTM's are input, output,
// forget and candidate. The outputs are the state after each step, as [steps, batch, units], the
// last state, and for an LSTM the last cell. Past a sequence's length its states are 0, and a
// sequence of no steps ends with zeros.
struct Recurrent {
  enum class Cell { kRnn, kGru, kLstm };
  enum Input {
    kProducts,                    // [steps, batch, gates * units], with the biases added.
    kWeights,                     // [gates * units, units], which multiply the state.
    kFirstState,                  // [batch, units]
    kLengths,                     // [batch] integers, which count the steps of each sequence.
    kFirstCell,                   // An LSTM's [batch, units].
    kPeepholes,                   // An LSTM may have [3 * units], for the first three gates.
    kCandidateBias = kFirstCell,  // A GRU's [units], which belong to the state's product.
  };

  Cell cell;
  bool reverse = false;
  GateFunction gate{GateFunction::Kind::kSigmoid};
  GateFunction candidate;       // This is an RNN's only function.
  GateFunction output;          // An LSTM applies this to its cell.
  float clip = HUGE_VALF;       // This bounds the argument of `gate` and of `candidate`.
  float cell_clip = HUGE_VALF;  // This bounds an LSTM's cell.
  bool coupled = false;         // An LSTM's forget gate is 1 less its input gate.
  bool resets_product = false;  // A GRU's reset gate scales the state's product, not the state.
  // The batch's state is rounded as by DynamicQuantizeLinear before each product.
  bool quantises_state = false;

  static constexpr const char* kSavedName = "recurrent";
  friend constexpr auto SavedNames(Cell /*tag*/) { return std::array{"rnn", "gru", "lstm"}; }
  static void Attributes(auto& self, auto f) {
    f("cell", self.cell), f("reverse", self.reverse), f("gate", self.gate);
    f("candidate", self.candidate), f("output", self.output), f("clip", self.clip);
    f("cell_clip", self.cell_clip), f("coupled", self.coupled);
    f("resets_product", self.resets_product), f("quantises_state", self.quantises_state);
  }
  int gates() const { return cell == Cell::kRnn ? 1 : cell == Cell::kGru ? 3 : 4; }
  OpTraits Traits() const;
  static int64_t MultiplyAccumulates(const OpTensors& op) {
    return op.in().elements() * op.in(kWeights).channels();
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  void Check(const OpTensors& op) const;

  // Reads the lengths, and fails if one is out of range.
  static std::vector<int> Lengths(const OpData& op);
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

using RecurrentOps = OpList<Recurrent>;

}  // namespace rocket
