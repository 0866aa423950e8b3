// SPDX-License-Identifier: MIT
// TFLite's fused RNN and LSTM layers over a sequence. They are computed in float32, whatever their
// types, and each run starts from a state of zeros.
#include "userspace/ir/ops/recurrent.h"

#include <cmath>
#include <vector>

#include "userspace/frontends/tflite/call.h"

namespace rocket::tflite {
namespace {

// Where one direction's tensors are among the node's inputs. The lists have Recurrent's gates.
struct Direction {
  std::vector<size_t> input_weights;
  std::vector<size_t> state_weights;
  std::vector<size_t> biases;
  size_t state;  // An LSTM's cell follows it.
  std::vector<size_t> peepholes;
};

GateFunction GateFunctionOf(ActivationType activation) {
  if (activation == ActivationType::NONE) return {GateFunction::Kind::kAffine, 1, 0};
  if (activation == ActivationType::RELU) return {GateFunction::Kind::kRelu};
  if (activation == ActivationType::TANH) return {GateFunction::Kind::kTanh};
  Fail(ErrorKind::kUnsupported, "activation {} is not supported", static_cast<int>(activation));
}

void RefuseInputs(const Call& call, size_t first, size_t end, const char* what) {
  for (size_t i = first; i < end; ++i) {
    if (call.Has(i)) Fail(ErrorKind::kUnsupported, "{} is not supported", what);
  }
}

// Stacks the real values of one input for each gate. An LSTM whose input gate is coupled to its
// forget gate has none for the first. As 1 - sigmoid(x) is sigmoid(-x), it gets that gate's
// negated.
TensorId Stacked(Call& call, const std::vector<size_t>& indices, auto read) {
  std::vector<TensorId> parts(indices.size());
  for (size_t gate = parts.size(); gate-- > 0;) {
    const bool coupled = gate == 0 && parts.size() > 2 && !call.Has(indices[0]);
    parts[gate] = coupled ? call.Step(Unary{Unary::Function::kNegate}, {parts[2]}) : read(gate);
  }
  return call.Step(Concatenate{0}, parts);
}

TensorId StackedWeights(Call& call, const std::vector<size_t>& indices) {
  return Stacked(call, indices, [&](size_t gate) {
    const size_t index = indices[gate];
    if (!call.In(index).quantised()) return call.Id(index);
    return call.builder().Add(Dequantised(call.DynamicRangeWeights(index), call.ScaleAxis(index)));
  });
}

// Multiplies every step's input by its weights, and adds the biases.
TensorId InputProducts(Call& call, TensorId steps, const Direction& where) {
  Builder& builder = call.builder();
  const TensorId weights = StackedWeights(call, where.input_weights);
  const TensorId biases = Stacked(call, where.biases, [&](size_t gate) {
    const TensorId bias = call.Id(where.biases[gate]);
    if (IsFloat(call[bias].type)) return bias;
    const double unit = double{call.In(0).quantization.scale()} *
                        call.In(where.input_weights[gate]).quantization.scale();
    return call.Step(Binary{Binary::Function::kMultiply},
                     {bias, call.Scalar(DataType::kFloat32, unit)}, DataType::kFloat32);
  });
  Tensor products = call[steps].Like();
  const int rows = products.shape.back() = call[weights].shape[0];
  Convolution conv{builder.Reshaped(weights, {rows, 1, 1, call[steps].channels()}), biases};
  conv.matrix = true;
  return builder.Append(conv, {steps}, std::move(products));
}

// Returns the state after each step, with the axes in the order of the node's input.
TensorId AppendDirection(Call& call, const Recurrent& layer, const Direction& where,
                         bool time_major) {
  Builder& builder = call.builder();
  Require(call.In(0).rank() == 3, "its input needs three dimensions");
  const auto swapped = [&](TensorId id) {
    return time_major ? id : builder.Transposed(id, {1, 0, 2});
  };
  const TensorId products = InputProducts(call, swapped(call.Real(0)), where);
  const TensorId weights = StackedWeights(call, where.state_weights);
  const int steps = call[products].shape[0], batch = call[products].shape[1];
  const Shape state = {batch, call[weights].channels()};
  const auto first = [&](size_t index) {
    return call.Has(index) ? builder.Reshaped(call.Real(index), state)
                           : call.Constant(DataType::kFloat32, state, [](size_t) { return 0.0; });
  };
  std::vector<TensorId> inputs = {
      products, weights, first(where.state),
      call.Constant(DataType::kInt32, {batch}, [=](size_t) { return steps; })};
  if (layer.cell == Recurrent::Cell::kLstm) {
    inputs.push_back(first(where.state + 1));
    if (call.Has(where.peepholes[1])) inputs.push_back(StackedWeights(call, where.peepholes));
  }
  const auto output = [&](const Shape& shape) {
    return Tensor{call.Out({}).name, DataType::kFloat32, shape};
  };
  const auto outputs = Transformed(OutputShapes(builder.graph().tensors, layer, inputs), output);
  return swapped(builder.AppendMany(layer, inputs, outputs)[0]);
}

// The file lists the gates as input, forget, candidate and output, from input `first` on.
TensorId AppendLstm(Call& call, const auto& own, size_t first, size_t state, bool reverse) {
  RefuseInputs(call, first + 15, first + 17, "a projection");
  const auto gates = [&](size_t at) { return std::vector{at, at + 3, at + 1, at + 2}; };
  // LiteRT's kernel then reads memory that it has not written.
  if (own.activation() == ActivationType::NONE)
    Fail(ErrorKind::kUnsupported, "it has no activation");
  const GateFunction function = GateFunctionOf(own.activation());
  const Recurrent layer{.cell = Recurrent::Cell::kLstm,
                        .reverse = reverse,
                        .candidate = function,
                        .output = function,
                        .cell_clip = own.cell_clip() > 0 ? own.cell_clip() : HUGE_VALF};
  return AppendDirection(call, layer,
                         {gates(first),
                          gates(first + 4),
                          gates(first + 11),
                          state,
                          {first + 8, first + 10, first + 9}},
                         own.time_major());
}

TensorId AppendRnn(Call& call, const auto& own, size_t first, bool reverse) {
  const Recurrent layer{.cell = Recurrent::Cell::kRnn,
                        .reverse = reverse,
                        .candidate = GateFunctionOf(own.activation())};
  return AppendDirection(call, layer, {{first}, {first + 1}, {first + 2}, first + 3},
                         own.time_major());
}

void EmitStates(Call& call, TensorId states) {
  RequireReal(call.Out({}));
  if (call.Out({}).type == DataType::kFloat32) return call.Return(states);
  call.EmitAnyType(Convert{}, {states});
}

void EmitBothWays(Call& call, TensorId forward, TensorId backward, bool merged) {
  if (merged) return EmitStates(call, call.Step(Concatenate{2}, {forward, backward}));
  for (const TensorId states : {forward, backward}) EmitStates(call, states);
}

void ImportLstm(Call& call) {
  const auto& own = call.Own<LstmOptions>();
  RefuseInputs(call, 20, 24, "a layer norm");
  EmitStates(call, AppendLstm(call, own, 1, 18, false));
}

void ImportTwoWayLstm(Call& call) {
  const auto& own = call.Own<TwoWayLstmOptions>();
  RefuseInputs(call, 39, 48, "an auxiliary input");
  const TensorId forward = AppendLstm(call, own, 1, 35, false);
  EmitBothWays(call, forward, AppendLstm(call, own, 18, 37, true), own.merged());
}

void ImportRnn(Call& call) { EmitStates(call, AppendRnn(call, call.Own<RnnOptions>(), 1, false)); }

void ImportTwoWayRnn(Call& call) {
  const auto& own = call.Own<TwoWayRnnOptions>();
  RefuseInputs(call, 9, 12, "an auxiliary input");
  const TensorId forward = AppendRnn(call, own, 1, false);
  EmitBothWays(call, forward, AppendRnn(call, own, 5, true), own.merged());
}

}  // namespace

void AddRecurrent(Handlers& handlers) {
  // clang-format off
  handlers.builtin.insert({
      {Builtin::BIDIRECTIONAL_SEQUENCE_LSTM, {3, 48, ImportTwoWayLstm, true}},
      {Builtin::BIDIRECTIONAL_SEQUENCE_RNN, {3, 12, ImportTwoWayRnn, true}},
      {Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, {4, 24, ImportLstm, true}},
      {Builtin::UNIDIRECTIONAL_SEQUENCE_RNN, {3, 5, ImportRnn, true}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
