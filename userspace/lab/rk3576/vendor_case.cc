// SPDX-License-Identifier: MIT
// Recovers the operators of a vendor case, with their weights, from its description and constants.
#include <array>
#include <cmath>

#include "userspace/base/half.h"
#include "userspace/ir/ops/lowered.h"
#include "userspace/ir/validate.h"
#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {
namespace {

// The axes are groups of kernels, groups of channels, rows, columns, kernels in a group, channels
// in a group.
using Block = std::array<int64_t, 6>;

class Unpacker {
 public:
  Unpacker(const Convolution& conv, const Tensor& input, const Tensor& output, ByteView stored)
      : depthwise_(conv.depthwise), halves_(IsFloat(input.type)), stored_(stored) {
    weights = {"weights",
               input.type,
               {depthwise_ ? 1 : output.channels(), conv.window.y.kernel, conv.window.x.kernel,
                input.channels()},
               {std::vector<float>(output.channels(), 1), std::vector<int32_t>(output.channels())}};
    if (halves_) weights.quantization = {};
    Validate(weights);
    Require(weights.elements() <= stored.size(), "the weights have too few bytes");
    weights.data.Edit().resize(weights.bytes());
  }

  // The blocks go through the channels, and then on to the next kernels.
  void ReadBlocks(const Json& native_shape) {
    int64_t kernel = 0;
    int64_t channel = 0;
    for (size_t first = 0; first < native_shape.size(); first += 6) {
      Block block;
      for (size_t i = 0; i < block.size(); ++i) {
        block[i] = Number(native_shape.at(first + i), "native_shape", 1, 1024);
      }
      Require(block[2] == weights.height() && block[3] == weights.width(),
              "native_shape has another kernel than the operator");
      blocks_.push_back({block, kernel, channel});
      channel += block[1] * block[5];
      if (channel < weights.channels()) continue;
      ReadKernels();
      kernel += block[0] * block[4];
      channel = 0;
    }
    Require(kernel >= weights.shape[0], "native_shape does not cover the weights");
  }

  Tensor weights;

 private:
  struct Placed {
    Block block;
    int64_t kernel;
    int64_t channel;
  };

  // Returns the bits of the next weight.
  uint16_t Next() {
    Require(at_ + halves_ < stored_.size(), "the weights have too few bytes");
    if (!halves_) return stored_[at_++];
    return Load<uint16_t>(stored_, (at_ += 2) - 2);
  }

  void Put(int64_t kernel, int64_t tap, int64_t channel, uint16_t bits) {
    if (kernel >= weights.shape[0] || channel >= weights.channels()) return;
    const int64_t taps = weights.height() * weights.width();
    const int64_t index = (kernel * taps + tap) * weights.channels() + channel;
    halves_ ? Store(weights.data.Edit(), sizeof(float) * index, FromHalf(bits))
            : Store<uint8_t>(weights.data.Edit(), index, bits);
  }

  // Blocks of the same kernels are interleaved: a group of kernels is stored whole.
  void ReadKernels() {
    for (int64_t group = 0; group < blocks_[0].block[0]; ++group) {
      for (const auto& [block, kernel, channel] : blocks_) {
        for (int64_t i = 0; i < block[1]; ++i) {
          ReadTile(block, kernel + group * block[4], channel + i * block[5]);
        }
      }
    }
    blocks_.clear();
  }

  void ReadTile(const Block& block, int64_t kernel, int64_t channel) {
    if (!depthwise_ && !halves_ && block[5] == 4) return ReadImageTile(block, kernel);
    for (int64_t i = 0; i < block[2] * block[3] * block[4] * block[5]; ++i) {
      const int64_t own = channel + i % block[5];
      Put(kernel + i / block[5] % block[4], i / block[5] / block[4], own, Next());
      if (halves_) continue;
      // After each two weights of a depthwise layer come their negated zero points, modulo 256.
      for (int64_t pair = own - 1; depthwise_ && own % 2 == 1 && pair <= own; ++pair) {
        const int zero_point = (384 - Next()) % 256 - 128;
        if (pair < weights.channels()) weights.quantization.zero_points[pair] = zero_point;
      }
    }
  }

  // native_shape does not describe this one: a kernel's row is stored whole, in 16-byte atoms.
  void ReadImageTile(const Block& block, int64_t kernel) {
    const int64_t row_bytes = RoundUp(4 * block[3], 16);
    for (int64_t i = 0; i < block[2] * block[4] * row_bytes; ++i) {
      const int64_t column = i % row_bytes / 4;
      const uint8_t value = Next();
      if (column >= block[3]) continue;
      Put(kernel + i / row_bytes % block[4], i / row_bytes / block[4] * block[3] + column, i % 4,
          value);
    }
  }

