// SPDX-License-Identifier: MIT
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

NpuOperatorPtr PlanChannelMerge(const ConvLayer& layer, const std::vector<OutputStage>& stages) {
  // Pixels are independent here, so take a plane whose rows are sure to fit the buffer.
  const Tensor& output = layer.output();
  const int pixels = output.height() * output.width();
  const int width = PlaneWidth(pixels, 64);

  const int channels = static_cast<int>(stages[0].channels.size());
  const int sources = static_cast<int>(stages.size()) * layer.pass_channels();
  Tensor weights{"merge", DataType::kInt8, {channels, 1, 1, sources}, {{1}, {0}}};
  weights.data.Edit().resize(weights.elements());
  for (size_t copy = 0; copy < stages.size(); ++copy) {
    for (int i = 0; i < channels; ++i) {
      weights.data.Edit()[i * sources + copy * layer.pass_channels() + i] =
          stages[copy].channels[i].served;
    }
  }

  const Shape shape{output.batch(), pixels / width, width, sources};
  const Tensor copies{"merge", DataType::kInt8, shape, {{1}, {Int8ZeroPoint(output)}}};
  Tensor merged = copies;
  merged.shape[3] = channels;
  const Graph graph = LayerOf({}, std::move(weights), copies, merged);
  const bool whole = channels % layer.chip().limits.direct_pass == 0;
  return PlanLayer(
      graph, PlainOptions(layer.target(), whole ? ChannelForm::kPadded : ChannelForm::kTrueCount));
}

}  // namespace rocket::npu
