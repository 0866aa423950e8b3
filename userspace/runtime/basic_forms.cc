// SPDX-License-Identifier: MIT
#include "userspace/runtime/basic_forms.h"

#include "userspace/ir/float_network.h"

namespace rocket {

std::vector<BasicForm> BasicForms(const hw::Chip& chip) {
  const int pass = chip.limits.direct_pass;
  const SyntheticNetwork input(1, DataType::kInt8, {1, 4, 4, pass}, 120);
  const auto layers = [&](const LayerSpec& spec, int count = 1) {
    SyntheticNetwork network = input;
    for (int i = 0; i < count; ++i) network.Convolve(spec);
    return network.graph();
  };
  const LayerSpec direct{.channels = pass};
  Graph table;
  const Tensor values{"values", DataType::kInt8, {1, 4, 4, pass}, {{0.02f}, {0}}};
  table.inputs = {table.Add(values)};
  table.outputs = {table.Combine(Unary{Unary::Function::kSigmoid}, table.inputs, values)};
  const CompileOptions usual{.target = {.chip = &chip}};
  const auto halves = [&](bool depthwise) {
    FloatNetwork network(1);
    const LayerSpec spec{.channels = pass, .depthwise = depthwise};
    return network.Finish({network.Convolve(network.Input({1, 4, 4, pass}), spec)});
  };
  const CompileOptions any_work{.least_float_work = 1, .target = usual.target};
  const auto without = [&](Form form) { return CompileOptions(usual).Forbid({form}); };
  return {{Form::kConvolution, layers(direct), without(Form::kEqualShifts)},
          {Form::kEqualShifts, layers(direct), usual},
          {Form::kUnpaddedChannels, layers({.channels = pass / 2}), usual},
          {Form::kDepthwise, layers({.channels = pass, .depthwise = true}), usual},
          {Form::kChain, layers(direct, 2), usual},
          {Form::kTable, table, without(Form::kChainedTable)},
          {Form::kChainedTable, table, usual},
          {Form::kFp16Convolution, halves(false), any_work},
          {Form::kFp16Depthwise, halves(true), any_work}};
}

}  // namespace rocket
