// SPDX-License-Identifier: MIT
#include "userspace/npu/form.h"

#include <algorithm>

#include "userspace/base/bytes.h"

namespace rocket {

std::span<const FormDef> AllForms() {
  using enum Form;
  using enum FormEvidence;
  static constexpr FormDef kForms[] = {
      {kConvolution, "convolution", kBoard, "a direct convolution", "a matmul, or the CPU",
       "sweep"},
      {kDepthwise, "depthwise", kBoard, "a depthwise convolution", "the CPU", "layer.depthwise"},
      {kMaxPool, "max-pool", kBoard, "the PPU takes each window's maximum", "the CPU",
       "operator.max-pool"},
      {kAveragePool, "average-pool", kBoard, "the PPU takes each window's average",
       "a depthwise convolution", "layer.pool"},
      {kMatmulInt8, "matmul-int8", kBoard, "a product of int8 matrices writes its raw sums",
       "the CPU", "matmul.int8"},
      {kMatmulFp16, "matmul-fp16", kBoard, "a product of fp16 matrices writes its raw sums",
       "the CPU", "matmul.fp16"},
      {kEqualShifts, "equal-shifts", kBoard,
       "a convolution shifts negative results as far as positive ones",
       "a bias that lifts them above zero, and the CPU for tables", "floor.equal-shifts"},
      {kUnpaddedChannels, "unpadded-channels", kBoard,
       "a convolution's channels do not fill its last pass", "channels of padding",
       "sweep.oc56.true-count"},
      {kLargeBuffer, "large-buffer", kBoard,
       "input rows take more than the least part of the convolution buffer",
       "smaller tiles, or the CPU", "tuned.large"},
      {kNegatedWeights, "negated-weights", kBoard,
       "depthwise weights are negated, and so is the multiplier", "the CPU",
       "tuned.negated-weights"},
      {kPackedImage, "packed-image", kBoard, "a first layer reads the image as it is packed",
       "the host lays each window out as channels", "tuned.packed-image"},
      {kTable, "table", kBoard, "a convolution's results go through the DPU's lookup table",
       "the CPU", "operator.tables-unchained"},
      {kChain, "chain", kBoard, "each task of a job starts the next", "the driver starts each task",
       "layer.chain"},
      {kChainedTable, "chained-table", kVendor, "a table is loaded inside a chain",
       "the driver starts each task of that job", "operator.tables"},
      {kConvertedImage, "converted-image", kVendor,
       "the CNA's converter turns a packed uint8 image into int8",
       "the host lays each window out as channels", "tuned.converted-image"},
      {kKeptRows, "kept-rows", kVendor,
       "a task keeps input rows of the task before, if that saves 2%", "it fetches them again",
       "tuned.kept-rows"},
      {kClamps, "clamps", kVendor, "the DPU's clamps give a ReLU that saturation does not",
       "a table", "tuned.clamps"},
      {kFusedTable, "fused-table", kVendor, "a convolution applies the table that follows it",
       "a layer for the table", "tuned.fused-table"},
      {kFusedAdd, "fused-add", kVendor, "a convolution applies the add that follows it",
       "a layer for the add", "tuned.fused-add"},
      {kLeakyRelu, "leaky-relu", kVendor, "the DPU applies a slope to negative values", "a table",
       "tuned.leak"},
      {kDpuAdd, "dpu-add", kVendor, "the DPU adds two tensors whose scales suit no convolution",
       "the CPU", "tuned.dpu-add"},
      {kDpuMultiply, "dpu-multiply", kVendor, "the DPU multiplies two tensors", "the CPU",
       "operator.multiply"},
      {kWidePool, "wide-pool", kVendor, "a max pool of overlapping rows takes more columns",
       "3x3 pools in turn, or the CPU", "tuned.wide-pool"},
      {kBroadcast, "broadcast", kVendor, "the DPU's second operand has one value for each channel",
       "the CPU", "broadcast"},
      {kNearestResize, "nearest-resize", kVendor, "the DPU repeats each pixel along both axes",
       "a transposed convolution, or the CPU", "nearest-resize"},
      {kSlicedPool, "sliced-pool", kVendor, "a pool writes some of its output's columns", "the CPU",
       "int8.sliced-pool"},
      {kFp16Convolution, "fp16-convolution", kVendor, "a direct convolution in fp16",
       "a matmul, or the CPU", "fp16.convolution"},
      {kFp16Depthwise, "fp16-depthwise", kVendor, "a depthwise convolution in fp16", "the CPU",
       "fp16.depthwise"},
      {kFp16PackedImage, "fp16-packed-image", kVendor,
       "a first layer reads an fp16 image as it is packed", "an ordinary cube",
       "fp16.packed-image"},
      {kFp16Clamps, "fp16-clamps", kVendor, "the DPU's clamps bound an fp16 result",
       "a matmul, or the CPU", "fp16.clamps"},
      {kFp16Table, "fp16-table", kVendor, "fp16 values go through the lookup table", "the CPU",
       "fp16.table"},
      {kInt8ToFp16, "int8-to-fp16", kVendor, "the DPU turns int8 into fp16", "the CPU",
       "int8.through-fp16"},
      {kTransposedConvolution, "transposed-convolution", kVendor,
       "the CNA puts padding between the input's pixels", "the CPU spreads the input out",
       "transposed"},
      {kSecondWindow, "second-window", kVendor,
       "a job uses another part of the convolution buffer, beside another core's job",
       "one job at a time", "cores"},
      {kLowerClamp, "lower-clamp", kInferred, "the lower of the DPU's clamps is not at zero",
       "a table", "tuned.lower-clamp"},
      {kMatmulInt4, "matmul-int4", kInferred, "a product of fp16 rows and int4 weights", "the CPU",
       "matmul.int4"},
      {kNorm, "norm", kInferred, "a direct convolution's sums go straight into a table, for a norm",
       "the CPU", "norm"},
      {kFp16Prelu, "fp16-prelu", kInferred,
       "the DPU applies each channel's slope to negative fp16 values", "the CPU", "fp16.prelu"},
      {kFp16Arithmetic, "fp16-arithmetic", kInferred, "the DPU alone works on fp16 tensors",
       "the CPU", "fp16.arithmetic"},
      {kFp16FusedAdd, "fp16-fused-add", kInferred, "an fp16 convolution takes a second operand",
       "a layer for the add", "fp16.fused-add"},
      {kFp16Multiply, "fp16-multiply", kInferred, "the DPU multiplies two fp16 tensors", "the CPU",
       "fp16.multiply"},
      {kFp16NegativeClamp, "fp16-negative-clamp", kInferred,
       "a bound of an fp16 result is below zero", "the CPU", "fp16.negative-clamp"},
      {kFp16Pooling, "fp16-pooling", kInferred, "the PPU takes maxima of fp16 values", "the CPU",
       "fp16.pooling"},
      {kFp16ToInt8, "fp16-to-int8", kInferred, "an fp16 convolution writes int8", "the CPU",
       "int8.through-fp16"},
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
