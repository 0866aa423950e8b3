// SPDX-License-Identifier: MIT
#include "userspace/runtime/matmul_engine.h"

#include <algorithm>
#include <cmath>

#include "userspace/npu/rk3576/matmul.h"

namespace rocket {
namespace {

constexpr int kInt4Group = 128;
// A greater depth could overflow 32 bits.
constexpr int kMostExactDepth = (1 << 17) - 1;

const Quantization kPlain;

int GroupOf(Precision precision, int group) {
  Require(group >= 0 && group <= MatmulLayout::kMostDepth && group % MatmulLayout::kRun == 0,
          "a group is a multiple of {} up to {}, not {}", MatmulLayout::kRun,
          MatmulLayout::kMostDepth, group);
  return group == 0 && precision == Precision::kInt4 ? kInt4Group : group;
}

MatmulLayout LargestLayout(Precision precision, MatmulShape shape, int group) {
  const auto [least, most] = std::minmax({shape.batch, shape.rows, shape.depth, shape.columns});
  Require(least > 0 && most <= 1 << 30, "the batch, rows, depth and columns must each be 1 to {}",
          1 << 30);
  if (precision == Precision::kInt4 && shape.rows > 1) shape.rows = RoundUp(shape.rows, 2);
  const MatmulLayout layout = MatmulLayout::For(precision, shape, group);
  layout.Validate(kMaxProgramBytes);
  if (layout.tasks() > hw::DefaultChip().max_job_tasks) {
    Fail(ErrorKind::kUnsupported, "the product needs more than the limit of {} tasks",
         hw::DefaultChip().max_job_tasks);
  }
  return layout;
}

template <typename T>
ByteView BytesOf(std::span<const T> values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

}  // namespace

MatmulEngine::MatmulEngine(Device& device, Precision precision, const MatmulShape& shape, int group,
                           std::optional<int> core)
    : device_(device),
      core_(core),
      most_rows_(shape.rows),
      groups_(GroupOf(precision, group) == 0 ? 1
                                             : DivideUp(shape.depth, GroupOf(precision, group))),
      largest_(LargestLayout(precision, shape, GroupOf(precision, group))),
      dirty_(largest_.left_bytes() / kAtomBytes) {
  if (core) device.RequireCore(*core);
  for (const int64_t size :
       {largest_.left_bytes(), largest_.right_bytes(), largest_.result_bytes()}) {
    buffers_.push_back(device.CreateBuffer(size + npu::kMatmulOverrun));
  }
  if (const Bytes table = npu::ProductTable(largest_); !table.empty()) {
    buffers_.emplace_back(device.CreateBuffer(table.size()))->CopyIn(table);
  }
  buffers_[kRight]->KeepForInput();
  buffers_[kLeft]->KeepForInput();
  buffers_[kLeft]->Write(0, largest_.left_bytes(),
                         [](ByteSpan bytes) { std::ranges::fill(bytes, 0); });
}

void MatmulEngine::SetWeights(DataType type, ByteView weights, bool transposed,
                              std::span<const float> scales) {
  const MatmulShape& shape = largest_.shape;
  const size_t columns = shape.columns, kernels = shape.batch * columns;
  const bool integers = type == DataType::kInt8;
  Require(integers || type == DataType::kFloat32, "weights are float32 or int8, not {}",
          Name(type));
  Require(weights.size() == kernels * shape.depth * SizeOf(type),
          "the weights have {} bytes, not {}", weights.size(),
          kernels * shape.depth * SizeOf(type));
  Require(scales.empty() || integers, "float weights take no scales");
  Require(scales.empty() || scales.size() == kernels * groups_, "there are {} scales, not {}",
          scales.size(), kernels * groups_);
  Require(
      !integers || largest_.precision != Precision::kInt4 ||
          std::ranges::all_of(weights, [](int8_t weight) { return weight >= -8 && weight <= 7; }),
      "an int4 weight is not from -8 to 7");
  buffers_[kRight]->Write(0, largest_.right_bytes(), [&](ByteSpan bytes) {
    cpu::StageRight(largest_, {type, weights, kPlain, shape.columns, transposed}, bytes,
                    right_scales_);
  });
  for (size_t i = 0; !scales.empty() && i < right_scales_.size(); ++i) {
    const size_t part = i / columns, kernel = part / largest_.slices() * columns + i % columns;
    right_scales_[i].scale = scales[kernel * groups_ + part % largest_.slices() % groups_];
  }
  plain_integers_ = integers && scales.empty() && largest_.precision == Precision::kInt8;
}

int MatmulEngine::LaunchRows(int rows) const {
  return std::min<int>(rows < 16 ? std::bit_ceil<unsigned>(rows) : RoundUp(rows, 16),
                       largest_.shape.rows);
}

Submit& MatmulEngine::SubmitFor(const MatmulLayout& layout) {
  if (const auto found = submits_.find(layout.shape.rows); found != submits_.end())
    return found->second;
  std::vector<Buffer*> buffers;
  Job job{.core = core_};
  for (const auto& buffer : buffers_) {
    buffers.push_back(buffer.get());
    (buffer == buffers_[kSums] ? job.writes : job.reads).push_back(buffer.get());
  }
  const NpuStep step = npu::MatmulTasks(layout, {{kLeft}, {kRight}, {kSums}, {kTable}});
  return submits_.try_emplace(layout.shape.rows, device_, step, buffers, std::move(job))
      .first->second;
}

// Works out what `rows` rows touch, and clears what earlier runs left in the rows after them.
void MatmulEngine::Prepare(int rows) {
  if (rows == rows_) return;
  rows_ = 0;
  launch_.shape.rows = LaunchRows(rows);
  input_ranges_ = launch_.LeftRanges(0, rows);
  sum_ranges_ = launch_.ResultRanges(0, rows);
  Ranges stale;
  for (const ByteRange& range : launch_.LeftRanges(rows, launch_.shape.rows)) {
    for (size_t at = range.offset; at < range.end(); at += kAtomBytes) {
      if (dirty_[at / kAtomBytes]) Extend(stale, {at, kAtomBytes});
    }
  }
  buffers_[kLeft]->Write(0, stale, [&](const WriteView& view) {
    for (const ByteRange& range : stale) std::ranges::fill(view.At(range.offset, range.size), 0);
  });
  for (const Ranges* ranges : {&stale, &input_ranges_}) {
    for (const ByteRange& range : *ranges) {
      std::fill_n(dirty_.begin() + range.offset / kAtomBytes, range.size / kAtomBytes,
                  ranges != &stale);
    }
  }
  rows_ = rows;
}

template <typename In, typename Out>
void MatmulEngine::RunAs(DataType type, int rows, std::span<const In> input,
                         std::span<Out> output) {
  const MatmulShape& shape = largest_.shape;
  Require(!right_scales_.empty(), "the weights are not set");
  Require(rows >= 0 && rows <= most_rows_, "it takes up to {} rows, not {}", most_rows_, rows);
  const size_t all_rows = size_t{1} * shape.batch * rows;
  Require(input.size() == all_rows * shape.depth && output.size() == all_rows * shape.columns,
          "{} row(s) have {} inputs and {} outputs, not {} and {}", all_rows,
          all_rows * shape.depth, all_rows * shape.columns, input.size(), output.size());
  if (rows == 0) return;
  Prepare(rows);
  Submit& submit = SubmitFor(launch_);
  buffers_[kLeft]->Write(0, input_ranges_, [&](const WriteView& view) {
    cpu::StageLeft(launch_, {type, BytesOf(input), kPlain, rows}, view, left_scales_);
  });
  if (const JobResult result = submit.Run(); result.status != JobStatus::kDone) {
    Fail(ErrorKind::kDevice, "{}", Describe(result));
  }
  buffers_[kSums]->Read(0, sum_ranges_, [&](const ReadView& sums) {
    cpu::Collect(launch_, left_scales_, right_scales_, sums,
                 [&](size_t row, std::span<const double> values) {
                   std::ranges::transform(values, &output[row * values.size()],
                                          [](double value) { return static_cast<Out>(value); });
                 });
  });
}

void MatmulEngine::Run(int rows, std::span<const float> input, std::span<float> output) {
  RunAs(DataType::kFloat32, rows, input, output);
}

void MatmulEngine::Run(int rows, std::span<const int8_t> input, std::span<int32_t> output) {
  Require(plain_integers_, "exact sums need the precision int8, and int8 weights without scales");
  Require(largest_.shape.depth <= kMostExactDepth, "a depth over {} could overflow exact sums",
          kMostExactDepth);
  RunAs(DataType::kInt8, rows, input, output);
}

}  // namespace rocket
