// SPDX-License-Identifier: MIT
// Forms are read from the command words, so that they are known for any compiler's tasks.
#include "userspace/npu/rk3576/forms.h"

#include "userspace/npu/rk3576/decoder.h"

namespace rocket::rk3576 {
namespace {

FormSet FormsOfPool(const TaskFields& task) {
  const bool maximum = task[ppu::kMaximum];
  FormSet forms{task[ppu_rdma::kElementBytes] == 2 ? Form::kFp16Pooling
                : maximum                          ? Form::kMaxPool
                                                   : Form::kAveragePool};
  // Each further window that overlaps a row halves the columns that boards have run.
  const int64_t overlaps = DivideUp(task[ppu::kKernelHeight], task[ppu::kStrideY]) - 1;
  forms.Add(Form::kWidePool,
            maximum &&
                task[ppu::kOutputWidth] > std::max(task.chip().limits.pool_columns >> overlaps, 1));
  forms.Add(Form::kSlicedPool, task[ppu::kRowGap] != 0);
  return forms;
}

bool TakesSecondOperand(const TaskFields& task) {
  return task[dpu::kLutBypass] && !task[dpu::kEwBypass];
}

bool MultipliesOperands(const TaskFields& task) {
  return TakesSecondOperand(task) && task[dpu::kEwModeLow] == 0x0a;
}

// These do not depend on whether a convolution feeds the DPU.
FormSet FormsOfHalfStages(const TaskFields& task) {
  FormSet forms;
  if (!task[dpu::kLutBypass]) forms = {Form::kTable, Form::kFp16Table};
  for (const hw::Field* bound : {&dpu::kClampMin, &dpu::kClampMax, &dpu::kEwMin, &dpu::kEwMax}) {
    const bool set = task.Whole(*bound) != bound->usual;
    forms.Add(Form::kFp16Clamps, set);
    forms.Add(Form::kFp16NegativeClamp, set && task[*bound] < 0);
  }
  forms.Add(Form::kFp16Prelu, (task[dpu::kBsOperands] & 4) != 0 || task[dpu::kBnMode] == 0x201);
  forms.Add(Form::kFp16Multiply, MultipliesOperands(task));
  forms.Add(Form::kFp16ToInt8, task[dpu::kOutputPrecision] == 0);
  return forms;
}

FormSet FormsOfDpu(const TaskFields& task) {
  FormSet forms;
  if (task[dpu::kProcessingPrecision] == 2) {
    forms = FormsOfHalfStages(task) | FormSet{Form::kFp16Arithmetic};
  } else if (LoadsTable(task) || !task[dpu::kLutBypass]) {
    forms = {Form::kTable};
  } else if (TakesSecondOperand(task)) {
    forms = {MultipliesOperands(task) ? Form::kDpuMultiply : Form::kDpuAdd};
  } else {
    // The vendor's copies and plain ReLUs count as a leaky ReLU too.
    forms = {task[dpu::kOutputPrecision] == 2 ? Form::kInt8ToFp16 : Form::kLeakyRelu};
  }
  forms.Add(Form::kBroadcast, Broadcasts(task));
  return forms;
}

// These do not depend on the type of the elements.
FormSet FormsOfGeometry(const TaskFields& task) {
  const hw::ConvolutionBuffer& buffer = task.chip().buffer;
  FormSet forms;
  forms.Add(Form::kLargeBuffer,
            task[cna::kFeatureGranules] % buffer.granules > buffer.feature_areas[0]);
  forms.Add(Form::kKeptRows, task[cna::kContinuesReuse] != 0);
  forms.Add(Form::kSecondWindow, task[cna::kReuseMode] != cna::kReuseMode.usual);
  forms.Add(Form::kTransposedConvolution, task[cna::kUpsampleX] > 1 || task[cna::kUpsampleY] > 1);
  forms.Add(Form::kDilation, task[cna::kDilationX] > 1 || task[cna::kDilationY] > 1);
  return forms;
}

FormSet FormsOfHalfConvolution(const TaskFields& task) {
  FormSet forms = FormsOfHalfStages(task);
  forms.Add(task[core::kDepthwise] ? Form::kFp16Depthwise : Form::kFp16Convolution);
  forms.Add(Form::kFp16PackedImage, task[cna::kPackedEnable]);
  forms.Add(Form::kFp16FusedAdd, TakesSecondOperand(task));
  return forms;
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
  forms.Add(Form::kNegatedWeights, task[dpu::kOutputMultiplier] < 0);
  forms.Add(Form::kPackedImage, packed);
  forms.Add(Form::kConvertedImage, packed && task[cna::kRuntimePatch] != 0);
  forms.Add(Form::kTable, looks_up);
  const bool clamps_term = TakesSecondOperand(task) && task[dpu::kClampMax] != INT32_MAX;
  forms.Add(looks_up      ? Form::kFusedTable
            : clamps_term ? Form::kRoundedAdd
                          : Form::kClamps,
            has_second_stage);
  forms.Add(Form::kPackedTable, packed && looks_up);
  forms.Add(Form::kLowerClamp, forms.Has(Form::kClamps) && task[dpu::kClampMin] != 0 &&
                                   task[dpu::kClampMin] != INT32_MIN);
  forms.Add(Form::kNorm, looks_up && !has_second_stage && !depthwise);
  forms.Add(Form::kFusedAdd, TakesSecondOperand(task));
  return forms;
}

}  // namespace

FormSet FormsOfTask(const Program& program, const TaskFields& task) {
  if (task.Enables(ppu::kBlock)) return FormsOfPool(task);
  if (Resizes(task) || EndsResize(task)) return {Form::kNearestResize};
  if (!task.Enables(cna::kBlock)) return FormsOfDpu(task);
  if (IsHalfProduct(task)) return {task[cna::kInt4Weights] ? Form::kMatmulInt4 : Form::kMatmulFp16};
  if (task[cna::kInputPrecision] != 0) return FormsOfGeometry(task) | FormsOfHalfConvolution(task);
  if (task[dpu::kOutputPrecision] == 5) return {Form::kMatmulInt8};
  return FormsOfGeometry(task) | FormsOfConvolution(program, task);
}

}  // namespace rocket::rk3576
