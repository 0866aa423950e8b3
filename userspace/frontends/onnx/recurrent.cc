// SPDX-License-Identifier: MIT
// RNN, GRU and LSTM.
#include "userspace/ir/ops/recurrent.h"

#include <cctype>

#include "userspace/frontends/onnx/integer.h"

namespace rocket::onnx {
namespace {

struct NamedGateFunction {
  std::string_view name;
  GateFunction usual;
  size_t parameters = 0;
};

GateFunction FindGateFunction(std::string_view name, std::span<const float>& alphas,
                              std::span<const float>& betas) {
  using enum GateFunction::Kind;
  static constexpr NamedGateFunction kFunctions[] = {
      {"sigmoid", {kSigmoid}},
      {"tanh", {kTanh}},
      {"relu", {kRelu}},
      {"affine", {kAffine, 1, 0}, 2},
      {"leakyrelu", {kLeakyRelu, 0.01}, 1},
      {"thresholdedrelu", {kThresholdedRelu, 1}, 1},
      {"scaledtanh", {kScaledTanh, 1, 1}, 2},
      {"hardsigmoid", {kHardSigmoid, 0.2, 0.5}, 2},
      {"elu", {kElu, 1}, 1},
      {"softsign", {kSoftsign}},
      {"softplus", {kSoftplus}},
  };
  const auto take = [](std::span<const float>& list, float& parameter) {
    if (list.empty()) return;
    parameter = list.front();
    list = list.subspan(1);
  };
  for (const NamedGateFunction& known : kFunctions) {
    if (!std::ranges::equal(known.name, name, {}, {}, [](uint8_t c) { return std::tolower(c); }))
      continue;
    // Only a function that has a parameter takes one from the lists.
    GateFunction function = known.usual;
    if (known.parameters > 0) take(alphas, function.a);
    if (known.parameters > 1) take(betas, function.b);
    return function;
  }
  Fail(ErrorKind::kUnsupported, "its activation '{}' is unknown", ImportName(name));
}

// Returns the operator of each direction.
std::vector<Recurrent> ReadDirections(Call& call, Recurrent layer) {
  layer.clip = call.Float("clip", HUGE_VALF);
  layer.coupled = call.Integer("input_forget", 0) != 0;
  layer.resets_product = call.Integer("linear_before_reset", 0) != 0;
  const std::string_view direction = call.Text("direction", "forward");
  std::vector<Recurrent> layers(direction == "bidirectional" ? 2 : 1, layer);
  layers.back().reverse = direction != "forward";
  const Attribute* names = call.Find("activations");
  if (names == nullptr || names->texts.empty()) return layers;
  const auto floats = [&](const char* name) {
    return call.Find(name) ? std::span(call.Find(name)->floats) : std::span<const float>();
  };
  std::span<const float> alphas = floats("activation_alpha"), betas = floats("activation_beta");
  size_t next = 0;
  const auto read = [&] {
    Require(next < names->texts.size(), "it has only {} activations", next);
    return FindGateFunction(names->texts[next++], alphas, betas);
  };
  for (Recurrent& one : layers) {
    if (one.cell != Recurrent::Cell::kRnn) one.gate = read();
    one.candidate = read();
    if (one.cell == Recurrent::Cell::kLstm) one.output = read();
  }
  return layers;
}

// Appends one direction of a layer.
class DirectionImporter {
 public:
  DirectionImporter(Call& call, const Recurrent& layer, int direction)
      : call_(call), c_(call), layer_(layer), direction_(direction) {}

