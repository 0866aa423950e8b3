// SPDX-License-Identifier: MIT
#include "userspace/npu/matmul.h"

#include "userspace/base/derived.h"
#include "userspace/base/half.h"
#include "userspace/cpu/staged_matmul.h"
#include "userspace/ir/affine.h"
#include "userspace/ir/ops/lowered.h"
#include "userspace/ir/recipe.h"
#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

// With a smaller depth or fewer columns, staging costs the CPU as much as multiplying would.
constexpr int kLeastSize = 8;

bool IsConstant(const Graph& graph, TensorId id) {
  return id < std::ssize(graph.tensors) && graph.tensors[id].constant();
}

MatmulShape ShapeOf(std::span<const Tensor> tensors, const Operator& op) {
  if (const auto* conv = op.As<Convolution>()) {
    const Tensor &weights = tensors[conv->weights], &output = tensors[op.output()];
    return {1, static_cast<int>(output.elements() / output.channels()),
            static_cast<int>(weights.elements() / output.channels()), output.channels()};
  }
  const auto* attention = op.As<Attention>();
  return MatmulShapeOf(
      tensors[op.inputs[0]], tensors[op.inputs[1]],
      attention != nullptr ? attention->keys_transposed : op.As<MatMul>()->transposed);
}

// Returns how many fp16 terms hold the values of an operand.
int TermsFor(const Graph& graph, const Partition& partition, TensorId id) {
  if (partition.tensors[id].quantised()) return 1;
  if (!IsConstant(graph, id)) return 2;
  const SharedBytes& data = graph.tensors[id].data;
  return Derive(data, "terms", [&] {
    for (size_t at = 0; at < data.size(); at += 4) {
      // Below 16, the row's scale lifts even the least float16 to a normal one.
      const auto value = Load<float>(data, at);
      if (!(std::abs(value) < 16) || FromHalf(ToHalf(value)) != value) return Bytes{2};
    }
    return Bytes{1};
  })[0];
}

std::optional<MatMul::Packing> PackingOf(const Operator& op) {
  return op.As<MatMul>() ? op.As<MatMul>()->packing : std::nullopt;
}

// Appends the node for `op`, a MatMul or a fully connected layer among the tensors of `partition`.
Precision Append(const Graph& graph, const Operator& op, const Target& target, bool rounded,
                 Partition& partition) {
  const auto* conv = op.As<Convolution>();
  const TensorId left = op.inputs[0], right = conv != nullptr ? conv->weights : op.inputs[1];
  const bool integers = partition.tensors[left].quantised() && partition.tensors[right].quantised();
  StagedMatmul matmul{.left = left,
                      .transposed = conv != nullptr || op.As<MatMul>()->transposed,
                      .output = op.output()};
  const std::optional<MatMul::Packing> packing = PackingOf(op);
  matmul.rotated = conv != nullptr && conv->eight_bit && target.Allows(Form::kMatmulInt8) &&
                   !partition.tensors[left].quantised() && !partition.tensors[right].quantised();
  if (!packing) {
    matmul.right = right;
    matmul.left_terms = matmul.rotated ? 2 : rounded ? 1 : TermsFor(graph, partition, left);
    matmul.right_terms = matmul.rotated || rounded ? 1 : TermsFor(graph, partition, right);
  }
  const auto [precision, group] = packing.value_or(
      MatMul::Packing{integers || matmul.rotated ? Precision::kInt8 : Precision::kFp16, 0});
  const bool nibbles = precision == Precision::kInt4 && !target.chip->habits.plain_products;
  DeclineUnlessAllowed(target, precision == Precision::kInt8 ? Form::kMatmulInt8
                               : nibbles                     ? Form::kMatmulInt4
                                                             : Form::kMatmulFp16);
  MatmulShape shape = ShapeOf(partition.tensors, op);
  shape.rows *= matmul.left_terms;
  shape.columns *= matmul.right_terms;
  // Boards have run int4 only with one row, or with an even count of them.
  if (nibbles && shape.rows > 1) shape.rows = RoundUp(shape.rows, 2);
  matmul.layout = MatmulLayout::For(*target.chip, precision, shape, group);
  try {
    matmul.layout.Validate(*target.chip, kMaxProgramBytes);
  } catch (const Error& error) {
    throw Declined(error.what());
  }
  DeclineUnless(matmul.layout.tasks() <= target.chip->max_job_tasks, "it does not fit one job");
  if (conv != nullptr) {
    const std::vector<double> biases = conv->RealBiases(graph.tensors, left);
    matmul.biases.assign(biases.begin(), biases.end());
    matmul.activation = conv->activation;
  }
  partition.Add(std::move(matmul), op.inputs);
  return precision;
}