  bool depthwise_;
  bool halves_;
  ByteView stored_;
  size_t at_ = 0;
  std::vector<Placed> blocks_;
};

int64_t CentredSum(const Tensor& weights, int channel, bool depthwise) {
  const size_t count = weights.elements() / (depthwise ? weights.channels() : weights.shape[0]);
  int64_t sum = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = depthwise ? i * weights.channels() + channel : channel * count + i;
    sum += IntegerAt(weights.type, weights.data, index) - weights.quantization.zero_point(channel);
  }
  return sum;
}

// Sets `layer.graph` to the convolution that the vendor's constants stand for. The weights' order
// comes from the file's own `native_shape`; their scales, zero points and biases come from the
// tables.
void UnpackConvolution(const Case& whole, const Convolution& conv, const Tensor& input,
                       const Tensor& output, ByteView stored, const Json& native_shape,
                       Layer& layer) {
  Unpacker unpacker(conv, input, output, stored);
  unpacker.ReadBlocks(native_shape);
  Tensor& weights = unpacker.weights;
  std::vector<int32_t> biases(output.channels());
  layer.graph = GraphOf(conv, input, output, weights, biases);

  for (const size_t index : layer.tasks) {
    const TaskFields& task = whole.tasks[index];
    const int first = CornerOf(layer, task).channel;
    const int end = std::min<int64_t>(first + task[dpu::kChannels], output.channels());
    for (int channel = first; channel < end; ++channel) {
      const Coefficients table = CoefficientsOf(whole.program, task, channel - first);
      if (!conv.depthwise) weights.quantization.zero_points[channel] = -table.input_sum_factor;
      weights.quantization.scales[channel] = GainOf(whole.program, task, channel - first) *
                                             output.quantization.scale() /
                                             input.quantization.scale();
      biases[channel] = table.bias + input.quantization.zero_point() *
                                         CentredSum(weights, channel, conv.depthwise);
    }
  }
  layer.graph = GraphOf(conv, input, output, weights, biases);
}

Tensor Features(const Json& op, const std::string& side) {
  const Json& shape = op.at(side + "_shape");
  const Json& quantization = op.at(side + "_quant");
  if (shape.size() != 4 || shape[0] != 1) Unsupported("the shape " + shape.dump());
  if (op.at("dtype") == "float16") {
    const Tensor sized = FeatureMap("", shape[1], shape[2], shape[3], 1, 0);
    return {side, DataType::kFloat32, sized.shape};
  }
  return FeatureMap(side.c_str(), shape[1], shape[2], shape[3], quantization.at("scale"),
                    quantization.at("zero_point"));
}

// The vendor rounds up the planes that it writes, all but a lone pixel.
int64_t WrittenStride(const Tensor& tensor) {
  const int64_t pixels = int64_t{tensor.height()} * tensor.width();
  return pixels == 1 ? 1 : RoundUp(pixels, 4);
}

Activation ActivationOf(const std::string& kind) {
  if (kind == "Conv") return Activation::kNone;
  if (kind == "ConvRelu") return Activation::kRelu;
  // The file does not give the bounds. If they are not ReLU6's, the clamps will differ.
  if (kind == "ConvClip") return Activation::kRelu6;
  Unsupported(kind);
}

// Returns the function that `task` applies with the table that `load` has loaded.
PiecewiseLinear TableOf(const Program& program, const TaskFields& load, const TaskFields& task) {
  constexpr size_t kHalfEntries = 513;
  std::vector<uint32_t> entries = load.table_entries();
  const ByteView block = ConstantsAt(program, task, rdma::kBnConstantsAddress);
  if (entries.size() != 2 * kHalfEntries || block.size() < 34) Unsupported("this table");
  // Both halves of the table hold the middle entry.
  entries.erase(entries.begin() + kHalfEntries);
  const float gain = FromHalf(Load<uint16_t>(block, 32));
  const float unit =
      std::ldexp(task[dpu::kOutputMultiplier],
                 -static_cast<int>(task[dpu::kOutputShift] + task[dpu::kOutputExponent]));
  const auto slope = [&](const hw::Field& slopes, const hw::Field& shifts) {
    return std::ldexp(static_cast<int16_t>(task[slopes]) * gain * unit, -(task[shifts] & 31));
  };
  return {-Load<float>(block, 0),
          gain / 32,
          unit,
          Transformed(entries, [&](uint32_t entry) { return static_cast<int16_t>(entry) * unit; }),
          slope(dpu::kLutSlopesBelow, dpu::kLutSlopeShiftsBelow),
          slope(dpu::kLutSlopesAbove, dpu::kLutSlopeShiftsAbove)};
}

