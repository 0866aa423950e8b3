// SPDX-License-Identifier: MIT
#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/tflite/tflite.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"

namespace rocket {
namespace {

Graph Network() {
  return SyntheticNetwork(1, DataType::kInt8, {1, 9, 12, 3}, 20)
      .Convolve({.channels = 4, .window = {{3, 2}, {2, 1, 2}}, .activation = Activation::kRelu6})
      .Convolve({.channels = 4, .window = SquareWindow(3), .depthwise = true, .scale_spread = 5})
      .Pool({{2, 1}, {3, 2}}, Padding::kValid)
      .graph();
}

TEST(Tflite, ImportsWhatWasWritten) {
  const SharedBytes file = WriteTflite(Network());
  const Graph graph = ImportTflite(file);
  ASSERT_EQ(graph.operators.size(), 3u);
  const auto& conv = graph.operators[0].kind.Get<Convolution>();
  EXPECT_EQ(conv.window.y.stride, 2);
  EXPECT_EQ(conv.window.y.pad, 1);
  EXPECT_EQ(conv.window.x.dilation, 2);
  EXPECT_EQ(conv.activation, Activation::kRelu6);
  EXPECT_EQ(graph.tensors[conv.weights].data, Network().tensors[1].data);
  EXPECT_EQ(graph.tensors[graph.outputs[0]].shape, (Shape{1, 4, 5, 4}));
}

TEST(Tflite, EveryTruncationIsRefused) {
  const Bytes file = WriteTflite(Network());
  // The last few bytes may be mere alignment.
  for (size_t size = 8; size < file.size() - 16; ++size) {
    const Bytes cut(file.begin(), file.begin() + size);
    EXPECT_ERROR(ImportTflite(ToBytes(cut)), "truncated or damaged") << size;
  }
}

TEST(Tflite, ANameFromTheFileStaysText) {
  Graph graph = Network();
  graph.tensors[0].name = "in\x1b[2J\xff";
  EXPECT_EQ(ImportTflite(WriteTflite(graph)).tensors[0].name, "in\\x1b[2J\\xff");
}

TEST(LoadModel, SaysWhatAForeignFileIs) {
  const std::string path = testing::TempDir() + "/model.tflite";
  for (const auto& [contents, what] :
       {std::pair{"", "empty"}, {"RKNN....", "an RKNN model"}, {"hello, world", "TFL3"}}) {
    WriteFile(path, ToBytes(std::string(contents)));
    const std::string error = ErrorOf([&] { LoadModel(path); });
    EXPECT_THAT(error, testing::StartsWith(path + ": not a TFLite model"));
    EXPECT_THAT(error, testing::HasSubstr(what));
  }
}

}  // namespace
}  // namespace rocket