std::string LowerAttention(const Graph& graph, const Operator& op, const Target& target,
                           bool rounded, Partition& partition) {
  const Graph steps = op.As<Attention>()->Steps(op.In(partition.tensors));
  std::vector<TensorId> ids = op.inputs;
  std::vector<Precision> precisions;
  std::optional<float> beta;
  for (Operator step : steps.operators) {
    ids.push_back(step.output() == steps.outputs[0]
                      ? op.output()
                      : partition.Temporary(steps.tensors[step.output()]));
    for (TensorId& id : step.inputs) id = ids[id];
    step.outputs = {ids.back()};
    if (const auto* softmax = step.As<Softmax>()) {
      if (!rounded || step.inputs.size() > 1) {
        partition.Add(CpuStep{step});
        continue;
      }
      // The scores then go from the first product's sums straight to the second's rows. Both wait
      // for all inputs, so that nothing is scheduled between them.
      beta = softmax->beta;
      ids.back() = step.inputs[0];
      partition.nodes.back().inputs = op.inputs;
    } else {
      precisions.push_back(Append(graph, step, target, rounded, partition));
      partition.nodes.back().matmul->softmax_beta = beta;
    }
  }
  return fmt::format("as matmuls in {} and {}, with the softmax between them on the CPU",
                     Name(precisions[0]), Name(precisions[1]));
}

// Returns how many of an attention's matrices of scores to hold at a time.
int HeadsAtOnce(const Graph& graph, const Operator& op) {
  constexpr int64_t kMostScores = 1 << 22;
  const MatmulShape shape = ShapeOf(graph.tensors, op);
  const auto is_stack = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    return !IsConstant(graph, id) && !tensor.empty() &&
           MatmulShapeOf(tensor, tensor, false).batch == shape.batch;
  };
  if (op.inputs.size() > 3 || !std::ranges::all_of(op.inputs, is_stack)) return shape.batch;
  // They come in pairs, so that each of two cores can take one.
  return std::min<int64_t>(2 * DivideUp(kMostScores / 2, int64_t{shape.rows} * shape.columns),
                           shape.batch);
}

// The scores of a long sequence would be most of a network's memory, so its heads go a few at a
// time.
std::string LowerHeads(const Graph& graph, const Operator& op, const Target& target, bool rounded,
                       Partition& partition) {
  const int heads = ShapeOf(graph.tensors, op).batch, at_once = HeadsAtOnce(graph, op);
  if (at_once == heads) return LowerAttention(graph, op, target, rounded, partition);
  const auto matrices = [&](TensorId like, int count) {
    Tensor tensor = graph.tensors[like].Like();
    tensor.shape = {count, tensor.shape.end()[-2], tensor.shape.back()};
    return partition.Temporary(tensor);
  };
  const auto on_cpu = [&](OpKind kind, std::vector<TensorId> inputs, TensorId output) {
    partition.Add(CpuStep{{std::move(kind), std::move(inputs), {output}}});
    return output;
  };
  const std::vector<TensorId> stacks = Transformed(
      op.inputs, [&](TensorId id) { return on_cpu(Reshape{}, {id}, matrices(id, heads)); });
  std::vector<TensorId> results;
  std::string route;
  for (int first = 0; first < heads; first += at_once) {
    const int count = std::min(at_once, heads - first);
    Operator part{op.kind, {}, {results.emplace_back(matrices(op.output(), count))}};
    for (size_t i = 0; i < stacks.size(); ++i) {
      const TensorId own = matrices(op.inputs[i], count);
      part.inputs.push_back(
          on_cpu(Slice{{first, 0, 0}, {1, 1, 1}, partition.tensors[own].shape}, {stacks[i]}, own));
    }
    route = LowerAttention(graph, part, target, rounded, partition);
  }
  on_cpu(Reshape{}, {on_cpu(Concatenate{0}, results, matrices(op.output(), heads))}, op.output());
  return fmt::format("{}, {} heads at a time", route, at_once);
}

