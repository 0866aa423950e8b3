// SPDX-License-Identifier: MIT
// CNA and CORE: the feature and weight fetch, and the multiply-accumulate array behind it.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/sim/bus.h"
#include "userspace/sim/task_registers.h"

namespace rocket::sim {

// What CORE hands to the DPU.
struct StreamShape {
  bool depthwise;
  int width;
  int height;
  int channels;
};

struct Sums {
  std::vector<int32_t> products;  // [pixel][channel]
  std::vector<int32_t> inputs;    // [pixel]: the sum of the window, for the weight zero point.
  int channels_done;              // The fetch stalls before any later channel.
};

class Cna {
 public:
  explicit Cna(TaskRegisters& regs);

  const StreamShape& shape() const { return out_; }
  Sums Run(Bus& bus) const;

 private:
  enum Kind { kDirect = 0, kDepthwise = 1, kPackedImage = 6 };

  void DecodeWindow(TaskRegisters& regs);
  void DecodeCube(TaskRegisters& regs);
  void DecodePackedImage(TaskRegisters& regs);
  void DecodeWeights(TaskRegisters& regs);
  void DecodeBuffer(TaskRegisters& regs);

  int taps() const { return kernel_height_ * kernel_width_; }
  int64_t WeightOffset(int kernel, int tap, int channel) const;
  int ChannelsThatFit() const;
  Bytes FetchFeatures(Bus& bus) const;
  std::vector<int16_t> FetchWeights(Bus& bus) const;
  void Gather(const Bytes& features, int out_y, int out_x, int16_t* patch) const;

  Kind kind_;
  StreamShape out_{};
  int width_ = 0, height_ = 0, channels_ = 0;
  int kernel_width_ = 0, kernel_height_ = 0, kernels_ = 0;
  int stride_x_ = 0, stride_y_ = 0, pad_left_ = 0, pad_top_ = 0;
  uint32_t pad_value_ = 0;
  int64_t feature_address_ = 0, group_stride_ = 0;
  int64_t weight_address_ = 0, weight_bytes_ = 0;
  int64_t row_granules_ = 0, weight_area_ = 0;
};

}  // namespace rocket::sim
