// SPDX-License-Identifier: MIT
#include "userspace/base/testing.h"
#include "userspace/ir/synthetic.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

TEST(Padding, SamePutsTheOddElementAtTheEnd) {
  WindowAxis axis{.kernel = 3, .stride = 2};
  EXPECT_EQ(ApplyPadding(Padding::kSame, 224, axis), 112);
  EXPECT_EQ(axis.pad, 0);
  EXPECT_EQ(axis.Overhang(224, 112), 1);
  EXPECT_EQ(ApplyPadding(Padding::kSame, 7, axis), 4);
  EXPECT_EQ(axis.pad, 1);
  EXPECT_EQ(ApplyPadding(Padding::kValid, 8, axis), 3);
  EXPECT_EQ(ApplyPadding(Padding::kValid, 2, axis), 0);
}

TEST(Activation, BoundsAreStoredValues) {
  const Tensor tensor{"t", DataType::kInt8, {1}, {{0.1f}, {-20}}};
  EXPECT_EQ(ActivationRange(Activation::kNone, tensor), (Range{-128, 127}));
  EXPECT_EQ(ActivationRange(Activation::kRelu, tensor), (Range{-20, 127}));
  EXPECT_EQ(ActivationRange(Activation::kRelu6, tensor), (Range{-20, 40}));
  EXPECT_EQ(ActivationRange(Activation::kReluMinus1To1, tensor), (Range{-30, -10}));
  EXPECT_EQ(ActivationRange(Activation::kRelu6, {"t", DataType::kUint8, {1}, {{1e-30f}, {0}}}),
            (Range{0, 255}));
}

// Tensors 0 to 3 are the input, weights, bias and output.
std::string ErrorAfter(void (*damage)(Graph&)) {
  Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 8, 8, 4}, 9).Convolve({}).graph();
  damage(graph);
  return ErrorOf([&] { Validate(graph); });
}

#define EXPECT_INVALID(damage, text) \
  EXPECT_THAT(ErrorAfter([](Graph& g) { damage; }), testing::HasSubstr(text))

TEST(Validate, NamesEachFault) {
  EXPECT_INVALID((void)g, "(no error)");
  EXPECT_INVALID(g.tensors[0].shape[1] = -1, "negative size");
  EXPECT_INVALID(g.tensors[0].shape[0] = g.tensors[3].shape[0] = 0, "cannot read the empty tensor");
  EXPECT_INVALID(g.tensors[0].shape[1] = INT32_MAX, "larger than the limit");
  EXPECT_INVALID(g.tensors[0].shape[3] = 5, "has shape 32x1x1x4, not 32x1x1x5");
  EXPECT_INVALID(g.tensors[0].shape.pop_back(), "not 3 dimensions");
  EXPECT_INVALID(g.tensors[0].type = DataType::kFloat32, "must be quantised");
  EXPECT_INVALID(g.tensors[1].data.Edit().pop_back(), "holds 127 bytes, not 128");
  EXPECT_INVALID(g.tensors[1].data.Edit().clear(), "must be a constant");
  EXPECT_INVALID(g.tensors[1].quantization.scales.push_back(1), "has 2 scales, not 32");
  EXPECT_INVALID(g.tensors[3].quantization.scales[0] = 0, "has scale 0");
  EXPECT_INVALID(g.tensors[3].quantization.zero_points[0] = 256, "which is no uint8");
  EXPECT_INVALID(g.tensors[3].shape[2] = 9, "wholly outside");
  EXPECT_INVALID(g.operators[0].inputs[0] = 3, "read before it is written");
  EXPECT_INVALID(g.operators[0].outputs[0] = 0, "written twice");
  EXPECT_INVALID(g.outputs[0] = 4, "there is no tensor 4");
  EXPECT_INVALID(g.operators[0].kind.Get<Convolution>().window.x.stride = 0, "stride 0");
}

}  // namespace
}  // namespace rocket