// The host lays each window out as one row of the left operand.
std::string LowerWindows(const Graph& graph, Operator op, const Target& target,
                         Partition& partition) {
  const Window& window = op.As<Convolution>()->window;
  const MatmulShape shape = ShapeOf(graph.tensors, op);
  DeclineUnless(1.0 * shape.rows * shape.depth <= 0x1p27, "its windows would take too much memory");
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  if (shape.depth > input.channels() || input.pixels() != output.pixels() ||
      IsPadded(window, input, output)) {
    const TensorId rows = partition.Temporary(output, shape.depth);
    partition.Add(CpuStep{{Patches{window}, op.inputs, {rows}}});
    op.inputs = {rows};
  }
  Append(graph, op, target, false, partition);
  return "as a matmul in fp16, with the accuracy of float32";
}

int64_t RightOffset(const MatmulLayout& layout) {
  return RoundUp(layout.left_bytes(), MemoryPlanner::kAlignment);
}

}  // namespace

bool IsMatmul(const Graph& graph, const Operator& op) {
  if (op.As<MatMul>() || op.As<Attention>() || IsFullyConnected(graph.tensors, op)) return true;
  const auto* conv = op.As<Convolution>();
  return conv != nullptr && !conv->depthwise && conv->groups == 1 &&
         graph.tensors[op.inputs[0]].type == DataType::kFloat32 &&
         graph.tensors[op.output()].type == DataType::kFloat32;
}

std::string WhyNoMatmul(const Graph& graph, const Operator& op, bool decisive,
                        const CompileOptions& options) {
  if (PackingOf(op)) return "";
  const auto quantised = [&](TensorId id) { return graph.tensors[id].quantised(); };
  const auto wide = [&](TensorId id) { return graph.tensors[id].type == DataType::kFloat64; };
  if (wide(op.output()) || std::ranges::any_of(op.inputs, wide)) return "it is of doubles";
  if (op.As<Attention>() || !std::ranges::all_of(op.inputs, quantised)) {
    if (!options.half_products) return "fp16 is switched off";
    if (decisive) return "its result is compared or cut to an integer, which needs every bit";
  }
  if (op.As<Convolution>() && !IsFullyConnected(graph.tensors, op) &&
      MultiplyAccumulates(graph.tensors, op) < options.least_float_work) {
    return "it is too little work for a submit";
  }
  const MatmulShape shape = ShapeOf(graph.tensors, op);
  return std::min(shape.depth, shape.columns) < kLeastSize
             ? "its matrices are too thin to be worth staging"
             : "";
}

std::string LowerMatmul(const Graph& graph, const Operator& op, const Target& target, bool rounded,
                        Partition& partition) {
  if (op.As<Attention>()) return LowerHeads(graph, op, target, rounded, partition);
  if (op.As<Convolution>() && !IsFullyConnected(graph.tensors, op))
    return LowerWindows(graph, op, target, partition);
  return fmt::format("as a matmul in {}", Name(Append(graph, op, target, rounded, partition)));
}

