// SPDX-License-Identifier: MIT
#include "userspace/npu/channel_merge.h"

namespace rocket::npu {

Plan PlanGather(const ConvLayer& layer, const std::vector<OutputStage>& stages) {
  // Pixels are independent here, so take a plane whose rows are sure to fit the buffer.
  const Tensor& output = layer.output();
  const int pixels = output.height() * output.width();
  int width = 64;
  while (pixels % width != 0) --width;

  const int channels = static_cast<int>(stages[0].channels.size());
  const int sources = static_cast<int>(stages.size()) * layer.pass_channels();
  Tensor weights{"gather", DataType::kInt8, {channels, 1, 1, sources}, {{1}, {0}}};
  weights.data.Edit().resize(weights.elements());
  for (size_t copy = 0; copy < stages.size(); ++copy) {
    for (int i = 0; i < channels; ++i) {
      weights.data.Edit()[i * sources + copy * layer.pass_channels() + i] =
          stages[copy].channels[i].served;
    }
  }

  Tensor cube{"gather",
              DataType::kInt8,
              {output.batch(), pixels / width, width, sources},
              {{1}, {Int8ZeroPoint(output)}}};
  Graph graph;
  const TensorId copies = graph.Add(cube);
  cube.shape[3] = channels;
  graph.Apply(Convolution{graph.Add(std::move(weights))}, copies, cube);
  return PlanLayer(std::move(graph), CompileOptions{channels % 32 == 0 ? ChannelForm::kPadded
                                                                       : ChannelForm::kTrueCount}
                                         .KeepPlain());
}

}  // namespace rocket::npu
