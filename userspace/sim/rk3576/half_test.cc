// SPDX-License-Identifier: MIT
// fp16 tasks that are built by hand, against plain arithmetic. The values are small multiples of a
// quarter, so the order of summation cannot matter.
#include <cmath>
#include <functional>

#include "userspace/base/half.h"
#include "userspace/base/random.h"
#include "userspace/base/testing.h"
#include "userspace/hw/register_set.h"
#include "userspace/sim/common/memory.h"
#include "userspace/sim/rk3576/npu.h"

namespace rocket::sim::rk3576 {
namespace {

// The values are [channel][row][column].
struct Planes {
  Planes(int c, int h, int w) : channels(c), height(h), width(w), values(c * h * w) {}
  Planes(int c, int h, int w, Random& random) : Planes(c, h, w) {
    for (float& value : values) value = random.Between(-8, 8) / 4.0f;
  }

  int pixels() const { return height * width; }
  float& At(int c, int y, int x) { return values[(c * height + y) * width + x]; }
  // Returns where a value lies in an fp16 cube that has one spare atom after each group.
  size_t Place(size_t i) const {
    return (i / pixels() / 8 * (pixels() + 1) + i % pixels()) * 16 + i / pixels() % 8 * 2;
  }
  Bytes Cube() const {
    Bytes cube(DivideUp(channels, 8) * (pixels() + 1) * 16);
    for (size_t i = 0; i < values.size(); ++i) Store(cube, Place(i), ToHalf(values[i]));
    return cube;
  }

  int channels, height, width;
  std::vector<float> values;
};

// Collects one task's registers, and runs it.
struct Fields : hw::RegisterSet {
  Fields() : RegisterSet(kChip) {}
};

struct Rig : Fields {
  ByteSpan Point(const hw::Field& field, Bytes contents) {
    const uint32_t address = *memory.FindRoom(contents.size());
    Set(field, address);
    return memory.Map(address, std::move(contents));
  }

  void SetWhole(const hw::Field& field, uint32_t value) {
    for (const hw::Field* one : kRegisters.Find(field.offset)->fields)
      Set(*one, one->Decode(value));
  }

  // Sets the DPU up to write `shape` in fp16, `pass` groups at a time, with its stages off.
  void SetWriter(const Planes& shape, int pass, bool convolves) {
    Set({&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth}, shape.width);
    Set({&dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, shape.height);
    Set({&dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels}, shape.channels);
    SetWhole(dpu::kDepthwise, !convolves ? 5 : pass == 4 ? 0x4000000c : 0x40000004);
    SetWhole(rdma::kDepthwise, !convolves ? 0x10049 : pass == 4 ? 0x40010052 : 0x40010050);
    SetWhole(dpu::kOutputPrecision, 0x40000002);
    SetWhole(dpu::kOwSrc,
             0x20000 + 0x1011 * (pass - 1) + 0x100 * ((shape.channels - 1) / 8 % pass));
    SetWhole(dpu::kOutputMultiplier, 0x10001);
    Set(dpu::kWriterMode, (16 / pass - 1) << 8 | convolves << 4);
    Set(dpu::kUnknown40c0, 0x04440000 | convolves << 8);
    Set(dpu::kGroupStride, shape.pixels() + 1);
    Set(dpu::kPassJump, pass * (shape.pixels() + 1) - shape.pixels());
    Set(dpu::kBsControl, 0x53);
    Set(dpu::kBsOperands, 2);
    Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kCoefficientAddress,
         &rdma::kShiftWordAddress},
        0);
    output = Point(dpu::kOutputAddress, shape.Cube());
  }

  void SetSource(const Planes& source) {
    SetWriter(source, 1, false);
    Point(rdma::kSourceAddress, source.Cube());
    Set(rdma::kPassJump, 1);
  }