  // Takes [steps, batch, size], and returns the operator's outputs.
  std::vector<Value> Import(const Value& input) const {
    const int steps = c_.Size(input, 0), batch = c_.Size(input, 1);
    const Value weights = StateWeights();
    const int units = c_.Size(weights, 1), rows = c_.Size(weights, 0);
    Require(call_.Integer("hidden_size", units) == units, "its hidden_size is not {}", units);
    OptionalValue bias;
    Value candidate_bias = c_.Zeros(input, {units});
    if (call_.Has(kB)) {
      bias = c_.Reshape(Own(kB), {2, rows});
      if (layer_.cell == Recurrent::Cell::kGru) {
        candidate_bias = c_.Part(Own(kB), 0, 2 * rows - units, units);
        const Value rest = c_.Part(Own(kB), 0, 0, 2 * rows - units);
        bias = c_.Reshape(c_.Join({rest, c_.Zeros(rest, {units})}, 0), {2, rows});
      }
      bias = c_.Squeeze(c_.Sum(*bias, {0}), 0);
    }
    const auto first = [&](size_t index) {
      return call_.Has(index) ? Own(index, call_.Integer("layout", 0) != 0)
                              : c_.Zeros(input, {batch, units});
    };
    std::vector<Value> operands = {
        InputProducts(input, bias), weights, first(kInitialH),
        call_.Has(kLengths) ? call_.In(kLengths)
                            : c_.Table(c_.Integer(0), {batch}, [&](size_t) { return steps; })};
    if (layer_.cell == Recurrent::Cell::kGru) operands.push_back(candidate_bias);
    if (layer_.cell == Recurrent::Cell::kLstm) operands.push_back(first(kInitialC));
    if (call_.Has(kP)) operands.push_back(Own(kP));
    const auto ids = Transformed(operands, [&](const Value& value) {
      return call_.InOrder(value, PlainOrder(value.rank()));
    });
    const auto outputs = Transformed(
        OutputShapes(call_.builder().graph().tensors, layer_, ids),
        [&](const Shape& shape) { return call_.Floats(shape, PlainOrder(shape.size())); });
    return Transformed(call_.builder().AppendMany(layer_, ids, outputs), [&](TensorId id) {
      return call_.Wrap(id, PlainOrder(call_.builder()[id].rank()), true);
    });
  }

 private:
  // The last two are DynamicQuantizeLSTM's, and each is followed by a zero point.
  enum Input { kW = 1, kR, kB, kLengths, kInitialH, kInitialC, kP, kWScale, kRScale = kWScale + 2 };

  // Returns this direction's part of an input.
  Value Own(size_t index, int axis = 0) const {
    return c_.Squeeze(c_.Part(call_.In(index), axis, direction_, 1), axis);
  }

  // Quantised weights are stored transposed.
  Value StateWeights() const {
    if (!layer_.quantises_state) return Own(kR);
    return c_.Spelt("DequantizeLinear",
                    {c_.MoveAxis(Own(kR), 1, 0), Own(kRScale), Own(kRScale + 1)},
                    {{"axis", {{0}}}});
  }

  Value InputProducts(const Value& input, const OptionalValue& bias) const {
    if (!layer_.quantises_state) return c_.Product(input, Own(kW), true, bias);
    return c_.Plus(ScaledProduct(call_, DynamicallyQuantised(call_, input),
                                 {Own(kW), Own(kWScale), Own(kWScale + 1)}),
                   bias);
  }

  Call& call_;
  Composer c_;
  const Recurrent& layer_;
  int direction_;
};

void ImportRecurrent(Call& call, const Recurrent& kind) {
  const Composer c(call);
  const std::vector<Recurrent> layers = ReadDirections(call, kind);
  for (const size_t index : {1, 2}) {
    Require(c.ShapeOf(call.In(index), 3)[0] == std::ssize(layers),
            "its weights are not for {} direction(s)", layers.size());
  }
  const bool batch_first = call.Integer("layout", 0) != 0;
  const Value input = c.MoveAxis(call.In(0), batch_first, 0);
  std::vector<std::vector<Value>> outputs(kind.Traits().outputs);
  for (size_t direction = 0; direction < layers.size(); ++direction) {
    const std::vector<Value> results =
        DirectionImporter(call, layers[direction], direction).Import(input);
    for (size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
  }
  // The directions lie next to the units, where exporters go on to put them.
  for (const std::vector<Value>& directions : outputs) {
    const Value stacked = c.Stack(directions, -2);
    call.Return(batch_first ? c.MoveAxis(stacked, -3, 0) : c.MoveAxis(stacked, -2, -3));
  }
}

}  // namespace

void AddRecurrent(Handlers& handlers) {
  using enum Recurrent::Cell;
  const auto as = [](const Recurrent& kind) {
    return [=](Call& call) { ImportRecurrent(call, kind); };
  };
  static const std::string of_rnn =
      "activation_alpha activation_beta activations clip direction=bidirectional "
      "direction=forward direction=reverse hidden_size layout";
  static const std::string of_gru = of_rnn + " linear_before_reset";
  static const std::string of_lstm = of_rnn + " input_forget";
  handlers.insert({
      {"GRU", {as({kGru}), 6, of_gru.c_str(), 2}},
      {"LSTM", {as({kLstm}), 8, of_lstm.c_str(), 3}},
      {"RNN", {as({kRnn}), 6, of_rnn.c_str(), 2}},
      {"com.microsoft.DynamicQuantizeLSTM",
       {as({.cell = kLstm, .quantises_state = true}), 12, of_lstm.c_str(), 3}},
  });
}

}  // namespace rocket::onnx
