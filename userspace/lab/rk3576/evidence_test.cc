// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/ir/synthetic.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/lab/rk3576/comparison.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/rk3576/decoder.h"

namespace rocket::evidence::rk3576 {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Graph OneLayer() {
  return SyntheticNetwork(1, DataType::kInt8, {1, 6, 8, 32}, 9)
      .Convolve({.window = SquareWindow(3), .scale_spread = 3, .activation = Activation::kRelu})
      .graph();
}

std::vector<std::string> Texts(const std::vector<Difference>& differences) {
  std::vector<std::string> texts;
  texts.reserve(differences.size());
  for (const Difference& one : differences) {
    texts.push_back(fmt::format("{} {}: {}, {}", one.task, one.what, one.left, one.right));
  }
  return texts;
}

TEST(Differences, NameTheFieldAndCompareAddressesByBuffer) {
  const Program ours = Compile(OneLayer());
  Program other = ours;
  for (Task::Relocation& relocation : TasksOf(other)[0].relocations) ++relocation.target.buffer;
  other.buffers.insert(other.buffers.begin(), BufferPlan{});
  EXPECT_THAT(Differences(ours, other), IsEmpty());

  MoveAddress(other, cna::kFeatureAddress, 32);
  PatchRegister(other, cna::kStrideX, 0x4000000a);
  TasksOf(other).push_back(TasksOf(other)[0]);
  EXPECT_THAT(Texts(Differences(ours, other)),
              ElementsAre("0 CNA.stride.stride_x (0x1014): 1, 2",
                          "0 other bits of CNA.stride (0x1014): 0x0, 0x40000000",
                          "0 CNA.feature_address.feature_address (0x1088): input+0x0, input+0x20",
                          "1 blocks: no such task, CNA, CORE, DPU, DPU_RDMA"));

  other = ours;
  TasksOf(other)[0].relocations[2].target.buffer = 0;
  EXPECT_THAT(Texts(Differences(ours, other)), ElementsAre(testing::HasSubstr("output_address")));
}

Program Loaded(ByteView contents) {
  const std::string path = testing::TempDir() + "/words";
  WriteFile(path, contents);
  return LoadStream(path);
}

Program Loaded(const std::string& text) { return Loaded(ToBytes(text)); }

TEST(RawWords, BinaryAndTextGiveTheSameTasks) {
  Program program = Compile(OneLayer());
  std::vector<uint64_t> words;
  for (int i = 0; i < 2; ++i) {
    const auto trailer = hw::Trailer(kChip, kConvolutionBlocks, std::nullopt);
    words.insert(words.end(), TasksOf(program)[0].words.begin(), TasksOf(program)[0].words.end());
    words.insert(words.end(), trailer.begin(), trailer.end());
    words.push_back(0);
  }
  Program binary = Loaded(ToBytes(words));
  ASSERT_EQ(TasksOf(binary).size(), 2u);
  EXPECT_EQ(TasksOf(binary)[1].words, TasksOf(program)[0].words);
  EXPECT_EQ(TasksOf(binary)[1].blocks, kConvolutionBlocks);
  const std::string text =
      fmt::format("\xef\xbb\xbf# two\r\n0: {:#018X}", fmt::join(words, ",\r\n"));
  EXPECT_THAT(Differences(binary, Loaded(text)), IsEmpty());
  EXPECT_EQ(DecodeTasks(Loaded("0201_00000009_1014"))[0][cna::kStrideY], 1);
}

TEST(RawWords, NameWhatIsWrongWithThem) {
  EXPECT_ERROR(Loaded(""), "no command word");
  EXPECT_ERROR(Loaded(Bytes(16)), "no command word");
  EXPECT_ERROR(Loaded(Bytes(9)), "9 bytes are not a whole number");
  EXPECT_ERROR(Loaded("0x1014"), "'0x1014' is not a command word");
  EXPECT_ERROR(Loaded("{}"), "holds no command words");
  EXPECT_ERROR(Loaded("{\"tasks\": [[5]]}"), "type is number");
  EXPECT_ERROR(Loaded("RKNN...."), "the RKNN model is truncated");
}

// Our own program stands in for another generator's.
class Comparison : public testing::Test {
 protected:
  // The rule for each difference, or what differs if there is none.
  std::vector<std::string> Explanations() const {
    Case theirs(program_);
    const auto load = [this](const Case& /*whole*/) {
      return Layer{graph_, {}, program_.cubes.at(0).start, program_.cubes.at(3).start, 48, 48, {0}};
    };
    theirs.parts.push_back({"layer", load});
    std::vector<std::string> found;
    const std::vector<PartComparison> parts = Compare(theirs);
    for (const auto& [difference, rule] : parts[0].entries) {
      if (rule == nullptr) found.push_back(difference.what);
      if (rule != nullptr && rule->name != std::string("constant-place"))
        found.emplace_back(rule->name);
    }
    return found;
  }

  int64_t Get(const hw::Field& field) const { return DecodeTasks(program_)[0][field]; }

  Graph graph_ = OneLayer();
  Program program_ = Compile(graph_);
};

TEST_F(Comparison, ARuleHoldsOnlyIfTheValuesMeanTheSame) {
  EXPECT_THAT(Explanations(), IsEmpty());
  PatchField(program_, dpu::kClampMin, 1);
  PatchField(program_, dpu::kSecondClampMin, 1);
  EXPECT_THAT(Explanations(), ElementsAre("same-bounds", "same-bounds"));
  PatchField(program_, dpu::kClampMin, 1 << 20);
  EXPECT_THAT(Explanations(), testing::Each(testing::HasSubstr("clamp_min")));

  program_ = Compile(graph_);
  PatchField(program_, dpu::kOutputMultiplier, Get(dpu::kOutputMultiplier) + 1);
  EXPECT_THAT(Explanations(), testing::Contains("gain-split"));
  PatchField(program_, dpu::kOutputMultiplier, Get(dpu::kOutputMultiplier) + 50);
  EXPECT_THAT(Explanations(), testing::Contains("DPU.output_scale.output_multiplier (0x40b0)"));
}

TEST_F(Comparison, FindsAChangedWeightOrBias) {
  ConstantsToPatch(program_, cna::kWeightAddress)[5000] ^= 1;
  ConstantsToPatch(program_, rdma::kCoefficientAddress)[64 + 4] ^= 1;
  EXPECT_THAT(Explanations(), ElementsAre("weight byte 5000", "coefficients of channel 9"));
}

}  // namespace
}  // namespace rocket::evidence::rk3576