  void SetClamps(const hw::Field& first, float least, float most) {
    const bool late = &first == &dpu::kEwMin;
    Set({&first, late ? &dpu::kOutputMin : &dpu::kSecondClampMin}, std::bit_cast<int32_t>(least));
    Set({late ? &dpu::kEwMax : &dpu::kClampMax, late ? &dpu::kOutputMax : &dpu::kSecondClampMax},
        std::bit_cast<int32_t>(most));
    if (!late) Set(dpu::kBnBypass, 0);
  }

  // Returns the sim's remarks.
  std::string Run(uint32_t blocks, const std::vector<uint64_t>& further_words = {}) {
    std::vector<uint64_t> words = Words(blocks);
    words.insert(words.end(), further_words.begin(), further_words.end());
    for (const uint64_t word : hw::Trailer(kChip, blocks, std::nullopt)) words.push_back(word);
    const auto count = static_cast<uint32_t>(words.size());
    words.push_back(0);
    const uint32_t address = *memory.FindRoom(8 * words.size());
    memory.Map(address, ToBytes(words));
    StartChain(core, {address, count}, 1);
    while (core.running()) core.Step();
    return core.remarks().empty() ? "" : core.remarks().back();
  }

  void ExpectOutput(const Planes& expected, float tolerance = 0) const {
    for (size_t i = 0; i < expected.values.size(); ++i) {
      const float got = FromHalf(Load<uint16_t>(output, expected.Place(i)));
      const float want = FromHalf(ToHalf(expected.values[i]));
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      ASSERT_NEAR(got, want, tolerance * (1 + std::abs(want))) << "element " << i;
    }
  }

  Memory memory;
  SharedState shared;
  Core core{memory, shared};
  ByteSpan output;
};

struct HalfAxis {
  explicit HalfAxis(Random& random, bool transposed)
      : inputs(random.Between(3, 7)),
        kernel(random.Between(1, 3)),
        stride(transposed ? 1 : random.Between(1, 3)),
        spread(transposed ? 1 << random.Between(0, 3) : 1),
        pad(random.Between(0, kernel - 1)),
        outputs((extent() + 2 * pad - kernel) / stride + 1) {}

  int extent() const { return (inputs - 1) * spread + 1; }
  int far_pad() const { return std::max((outputs - 1) * stride + kernel - pad - extent(), 0); }

