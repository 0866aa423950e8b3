// SPDX-License-Identifier: MIT
// A task for tests, whose words and result were worked out without the compiler or the sim.
// It is a 1x1 convolution of 32 channels to 32, on 8x8 pixels.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/base/bytes.h"
#include "userspace/hw/rk3576/command.h"

namespace rocket::sim::rk3576 {

struct SampleTask {
  static constexpr uint32_t kFeatures = 0x10000;
  static constexpr uint32_t kWeights = 0x20000;
  static constexpr uint32_t kCoefficients = 0x30000;
  static constexpr uint32_t kOutput = 0x40000;
  static constexpr hw::TaskLocation kFirst{0x50000, 143};
  static constexpr hw::TaskLocation kSecond{0x50480, 143};

  // Each word is a target, a value and an offset. The trailer is left out.
  std::vector<uint64_t> words{
      0x0201'0000000e'1004, 0x0801'0000000e'3004, 0x0201'00000007'1038, 0x1001'0000000e'4004,
      0x2001'0000000e'5004, 0x0201'00000000'100c, 0x0201'00000fff'1010, 0x0201'00000009'1014,
      0x0201'40000404'1018, 0x0201'00000400'101c, 0x0201'00000020'1020, 0x0201'0000001f'1024,
      0x0201'0020001f'1028, 0x0201'00070007'102c, 0x0201'00400007'1030, 0x0201'0000003f'1034,
      0x0201'00000007'1038, 0x0201'00040000'103c, 0x0201'10000000'1040, 0x0201'00080004'1044,
      0x0201'0000000b'1048, 0x0201'00010001'104c, 0x0201'00010001'1050, 0x0201'00000000'1054,
      0x0201'00000000'1058, 0x0201'00000000'105c, 0x0201'00000000'1060, 0x0201'00000000'1064,
      0x0201'00000000'1068, 0x0201'00000000'106c, 0x0201'00000000'1070, 0x0201'00000000'1074,
      0x0201'00070007'1078, 0x0201'0000001f'107c, 0x0201'00000000'1080, 0x0201'fffffffd'1084,
      0x0201'00010000'1088, 0x0201'000f000f'108c, 0x0201'00000020'1090, 0x0201'00000040'1094,
      0x0201'00000040'1098, 0x0201'00000000'109c, 0x0201'00000000'1100, 0x0201'00000000'1104,
      0x0201'00020000'1110, 0x0201'00000000'1140, 0x0201'00000000'1144, 0x0201'00070007'118c,
      0x0801'10000001'3018, 0x0801'00070007'301c, 0x0801'0000001f'3020, 0x0801'00000000'3024,
      0x1001'40000004'400c, 0x1001'00000000'4010, 0x1001'00000000'4014, 0x1001'00040000'4018,
      0x1001'00000040'401c, 0x1001'00000007'4020, 0x1001'00000007'4024, 0x1001'00000000'4028,
      0x1001'0000001f'402c, 0x1001'001f0710'4030, 0x1001'00070007'4034, 0x1001'00120080'4038,
      0x1001'00000000'403c, 0x1001'00000001'4044, 0x1001'80000000'4048, 0x1001'7fffffff'404c,
      0x1001'80011111'4050, 0x1001'80000000'4058, 0x1001'7fffffff'405c, 0x1001'00000903'4060,
      0x1001'80000000'406c, 0x1001'7fffffff'4070, 0x1001'80000000'4074, 0x1001'7fffffff'4078,
      0x1001'010041c1'407c, 0x1001'00000000'4080, 0x1001'00000001'4084, 0x1001'80000000'4088,
      0x1001'7fffffff'408c, 0x1001'00000000'4090, 0x1001'00000000'4094, 0x1001'00000000'409c,
      0x1001'80000000'40a4, 0x1001'7fffffff'40a8, 0x1001'00000005'40ac, 0x1001'000051ec'40b0,
      0x1001'00000016'40b4, 0x1001'00000040'40b8, 0x1001'00000000'40bc, 0x1001'04440100'40c0,
      0x1001'00000000'40c8, 0x1001'00000000'40cc, 0x1001'0040ffff'40d0, 0x1001'00000000'4100,
      0x1001'00000000'4104, 0x1001'00000000'4108, 0x1001'00000000'410c, 0x1001'00000000'4110,
      0x1001'00000000'4114, 0x1001'00000000'4118, 0x1001'00000000'411c, 0x1001'00000000'4120,
      0x1001'00000000'4130, 0x1001'00000000'4140, 0x1001'00000000'4144, 0x1001'00000000'4148,
      0x1001'00000000'414c, 0x1001'00000000'4150, 0x1001'00000000'4154, 0x1001'00000000'4160,
      0x1001'00000000'4170, 0x1001'00000000'4174, 0x1001'00000000'4184, 0x1001'00000000'4188,
      0x1001'00000000'418c, 0x1001'00000000'4190, 0x1001'00000000'4194, 0x2001'00000007'500c,
      0x2001'00000007'5010, 0x2001'0000001f'5014, 0x2001'00000000'5018, 0x2001'00000710'501c,
      0x2001'00030000'5020, 0x2001'00030100'5024, 0x2001'00000000'5028, 0x2001'00000000'502c,
      0x2001'00000000'5030, 0x2001'00000041'5034, 0x2001'00000000'5038, 0x2001'00000000'5040,
      0x2001'40000010'5044, 0x2001'00000000'5048, 0x2001'00000000'504c, 0x2001'00000000'5064,
      0x2001'00000000'506c, 0x2001'00000000'5078, 0x2001'00000000'507c};

