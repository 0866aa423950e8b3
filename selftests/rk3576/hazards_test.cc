// SPDX-License-Identifier: MIT
// Provokes each hazard of docs/hazards.md that command words can cause. The sim must show the
// board's symptom, and the verifier must see it coming. Each starts from a program that has passed
// the verifier, so the compiler avoids it.
#include <fmt/format.h>

#include "selftests/rk3576/probes/dpu_tasks.h"
#include "userspace/base/half.h"
#include "userspace/base/testing.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/fixed_tiling.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/session.h"

namespace rocket::selftest::rk3576 {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const CompileOptions kTrueCount{ChannelForm::kTrueCount};
constexpr const char* kBlank = "completes; unwritten all";
constexpr const char* kWrong = "completes; wrong all";
constexpr const char* kStall = "hangs; unwritten all";

Graph Layer(Shape input, const LayerSpec& spec = {}, int zero_point = 128) {
  return SyntheticNetwork(1, DataType::kInt8, std::move(input), zero_point).Convolve(spec).graph();
}

Experiment Plain(int channels = 32, const CompileOptions& options = {}) {
  return Experiment(Layer({1, 6, 8, 32}, {.channels = channels}), options);
}

// Compiles the layer as one channel tile, whether or not that fits.
Experiment Forced(const Graph& graph, std::vector<LayerPlan::Rows> rows, bool image = false,
                  bool reuse = false) {
  Experiment layer(graph);
  const auto pixels = [&](TensorId id) {
    return graph.tensors[id].height() * graph.tensors[id].width();
  };
  layer.program = CompileWithPlan(
      graph, kTrueCount,
      {pixels(graph.inputs[0]), pixels(graph.outputs[0]), image, reuse, {{0, std::move(rows)}}});
  return layer;
}

Experiment WithRegister(Experiment layer, const hw::Field& field, uint32_t value) {
  PatchRegister(layer.program, field, value);
  return layer;
}

Experiment Moved(Experiment layer, const hw::Field& field, int64_t bytes) {
  MoveAddress(layer.program, field, bytes);
  return layer;
}

// Keeps the other words where they are.
Experiment Without(Experiment layer, const hw::Field& field) {
  for (uint64_t& word : TasksOf(layer.program)[0].words) {
    if (hw::Command::FromWord(word).offset == field.offset)
      word = TasksOf(layer.program)[0].words[0];
  }
  return layer;
}

class Hazard : public testing::Test {
 protected:
  // Returns text such as "hangs; unwritten 32-55", or "completes; wrong all from row 3".
  std::string Symptom(const Experiment& layer) { return Symptom(layer, *device_); }

  std::string Symptom(const Experiment& layer, Device& device) {
    Session session(device, layer.program);
    ErrorOf([&] { session.Run({layer.input}); });
    cause_ = session.jobs().at(0).cause;
    const Tensor& tensor = layer.program.tensors[layer.program.outputs[0]];
    output_ = session.ReadTensor(layer.program.outputs[0]);
    std::vector<bool> written(tensor.channels()), wrong(tensor.channels());
    size_t first_wrong = output_.size();
    for (size_t i = 0; i < output_.size(); ++i) {
      if (output_[i] != 0) written[i % tensor.channels()] = true;
      if (Within({&output_[i], 1}, {&layer.expected[i], 1}, layer.tolerance)) continue;
      wrong[i % tensor.channels()] = true;
      first_wrong = std::min(first_wrong, i);
    }
    std::string text = session.jobs()[0].status == JobStatus::kDone ? "completes" : "hangs";
    for (const bool was_written : {false, true}) {
      std::vector<int> channels;
      for (int i = 0; i < tensor.channels(); ++i) {
        if (wrong[i] && written[i] == was_written) channels.push_back(i);
      }
      if (channels.empty()) continue;
      text += was_written ? "; wrong " : "; unwritten ";
      text += std::ssize(channels) == tensor.channels()
                  ? "all"
                  : fmt::format("{}-{}", channels.front(), channels.back());
    }
    const size_t row = first_wrong / tensor.channels() / tensor.width();
    return row > 0 && first_wrong < output_.size() ? fmt::format("{} from row {}", text, row)
                                                   : text;
  }

  static std::string Findings(const Program& program) {
    std::string text;
    for (const Finding& finding : Examine(program, DecoderFor)) text += finding.message + "\n";
    return text;
  }

