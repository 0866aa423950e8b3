// SPDX-License-Identifier: MIT
#include "userspace/npu/npu_task.h"

namespace rocket::npu {
namespace {

FormSet FormsOf(const ConvolutionTask& task) {
  const ConvLayer& layer = task.layer();
  FormSet forms{layer.depthwise() ? Form::kDepthwise : Form::kConvolution};
  forms.Add(Form::kPackedImage, layer.packed_image());
  forms.Add(Form::kConvertedImage, layer.converts_image());
  forms.Add(Form::kDilation, IsDilated(layer.window()));
  forms.Add(Form::kKeptRows, task.rows.continues);
  forms.Add(Form::kClamps, task.clamp.has_value());
  forms.Add(Form::kTable, task.table.has_value());
  forms.Add(Form::kFusedTable, task.table && task.table->fused);
  forms.Add(Form::kFusedAdd, task.add.has_value());
  return forms;
}

FormSet FormsOf(const PoolTask& task) {
  return task.wide ? FormSet{Form::kPool, Form::kWidePool} : FormSet{Form::kPool};
}

FormSet FormsOf(const ElementwiseTask& task) {
  return {task.second ? Form::kDpuArithmetic : Form::kLeakyRelu};
}

FormSet FormsOf(const TableLoadTask& /*task*/) { return {Form::kTable}; }

FormSet FormsOf(const MatmulTask& /*task*/) { return {Form::kMatmul}; }

}  // namespace

FormSet NpuTask::forms() const {
  FormSet forms = std::visit([](const auto& task) { return FormsOf(task); }, work);
  forms.Add(Form::kNorm, role.has_value());
  return forms;
}

}  // namespace rocket::npu