  int inputs, kernel, stride, spread, pad, outputs;
};

// Sets up a random convolution with a slope for each channel, and returns its result.
Planes SetRandomConvolution(Rig& rig, Random& random, bool depthwise, int out_channels) {
  const bool transposed = random.Between(0, 2) == 0;
  const HalfAxis y(random, transposed), x(random, transposed);
  const int channels = depthwise ? out_channels : random.Between(1, 70), taps = y.kernel * x.kernel;
  const int stored = RoundUp(channels, 8), kernels = depthwise ? 1 : RoundUp(out_channels, 2);
  Planes input(channels, y.inputs, x.inputs, random), weights(kernels, stored, taps, random);
  Planes result(out_channels, y.outputs, x.outputs);

  std::vector<uint16_t> packed;
  for (int slice = 0; slice < kernels; slice += 16) {
    for (int run = 0; run < stored; run += 32) {
      for (int tap = 0; tap < taps; ++tap) {
        for (int o = slice; o < std::min(slice + 16, kernels); ++o) {
          for (int c = run; c < std::min(run + 32, stored); ++c)
            packed.push_back(ToHalf(weights.At(o, c, tap)));
        }
      }
    }
  }
  Bytes records(DivideUp(out_channels, 8) * 48);
  for (int o = 0; o < out_channels; ++o) {
    const float bias = random.Between(-9, 9) / 4.0f, slope = random.Between(-4, 4) / 4.0f;
    Store(records, o / 8 * 48 + o % 8 * 4, bias);
    Store(records, o / 8 * 48 + 32 + o % 8 * 2, ToHalf(slope));
    for (int pixel = 0; pixel < result.pixels(); ++pixel) {
      float sum = bias;
      for (int tap = 0; tap < taps; ++tap) {
        const int row = pixel / x.outputs * y.stride - y.pad + tap / x.kernel;
        const int column = pixel % x.outputs * x.stride - x.pad + tap % x.kernel;
        if (row < 0 || row >= y.extent() || row % y.spread != 0) continue;
        if (column < 0 || column >= x.extent() || column % x.spread != 0) continue;
        for (int c = depthwise ? o : 0; c < (depthwise ? o + 1 : channels); ++c)
          sum += input.At(c, row / y.spread, column / x.spread) * weights.At(o % kernels, c, tap);
      }
      result.At(o, 0, pixel) = sum < 0 ? sum * slope : sum;
    }
  }

  const int row = DivideUp(x.inputs * (stored / 8 + (stored / 8 % 4 == 3)), 4);
  rig.SetWhole(cna::kKind, 0x200120 + depthwise);
  rig.SetWhole(core::kDirect, depthwise ? 0x1000020a : 0x10000200);
  const std::pair<std::vector<const hw::Field*>, int64_t> settings[] = {
      {{&cna::kStrideX}, x.stride},
      {{&cna::kStrideY}, y.stride},
      {{&cna::kUpsampleX}, x.spread},
      {{&cna::kUpsampleY}, y.spread},
      {{&cna::kKernelWidth}, x.kernel},
      {{&cna::kKernelHeight}, y.kernel},
      {{&cna::kPadLeft}, x.pad},
      {{&cna::kPadTop}, y.pad},
      {{&cna::kPadRight}, x.far_pad()},
      {{&cna::kPadBottom}, y.far_pad()},
      {{&cna::kPadValue}, 0},
      {{&cna::kBankHint}, 0x404},
      {{&cna::kFeatureGranules}, 4096},
      {{&cna::kKernels}, kernels},
      {{&cna::kKernelBytes}, 2 * stored * taps},
      {{&cna::kWeightTerm}, 2 * stored * taps / (depthwise ? 16 : 1)},
      {{&cna::kWeightBytes}, 2 * stored * taps * kernels},
      {{&cna::kChannels, &cna::kFetchChannels}, channels},
      {{&cna::kWidth, &cna::kFetchWidth, &cna::kRowWidth, &cna::kRowEnd, &cna::kRowEndLow},
       x.inputs},
      {{&cna::kHeight, &cna::kFetchHeight}, y.inputs},
      {{&cna::kRowGranules, &cna::kRowAdvance}, row},
      {{&cna::kFetchedGranules}, row * y.inputs},
      {{&cna::kLineStride}, 4 * x.inputs},
      {{&cna::kGroupStride}, input.pixels() + 1},
      {{&cna::kFetchedAtoms}, RoundUp(input.pixels(), 4)},
      {{&cna::kOutputWidth, &core::kWidth}, x.outputs},
      {{&cna::kOutputPixels}, result.pixels()},
      {{&core::kHeight}, y.outputs},
      {{&core::kChannels}, out_channels}};
  for (const auto& [fields, value] : settings) {
    for (const hw::Field* field : fields) rig.Set(*field, value);
  }
  rig.SetWriter(Planes(out_channels, y.outputs, x.outputs), depthwise ? 4 : 2, true);
  rig.Set(dpu::kBsControl, 0x100092);
  rig.Set(dpu::kBsOperands, depthwise ? 4 : 6);
  rig.Set(dpu::kOwBits1916, 1);
  rig.Set(rdma::kBsFetch, depthwise ? 0x510 : 0x500);
  rig.Point(cna::kFeatureAddress, input.Cube());
  rig.Point(cna::kWeightAddress, ToBytes(packed));
  rig.Point(rdma::kCoefficientAddress, records);
  if (depthwise) rig.Point(rdma::kShiftWordAddress, Bytes(4));
  return result;
}

TEST(Halves, ConvolutionsOfAnyShapeWithSlopesClampsAndAnAdd) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Rig rig;
    const bool depthwise = seed % 3 == 0;
    Planes result = SetRandomConvolution(rig, random, depthwise, random.Between(1, 70));
    if (random.Flip()) {
      rig.SetClamps(dpu::kClampMin, -1.5f, 6);
      for (float& value : result.values) value = std::clamp(value, -1.5f, 6.0f);
    }
    if (seed % 3 == 1) {
      const Planes other(result.channels, result.height, result.width, random);
      rig.SetWhole(dpu::kEwBypass, 0x0002c0c0);
      rig.Set(rdma::kEwFetch, 0x50000048);
      rig.Set(rdma::kModeBit3, 1);
      rig.Set(rdma::kEwGroupStride, other.pixels() + 1);
      rig.Set({&rdma::kPassJump, &rdma::kEwPassJump}, other.pixels() + 2);
      rig.Point(rdma::kEwAddress, other.Cube());
      rig.SetClamps(dpu::kEwMin, 0, 7);
      for (size_t i = 0; i < other.values.size(); ++i)
        result.values[i] = std::clamp(result.values[i] + other.values[i], 0.0f, 7.0f);
    }
    ASSERT_EQ(rig.Run(kConvolutionBlocks), "");
    rig.ExpectOutput(result);
  }
}

