// SPDX-License-Identifier: MIT
// The channel sweep, and one network for each kind of layer.
#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/ir/synthetic.h"

namespace rocket::selftest {
namespace {

constexpr std::pair<const char*, ChannelForm> kChannelForms[] = {
    {"padded", ChannelForm::kPadded}, {"true-count", ChannelForm::kTrueCount}};

SyntheticNetwork Uint8(Shape input) { return {1, DataType::kUint8, std::move(input), 109}; }
SyntheticNetwork Int8(Shape input) { return {2, DataType::kInt8, std::move(input), 0}; }

// A Window stands for an average pool.
using Layer = std::variant<LayerSpec, Window>;

Graph WithLayers(SyntheticNetwork network, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    if (const auto* spec = std::get_if<LayerSpec>(&layer)) network.Convolve(*spec);
    if (const auto* window = std::get_if<Window>(&layer)) network.Pool(*window, Padding::kValid);
  }
  return network.graph();
}

}  // namespace

void AddSweep(Cases& cases, int core, const std::vector<int>& channel_counts) {
  for (const int channels : channel_counts) {
    for (const auto& form : kChannelForms) {
      for (const int zero_point : {0, 117}) {
        AddCase(cases, core, fmt::format("sweep.oc{}.{}.zp{}", channels, form.first, zero_point),
                "Every channel of a 1x1 convolution is within 1 of exact arithmetic.",
                [=](Context& context, int on) {
                  CheckOnCore(context, SweepLayer(channels, zero_point), {form.second}, on);
                });
      }
    }
  }
}

void AddLayers(Cases& cases, int core) {
  const auto add = [&](const char* name, const char* description, const SyntheticNetwork& input,
                       const std::vector<Layer>& layers) {
    for (const auto& [form_name, form] : kChannelForms) {
      const CompileOptions options = CompileOptions{form}.KeepPlain();
      cases.push_back({fmt::format("core{}.layer.{}.{}", core, name, form_name), description,
                       [=](Context& context) {
                         CheckOnCore(context, WithLayers(input, layers), options, core);
                       }});
    }
  };
  add("1x1x1001", "A classifier on one pixel is right.", Uint8({1, 1, 1, 256}),
      {LayerSpec{.channels = 1001}});
  add("5x5x8", "Half a group of channels on an odd plane is right.", Uint8({1, 5, 5, 8}),
      {LayerSpec{.channels = 8, .weight_zero_point = 99}});
  add("56x56x64", "A plane of MobileNet's size is right.", Uint8({1, 56, 56, 32}),
      {LayerSpec{.channels = 64}});
  add("first", "A strided 3x3 convolution of three channels is right.", Uint8({1, 32, 32, 3}),
      {LayerSpec{.window = SquareWindow(3, 2), .weight_zero_point = 151}});
  add("per-channel", "A 5x5 int8 convolution with a scale for each channel is right.",
      Int8({1, 9, 11, 24}),
      {LayerSpec{.channels = 40, .window = SquareWindow(5), .scale_spread = 4}});
  add("depthwise", "A depthwise convolution is right.", Uint8({1, 15, 15, 72}),
      {LayerSpec{72, SquareWindow(3, 2), Padding::kSame, true, 110}});
  add("pool", "An average pool is right.", Uint8({1, 8, 8, 48}), {SquareWindow(2, 2)});
  add("tiled", "An input larger than the convolution buffer is right.", Uint8({1, 120, 120, 64}),
      {LayerSpec{.channels = 16, .window = SquareWindow(3, 2)}});
  add("chain", "Layers of each kind, started by one kick, are right.", Uint8({1, 24, 24, 3}),
      {LayerSpec{.channels = 24, .window = SquareWindow(3, 2), .output_zero_point = 100},
       LayerSpec{.channels = 24, .window = SquareWindow(3), .depthwise = true}, SquareWindow(2, 2),
       LayerSpec{.channels = 56, .weight_zero_point = 140}});
}

}  // namespace rocket::selftest
