// SPDX-License-Identifier: MIT
// Forms are read from the command words, so that they are known for any compiler's tasks.
#include "userspace/npu/rk3576/forms.h"

#include "userspace/npu/rk3576/decoder.h"

namespace rocket::rk3576 {
namespace {

FormSet FormsOfPool(const TaskFields& task) {
  if (!task[ppu::kMaximum]) return {Form::kAveragePool};
  // Each further window that overlaps a row halves the columns that boards have run.
  const int64_t overlaps = DivideUp(task[ppu::kKernelHeight], task[ppu::kStrideY]) - 1;
  FormSet forms{Form::kMaxPool};
  forms.Add(Form::kWidePool,
            task[ppu::kOutputWidth] > std::max(task.chip().limits.pool_columns >> overlaps, 1));
  return forms;
}

FormSet FormsOfDpu(const TaskFields& task) {
  if (LoadsTable(task) || !task[dpu::kLutBypass]) return {Form::kTable};
  if (!task[dpu::kEwBypass])
    return {task[dpu::kEwModeLow] == 0x0a ? Form::kDpuMultiply : Form::kDpuAdd};
  // The vendor's copies and plain ReLUs count as this too.
  return {Form::kLeakyRelu};
}

FormSet FormsOfConvolution(const Program& program, const TaskFields& task) {
  const hw::Chip& chip = task.chip();
  const bool depthwise = task[core::kDepthwise], packed = task[cna::kPackedEnable];
  const bool looks_up = !task[dpu::kLutBypass], has_second_stage = !task[dpu::kBnBypass];
  const int whole = depthwise ? kGroupChannels : chip.limits.direct_pass;
  const ByteView shifts = ConstantsAt(program, task, rdma::kShiftWordAddress);
  FormSet forms{depthwise ? Form::kDepthwise : Form::kConvolution};
  // Only a table that has gains comes with a shift word.
  forms.Add(Form::kEqualShifts,
            (task[rdma::kBsFetch] & 0x400) != 0 && shifts.size() >= 2 && shifts[0] == shifts[1]);
  forms.Add(Form::kUnpaddedChannels,
            task[dpu::kChannels] % whole != 0 || (!packed && task[cna::kChannels] % whole != 0));
  forms.Add(Form::kLargeBuffer,
            task[cna::kFeatureGranules] % chip.buffer.granules > chip.buffer.feature_areas[0]);
  forms.Add(Form::kNegatedWeights, task[dpu::kOutputMultiplier] < 0);
  forms.Add(Form::kPackedImage, packed);
  forms.Add(Form::kConvertedImage, packed && task[cna::kRuntimePatch] != 0);
  forms.Add(Form::kKeptRows, task[cna::kContinuesReuse] != 0);
  forms.Add(Form::kTable, looks_up);
  forms.Add(looks_up ? Form::kFusedTable : Form::kClamps, has_second_stage);
  forms.Add(Form::kLowerClamp, forms.Has(Form::kClamps) && task[dpu::kClampMin] != 0 &&
                                   task[dpu::kClampMin] != INT32_MIN);
  forms.Add(Form::kNorm, looks_up && !has_second_stage && !depthwise);
  forms.Add(Form::kFusedAdd, !looks_up && !task[dpu::kEwBypass]);
  forms.Add(Form::kSecondWindow, task[cna::kReuseMode] != cna::kReuseMode.usual);
  forms.Add(Form::kDilation, task[cna::kDilationX] > 1 || task[cna::kDilationY] > 1);
  return forms;
}

}  // namespace

FormSet FormsOfTask(const Program& program, const TaskFields& task) {
  if (task.Enables(ppu::kBlock)) return FormsOfPool(task);
  if (!task.Enables(cna::kBlock)) return FormsOfDpu(task);
  if (IsHalfProduct(task)) return {task[cna::kInt4Weights] ? Form::kMatmulInt4 : Form::kMatmulFp16};
  const bool raw_sums = task[cna::kInputPrecision] == 0 && task[dpu::kOutputPrecision] == 5;
  return raw_sums ? FormSet{Form::kMatmulInt8} : FormsOfConvolution(program, task);
}

}  // namespace rocket::rk3576