TEST(Halves, AConvolutionWritesInt8) {
  for (const int pass : {1, 2}) {
    Random random(pass);
    Rig rig;
    Planes result = SetRandomConvolution(rig, random, pass == 2, 48);
    rig.Set(dpu::kOutputPrecision, 0);
    rig.SetWhole(dpu::kOwSrc, pass == 2 ? 0x11011 : 0x10000);
    rig.Set(dpu::kWriterMode, pass == 2 ? 0x710 : 0xf10);
    rig.Set(dpu::kPassJump, pass * (result.pixels() + 1) - result.pixels());
    ASSERT_EQ(rig.Run(kConvolutionBlocks), "");
    for (int c = 0; c < result.channels; ++c) {
      for (int pixel = 0; pixel < result.pixels(); ++pixel) {
        ASSERT_EQ(Load<int8_t>(rig.output, (c / 16 * (result.pixels() + 1) + pixel) * 16 + c % 16),
                  std::nearbyint(result.At(c, 0, pixel)));
      }
    }
  }
}

TEST(Halves, TwoOperandsOfWhichTheSecondMayBeBroadcast) {
  const std::pair<uint32_t, std::function<float(float, float)>> operations[] = {
      {0x0002c0c0, std::plus()},
      {0x0004c0c0, std::minus()},
      {0x010f4194, std::multiplies()},
      {0x010321c8, std::divides()},
      {0x0000c0c0, [](float a, float b) { return std::max(a, b); }},
      {0x0001c0c0, [](float a, float b) { return std::min(a, b); }}};
  for (const auto& [word, function] : operations) {
    for (const bool broadcasts : {false, true}) {
      SCOPED_TRACE(word);
      Random random(word);
      Planes first(20, 3, 5, random), second(20, 3, 5, random);
      first.values[7] = 60000;
      Bytes cube = second.Cube();
      for (int c = 0; broadcasts && c < 20; ++c) Store(cube, 2 * c, ToHalf(second.At(c, 0, 0)));
      Rig rig;
      rig.SetSource(first);
      rig.SetWhole(dpu::kEwBypass, word);
      rig.Set(rdma::kEwFetch, broadcasts ? 0x48 : 0x40000048);
      rig.Set(rdma::kEwGroupStride, broadcasts ? 1 : 16);
      rig.Set(rdma::kEwPassJump, !broadcasts);
      rig.Point(rdma::kEwAddress, cube);
      ASSERT_EQ(rig.Run(kDpuBlocks), "");
      for (size_t i = 0; i < first.values.size(); ++i)
        first.values[i] = function(first.values[i], second.values[broadcasts ? i / 15 * 15 : i]);
      rig.ExpectOutput(first);
      EXPECT_TRUE(std::isnan(FromHalf(Load<uint16_t>(rig.output, 2 * 16 * 16 + 2 * 4))));

      rig.SetWhole(dpu::kEwBypass, word ^ 0x100);
      EXPECT_THAT(rig.Run(kDpuBlocks), testing::HasSubstr("DPU.ew_control"));
    }
  }
}

