// SPDX-License-Identifier: MIT
// A case for each Form that the other suites do not try, and for each way to fill the buffer.
#include "selftests/rk3588/suites.h"
#include "userspace/ir/synthetic.h"

namespace rocket::selftest::rk3588 {
namespace {

Graph OneLayer(const Shape& input, const LayerSpec& spec) {
  return SyntheticNetwork(1, DataType::kInt8, input, 120).Convolve(spec).graph();
}

bool Convolves(const TaskFields& task) { return task.Enables(cna::kBlock); }

constexpr TunedCase kTuned[] = {
    {"equal-shifts", "Equal shifts keep the results below the zero point.",
     [] {
       return OneLayer({1, 6, 6, 32}, {.output_zero_point = 128, .scale_spread = 2});
     },
     [](const TaskFields& task) { return task[dpu::kBsNegativeShift] > 0; }},
    {"largest-buffer", "Input rows take eleven banks of the convolution buffer.",
     [] {
       return OneLayer({1, 3, 900, 128},
                       {.channels = 16, .window = {{3, 1}, {1, 7}}, .padding = Padding::kValid});
     },
     [](const TaskFields& task) { return task[cna::kFeatureBanks] == 11; }},
    {"streamed-weights", "Weights that the buffer cannot hold stream through it.",
     [] {
       return OneLayer({1, 6, 6, 256}, {.channels = 192, .window = SquareWindow(3)});
     },
     [](const TaskFields& task) {
       return task[cna::kWeightBytes] > int64_t{kBanks} * kChip.buffer.bank_bytes;
     }},
    {"dilation", "The CNA spreads a kernel's taps.",
     [] {
       return OneLayer({1, 12, 10, 48}, {.window = {{3, 1, 2}, {3, 1, 3}}});
     },
     [](const TaskFields& task) { return task[cna::kDilationX] == 3; }},
    {"dilation.depthwise", "So it does for a depthwise layer.",
     [] {
       return OneLayer({1, 12, 10, 48},
                       {.channels = 48, .window = {{3, 1, 2}, {3, 1, 2}}, .depthwise = true});
     },
     [](const TaskFields& task) { return task[cna::kDilationX] == 2; }},
    {"dpu-add", "The DPU adds two tensors by itself.", UnevenSum,
     [](const TaskFields& task) { return task.blocks() == kDpuBlocks; }},
    {"packed-image", "A first layer reads its image as it lies.", [] { return ImageLayer(100); },
     [](const TaskFields& task) { return task[cna::kPackedChannels] == 3; }},
    {"packed-image-4", "So does one of four channels.", [] { return ImageLayer(128, 4); },
     [](const TaskFields& task) { return task[cna::kPackedChannels] == 4; }},
    {"clamps", "The DPU's clamps give a ReLU that saturation does not.", ClampedLayer,
     [](const TaskFields& task) { return (task[dpu::kBnControl] & kNoRelu) == 0; }},
    {"fused-table", "A layer's result goes through a table before it is written.", LayerAndTable,
     [](const TaskFields& task) { return UsesTable(task) && !task[core::kDepthwise]; }},
    {"fused-add", "The DPU adds a second tensor to a layer's result.", LayerAndAdd,
     [](const TaskFields& task) { return Convolves(task) && HasSecondOperand(task); }},
    {"clamped-add", "So it does after the result has saturated.", SaturatedLayerAndAdd,
     [](const TaskFields& task) { return task[dpu::kOutputOffsetFirst] == 1; }},
    {"wide-pool", "A max pool of seven overlapping rows takes 16 columns.", WidePool,
     [](const TaskFields& task) { return task[ppu::kKernelHeight] == 7; }},
};

}  // namespace

std::span<const TunedCase> TunedCases() { return kTuned; }

}  // namespace rocket::selftest::rk3588
