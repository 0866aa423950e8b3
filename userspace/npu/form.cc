// SPDX-License-Identifier: MIT
#include "userspace/npu/form.h"

#include <algorithm>

#include "userspace/base/bytes.h"

namespace rocket {

std::span<const FormDef> AllForms() {
  using enum Form;
  static constexpr FormDef kForms[] = {
      {kConvolution, "convolution", "a direct convolution", "a matmul, or the CPU", "sweep"},
      {kDepthwise, "depthwise", "a depthwise convolution", "the CPU", "layer.depthwise"},
      {kMaxPool, "max-pool", "the PPU takes each window's maximum", "the CPU", "operator.max-pool"},
      {kAveragePool, "average-pool", "the PPU takes each window's average",
       "a depthwise convolution", "layer.pool"},
      {kMatmulInt8, "matmul-int8", "a product of int8 matrices writes its raw sums", "the CPU",
       "matmul.int8"},
      {kMatmulFp16, "matmul-fp16", "a product of fp16 matrices writes its raw sums", "the CPU",
       "matmul.fp16"},
      {kEqualShifts, "equal-shifts",
       "a convolution shifts negative results as far as positive ones",
       "a bias that lifts them above zero, and the CPU for tables", "equal-shifts"},
      {kUnpaddedChannels, "unpadded-channels", "a convolution's channels do not fill its last pass",
       "channels of padding", "sweep.oc56.true-count"},
      {kLargeBuffer, "large-buffer",
       "input rows take more than the least part of the convolution buffer",
       "smaller tiles, or the CPU", "tuned.large"},
      {kNegatedWeights, "negated-weights",
       "depthwise weights are negated, and so is the multiplier", "the CPU",
       "tuned.negated-weights"},
      {kPackedImage, "packed-image", "a first layer reads the image as it is packed",
       "the host lays each window out as channels", "tuned.packed-image"},
      {kTable, "table", "a convolution's results go through the DPU's lookup table", "the CPU",
       "operator.tables-unchained"},
      {kChain, "chain", "each task of a job starts the next", "the driver starts each task",
       "layer.chain"},
      {kChainedTable, "chained-table", "a table is loaded inside a chain",
       "the driver starts each task of that job", "operator.tables"},
      {kConvertedImage, "converted-image",
       "the CNA's converter turns a packed uint8 image into int8",
       "the host lays each window out as channels", "tuned.converted-image"},
      {kKeptRows, "kept-rows", "a task keeps input rows of the task before, if that saves 2%",
       "it fetches them again", "tuned.kept-rows"},
      {kClamps, "clamps", "the DPU's clamps give a ReLU that saturation does not", "a table",
       "tuned.clamps"},
      {kFusedTable, "fused-table", "a convolution applies the table that follows it",
       "a layer for the table", "tuned.fused-table"},
      {kFusedAdd, "fused-add", "a convolution applies the add that follows it",
       "a layer for the add", "tuned.fused-add"},
      {kLeakyRelu, "leaky-relu", "the DPU applies a slope to negative values", "a table",
       "tuned.leak"},
      {kDpuAdd, "dpu-add", "the DPU adds two tensors whose scales suit no convolution", "the CPU",
       "tuned.dpu-add"},
      {kDpuMultiply, "dpu-multiply", "the DPU multiplies two tensors", "the CPU",
       "operator.multiply"},
      {kWidePool, "wide-pool", "a max pool of overlapping rows takes more columns",
       "3x3 pools in turn, or the CPU", "tuned.wide-pool"},
      {kBroadcast, "broadcast", "the DPU's second operand has one value for each channel",
       "the CPU", "broadcast"},
      {kNearestResize, "nearest-resize", "the DPU repeats each pixel along both axes",
       "a transposed convolution, or the CPU", "nearest-resize"},
      {kSlicedPool, "sliced-pool", "a pool writes some of its output's columns", "the CPU",
       "int8.sliced-pool"},
      {kFp16Convolution, "fp16-convolution", "a direct convolution in fp16", "a matmul, or the CPU",
       "fp16.convolution"},
      {kFp16Depthwise, "fp16-depthwise", "a depthwise convolution in fp16", "the CPU",
       "fp16.depthwise"},
      {kFp16PackedImage, "fp16-packed-image", "a first layer reads an fp16 image as it is packed",
       "an ordinary cube", "fp16.packed-image"},
      {kFp16Clamps, "fp16-clamps", "the DPU's clamps bound an fp16 result", "a matmul, or the CPU",
       "fp16.clamps"},
      {kFp16Table, "fp16-table", "fp16 values go through the lookup table", "the CPU",
       "fp16.table"},
      {kInt8ToFp16, "int8-to-fp16", "the DPU turns int8 into fp16", "the CPU", "int8.through-fp16"},
      {kTransposedConvolution, "transposed-convolution",
       "the CNA puts padding between the input's pixels", "the CPU spreads the input out",
       "transposed"},
      {kSecondWindow, "second-window",
       "a job runs beside another core's, in its own part of a shared convolution buffer",
       "one job at a time", "cores"},
      {kLowerClamp, "lower-clamp", "the lower of the DPU's clamps is not at zero", "a table",
       "tuned.lower-clamp"},
      {kMatmulInt4, "matmul-int4", "a product of fp16 rows and int4 weights", "the CPU",
       "matmul.int4"},
      {kNorm, "norm", "a direct convolution's sums go straight into a table, for a norm", "the CPU",
       "norm"},
      {kFp16Prelu, "fp16-prelu", "the DPU applies each channel's slope to negative fp16 values",
       "the CPU", "fp16.prelu"},
      {kFp16Arithmetic, "fp16-arithmetic", "the DPU alone works on fp16 tensors", "the CPU",
       "fp16.arithmetic"},
      {kFp16FusedAdd, "fp16-fused-add", "an fp16 convolution takes a second operand",
       "a layer for the add", "fp16.fused-add"},
      {kFp16Multiply, "fp16-multiply", "the DPU multiplies two fp16 tensors", "the CPU",
       "fp16.multiply"},
      {kFp16NegativeClamp, "fp16-negative-clamp", "a bound of an fp16 result is below zero",
       "the CPU", "fp16.negative-clamp"},
      {kFp16Pooling, "fp16-pooling", "the PPU takes maxima of fp16 values", "the CPU",
       "fp16.pooling"},
      {kFp16ToInt8, "fp16-to-int8", "an fp16 convolution writes int8", "the CPU",
       "int8.through-fp16"},
      {kRoundedAdd, "rounded-add",
       "a convolution rounds and saturates its result before a fused add", "a layer for the add",
       "tuned.rounded-add"},
      {kPackedTable, "packed-table", "a first layer on a packed image applies a table",
       "a layer for the table", "tuned.packed-table"},
      {kDilation, "dilation", "the CNA spreads a kernel's taps", "zeros between the taps",
       "dilation"},
      {kDpuCopy, "dpu-copy", "the DPU copies a tensor, and may change its scale",
       "a convolution, or the CPU", "operator.requantise"},
      {kClampedAdd, "clamped-add", "a convolution holds its result to its range before a fused add",
       "a layer for the add", "tuned.clamped-add"},
  };
  return kForms;
}

std::vector<FormDef> FormsOf(const hw::Chip& chip) {
  std::vector<FormDef> forms;
  for (const FormDef& def : AllForms()) {
    if (EvidenceOf(chip, def.form) != FormEvidence::kAbsent) forms.push_back(def);
  }
  return forms;
}

FormSet FormSet::Named(const std::vector<std::string>& names) {
  FormSet forms;
  for (const FormDef& def : AllForms())
    forms.Add(def.form, std::ranges::count(names, def.name) > 0);
  return forms;
}

std::vector<Form> FormSet::List() const {
  std::vector<Form> forms;
  for (const FormDef& def : AllForms()) {
    if (Has(def.form)) forms.push_back(def.form);
  }
  return forms;
}

std::vector<std::string> FormSet::Names() const {
  return Transformed(List(), [](Form form) { return std::string(DefOf(form).name); });
}

}  // namespace rocket