TEST(Halves, ATableOfAnySpanGoesOnInStraightLines) {
  // The table has the square of x from -1 to 3, in steps of 2^-11, and its tangents beyond.
  Rig rig;
  Planes planes(8, 9, 9);
  for (size_t i = 0; i < planes.values.size(); ++i) planes.values[i] = i / 64.0f - 4;
  rig.SetSource(planes);
  std::vector<uint64_t> entries;
  for (const int half : {0, 1}) {
    entries.push_back(hw::Command{dpu::kBlock.target, 0x4100, 0x20000u + 0x10000 * half}.word());
    for (int i = 0; i <= 512; ++i) {
      const uint32_t entry = std::lround(2048 * std::pow(2 * half - 1 + i / 256.0, 2));
      entries.push_back(hw::Command{dpu::kBlock.target, 0x4104, entry}.word());
    }
  }
  rig.Set({&dpu::kPointer, &rdma::kPointer}, 0x30);
  rig.SetWhole(dpu::kEwBypass, 0x01004140);
  rig.SetWhole(dpu::kBnBypass, 0x20);
  rig.Set(dpu::kLutMode, 0x02000006);
  rig.Set({&dpu::kLutLowStep, &dpu::kLutHighStep}, 5);
  rig.Set({&dpu::kLutStart0, &dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3}, -16384);
  rig.Set({&dpu::kLutEnd0, &dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, 16384);
  rig.Set({&dpu::kLutBelow, &dpu::kLutBelowLow, &dpu::kLutBelowHigh}, 2048);
  rig.Set({&dpu::kLutAbove, &dpu::kLutAboveLow, &dpu::kLutAboveHigh}, 9 * 2048);
  rig.Set({&dpu::kLutSlopesBelow, &dpu::kLutSlopesBelowCopy}, 0xffffffff);
  rig.Set({&dpu::kLutSlopesAbove, &dpu::kLutSlopesAboveCopy}, 0x00030003);
  rig.Set({&dpu::kLutSlopeShiftsBelow, &dpu::kLutSlopeShiftsAbove}, 0x01010101);
  rig.Set(dpu::kOutputOffset, 1);
  rig.Set(dpu::kOutputExponent, 11);
  rig.Set(rdma::kBnFetch, 0x1a);
  const ByteSpan block = rig.Point(rdma::kBnConstantsAddress, Bytes(52));
  for (const size_t slot : {0, 16}) Store(block, slot, -1.0f);
  Store(block, 32, ToHalf(8192));
  entries.push_back(hw::Command{dpu::kBlock.target, 0x40cc, 0x10}.word());
  // The task loads the table itself, and then leaves those two registers as usual.
  for (const uint16_t offset : {0x4100, 0x4104})
    entries.push_back(hw::Command{dpu::kBlock.target, offset, 0}.word());
  ASSERT_EQ(rig.Run(kDpuBlocks, entries), "");
  for (float& x : planes.values) x = x < -1 ? -2 * x - 1 : x > 3 ? 6 * x - 9 : x * x;
  rig.ExpectOutput(planes, 0x1p-10f);
}

TEST(Halves, PoolsIntoSomeColumnsOfACube) {
  for (const bool maximum : {false, true}) {
    Random random(1);
    Planes input(24, 5, 7, random), result(24, 3, 6);
    Rig rig;
    rig.Set(ppu::kMaximum, maximum);
    rig.Set({&ppu::kInputWidth, &ppu_rdma::kWidth}, 7);
    rig.Set({&ppu::kInputHeight, &ppu_rdma::kHeight}, 5);
    rig.Set({&ppu::kInputChannels, &ppu::kOutputChannels, &ppu_rdma::kChannels}, 24);
    rig.Set({&ppu::kKernelWidth, &ppu::kKernelHeight, &ppu::kOutputHeight}, 3);
    rig.Set({&ppu::kStrideX, &ppu::kStrideY, &ppu::kRowGap, &ppu_rdma::kElementBytes}, 2);
    rig.Set(ppu::kOutputWidth, 4);
    rig.SetWhole(ppu::kPadLeft, 0x1111);
    rig.Set({&ppu::kReciprocalWidth, &ppu::kReciprocalHeight}, maximum ? 0 : 0x7555);
    rig.Set({&ppu::kPadValue1, &ppu::kPadValue2, &ppu::kPadValue3, &ppu::kPadValue4},
            maximum ? 0xfc00 : 0);
    rig.Set(ppu_rdma::kRowStrideBytes, 7 * 16);
    rig.Set(ppu_rdma::kGroupStrideBytes, 36 * 16);
    rig.Set(ppu::kGroupStrideBytes, 19 * 16);
    rig.Set(ppu::kGroupStrideCopy, 19 * 16 + 2);
    rig.Point(ppu_rdma::kSourceAddress, input.Cube());
    rig.output = rig.Point(ppu::kOutputAddress, result.Cube());
    ASSERT_EQ(rig.Run(kPoolingBlocks), "");
    for (int i = 0; i < 24 * 3 * 4; ++i) {
      const int c = i / 12, y = i / 4 % 3, x = i % 4;
      float& value = result.At(c, y, x) = maximum ? -INFINITY : 0;
      for (int row = std::max(2 * y - 1, 0); row < std::min(2 * y + 2, 5); ++row) {
        for (int column = std::max(2 * x - 1, 0); column < std::min(2 * x + 2, 7); ++column) {
          const float tap = input.At(c, row, column);
          value = maximum ? std::max(value, tap) : value + tap / 9;
        }
      }
    }
    rig.ExpectOutput(result, maximum ? 0 : 0x1p-10f);
  }
}

TEST(Halves, AResizeSpoilsLaterTasksUntilItIsCleared) {
  for (const int factor : {2, 4, 8}) {
    Random random(factor);
    Planes input(8, 2, 3, random), result(8, 2 * factor, 3 * factor);
    Rig rig;
    rig.SetWriter(result, 1, false);
    rig.Point(rdma::kSourceAddress, input.Cube());
    rig.SetWhole(dpu::kOutputPrecision, 0);
    rig.SetWhole(rdma::kDepthwise, 0x20009);
    rig.SetWhole(dpu::kOwSrc, 0x20000 + 0x111 * (factor - 1));
    rig.Set(rdma::kRepeat, 0x1000 + 0x249 * (factor - 1));
    rig.Set(dpu::kWriterMode, (16 / factor - 1) << 8);
    rig.Set({&dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, 2);
    rig.Set({&dpu::kChannels, &dpu::kWriterChannels}, 16);
    rig.Set(rdma::kChannels, 4);
    rig.Set(rdma::kWidth, 3);
    rig.Set(rdma::kEwFetch, 1);
    rig.Set(dpu::kGroupStride, result.width);
    rig.Set(dpu::kRowGap, (factor - 1) * result.width * 0x10001);
    rig.Set(dpu::kPassJump, RoundUp((factor - 1) * result.width, 4));
    ASSERT_EQ(rig.Run(kDpuBlocks), "");
    for (int i = 0; i < 8 * result.pixels(); ++i) {
      result.values[i] = input.At(i / result.pixels(), i / result.width % result.height / factor,
                                  i % result.width / factor);
    }
    rig.ExpectOutput(result);

    rig.Set({&rdma::kRepeat, &dpu::kRowGap}, 0);
    rig.SetSource(input);
    EXPECT_THAT(rig.Run(kDpuBlocks), testing::HasSubstr("two clearing tasks"));
    EXPECT_NE(Load<uint16_t>(rig.output, 0), ToHalf(input.values[0]));
  }
}

}  // namespace
}  // namespace rocket::sim::rk3576
