// SPDX-License-Identifier: MIT
// The registers of one tile of a matrix product.
#include "userspace/base/half.h"
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

// The rows lie down one column, or with int4 weights along one row.
void SetPlane(TaskBuilder& regs, const MatmulLayout& layout, int64_t rows) {
  const bool along = layout.precision == Precision::kInt4,
             row_major = layout.precision == Precision::kFp16;
  const int64_t width = along ? rows : 1, height = along ? 1 : rows;
  const int64_t granules = width * DivideUp(layout.left_row_bytes(), 64);
  regs.Set({&cna::kWidth, &cna::kFetchWidth, &cna::kRowWidth, &cna::kOutputWidth, &cna::kRowEnd,
            &cna::kRowEndLow, &core::kWidth, &dpu::kWidth, &dpu::kWriterWidth},
           width);
  regs.Set({&cna::kHeight, &cna::kFetchHeight, &core::kHeight, &dpu::kHeight, &dpu::kWriterHeight},
           height);
  regs.Set({&cna::kOutputPixels, &rdma::kHeight}, rows);
  regs.Set(rdma::kWidth, 1);
  regs.Set({&cna::kRowGranules, &cna::kRowAdvance}, granules);
  regs.Set(cna::kFetchedGranules, granules * height);
  regs.Set(cna::kFetchedAtoms, RoundUp(rows, 4));
  regs.Set(cna::kLineStride, row_major ? layout.left_row_bytes() / kAtomBytes : 4 * width);
  regs.Set({&cna::kGroupStride, &dpu::kGroupStride}, row_major ? 1 : rows);
  const int64_t row_atoms = layout.tile_columns / 4;
  regs.Set(dpu::kRowGap, row_major ? row_atoms - 1 : 0);
  regs.Set(dpu::kPassJump,
           static_cast<uint32_t>(row_major ? 3 - (rows - 1) * row_atoms : 3 * rows));
}

void SetOperands(TaskBuilder& regs, const MatmulLayout& layout) {
  const bool halves = layout.precision != Precision::kInt8;
  regs.Set({&cna::kKind, &core::kDepthwise, &core::kDepthwiseCompanion, &dpu::kDepthwise,
            &rdma::kDepthwise},
           0);
  regs.Set({&cna::kInputPrecision, &cna::kOperandPrecision, &core::kOperandType}, halves ? 2 : 0);
  regs.Set({&cna::kFloatEnable, &cna::kGroupLineOff}, halves);
  regs.Set(cna::kInt4Weights, layout.precision == Precision::kInt4);
  regs.Set(core::kDirect, !halves);
  regs.Set({&cna::kStrideX, &cna::kStrideY, &cna::kKernelWidth, &cna::kKernelHeight}, 1);
  regs.Set({&cna::kPadTop, &cna::kPadLeft, &cna::kPadBottom, &cna::kPadRight, &cna::kPadValue}, 0);
  regs.Set(cna::kFeatureGranules, 4096);
  regs.Set(cna::kBankHint, 0x404);
  regs.Set({&cna::kChannels, &cna::kFetchChannels}, layout.tile_depth);
  regs.Set(
      {&cna::kKernels, &core::kChannels, &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
      layout.tile_columns);
  regs.Set(cna::kKernelBytes, layout.kernel_bytes());
  regs.Set(cna::kWeightBytes, layout.kernel_bytes() * layout.tile_columns);
  regs.Set(cna::kWeightTerm, layout.kernel_bytes() * (halves ? 1 : 2));
}

// It writes the raw sums. Any part of it without the rest blanks later jobs (H27).
void SetWideStage(TaskBuilder& regs) {
  regs.Set(dpu::kOutputPrecision, 5);
  regs.Set({&dpu::kProcessingPrecision, &dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set(dpu::kWriterMode, 0x310);
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kOdBypass, &dpu::kSizeE1, &dpu::kOutputMultiplier}, 1);
  regs.Set({&dpu::kPassGroups, &dpu::kLastPassGroups}, 4);
  regs.Set({&dpu::kRgpCounter, &dpu::kOutputOffset, &dpu::kOutputShift}, 0);
  regs.Set(rdma::kBsFetch, 0x710);
}

// An int4 task repeats its window of the convolution buffer, straight after the CNA's words.
void AddWindowCopies(Task& task) {
  size_t at = task.words.size();
  while (hw::Command::FromWord(task.words[at - 1]).target != cna::kBlock.target) --at;
  for (Task::Relocation& relocation : task.relocations) {
    if (relocation.word >= at) relocation.word += kWindowCopyOffsets.size();
  }
  for (const uint16_t offset : kWindowCopyOffsets) {
    task.words.insert(task.words.begin() + at++, hw::Command{kTargetWindowCopy, offset}.word());
  }
}

}  // namespace

// The contents and the size are those that boards have run.
Bytes MatmulCoefficients(const MatmulLayout& layout) {
  const size_t columns = layout.tile_columns;
  Bytes table(8 * columns + 262400);
  for (size_t n = 0; n < columns; ++n) {
    const ByteSpan record = ByteSpan(table).subspan(n / 8 * 64);
    Store<int32_t>(record, n % 8 * 4, 128);
    Store<int16_t>(record, 32 + n % 8 * 2, 128);
    Store<int16_t>(record, 48 + n % 8 * 2, 16);
    Store(table, 8 * columns + 2 * n, ToHalf(1));
  }
  Store<uint32_t>(table, 10 * columns, 0x1004);
  return table;
}

Task EncodeMatmul(const npu::MatmulTask& task, BufferRef coefficients) {
  const MatmulLayout& layout = task.layout;
  TaskBuilder regs;
  SetOperands(regs, layout);
  SetWideStage(regs);
  SetPlane(regs, layout, task.rows);
  regs.SetAddress(rdma::kCoefficientAddress, coefficients);
  regs.SetAddress(rdma::kShiftWordAddress, coefficients + 10 * layout.tile_columns);
  regs.SetAddress(cna::kFeatureAddress, task.left);
  regs.SetAddress(cna::kWeightAddress, task.right);
  regs.SetAddress(dpu::kOutputAddress, task.sums);
  Task encoded =
      regs.Build(layout.precision == Precision::kFp16 ? kMatmulBlocks : kConvolutionBlocks);
  if (layout.precision == Precision::kInt4) AddWindowCopies(encoded);
  return encoded;
}

}  // namespace rocket::rk3576