  void Set(uint16_t offset, uint32_t value) {
    for (uint64_t& word : words) {
      const auto command = hw::Command::FromWord(word);
      if (command.offset == offset) word = hw::Command{command.target, offset, value}.word();
    }
  }

  // Returns all the memory that it reads and writes, by address. The task is there twice, and the
  // first copy links to the second.
  std::map<uint32_t, Bytes> Regions() const {
    Bytes features(2048), weights(1024), coefficients(320);
    for (int c = 0; c < 32; ++c) {
      for (int pixel = 0; pixel < 64; ++pixel) features[CubeIndex(c, pixel)] = Feature(c, pixel);
      int weight_sum = 0;
      for (int i = 0; i < 32; ++i) {
        weights[c * 32 + i] = Weight(c, i);
        weight_sum += Weight(c, i);
      }
      const size_t block = c / 8 * 64;
      Store<int32_t>(coefficients, block + c % 8 * 4, Bias(c) + 3 * weight_sum - 3 * 2 * 32);
      Store<int16_t>(coefficients, block + 32 + c % 8 * 2, -2);
      Store<int16_t>(coefficients, block + 48 + c % 8 * 2, 1);
    }
    std::vector<uint64_t> commands;
    for (const auto& next : {std::optional(kSecond), std::optional<hw::TaskLocation>()}) {
      const auto trailer = hw::Trailer(hw::rk3576::kChip, hw::rk3576::kConvolutionBlocks, next);
      commands.insert(commands.end(), words.begin(), words.end());
      commands.insert(commands.end(), trailer.begin(), trailer.end());
      commands.push_back(0);
    }
    return {{kFeatures, features},
            {kWeights, weights},
            {kCoefficients, coefficients},
            {kOutput, Bytes(2048)},
            {kFirst.address, ToBytes(commands)}};
  }

  // The zero points are -3 for the input, 2 for the weights and 5 for the output.
  static Bytes Expected() {
    Bytes cube(2048);
    for (int c = 0; c < 32; ++c) {
      for (int pixel = 0; pixel < 64; ++pixel) {
        double sum = Bias(c);
        for (int i = 0; i < 32; ++i) sum += (Feature(i, pixel) + 3) * (Weight(c, i) - 2);
        const int value = std::nearbyint(std::ldexp(sum * 0x51ec, -22)) + 5;
        cube[CubeIndex(c, pixel)] = std::clamp(value, -128, 127);
      }
    }
    return cube;
  }

 private:
  static int Feature(int c, int pixel) {
    return (37 * c + pixel / 8 * 11 + pixel % 8 * 5) % 256 - 128;
  }
  static int Weight(int output, int input) { return (3 * output + 5 * input) % 61 - 30; }
  static int Bias(int output) { return 100 * output - 1500; }
  static size_t CubeIndex(int c, int pixel) { return (c / 16 * 64 + pixel) * 16 + c % 16; }
};

}  // namespace rocket::sim::rk3576