MatmulAssembler::MatmulAssembler(const Graph& graph, const Partition& partition,
                                 MemoryPlanner& memory, Program& program)
    : graph_(graph), memory_(memory), program_(program) {
  int64_t operands = 0, sums = 0;
  for (const Node& node : partition.nodes) {
    if (!node.matmul) continue;
    const MatmulLayout& layout = node.matmul->layout;
    const bool resident = !node.matmul->right || IsConstant(graph, *node.matmul->right);
    operands = std::max(operands, RightOffset(layout) + (resident ? 0 : layout.right_bytes()));
    sums = std::max(sums, layout.result_bytes());
  }
  if (sums == 0) return;
  operands_ = memory.AddBuffer(operands + kMatmulOverrun, "operands");
  sums_ = memory.AddBuffer(sums + kMatmulOverrun, "sums");
  program.live_bytes += operands + sums + 2 * kMatmulOverrun;
}

// The staged weights and their scales do not depend on the count of rows.
void MatmulAssembler::StageWeights(const Tensor& weights, StagedMatmul& matmul) {
  const MatmulLayout& layout = matmul.layout;
  const auto stage = [&] {
    Bytes staged(layout.right_bytes());
    cpu::StageRight(layout,
                    {weights.type, weights.data, weights.quantization,
                     layout.shape.columns / matmul.right_terms, !matmul.transposed,
                     matmul.right_terms, matmul.rotated},
                    staged, matmul.right_scales);
    return staged;
  };
  const std::string recipe =
      fmt::format("{} as {} {} {} {} {}", EncodingOf(weights), Name(layout.precision), layout.plain,
                  matmul.transposed, matmul.rotated,
                  Describe({matmul.right_terms, layout.shape.batch, layout.shape.depth,
                            layout.shape.columns, layout.tile_depth, layout.tile_columns}));
  matmul.staged_right = memory_.AddWeights(weights.data, recipe, stage);
  const SharedBytes scales = Derive(weights.data, "scales of " + recipe, [&] {
    if (matmul.right_scales.empty()) stage();
    return ToBytes(matmul.right_scales);
  });
  matmul.right_scales.resize(scales.size() / sizeof(RowScale));
  std::memcpy(matmul.right_scales.data(), scales.data(), scales.size());
}

std::vector<NpuTask> MatmulAssembler::Add(StagedMatmul matmul) {
  const MatmulLayout& layout = matmul.layout;
  matmul.staged_left = operands_;
  matmul.staged_right = operands_ + RightOffset(layout);
  matmul.sums = sums_;
  if (!matmul.right) {
    matmul.staged_right = memory_.AddBuffer(layout.right_bytes() + kMatmulOverrun, "weights");
    program_.buffers[matmul.staged_right.buffer].written_outside = true;
  } else if (const TensorId right = *matmul.right; IsConstant(graph_, right)) {
    const Tensor& weights = graph_.tensors[right];
    StageWeights(weights, matmul);
    matmul.right.reset();
    if (matmul.split()) {
      matmul.weights = right;
      program_.tensors[right].data = weights.data;
    }
  }
  return TasksOf(program_.matmuls.emplace_back(std::move(matmul)));
}

std::vector<NpuTask> TasksOf(const StagedMatmul& matmul) {
  const MatmulLayout& layout = matmul.layout;
  std::vector<NpuTask> tasks;
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int tile = 0; tile < layout.column_tiles(); ++tile) {
      for (int top = 0; top < layout.shape.rows; top += layout.tile_rows) {
        tasks.emplace_back().work =
            MatmulTask{layout, layout.Height(top), matmul.staged_left + layout.LeftTile(part, top),
                       matmul.staged_right + layout.RightTile(part, tile),
                       matmul.sums + layout.ResultTile(part, tile, top)};
      }
    }
  }
  return tasks;
}

}  // namespace rocket::npu
