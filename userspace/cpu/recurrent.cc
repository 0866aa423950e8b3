// SPDX-License-Identifier: MIT
// The recurrence of RNN, GRU and LSTM layers, in float32.
#include <utility>

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// Takes one sequence at a time through one step, a whole gate at a time.
class FloatCell {
 public:
  FloatCell(const Recurrent& layer, const Operands& operands)
      : layer_(layer),
        operands_(operands),
        units_(operands.in(Recurrent::kWeights).channels()),
        sums_((layer.gates() + 1) * units_) {}

  // `given` is a row of the input's products, and `seen` the state as the weights see it.
  void Step(const float* given, const float* seen, float* state, float* cell) {
    const bool gru = layer_.cell == Recurrent::Cell::kGru;
    const size_t gates = gru ? 2 : layer_.gates();
    Multiply(seen, 0, gates);
    for (size_t i = 0; i < gates * units_; ++i) sums_[i] += given[i];
    if (gru) return Gru(given + 2 * units_, seen, state);
    if (layer_.cell == Recurrent::Cell::kLstm) return Lstm(state, cell);
    std::copy_n(Activated(layer_.candidate, 0), units_, state);
  }

 private:
  // After the gates' sums, there is room for one more.
  float* Sums(size_t gate) { return &sums_[gate * units_]; }

  void Multiply(const float* state, size_t first_gate, size_t gates) {
    const ByteView weights = operands_.data[Recurrent::kWeights];
    Simd().dots(state, &weights[first_gate * units_ * units_ * sizeof(float)], units_,
                gates * units_, Sums(first_gate));
  }

  void Apply(const GateFunction& function, const float* in, float* out) const {
    const bool sigmoid = function.kind == GateFunction::Kind::kSigmoid;
    if (sigmoid || function.kind == GateFunction::Kind::kTanh)
      return Simd().map(sigmoid ? simd::Function::kSigmoid : simd::Function::kTanh, 0, 0, in,
                        units_, out);
    std::transform(in, in + units_, out, function);
  }

  void Clip(float* values, float bound) const {
    if (std::isfinite(bound))
      Simd().map(simd::Function::kClip, -bound, bound, values, units_, values);
  }

  const float* Activated(const GateFunction& function, size_t gate) {
    Clip(Sums(gate), layer_.clip);
    Apply(function, Sums(gate), Sums(gate));
    return Sums(gate);
  }

  void Gru(const float* given, const float* seen, float* state) {
    const float *update = Activated(layer_.gate, 0), *reset = Activated(layer_.gate, 1);
    const float* const bias = operands_.Input(Recurrent::kCandidateBias);
    float *const candidate = Sums(2), *const kept = Sums(3);
    const bool late = layer_.resets_product;
    for (size_t u = 0; u < units_; ++u) kept[u] = seen[u] * (late ? 1 : reset[u]);
    Multiply(kept, 2, 1);
    for (size_t u = 0; u < units_; ++u)
      candidate[u] = given[u] + (candidate[u] + bias[u]) * (late ? reset[u] : 1);
    Activated(layer_.candidate, 2);
    for (size_t u = 0; u < units_; ++u)
      state[u] = (1 - update[u]) * candidate[u] + update[u] * state[u];
  }

  const float* LstmGate(size_t gate, const float* cell) {
    if (operands_.inputs.size() > Recurrent::kPeepholes) {
      const float* const peepholes = operands_.Input(Recurrent::kPeepholes) + gate * units_;
      for (size_t u = 0; u < units_; ++u) Sums(gate)[u] += peepholes[u] * cell[u];
    }
    return Activated(layer_.gate, gate);
  }

  void Lstm(float* state, float* cell) {
    const float *input = LstmGate(0, cell), *forget = LstmGate(2, cell);
    const float* const candidate = Activated(layer_.candidate, 3);
    for (size_t u = 0; layer_.coupled && u < units_; ++u) Sums(2)[u] = 1 - input[u];
    for (size_t u = 0; u < units_; ++u) cell[u] = forget[u] * cell[u] + input[u] * candidate[u];
    Clip(cell, layer_.cell_clip);
    const float* const output = LstmGate(1, cell);
    Apply(layer_.output, cell, state);
    for (size_t u = 0; u < units_; ++u) state[u] *= output[u];
  }

  const Recurrent& layer_;
  const Operands& operands_;
  size_t units_;
  std::vector<float> sums_;
};

void RunInFloats(const Recurrent& layer, const Operands& operands) {
  const std::vector<int> lengths = Recurrent::Lengths(operands);
  const size_t batch = lengths.size(), units = operands.out().channels();
  const bool lstm = layer.cell == Recurrent::Cell::kLstm;
  std::vector<float> states(batch * units), cells(batch * units), seen;
  for (size_t i = 0; i < states.size(); ++i) {
    if (lengths[i / units] == 0) continue;
    states[i] = operands.Input(Recurrent::kFirstState)[i];
    if (lstm) cells[i] = operands.Input(Recurrent::kFirstCell)[i];
  }
  std::ranges::fill(operands.results[0], 0);
  FloatCell cell(layer, operands);
  for (int step = 0; step < operands.in().shape[0]; ++step) {
    seen = states;
    if (layer.quantises_state) DynamicSteps::Round(std::span(seen));
    for (size_t b = 0; b < batch; ++b) {
      if (step >= lengths[b]) continue;
      const size_t row = (layer.reverse ? lengths[b] - 1 - step : step) * batch + b, at = b * units;
      cell.Step(operands.Input() + row * layer.gates() * units, &seen[at], &states[at], &cells[at]);
      std::copy_n(&states[at], units, operands.Output() + row * units);
    }
  }
  std::ranges::copy(ToBytes(states), operands.results[1].begin());
  if (lstm) std::ranges::copy(ToBytes(cells), operands.results[2].begin());
}

}  // namespace

// Eight-bit tensors are converted on the way in and out.
bool Compute(const Recurrent& layer, const Operands& operands) {
  std::vector<TensorId> ids(operands.inputs.begin(), operands.inputs.end());
  ids.insert(ids.end(), operands.outputs.begin(), operands.outputs.end());
  const std::vector<Tensor> given = Select(operands.tensors, ids);
  const size_t inputs = operands.inputs.size();
  std::vector<Tensor> tensors = given;
  std::vector<Bytes> copies(given.size());
  std::vector<ByteView> data(operands.data.begin(), operands.data.end());
  std::vector<ByteSpan> results(operands.results.begin(), operands.results.end());
  for (size_t i = 0; i < given.size(); ++i) {
    ids[i] = i;
    if (i == Recurrent::kLengths || given[i].type == DataType::kFloat32) continue;
    if (!given[i].quantised()) return false;
    tensors[i] = {"", DataType::kFloat32, given[i].shape};
    copies[i].resize(tensors[i].bytes());
    if (i >= inputs) {
      results[i - inputs] = copies[i];
    } else {
      ConvertElements(given[i], std::exchange(data[i], copies[i]), tensors[i], copies[i]);
    }
  }
  const std::span<const TensorId> all = ids;
  RunInFloats(layer, {{{tensors, all.first(inputs), all.subspan(inputs)}, data}, results});
  for (size_t i = inputs; i < given.size(); ++i) {
    if (given[i].quantised())
      ConvertElements(tensors[i], copies[i], given[i], operands.results[i - inputs]);
  }
  return true;
}

}  // namespace rocket::cpu