  // Use this for a hazard that follows from the arithmetic, which the sim therefore does not name.
  std::string Foreseen(int hazard, const Experiment& layer) {
    EXPECT_THAT(Findings(layer.program), HasSubstr(fmt::format("(H{})\n", hazard)));
    return Symptom(layer);
  }

  std::string Provoke(int hazard, const Experiment& layer) {
    std::string symptom = Foreseen(hazard, layer);
    EXPECT_THAT(cause_, HasSubstr(fmt::format("H{}:", hazard)));
    return symptom;
  }

  void ExpectHealthy(const Experiment& layer) {
    EXPECT_EQ(Findings(layer.program), "");
    EXPECT_EQ(Symptom(layer), "completes");
    EXPECT_EQ(cause_, "");
  }

  std::unique_ptr<Device> device_ = OpenDevice("sim");
  std::string cause_;
  Bytes output_;
};

Experiment Pool(Shape input, Window window) {
  return Experiment(SyntheticNetwork(1, DataType::kInt8, std::move(input), 128)
                        .Pool(window, Padding::kValid)
                        .graph());
}

TEST_F(Hazard, H2NoEnableOrAnothersMask) {
  for (const uint32_t blocks : {0u, kConvolutionBlocks}) {
    Experiment pool = Pool({1, 8, 8, 16}, SquareWindow(2, 2));
    TasksOf(pool.program)[0].blocks = blocks;
    EXPECT_EQ(Provoke(2, pool), kStall);
  }
}

// Links and counts are the Session's, and no part of a Program.
TEST_F(Hazard, H5WrongTaskCountOrLinks) {
  struct Miscounting : ForwardingDevice {
    using ForwardingDevice::ForwardingDevice;
    JobResult Run(const Job& job) override {
      Job changed = job;
      if (job.chained) changed.tasks.resize(1);
      changed.chained = true;
      return ForwardingDevice::Run(changed);
    }
  } device(*device_);
  Experiment layer = Forced(Layer({1, 6, 8, 32}), {{0}, {3}});
  ExpectHealthy(layer);
  EXPECT_EQ(Symptom(layer, device), "completes; wrong all from row 3");
  std::get<NpuStep>(layer.program.steps[1]).chained = false;
  EXPECT_EQ(Symptom(layer, device), "hangs; wrong all from row 3");
  EXPECT_THAT(cause_, HasSubstr("H5:"));
}

TEST_F(Hazard, H7AnRk3588sProgram) {
  Experiment layer = Plain();
  TasksOf(layer.program)[0].words.push_back(hw::Command{dpu::kBlock.target, 0x4040, 0x53}.word());
  EXPECT_EQ(Provoke(7, layer), kBlank);
}

TEST_F(Hazard, H8OmittedRegisters) {
  // Each of the two register groups keeps a value.
  for (int group = 0; group < 2; ++group) ExpectHealthy(Plain().With(dpu::kOutputOffset, 0));
  Experiment inherits =
      Without(Experiment(Layer({1, 6, 8, 32}, {.output_zero_point = 100})), dpu::kOutputOffset);
  EXPECT_EQ(Provoke(8, inherits), kWrong);
  EXPECT_EQ(Provoke(8, Without(Plain(), rdma::kBnFetch)), kStall);
}

TEST_F(Hazard, H9PointerBit0) { EXPECT_EQ(Provoke(9, Plain().With(cna::kPointer, 0x0f)), kBlank); }

// A row of this layer takes 64 granules.
Experiment Tall(int rows) { return Forced(Layer({1, rows, 64, 64}), {{0}}); }

TEST_F(Hazard, H10RowsOverflowTheFeatureArea) {
  ExpectHealthy(Tall(64));
  EXPECT_EQ(Provoke(10, Tall(65).With(cna::kFeatureGranules, 4096)), kWrong);
}

TEST_F(Hazard, H11FeatureAreasThatAreNotGranted) {
  EXPECT_EQ(Provoke(11, Tall(68).With(cna::kFeatureGranules, 4096 + 256)),
            "completes; wrong all from row 64");
  EXPECT_EQ(Provoke(11, Tall(84).With(cna::kFeatureGranules, 4096 + 1280)),
            "completes; wrong all from row 80");
  EXPECT_EQ(Provoke(11, Plain().With(cna::kFeatureGranules, 4096 + 3072)), kBlank);
  EXPECT_EQ(Provoke(11, WithRegister(Plain(), cna::kFeatureGranules, 0x30000000)), kWrong);
  EXPECT_EQ(Provoke(11, Plain().With(cna::kFetchGranule, 16)), kWrong);
  // With few weights the small allowances are granted.
  EXPECT_EQ(Symptom(Forced(Layer({1, 68, 128, 32}), {{0}}).With(cna::kFeatureGranules, 4352)),
            "completes");
}

TEST_F(Hazard, H12WeightsOverflowTheirArea) {
  const auto deep = [](int inputs) {
    return Forced(Layer({1, 3, 3, inputs}, {.channels = 416}), {{0, 5120}});
  };
  // The first unwritten channels that a board showed.
  for (const auto& [inputs, first] :
       {std::pair{2208, 384}, {2240, 320}, {2272, 288}, {2432, 160}}) {
    EXPECT_EQ(Provoke(12, deep(inputs)), fmt::format("hangs; unwritten {}-415", first));
  }
  ExpectHealthy(deep(2304));
  ExpectHealthy(deep(2560));

  const auto wide = [](int channels) {
    return Forced(Layer({1, 4, 4, channels}, {channels, SquareWindow(3), Padding::kSame, true}),
                  {{0, 6144}});
  };
  ExpectHealthy(wide(65088 / 18));
  EXPECT_EQ(Provoke(12, wide(65376 / 18)), "completes; wrong 0-47");
  EXPECT_EQ(Provoke(12, wide(65664 / 18)), kStall);

  ExpectHealthy(Plain());
  device_ = OpenDevice("sim:blank-after-stall=on");
  Symptom(deep(2432));
  EXPECT_EQ(Symptom(Plain()), kBlank);
}

TEST_F(Hazard, H13TooManyChannelsInOneTask) {
  ExpectHealthy(Forced(Layer({1, 3, 3, 32}, {.channels = 2944}), {{0}}));
  EXPECT_EQ(Provoke(13, Forced(Layer({1, 3, 3, 32}, {.channels = 3072}), {{0}})),
            "completes; unwritten 2944-3071");
}

TEST_F(Hazard, H14SizesBeyondTheirFields) {
  EXPECT_ERROR(Plain().With(cna::kWidth, 8193), "does not fit");
  EXPECT_EQ(Provoke(14, WithRegister(Plain(), cna::kWidth, 0x20070005)), kWrong);
  EXPECT_EQ(Symptom(Plain()), kWrong);
  EXPECT_EQ(Provoke(14, WithRegister(Plain(), cna::kKernelWidth, 0x2000001f)), kWrong);
  EXPECT_EQ(Provoke(14, WithRegister(Plain(), cna::kStrideY, 9 << 3 | 1)), kWrong);
  EXPECT_EQ(Provoke(14, WithRegister(Plain(), core::kChannels, 8223)), kStall);
  ExpectHealthy(Plain());
}

TEST_F(Hazard, H15AMultiplierThatCarriedIntoItsSign) {
  const Experiment carried =
      Ramp().With(dpu::kOutputMultiplier, -0x8000).With(dpu::kOutputShift, 15);
  EXPECT_EQ(Foreseen(15, Expect(carried.With(dpu::kOutputOffset, 0), std::negate())), "completes");
}

TEST_F(Hazard, H16ShiftWordAndGains) {
  const auto with_word = [](uint32_t word) {
    Experiment layer = Plain();
    Store(ConstantsToPatch(layer.program, rdma::kShiftWordAddress), 0, word);
    return layer;
  };
  Experiment floored = with_word(0x1000);
  for (uint8_t& byte : floored.expected) byte = byte < 0x80 ? byte : 0;
  EXPECT_EQ(Foreseen(16, floored), "completes");

  // These leave the zero point everywhere.
  Experiment constant(Layer({1, 6, 8, 32}, {.output_zero_point = 140}));
  constant.expected.assign(constant.expected.size(), 12);
  EXPECT_EQ(Provoke(16, Moved(constant, rdma::kShiftWordAddress, 4)), "completes");
  std::fill_n(ConstantsToPatch(constant.program, rdma::kCoefficientAddress).begin(), 256, 0);
  EXPECT_EQ(Foreseen(16, constant), "completes");

  Experiment unset = Plain();
  TasksOf(unset.program)[0].relocations.pop_back();
  EXPECT_THAT(Findings(unset.program), HasSubstr("(0x5024) points into no buffer"));
  EXPECT_EQ(Symptom(unset), kStall);
}

TEST_F(Hazard, H17BsOwCfg) {
  for (const auto& [channels, written] : {std::pair{56, 32}, {88, 64}, {120, 96}}) {
    EXPECT_EQ(Provoke(17, Plain(channels, kTrueCount).With(dpu::kLastPassGroups, 1)),
              fmt::format("hangs; unwritten {}-{}", written, channels - 1));
  }
  EXPECT_EQ(Provoke(17, Plain(40, kTrueCount).With(dpu::kLastPassGroups, 2)),
            "completes; wrong 32-39 from row 1");
  const Experiment depthwise(Layer({1, 6, 8, 32}, {.depthwise = true}));
  EXPECT_EQ(Provoke(17, depthwise.With(dpu::kLastPassGroups, 4)), kBlank);
  EXPECT_EQ(Provoke(17, Plain().With(dpu::kRgpCounter, 0)), kWrong);
  EXPECT_EQ(Provoke(17, Plain().With(dpu::kOwSrc, 0)), "hangs; wrong all");
  EXPECT_EQ(Provoke(17, Plain().With(dpu::kPassGroups, 1)), "hangs");
}

TEST_F(Hazard, H18CountsThatDoNotMatchTheWeights) {
  const Graph graph = Layer({1, 6, 8, 40}, {.channels = 41});
  const Experiment tight(graph, kTrueCount);
  EXPECT_EQ(Provoke(18, tight.With(cna::kKernelBytes, 40)), kWrong);
  EXPECT_EQ(Provoke(18, tight.With(cna::kKernels, 41)), "completes; wrong 32-40");
  EXPECT_EQ(Provoke(18, tight.With(cna::kRowGranules, 6)), kWrong);

  // No register is at fault here, so only the result shows it.
  Experiment mixed = tight;
  Experiment padded(graph);
  std::copy_n(ConstantsToPatch(padded.program, cna::kWeightAddress).begin(), 42 * 48,
              ConstantsToPatch(mixed.program, cna::kWeightAddress).begin());
  EXPECT_EQ(Symptom(mixed), "completes; wrong 1-40");
}

TEST_F(Hazard, H19PaddingChannelsThatAreNotTheZeroPoint) {
  Experiment layer(Layer({1, 6, 8, 16}, {.window = SquareWindow(3), .weight_zero_point = 20}, 30));
  ExpectHealthy(layer);
  for (Fill& fill : layer.program.fills) fill.value += 100;
  EXPECT_THAT(Foreseen(19, layer), StartsWith("completes; wrong"));
}

TEST_F(Hazard, H20ModeWords) {
  EXPECT_EQ(Provoke(20, Plain().With(rdma::kBsFetch, 0x114)), kBlank);
  EXPECT_EQ(Provoke(20, Plain().With(rdma::kBsFetch, 0x100).With(dpu::kBsOperands, 2)), kWrong);
  EXPECT_EQ(Provoke(20, Plain(16, kTrueCount).With(dpu::kByteEnable, 0x00ff)),
            "completes; unwritten 8-15");
  EXPECT_EQ(Provoke(20, Plain().With(dpu::kEnableByteShift, 1)), kWrong);
  EXPECT_EQ(Provoke(20, Plain().With(cna::kBufferEnable, 0)), kWrong);
  EXPECT_EQ(Provoke(20, Plain().With(cna::kContinuesReuse, 1)), kWrong);

  // After a task with the same weights, the vendor sets that bit and fetches shared rows again.
  Experiment again = Forced(Layer({1, 8, 8, 32}, {.window = SquareWindow(3)}), {{0}, {4}});
  PatchField(TasksOf(again.program)[1], cna::kContinuesReuse, 1);
  ExpectHealthy(again);
  TasksOf(again.program)[0].relocations[1].target.offset += kAtomBytes;
  EXPECT_THAT(Findings(again.program), HasSubstr("same weights (H20)"));
  EXPECT_THAT(Symptom(again), StartsWith("completes; wrong"));
  EXPECT_THAT(cause_, HasSubstr("H20:"));
}

TEST_F(Hazard, H21StridesTakenFromTheWindow) {
  const Experiment windows = Forced(Layer({1, 6, 8, 32}, {.channels = 64}), {{0}, {3}});
  EXPECT_EQ(Foreseen(21, windows.With(cna::kGroupStride, 24)), kWrong);
  EXPECT_EQ(Foreseen(21, windows.With(dpu::kPassJump, 48)), "completes; wrong 32-63");
  const Experiment odd(Layer({1, 6, 7, 32}));
  EXPECT_EQ(Provoke(21, odd.With(cna::kRowGranules, 3)), kWrong);

  Experiment depthwise(Layer({1, 7, 7, 32}, {.depthwise = true}));
  depthwise.program.cubes.at(depthwise.program.outputs[0]).layout.group_stride = 49;
  EXPECT_THAT(Findings(depthwise.program), HasSubstr("(H21)"));
  EXPECT_EQ(Symptom(depthwise), "completes; wrong 16-31");
}

TEST_F(Hazard, H22SwappedKernelSidesAndBadReuse) {
  const Experiment oblong(Layer({1, 6, 8, 32}, {.window = {{1}, {3}}}));
  EXPECT_EQ(Provoke(22, oblong.With(cna::kKernelWidth, 1).With(cna::kKernelHeight, 3)), kWrong);

  Experiment reuse =
      Forced(Layer({1, 8, 8, 32}, {.window = SquareWindow(3)}), {{0}, {4}}, false, true);
  ExpectHealthy(reuse);
  TasksOf(reuse.program)[1].relocations[0].target.offset -= 2 * 8 * kAtomBytes;
  EXPECT_EQ(Provoke(22, reuse), "completes; wrong all from row 4");
}

Experiment Image(Shape input, LayerSpec spec = {.window = SquareWindow(3)}, int zero_point = 128) {
  return Forced(Layer(std::move(input), spec, zero_point), {{0}}, true);
}

TEST_F(Hazard, H23APackedImageThatWritesNothing) {
  ExpectHealthy(Image({1, 6, 32, 3}));
  EXPECT_EQ(Provoke(23, Image({1, 6, 32, 3}, {})), kBlank);
  EXPECT_EQ(Provoke(23, Image({1, 6, 32, 1})), kBlank);

  // With the right count of groups in its last pass, the vendor's networks have so few outputs.
  const Experiment narrow = Image({1, 6, 32, 3}, {16, SquareWindow(3)});
  EXPECT_EQ(Provoke(23, narrow.With(dpu::kLastPassGroups, 2)), kBlank);
  ExpectHealthy(narrow);
  // Padding on the right alone is enough.
  ExpectHealthy(Image({1, 6, 32, 3}, {.window = SquareWindow(3, 2)}));
  // The vendor's kind for an image with no padding is no hazard.
  EXPECT_EQ(Findings(Image({1, 6, 32, 3}, {}).With(cna::kKind, 2).program), "");
}

TEST_F(Hazard, H24APackedImagesWidth) {
  EXPECT_EQ(Provoke(24, Image({1, 6, 32, 3}, {.window = SquareWindow(5, 3)})), kWrong);
  EXPECT_EQ(Provoke(24, Image({1, 6, 48, 3}, {.window = SquareWindow(5, 2)})),
            "completes; wrong all from row 1");
}

TEST_F(Hazard, H25APackedImagesPaddedColumns) {
  const Experiment layer = Image({1, 6, 32, 3}, {.window = SquareWindow(3)}, 20);
  EXPECT_THAT(Foreseen(25, layer), StartsWith("completes; wrong"));
  for (size_t pixel = 0; pixel < 6 * 32; ++pixel) {
    const auto channels = [&](ByteView bytes) { return bytes.subspan(pixel * 32, 32); };
    EXPECT_EQ(Within(channels(output_), channels(layer.expected), 1), (pixel + 1) % 32 > 1)
        << pixel;
  }
}

// Copies 16 fp16 channels into each 16 of `channels`. The host sees two int8 channels for each.
Experiment Fp16Copy(int channels) {
  Experiment layer = Plain(2 * channels, kTrueCount).With(cna::kPadValue, 0);
  for (size_t i = 1; i < layer.input.size(); i += 2) layer.input[i] = 0x30 + layer.input[i] % 16;
  for (size_t i = 0; i < layer.expected.size(); ++i) {
    layer.expected[i] = layer.input[i / (2 * channels) * 32 + i % 32];
  }
  layer.tolerance = 0;
  const ByteSpan weights = ConstantsToPatch(layer.program, cna::kWeightAddress);
  const ByteSpan table = ConstantsToPatch(layer.program, rdma::kCoefficientAddress);
  for (int i = 0; i < channels; ++i) {
    for (int j = 0; j < 16; ++j) Store(weights, 2 * (i * 16 + j), ToHalf(i % 16 == j));
    Store(table, i / 8 * 64 + i % 8 * 4, 0.0f);
    Store(table, i / 8 * 64 + 48 + i % 8 * 2, ToHalf(1));
  }
  PatchField(layer.program,
             {&cna::kInputPrecision, &cna::kOperandPrecision, &core::kOperandType,
              &dpu::kOwBits1916, &dpu::kOutputPrecision, &dpu::kProcessingPrecision,
              &rdma::kProcessingPrecision, &rdma::kInputPrecision, &dpu::kLastPassGroups},
             2);
  PatchField(layer.program,
             {&cna::kFloatEnable, &dpu::kNarrowToHalf, &dpu::kOutputMultiplier, &rdma::kEwFetch},
             1);
  PatchField(layer.program,
             {&core::kDirect, &dpu::kRgpCounter, &dpu::kOutputShift, &dpu::kOutputOffset}, 0);
  PatchField(layer.program, {&cna::kChannels, &cna::kFetchChannels}, 16);
  PatchField(
      layer.program,
      {&cna::kKernels, &core::kChannels, &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
      channels);
  PatchField(layer.program, cna::kWeightTerm, 32);
  PatchField(layer.program, cna::kWeightBytes, 32 * channels);
  PatchField(layer.program, dpu::kBsControl, 0x100092);
  return layer;
}

Experiment OnWholeStage(Experiment layer) {
  for (BufferPlan& buffer : layer.program.buffers) buffer.size *= buffer.constants.empty() ? 8 : 1;
  layer =
      WithRegister(WithRegister(layer, dpu::kOutputPrecision, 0xa0000002), dpu::kOwSrc, 0x23333);
  layer = layer.With(dpu::kBsControl, 0x53).With(dpu::kWriterMode, 0x310).With(dpu::kBsOperands, 2);
  const Tensor& output = layer.program.tensors[layer.program.outputs[0]];
  layer = layer.With(dpu::kPassJump, 3 * output.height() * output.width());
  return layer.With(dpu::kOutputOffset, 0)
      .With(dpu::kOutputShift, 0)
      .With(dpu::kOutputMultiplier, 1);
}

TEST_F(Hazard, H26MoreThan32Fp16Channels) {
  EXPECT_EQ(Provoke(26, Fp16Copy(48)), "hangs; unwritten 64-95");
}

TEST_F(Hazard, H27AWideOutputOnAPartialStage) {
  EXPECT_EQ(Provoke(27, Fp16Copy(32)), "hangs");
  ExpectHealthy(Plain());
  EXPECT_EQ(Provoke(27, WithRegister(Plain(), dpu::kOwSrc, 0x23333)), kStall);

  device_ = OpenDevice("sim:wide-output=survives-recovery");
  EXPECT_EQ(Findings(OnWholeStage(Ramp()).program), "");
  EXPECT_THAT(Symptom(OnWholeStage(Ramp())), StartsWith("completes"));
  ExpectHealthy(Plain());
  Symptom(Fp16Copy(32));
  EXPECT_EQ(Symptom(Plain()), kBlank);
}

TEST_F(Hazard, H28Int32Outputs) {
  // The stored byte of ramp channel `c` at `pixel`, and a word of the output's first groups.
  const Experiment ramp = Ramp();
  const auto stored = [&](int pixel, int c) { return Load<int8_t>(ramp.input, pixel * 32 + c); };
  const auto word = [&](int group, int pixel, int lane) {
    return Load<int32_t>(output_, pixel * 32 + group * 16 + lane * 4);
  };
  Symptom(OnWholeStage(ramp));
  EXPECT_EQ(word(0, 6, 1), stored(3, 1));
  EXPECT_EQ(word(1, 7, 2), stored(3, 22));
  EXPECT_THAT(Provoke(28, OnWholeStage(ramp).With(dpu::kPassJump, 96)), StartsWith("completes"));
  EXPECT_NE(word(0, 6, 1), stored(3, 1));

  Experiment partial = ramp.With(dpu::kOutputPrecision, 4);
  partial.program.buffers[partial.program.cubes.at(ramp.program.outputs[0]).start.buffer].size *= 4;
  EXPECT_THAT(Provoke(28, partial), StartsWith("hangs"));
  EXPECT_EQ(word(0, 0, 3), stored(0, 3));
  EXPECT_EQ(word(1, 9, 3), stored(9, 7));
  device_ = OpenDevice("sim:zero-atoms=on");
  Symptom(partial);
  EXPECT_EQ(word(0, 0, 3), 0);
}

TEST_F(Hazard, H29Fp16Programs) {
  EXPECT_EQ(Provoke(29, Fp16Copy(32).With(cna::kFetchChannels, 8)), kWrong);
  EXPECT_EQ(Provoke(29, Fp16Copy(32).With(cna::kFloatEnable, 0)), kWrong);
  EXPECT_EQ(Provoke(29, Fp16Copy(32).With(cna::kRowGranules, 2)), kWrong);
  EXPECT_EQ(Provoke(29, Fp16Copy(32).With(dpu::kBsControl, 0x120080)), "hangs; wrong all");
  EXPECT_EQ(Provoke(29, Fp16Copy(32).With(dpu::kBsControl, 0x92)), kStall);
  // Of an fp16 value as fp32, only three bits lie in the low half.
  Provoke(29, Fp16Copy(32).With(dpu::kNarrowToHalf, 0));
  for (size_t i = 0; i < output_.size(); i += 2) ASSERT_EQ(Load<uint16_t>(output_, i) % 0x2000, 0);
}

TEST_F(Hazard, H30Int4WordsStallTheNextJob) {
  for (const auto& [field, value] :
       {std::pair{&rdma::kEwFetch, 0x4000004c}, {&rdma::kDepthwise, 0x000280a1}}) {
    EXPECT_EQ(Provoke(30, WithRegister(Plain(), *field, value)), "completes");
    EXPECT_EQ(Symptom(Plain()), kStall);
    ExpectHealthy(Plain());
  }
}

TEST_F(Hazard, H31AnAverageThatExcludesPadding) {
  // The compiler leaves this pool to the CPU, so pad one by a column on the left.
  Experiment pool = Pool({1, 4, 9, 32}, SquareWindow(2, 2)).With(ppu::kExcludePadding, 1);
  pool = pool.With(ppu::kPadLeft, 1).With(ppu::kInputWidth, 7).With(ppu_rdma::kWidth, 7);
  Symptom(pool);
  pool.expected = output_;
  EXPECT_EQ(cause_, "");
  device_ = OpenDevice("sim:stale-divisor=on");
  EXPECT_EQ(Provoke(31, pool), "completes; wrong 16-31");
}

TEST_F(Hazard, H32PoolShapes) {
  const Experiment pool = Pool({1, 3, 99, 16}, {{3, 3}, {3, 3}});
  ExpectHealthy(pool);
  EXPECT_EQ(Provoke(32, pool.With(ppu::kStrideY, 1)), kWrong);
  EXPECT_EQ(Provoke(32, pool.With(ppu::kKernelWidth, 1).With(ppu::kReciprocalWidth, 65536)),
            kWrong);
  EXPECT_EQ(Symptom(pool), kWrong);
  EXPECT_EQ(Symptom(pool), kWrong);
  ExpectHealthy(pool);
}

TEST_F(Hazard, H33ARowPitch) {
  EXPECT_EQ(Provoke(33, Experiment(Layer({1, 6, 7, 32})).With(cna::kRowAdvance, 8)), kWrong);
}

TEST_F(Hazard, H34LookupTables) {
  Experiment ramp = RampThroughTable([](int x) { return 200 - x / 2; }, true);
  Experiment unloaded = ramp;
  TasksOf(unloaded.program).erase(TasksOf(unloaded.program).begin());
  EXPECT_EQ(Provoke(34, unloaded), kWrong);
  ExpectHealthy(ramp);

  std::vector<Task>& tasks = TasksOf(ramp.program);
  const Task load = tasks[0];
  PatchRegister(ramp.program, dpu::kBnBypass, 0x20);
  tasks[0] = load;
  EXPECT_EQ(Provoke(34, Expect(ramp, [](int /*x*/) { return 200 - 128; })), "completes");
}

TEST_F(Hazard, H36UnmappedAddresses) {
  for (const hw::Field* field : {&cna::kFeatureAddress, &cna::kWeightAddress,
                                 &rdma::kCoefficientAddress, &dpu::kOutputAddress}) {
    const Experiment layer = Moved(Plain(), *field, 1 << 28);
    EXPECT_ERROR(VerifyForeign(layer.program, DecoderFor), field->name);
    EXPECT_EQ(Symptom(layer), kStall);
    EXPECT_THAT(cause_, HasSubstr("H36:"));
  }
}

Program TwoLayers() {
  return Compile(
      SyntheticNetwork(1, DataType::kInt8, {1, 4, 4, 32}, 9).Convolve({}).Convolve({}).graph());
}

TEST(Verifier, RefusesAnAccessOutOfBoundsFromAnyCompiler) {
  for (const int64_t bytes : {-16, 16}) {
    Program program = TwoLayers();
    TasksOf(program)[1].relocations[2].target.offset += bytes;
    const char* const where = "task 1: DPU.output_address.output_address (0x4018) reaches bytes";
    EXPECT_ERROR(Verify(program, DecoderFor), where);
    EXPECT_ERROR(VerifyForeign(program, DecoderFor), where);
  }
  Program program = TwoLayers();
  program.fills = {{{0, 0}, 513, 0}};
  EXPECT_ERROR(VerifyForeign(program, DecoderFor),
               "a fill reaches bytes 0 to 512 of 'input', which has 512");
  program = TwoLayers();
  TasksOf(program)[0].relocations[0].target.buffer = 9;
  EXPECT_ERROR(VerifyForeign(program, DecoderFor),
               "task 0: a relocation names no word, or no buffer");
}

TEST(SecondWindow, TakesATaskOnlyOnce) {
  Program program = TwoLayers();
  MoveToSecondWindow(program);
  EXPECT_ERROR(MoveToSecondWindow(program), "has no form for features that end at granule 11264");
}

TEST(Verifier, OnlyWarnsOfTheRestInAnothersProgram) {
  Program program = TwoLayers();
  EXPECT_THAT(VerifyForeign(program, DecoderFor), testing::IsEmpty());
  std::swap(TasksOf(program)[0], TasksOf(program)[1]);
  const char* const unwritten =
      "task 0: CNA.feature_address.feature_address (0x1088) reads byte 0 of 'activations', which "
      "nothing has written";
  EXPECT_THAT(VerifyForeign(program, DecoderFor), ElementsAre(unwritten));
  EXPECT_ERROR(Verify(program, DecoderFor), unwritten);
}

TEST(Verifier, ARegisterMayComeFromTheSameJobOnly) {
  Program program = TwoLayers();
  std::vector<Task>& tasks = TasksOf(program);
  tasks.push_back(tasks[1]);
  tasks[2].words.pop_back();
  EXPECT_THAT(VerifyForeign(program, DecoderFor), testing::IsEmpty());
  // The second task is the first to use the other group of registers.
  tasks[1].words.pop_back();
  EXPECT_THAT(VerifyForeign(program, DecoderFor),
              testing::Contains(HasSubstr("(0x507c) is left to an earlier job's value (H8)")));
  MoveAddress(program, dpu::kOutputAddress, 1 << 20);
  EXPECT_ERROR(VerifyForeign(program, DecoderFor), "reaches bytes");
}

TEST(Verifier, ManyWarningsDoNotHideAnAccessOutOfBounds) {
  Program program = TwoLayers();
  for (int i = 0; i < 500; ++i) TasksOf(program)[0].words.push_back(0x7777'00000000'0000 + i);
  EXPECT_EQ(VerifyForeign(program, DecoderFor).size(), 100u);
  TasksOf(program)[1].relocations[2].target.offset += 16;
  EXPECT_ERROR(VerifyForeign(program, DecoderFor), "reaches bytes");
}

}  // namespace
}  // namespace rocket::selftest::rk3576
