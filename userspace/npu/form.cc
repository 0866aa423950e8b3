// SPDX-License-Identifier: MIT
#include "userspace/npu/form.h"

namespace rocket {

std::span<const FormDef> AllForms() {
  using enum Form;
  using enum FormEvidence;
  static constexpr FormDef kForms[] = {
      {kConvolution, "convolution", kBoard, "a direct convolution", "a matmul, or the CPU",
       "sweep"},
      {kDepthwise, "depthwise", kBoard, "a depthwise convolution", "the CPU", "layer"},
      {kPool, "pool", kBoard, "pooling on the PPU", "a depthwise convolution, or the CPU",
       "operator.max-pool"},
      {kTable, "table", kBoard, "a convolution's results go through the DPU's lookup table",
       "the CPU", "operator.tables-unchained"},
      {kMatmul, "matmul", kBoard, "a matrix product that writes its raw sums", "the CPU", "matmul"},
      {kPackedImage, "packed-image", kBoard, "a first layer reads the image as it is packed",
       "the host lays each window out as channels", "tuned.packed-image"},
      {kConvertedImage, "converted-image", kVendor,
       "the CNA's converter turns a packed uint8 image into int8",
       "the host lays each window out as channels", "tuned.converted-image"},
      {kKeptRows, "kept-rows", kVendor,
       "a task keeps input rows of the task before, if that saves 2%", "it fetches them again",
       "tuned.kept-rows"},
      {kClamps, "clamps", kVendor, "the DPU's clamps give a ReLU that saturation does not",
       "a table", "tuned.clamps"},
      {kChainedTable, "chained-table", kVendor, "a table is loaded inside a chain",
       "the driver starts each task of that job", "operator.tables"},
      {kFusedTable, "fused-table", kVendor, "a convolution applies the table that follows it",
       "a layer for the table", "tuned.fused-table"},
      {kFusedAdd, "fused-add", kVendor, "a convolution applies the add that follows it",
       "a layer for the add", "tuned.fused-add"},
      {kLeakyRelu, "leaky-relu", kVendor, "the DPU applies a slope to negative values", "a table",
       "tuned.leak"},
      {kDpuArithmetic, "dpu-arithmetic", kVendor, "the DPU adds or multiplies two tensors",
       "a 1x1 convolution, or the CPU", "operator.multiply"},
      {kWidePool, "wide-pool", kVendor, "a max pool of up to 7 rows takes 16 columns",
       "3x3 pools in turn, or the CPU", "tuned.wide-pool"},
      {kNorm, "norm", kInferred, "a norm is made of convolutions and tables", "the CPU", "norm"},
      {kDilation, "dilation", kGuess, "the CNA spreads a kernel's taps", "zeros between the taps",
       "--probe dilation"},
  };
  return kForms;
}

FormSet FormSet::KnownBy(FormEvidence weakest) {
  FormSet forms;
  for (const FormDef& def : AllForms()) forms.Add(def.form, def.evidence <= weakest);
  return forms;
}

}  // namespace rocket
