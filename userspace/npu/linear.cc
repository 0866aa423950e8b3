// SPDX-License-Identifier: MIT
#include "userspace/npu/linear.h"

#include <bit>

#include "userspace/npu/chips.h"
#include "userspace/npu/encoder.h"
#include "userspace/npu/matmul.h"
#include "userspace/program/verify.h"

namespace rocket::npu {
namespace {

// With this many staged rows, multiplying takes longer than fetching the weights.
constexpr int kMostStagedRows = 128;
constexpr int64_t kMostRowBytes = 2 << 20, kMostSumBytes = 4 << 20;
// The check on first use needs a few times this much memory, and other clients wait for a job.
constexpr int64_t kMostWeightBytes = 48 << 20;

}  // namespace

const int64_t LinearPlan::kRowsBytes = kMostRowBytes + kMatmulOverrun;
const int64_t LinearPlan::kSumsBytes = kMostSumBytes + kMatmulOverrun;

std::vector<MatmulLayout> LinearPlan::Panels(int depth, int columns) const {
  Require(depth > 0 && depth <= kMaxDepth && columns > 0,
          "a matrix of {} by {} weights is empty, or deeper than {}", columns, depth, kMaxDepth);
  const hw::Chip& chip = *target.chip;
  const auto panel = [&](int width) {
    MatmulLayout layout = MatmulLayout::For(chip, Precision::kInt8, {1, kTerms, depth, width});
    // The two terms of a row then lie in one tile.
    layout.tile_rows = std::bit_floor<unsigned>(layout.tile_rows);
    return layout.SpreadOver(chip, cores);
  };
  const auto fits = [](const MatmulLayout& layout) {
    return Launch(layout, kMostStagedRows / kTerms).result_bytes() <= kMostSumBytes;
  };
  const int unit = MatmulLayout::kRun * cores;
  int width = std::min<int64_t>(columns, kMostSumBytes / 4 / kMostStagedRows) / unit * unit + unit;
  while (width > unit && !fits(panel(width))) width -= unit;
  width = RoundUp(DivideUp(columns, DivideUp(columns, width)), unit);
  while (width > unit && !fits(panel(width))) width -= unit;
  std::vector<MatmulLayout> panels;
  for (int64_t first = 0; first < columns; first += width)
    panels.push_back(panel(std::min<int64_t>(width, columns - first)));
  return panels;
}

int LinearPlan::RowsAtOnce(const MatmulLayout& panel, int rows) {
  const unsigned fitting = kMostRowBytes / (panel.slices() * panel.left_row_bytes());
  return std::min<int>(rows, std::min<int>(std::bit_floor(fitting), kMostStagedRows) / kTerms);
}

MatmulLayout LinearPlan::Launch(MatmulLayout panel, int rows) {
  panel.shape.rows = kTerms * std::bit_ceil<unsigned>(rows);
  return panel;
}

size_t LinearPlan::PanelsAtOnce(std::span<const MatmulLayout> panels) {
  int64_t sums = 0, weights = 0;
  for (size_t i = 0; i < panels.size(); ++i) {
    sums += panels[i].result_bytes();
    weights += panels[i].right_bytes();
    if (i > 0 && (sums > kMostSumBytes || weights > kMostWeightBytes)) return i;
  }
  return panels.size();
}

std::vector<int> LinearPlan::KeyOf(std::span<const MatmulLayout> panels) {
  std::vector<int> key{panels[0].shape.rows, panels[0].shape.depth};
  for (const MatmulLayout& panel : panels)
    key.insert(key.end(), {panel.shape.columns, panel.tile_columns});
  return key;
}

Program LinearPlan::Compile(std::span<const MatmulLayout> panels) const {
  Program program{.chip = target.chip, .reuses_memory = true};
  MemoryPlanner memory(program, 0, false);
  const BufferRef rows = memory.AddBuffer(kRowsBytes, "rows");
  BufferRef sums = memory.AddBuffer(kSumsBytes, "sums");
  for (const MatmulLayout& layout : panels) {
    layout.Validate(*target.chip, kMaxProgramBytes);
    const BufferRef weights = memory.AddBuffer(layout.right_bytes() + kMatmulOverrun, "weights");
    program.buffers[weights.buffer].written_outside = true;
    program.steps.emplace_back(StageStep{static_cast<int>(program.matmuls.size())});
    program.matmuls.push_back({.layout = layout,
                               .staged_left = rows,
                               .staged_right = weights,
                               .sums = sums,
                               .left_terms = kTerms,
                               .rotated = true});
    sums = sums + layout.result_bytes();
  }

  const std::unique_ptr<Encoder> encoder = EncoderFor(target);
  std::vector<NpuStep> jobs(cores, {.chained = target.chains && target.Allows(Form::kChain)});
  std::vector<int64_t> loads(cores);
  for (const StagedMatmul& matmul : program.matmuls) {
    for (const NpuTask& task : TasksOf(matmul)) {
      const size_t idlest = std::ranges::min_element(loads) - loads.begin();
      loads[idlest] += matmul.layout.tile_columns;
      jobs[idlest].tasks.push_back(encoder->Encode(task, memory).value());
    }
  }
  memory.Finish();
  for (size_t i = 0; i < jobs.size() && !jobs[i].tasks.empty(); ++i) {
    jobs[i].beside = i > 0;
    if (i > 0) program.cores = Cores::kLayers;
    program.steps.emplace_back(std::move(jobs[i]));
  }
  for (int i = 0; i < std::ssize(panels); ++i) program.steps.emplace_back(CollectStep{i});
  Verify(program, DecoderFor);
  return program;
}

}  // namespace rocket::npu