// The file does not give the numbers of an fp16 activation, so they come from its last task.
void AddHalfStages(const Case& whole, const std::string& kind, Layer& layer) {
  const TaskFields& task = whole.tasks[layer.tasks.back()];
  Graph& graph = layer.graph;
  const auto append = [&](const Operator::Kind& function) {
    Tensor output = graph.tensors[graph.outputs[0]];
    output.name = "activated";
    graph.outputs = {graph.Apply(function, graph.outputs[0], std::move(output))};
  };
  if (!task[dpu::kLutBypass]) {
    append(TableOf(whole.program, whole.tasks[layer.tasks[0]], task));
  } else if (kind == "ConvLeakyRelu") {
    const ByteView block = ConstantsAt(whole.program, task, rdma::kShiftWordAddress);
    Require(block.size() >= 2, "a leaky ReLU has no slope");
    append(Unary{Unary::Function::kLeakyRelu, FromHalf(Load<uint16_t>(block, 0))});
  } else {
    graph.operators[0].kind.Get<Convolution>().activation = ActivationOf(kind);
  }
  Validate(graph);
}

void UnpackHalfConvolution(const Case& whole, const Convolution& conv, const Tensor& input,
                           const Tensor& output, ByteView stored, const Json& native_shape,
                           Layer& layer) {
  Unpacker unpacker(conv, input, output, stored);
  unpacker.ReadBlocks(native_shape);
  // The biases are floats, which GraphOf() takes by their bits.
  std::vector<int32_t> biases(output.channels());
  const ByteView table =
      ConstantsAt(whole.program, whole.tasks[layer.tasks.back()], rdma::kCoefficientAddress);
  Require(table.size() >= sizeof(float) * biases.size(), "it has too few biases");
  std::memcpy(biases.data(), table.data(), sizeof(float) * biases.size());
  layer.graph = GraphOf(conv, input, output, unpacker.weights, biases);
}

Layer LoadLayer(const Json& file, size_t index, const Case& whole) {
  const Json& op = file["graph"]["ops"][index];
  const std::string kind = op.at("op");
  const bool halves = op.at("dtype") == "float16" && kind.starts_with("Conv");
  if (op["dtype"] != "int8" && !halves) Unsupported(op["dtype"].get<std::string>() + " " + kind);
  const bool pools = kind == "AveragePool" || kind == "MaxPool";
  const Activation activation = pools || halves ? Activation::kNone : ActivationOf(kind);
  const Tensor input = Features(op, "input");
  const Tensor output = Features(op, "output");
  const int source = TensorIndex(file, op.at("inputs").at(0));
  const bool from_host = file["tensors"][source].at("role") == "input";
  Layer layer{
      .options = {ChannelForm::kTrueCount},
      .input = {source, 0},
      .output = {TensorIndex(file, op.at("outputs").at(0)), 0},
      .input_stride = from_host ? int64_t{input.height()} * input.width() : WrittenStride(input),
      .output_stride = WrittenStride(output)};
  const std::vector<size_t> plan = TasksOfPlan(file, "core0");
  for (size_t i = 0; i < plan.size(); ++i) {
    if (file["task_info"][plan[i]].at("op") == index) layer.tasks.push_back(i);
  }
  if (layer.tasks.empty()) Unsupported("an operator without tasks");
  if (kind == "MaxPool") layer.graph = GraphOf(MaxPool{WindowOf(op)}, input, output);
  if (kind == "AveragePool") layer.graph = GraphOf(AveragePool{WindowOf(op)}, input, output);
  if (pools) return layer;

  const int64_t groups = Member(op, "groups", 1);
  if (groups > 1 && (groups != input.channels() || groups != output.channels())) {
    Unsupported("grouped convolution");
  }
  const Convolution conv{.window = WindowOf(op), .depthwise = groups > 1, .activation = activation};
  const int stored = TensorIndex(file, op["inputs"].at(1));
  (halves ? UnpackHalfConvolution : UnpackConvolution)(
      whole, conv, input, output, whole.program.buffers[stored].constants,
      List(file["tensors"][stored], "native_shape"), layer);
  if (halves) AddHalfStages(whole, kind, layer);
  return layer;
}

}  // namespace

Case VendorCase(const Json& file) {
  Case result{VendorProgram(file, "core0")};
  for (const Json& op : List(file.at("graph"), "ops")) {
    const size_t index = result.parts.size();
    result.parts.push_back({op.at("op"), std::bind_front(LoadLayer, std::cref(file), index)});
  }
  return result;
}

}  // namespace rocket::evidence::rk3576
