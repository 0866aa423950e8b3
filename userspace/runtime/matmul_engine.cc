// SPDX-License-Identifier: MIT
#include "userspace/runtime/matmul_engine.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>

#include "userspace/ir/validate.h"

namespace rocket {
namespace {

constexpr int kInt4Group = 128;
// A greater depth could overflow 32 bits.
constexpr int kMaxExactDepth = (1 << 17) - 1;

// Past this many row counts, some are compiled again when they are next needed.
constexpr size_t kMaxSessions = 64;

const Quantization kPlain;

// Checks the group, and fills in the default of int4.
int GroupOf(const hw::Chip& chip, Precision precision, int group) {
  Require(group >= 0 && group <= chip.limits.matmul_depth && group % MatmulLayout::kRun == 0,
          "a group is a multiple of {} up to {}, not {}", MatmulLayout::kRun,
          chip.limits.matmul_depth, group);
  return group == 0 && precision == Precision::kInt4 ? kInt4Group : group;
}

// A count that is too large stays so, for MatmulGraph() to refuse.
MatmulShape WithTerms(MatmulShape shape, int terms) {
  shape.rows = std::clamp<int64_t>(int64_t{shape.rows} * terms, 0, INT32_MAX);
  return shape;
}

// The input "rows" has a symbolic size, which is `shape.rows` unless the options give another.
Graph MatmulGraph(MatmulShape shape, MatMul::Packing packing, const ImportOptions& options) {
  if (!options.input_shapes.empty()) shape.rows = options.input_shapes[0][1];
  const auto [batch, rows, depth, columns] = shape;
  Require(std::min({batch, rows, depth, columns}) > 0,
          "the batch, rows, depth and columns must each be 1 to {}", 1 << 30);
  Graph graph;
  graph.inputs = {graph.Add({"rows", DataType::kFloat32, {batch, rows, depth}}),
                  graph.Add({"weights", DataType::kInt8, {batch, columns, depth}, {{1}, {0}}})};
  graph.declared = {{"rows", {{{batch}, {rows, true, "rows"}, {depth}}}},
                    Declare(graph.tensors[1])};
  graph.outputs = {graph.Combine(MatMul{true, packing}, graph.inputs,
                                 {"result", DataType::kFloat32, {batch, rows, columns}})};
  try {
    Validate(graph);
  } catch (const Error& error) {
    Fail(ErrorKind::kUnsupported, "the matmul is too large: {}", error.what());
  }
  return graph;
}

}  // namespace

MatmulEngine::MatmulEngine(Device& device, Precision precision, const MatmulShape& shape, int group,
                           std::optional<int> core)
    : core_(core),
      max_rows_(shape.rows),
      terms_(precision == Precision::kInt8 ? 2 : 1),
      group_(GroupOf(*device.info().chip, precision, group)),
      model_(std::bind_front(MatmulGraph, WithTerms(shape, terms_),
                             MatMul::Packing{precision, group_}),
             {}, {.reuse_memory = true}) {
  model_.Load(device);
  const Program& program = model_.loaded()->program();
  if (program.matmuls.empty()) {
    Fail(ErrorKind::kUnsupported, "the NPU cannot run the matmul: {}",
         program.placements[0].why_cpu);
  }
  largest_.emplace(model_, core);
  largest_->buffer(matmul().staged_right).KeepForInput();
}

void MatmulEngine::SetWeights(DataType type, ByteView weights, bool transposed,
                              std::span<const float> scales) {
  const MatmulShape& shape = layout().shape;
  const size_t groups = group_ == 0 ? 1 : DivideUp(shape.depth, group_);
  const size_t columns = shape.columns, kernels = shape.batch * columns;
  const bool integers = type == DataType::kInt8;
  Require(integers || type == DataType::kFloat32, "weights are float32 or int8, not {}",
          Name(type));
  Require(weights.size() == kernels * shape.depth * SizeOf(type),
          "the weights have {} bytes, not {}", weights.size(),
          kernels * shape.depth * SizeOf(type));
  Require(scales.empty() || integers, "float weights take no scales");
  Require(scales.empty() || scales.size() == kernels * groups, "there are {} scales, not {}",
          scales.size(), kernels * groups);
  Require(
      !integers || layout().precision != Precision::kInt4 ||
          std::ranges::all_of(weights, [](int8_t weight) { return weight >= -8 && weight <= 7; }),
      "an int4 weight is not from -8 to 7");
  rotated_ = !integers && layout().precision != Precision::kFp16;
  const BufferRef staged = matmul().staged_right;
  largest_->buffer(staged).Write(staged.offset, layout().right_bytes(), [&](ByteSpan bytes) {
    cpu::StageRight(layout(), {type, weights, kPlain, shape.columns, transposed, 1, rotated_},
                    bytes, weight_scales_);
  });
  for (size_t i = 0; !scales.empty() && i < weight_scales_.size(); ++i) {
    const size_t part = i / columns, kernel = part / layout().slices() * columns + i % columns;
    weight_scales_[i].scale = scales[kernel * groups + part % layout().slices() % groups];
  }
  plain_integers_ = integers && scales.empty() && layout().precision == Precision::kInt8;
}

// Only a few row counts are compiled. A run launches the next of them, with rows of zeros added.
Session& MatmulEngine::SessionFor(int rows) {
  const int launch = rows < 16 ? std::bit_ceil<unsigned>(rows) : RoundUp(rows, 16);
  if (launch >= layout().shape.rows) return *largest_;
  if (const auto found = smaller_.find(launch); found != smaller_.end()) return found->second;
  if (smaller_.size() == kMaxSessions) smaller_.erase(std::prev(smaller_.end()));
  std::vector<Shape> shapes = Transformed(model_.inputs(), &Tensor::shape);
  shapes[0][1] = launch;
  return smaller_.try_emplace(launch, model_.LoadedFor(shapes), core_, &*largest_).first->second;
}

// Clears what earlier runs may have left in the rows after the caller's.
void MatmulEngine::ClearPadding(const MatmulLayout& launch, int rows) {
  const int stale_end = launch.shape.rows == last_launch_ ? last_rows_ : launch.shape.rows;
  const Ranges stale = launch.LeftRanges(rows, std::max(rows, stale_end));
  const BufferRef left = matmul().staged_left;
  largest_->buffer(left).Write(left.offset, stale, [&](const WriteView& view) {
    for (const ByteRange& range : stale) std::ranges::fill(view.At(range.offset, range.size), 0);
  });
  last_launch_ = launch.shape.rows;
  last_rows_ = rows;
}

template <typename In, typename Out>
void MatmulEngine::RunAs(DataType type, int rows, std::span<const In> input,
                         std::span<Out> output) {
  const MatmulShape& shape = layout().shape;
  Require(!weight_scales_.empty(), "the weights are not set");
  Require(rows >= 0 && rows <= max_rows_, "it takes up to {} rows, not {}", max_rows_, rows);
  const size_t all_rows = size_t{1} * shape.batch * rows;
  Require(input.size() == all_rows * shape.depth && output.size() == all_rows * shape.columns,
          "{} row(s) have {} inputs and {} outputs, not {} and {}", all_rows,
          all_rows * shape.depth, all_rows * shape.columns, input.size(), output.size());
  if (rows == 0) return;
  const int terms = type == DataType::kFloat32 ? terms_ : 1;
  Session& session = SessionFor(rows * terms);
  ClearPadding(session.program().matmuls[0].layout, rows * terms);
  const ByteView bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size_bytes());
  session.RunMatmul({type, bytes, kPlain, rows, false, terms, rotated_}, weight_scales_,
                    [&](size_t row, std::span<const double> values) {
                      std::ranges::transform(values, &output[row * values.size()],
                                             [](double value) { return static_cast<Out>(value); });
                    });
}

void MatmulEngine::Run(int rows, std::span<const float> input, std::span<float> output) {
  RunAs(DataType::kFloat32, rows, input, output);
}

void MatmulEngine::Run(int rows, std::span<const int8_t> input, std::span<int32_t> output) {
  Require(plain_integers_, "exact sums need the precision int8, and int8 weights without scales");
  Require(layout().shape.depth <= kMaxExactDepth, "a depth over {} could overflow exact sums",
          kMaxExactDepth);
  RunAs(DataType::kInt8, rows, input, output);
}

}  // namespace rocket
