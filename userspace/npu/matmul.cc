// SPDX-License-Identifier: MIT
#include "userspace/npu/matmul.h"

#include "userspace/base/half.h"
#include "userspace/cpu/staged_matmul.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/affine.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/rk3576/matmul.h"

namespace rocket::npu {
namespace {

// With a smaller depth or fewer columns, staging costs the CPU as much as multiplying would.
constexpr int kLeastSize = 8;

bool IsConstant(const Graph& graph, TensorId id) {
  return id < std::ssize(graph.tensors) && graph.tensors[id].constant();
}

MatmulShape ShapeOf(std::span<const Tensor> tensors, const Operator& op) {
  const Tensor& left = tensors[op.inputs[0]];
  if (const auto* conv = op.As<Convolution>()) {
    return {1, static_cast<int>(left.elements() / left.channels()), left.channels(),
            tensors[conv->weights].shape[0]};
  }
  const auto* attention = op.As<Attention>();
  return MatmulShapeOf(
      left, tensors[op.inputs[1]],
      attention != nullptr ? attention->keys_transposed : op.As<MatMul>()->transposed);
}

// How many fp16 terms hold the values of an operand.
int TermsFor(const Graph& graph, const Work& work, TensorId id) {
  if (work.tensors[id].quantised()) return 1;
  if (!IsConstant(graph, id)) return 2;
  const ByteView data = graph.tensors[id].data;
  for (size_t at = 0; at < data.size(); at += 4) {
    // Below 16, the row's scale lifts even the least float16 to a normal one.
    const auto value = Load<float>(data, at);
    if (!(std::abs(value) < 16) || FromHalf(ToHalf(value)) != value) return 2;
  }
  return 1;
}

std::optional<MatMul::Packing> PackingOf(const Operator& op) {
  return op.As<MatMul>() ? op.As<MatMul>()->packing : std::nullopt;
}

// Appends the node for `op`, a MatMul or a fully connected layer among the tensors of `work`.
Precision Append(const Graph& graph, const Operator& op, Work& work) {
  const auto* conv = op.As<Convolution>();
  const TensorId left = op.inputs[0], right = conv != nullptr ? conv->weights : op.inputs[1];
  const bool integers = work.tensors[left].quantised() && work.tensors[right].quantised();
  StagedMatmul product{.left = left,
                       .transposed = conv != nullptr || op.As<MatMul>()->transposed,
                       .output = op.output()};
  const std::optional<MatMul::Packing> packing = PackingOf(op);
  if (!packing) {
    product.right = right;
    product.left_terms = TermsFor(graph, work, left);
    product.right_terms = TermsFor(graph, work, right);
  }
  const auto [precision, group] =
      packing.value_or(MatMul::Packing{integers ? Precision::kInt8 : Precision::kFp16, 0});
  MatmulShape shape = ShapeOf(work.tensors, op);
  shape.rows *= product.left_terms;
  shape.columns *= product.right_terms;
  // Boards have run int4 only with one row, or with an even count of them.
  if (precision == Precision::kInt4 && shape.rows > 1) shape.rows = RoundUp(shape.rows, 2);
  product.layout = MatmulLayout::For(precision, shape, group);
  try {
    product.layout.Validate(kMaxProgramBytes);
  } catch (const Error& error) {
    throw Declined(error.what());
  }
  DeclineUnless(product.layout.tasks() <= static_cast<int64_t>(hw::rk3576::kMaxChainTasks),
                "it does not fit one job");
  if (conv != nullptr) {
    const std::vector<double> biases = RealBiases(graph.tensors, left, *conv);
    product.biases.assign(biases.begin(), biases.end());
    product.activation = conv->activation;
  }
  work.Run(std::move(product), op.inputs);
  return precision;
}

std::string RouteAttention(const Graph& graph, const Operator& op, Work& work) {
  const Graph steps = AttentionSteps(graph.tensors, op);
  std::vector<TensorId> ids = op.inputs;
  std::vector<Precision> precisions;
  for (Operator step : steps.operators) {
    ids.push_back(step.output() == steps.outputs[0] ? op.output()
                                                    : work.Temporary(steps.tensors[step.output()]));
    for (TensorId& id : step.inputs) id = ids[id];
    step.outputs = {ids.back()};
    if (step.As<Softmax>()) {
      work.Run(CpuStep{step});
    } else {
      precisions.push_back(Append(graph, step, work));
    }
  }
  return fmt::format("as matmuls in {} and {}, with the softmax between them on the CPU",
                     Name(precisions[0]), Name(precisions[1]));
}

int64_t RightOffset(const MatmulLayout& layout) {
  return RoundUp(layout.left_bytes(), MemoryPlanner::kAlignment);
}

}  // namespace

bool IsMatmul(const Graph& graph, const Operator& op) {
  return op.As<MatMul>() || op.As<Attention>() || IsFullyConnected(graph.tensors, op);
}

std::vector<bool> DecisiveTensors(const Graph& graph) {
  std::vector<bool> decisive(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (op->As<Convolution>() || op->As<MatMul>() || op->As<Attention>() || op->As<Softmax>() ||
        op->As<Norm>() || op->As<ArgMax>()) {
      continue;
    }
    const auto* unary = op->As<Unary>();
    const auto* binary = op->As<Binary>();
    const bool decides = graph.tensors[op->output()].integral() ||
                         (unary != nullptr && unary->function == Unary::Function::kFloor) ||
                         (binary != nullptr && binary->function == Binary::Function::kFloorDivide);
    for (const TensorId id : op->inputs)
      decisive[id] = decisive[id] || decides || decisive[op->output()];
  }
  return decisive;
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
  const MatmulShape shape = ShapeOf(graph.tensors, op);
  return std::min(shape.depth, shape.columns) < kLeastSize
             ? "its matrices are too thin to be worth staging"
             : "";
}

std::string RouteMatmul(const Graph& graph, const Operator& op, Work& work) {
  if (op.As<Attention>()) return RouteAttention(graph, op, work);
  return fmt::format("as a matmul in {}", Name(Append(graph, op, work)));
}

MatmulAssembler::MatmulAssembler(const Graph& graph, const Work& work, MemoryPlanner& memory,
                                 Program& program)
    : graph_(graph), memory_(memory), program_(program) {
  int64_t operands = 0, sums = 0;
  for (const Node& node : work.nodes) {
    if (!node.product) continue;
    const MatmulLayout& layout = node.product->layout;
    const bool resident = !node.product->right || IsConstant(graph, *node.product->right);
    operands = std::max(operands, RightOffset(layout) + (resident ? 0 : layout.right_bytes()));
    sums = std::max(sums, layout.result_bytes());
  }
  if (sums == 0) return;
  operands_ = memory.AddBuffer(operands + kMatmulOverrun, "operands");
  sums_ = memory.AddBuffer(sums + kMatmulOverrun, "sums");
  program.live_bytes += operands + sums + 2 * kMatmulOverrun;
}

void MatmulAssembler::Add(StagedMatmul product) {
  const MatmulLayout& layout = product.layout;
  product.staged_left = operands_;
  product.staged_right = operands_ + RightOffset(layout);
  product.sums = sums_;
  if (!product.right) {
    product.staged_right = memory_.AddBuffer(layout.right_bytes() + kMatmulOverrun, "weights");
    program_.buffers[product.staged_right.buffer].written_outside = true;
  } else if (const TensorId right = *product.right; IsConstant(graph_, right)) {
    const Tensor& weights = graph_.tensors[right];
    Bytes staged(layout.right_bytes());
    cpu::StageRight(
        layout,
        {weights.type, weights.data, weights.quantization,
         layout.shape.columns / product.right_terms, !product.transposed, product.right_terms},
        staged, product.right_scales);
    product.staged_right = memory_.AddConstant(staged);
    product.right.reset();
    if (product.split()) {
      product.weights = right;
      program_.tensors[right].data = weights.data;
    }
  }
  MatmulAddresses at{product.staged_left, product.staged_right, product.sums};
  if (layout.precision != Precision::kFp16) {
    const auto [table, added] = tables_.try_emplace(layout.tile_columns);
    if (added) table->second = memory_.AddConstant(ProductTable(layout));
    at.table = table->second;
  }
  const int index = std::ssize(program_.matmuls);
  program_.steps.emplace_back(StageStep{index});
  program_.steps.emplace_back(MatmulTasks(layout, at));
  program_.steps.emplace_back(CollectStep{index});
  program_.matmuls.push_back(std::move(product));
}

}  // namespace rocket::npu
