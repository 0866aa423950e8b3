// SPDX-License-Identifier: MIT
// The CNA fetches features and weights, and CORE multiplies and accumulates them.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// The shape and type of the sums that CORE hands to the DPU.
struct StreamShape {
  bool depthwise;
  bool is_float;
  bool vendor_float;  // The task has the register values that the vendor's compiler uses for fp16.
  bool one_tap;
  int width;
  int height;
  int channels;
};

struct Sums {
  std::vector<int32_t> products;  // [pixel][channel]
  std::vector<float> reals;       // An fp16 task fills this instead, as [group][pixel][lane].
  // The sum of each pixel's window, which the weights' zero point multiplies.
  std::vector<int32_t> inputs;
};

class Cna {
 public:
  // This bit of the reuse mode probably makes a task use the features that are in the buffer.
  static constexpr int64_t kReusesFeatures = 1 << 30;

  explicit Cna(Task& task);

  const StreamShape& shape() const { return out_; }
  Sums Run() const;

 private:
  enum Kind { kDirect = 0, kDepthwise = 1, kNarrowImage = 2, kImage = 6 };

  struct Axis {
    int inputs, kernel, stride, dilation, pad;
    int upsample;  // A transposed convolution spreads the inputs this far apart.

    int Overhang(int outputs) const {
      return (outputs - 1) * stride + (kernel - 1) * dilation - pad - (inputs - 1) * upsample;
    }

    // Returns the input that a tap reads for an output, or -1 if it reads padding.
    int Source(int output, int tap) const {
      int at = output * stride - pad + tap * dilation;
      if (upsample > 1) at = at % upsample == 0 ? at / upsample : -1;
      return at >= 0 && at < inputs ? at : -1;
    }
  };

  // cna_decode.cc
  void CheckOverflows();
  void DecodePrecision();
  void DecodeWindow();
  void DecodePadding();
  void DecodeCube();
  void DecodeImage();
  void DecodeConverter();
  void DecodeWeights();

  // cna_buffer.cc
  void DecodeBufferWindow();
  void DecodeFeatureArea();
  void DecodeReuse();
  void CheckWeightArea();
  Bytes KeptRows() const;

  // How the converter changes the unsigned bytes of one channel of a packed image.
  struct Lane {
    int64_t scale, shift, offset;

    int8_t Convert(uint8_t byte) const;
  };

  bool packed() const { return kind_ == kImage || kind_ == kNarrowImage; }
  // The rows of a packed image are filled up to whole atoms.
  int pitch() const { return RoundUp(x_.inputs, 16 / element_bytes()); }
  int element_bytes() const { return out_.is_float ? 2 : 1; }
  int taps() const { return x_.kernel * y_.kernel; }
  int64_t slice_bytes() const { return weight_bytes_ / kernels_ * (out_.is_float ? 16 : 32); }
  int64_t WeightIndex(int kernel, int tap, int channel) const;
  Bytes FetchImage() const;
  Bytes FetchFeatures() const;
  std::vector<int16_t> FetchWeights() const;
  void Gather(const Bytes& features, int out_y, int out_x, int16_t* patch) const;
  void MultiplyDepthwise(const Bytes& features, std::span<int16_t> weights, Sums& sums) const;
  void MultiplyDirect(const Bytes& features, std::span<const int16_t> weights, Sums& sums) const;

  // cna_halves.cc
  std::vector<float> FetchHalfWeights() const;
  std::vector<int> PixelOrder() const;
  std::vector<float> MultiplyHalves(const Bytes& stored) const;

  Task& task_;
  TaskRegisters& regs_;
  Kind kind_;
  StreamShape out_{};
  Axis x_{}, y_{};
  int channels_ = 0, kernels_ = 0, kept_rows_ = 0;
  uint32_t pad_value_ = 0;
  std::vector<Lane> lanes_;  // It is empty if the converter is idle.
  int64_t feature_address_ = 0, group_stride_ = 0;
  int64_t weight_address_ = 0, weight_bytes_ = 0;
  int64_t window_start_ = 0;  // The granule at which the task's window of the buffer starts.
  int64_t row_granules_ = 0, first_granule_ = 0, feature_area_ = 0;
};

}  // namespace rocket::sim::rk3576
