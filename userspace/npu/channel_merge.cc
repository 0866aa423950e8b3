// SPDX-License-Identifier: MIT
#include "userspace/npu/channel_merge.h"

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

  Tensor cube{"merge",
              DataType::kInt8,
              {output.batch(), pixels / width, width, sources},
              {{1}, {Int8ZeroPoint(output)}}};
  Graph graph;
  const TensorId copies = graph.Add(cube);
  cube.shape[3] = channels;
  graph.Apply(Convolution{graph.Add(std::move(weights))}, copies, cube);
  const bool whole = channels % layer.chip().limits.direct_pass == 0;
  return PlanLayer(
      graph, PlainOptions(layer.target(), whole ? ChannelForm::kPadded : ChannelForm::kTrueCount));
}

}  // namespace rocket::npu
