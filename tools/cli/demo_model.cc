// SPDX-License-Identifier: MIT
// Writes the demo's network: shaped like a small MobileNet, with seeded random weights.
#include <cstdio>

#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"

namespace rocket {
namespace {

constexpr int kClasses = 10;

Graph DemoNetwork() {
  SyntheticNetwork network(1, DataType::kUint8, {1, 64, 64, 3}, 128);
  int channels = 24;
  network.Convolve({.channels = channels, .window = SquareWindow(3, 2), .weight_zero_point = 120});
  for (const int next : {56, 88, 120}) {
    network.Convolve({.channels = channels, .window = SquareWindow(3, 2), .depthwise = true});
    network.Convolve({.channels = next, .output_zero_point = 90});
    channels = next;
  }
  Graph graph =
      network.Pool(SquareWindow(4), Padding::kValid).Convolve({.channels = kClasses}).graph();

  Tensor logits = graph.tensors[graph.outputs[0]];
  logits.name = "logits";
  logits.shape = {1, kClasses};
  const TensorId flat = graph.Apply(Reshape{}, graph.outputs[0], logits);
  graph.outputs = {graph.Apply(
      Softmax{}, flat, {"probabilities", DataType::kUint8, logits.shape, {{1.0f / 256}, {0}}})};
  return graph;
}

}  // namespace
}  // namespace rocket

int main(int argc, char** argv) {
  try {
    rocket::Require(argc == 2, "usage: demo_model FILE");
    rocket::WriteFile(argv[1], rocket::WriteTflite(rocket::DemoNetwork()));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "demo_model: %s\n", error.what());
    return 1;
  }
}
