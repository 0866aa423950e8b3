// SPDX-License-Identifier: MIT
// The channel sweep, and one network for each kind of layer.
#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/ir/synthetic.h"

namespace rocket::selftest {
namespace {

constexpr std::pair<const char*, ChannelForm> kChannelForms[] = {
    {"padded", ChannelForm::kPadded}, {"true-count", ChannelForm::kTrueCount}};

struct Layer {
  const char* name;
  const char* description;
  Graph (*build)();
};

SyntheticNetwork Uint8(Shape input) { return {1, DataType::kUint8, std::move(input), 109}; }
SyntheticNetwork Int8(Shape input) { return {2, DataType::kInt8, std::move(input), 0}; }

constexpr Layer kLayers[] = {
    {"1x1x1001", "A classifier on one pixel is right.",
     [] {
       return Uint8({1, 1, 1, 256}).Convolve({.channels = 1001}).graph();
     }},
    {"5x5x8", "Half a group of channels on an odd plane is right.",
     [] {
       return Uint8({1, 5, 5, 8}).Convolve({.channels = 8, .weight_zero_point = 99}).graph();
     }},
    {"56x56x64", "A plane of MobileNet's size is right.",
     [] {
       return Uint8({1, 56, 56, 32}).Convolve({.channels = 64}).graph();
     }},
    {"first", "A strided 3x3 convolution of three channels is right.",
     [] {
       return Uint8({1, 32, 32, 3})
           .Convolve({.window = SquareWindow(3, 2), .weight_zero_point = 151})
           .graph();
     }},
    {"per-channel", "A 5x5 int8 convolution with a scale for each channel is right.",
     [] {
       return Int8({1, 9, 11, 24})
           .Convolve({.channels = 40, .window = SquareWindow(5), .scale_spread = 4})
           .graph();
     }},
    {"depthwise", "A depthwise convolution is right.",
     [] {
       return Uint8({1, 15, 15, 72})
           .Convolve({72, SquareWindow(3, 2), Padding::kSame, true, 110})
           .graph();
     }},
    {"pool", "An average pool is right.",
     [] {
       return Uint8({1, 8, 8, 48}).Pool(SquareWindow(2, 2), Padding::kValid).graph();
     }},
    {"tiled", "An input larger than the convolution buffer is right.",
     [] {
       return Uint8({1, 120, 120, 64})
           .Convolve({.channels = 16, .window = SquareWindow(3, 2)})
           .graph();
     }},
    {"chain", "Layers of each kind, started by one kick, are right.",
     [] {
       return Uint8({1, 24, 24, 3})
           .Convolve({.channels = 24, .window = SquareWindow(3, 2), .output_zero_point = 100})
           .Convolve({.channels = 24, .window = SquareWindow(3), .depthwise = true})
           .Pool(SquareWindow(2, 2), Padding::kValid)
           .Convolve({.channels = 56, .weight_zero_point = 140})
           .graph();
     }},
};

}  // namespace

void AddSweep(Cases& cases, int core, const std::vector<int>& channel_counts) {
  for (const int channels : channel_counts) {
    for (const auto& form : kChannelForms) {
      for (const int zero_point : {0, 117}) {
        cases.push_back(
            {fmt::format("core{}.sweep.oc{}.{}.zp{}", core, channels, form.first, zero_point),
             "Every channel of a 1x1 convolution is within 1 of exact arithmetic.",
             [=](Context& context) {
               CheckOnCore(context, SweepLayer(channels, zero_point), {form.second}, core);
             }});
      }
    }
  }
}

void AddLayers(Cases& cases, int core) {
  for (const Layer& layer : kLayers) {
    for (const auto& form : kChannelForms) {
      cases.push_back({fmt::format("core{}.layer.{}.{}", core, layer.name, form.first),
                       layer.description, [=](Context& context) {
                         CheckOnCore(context, layer.build(),
                                     CompileOptions{form.second}.KeepPlain(), core);
                       }});
    }
  }
}

}  // namespace rocket::selftest
