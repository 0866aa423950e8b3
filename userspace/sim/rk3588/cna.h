// SPDX-License-Identifier: MIT
// The CNA and CORE, which fetch a convolution's features and weights and add up their products.
#pragma once

#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

// A convolution's sums, by pixel and then by channel. Channels past `stride` have none.
struct Sums {
  int stride = 0;
  std::vector<int32_t> integers;
  std::vector<float> reals;
  // In integers, this adds up each window's inputs: for each pixel, and if the task is depthwise
  // for each channel too.
  std::vector<int32_t> inputs;
};

class Cna {
 public:
  // Reads the registers, and notes the hazards that they meet.
  explicit Cna(Task& task);

  int precision() const { return precision_; }
  bool depthwise() const { return depthwise_; }
  int pass_channels() const { return pass_; }
  int width() const { return x_.outputs; }
  int height() const { return y_.outputs; }

  Sums Run() const;

 private:
  struct Axis {
    int inputs, outputs, kernel, stride, dilation, spread, pad;

    // Returns the input that a tap reads, or -1 for padding.
    int Source(int output, int tap) const {
      const int at = output * stride - pad + tap * dilation;
      return at < 0 || at % spread != 0 || at / spread >= inputs ? -1 : at / spread;
    }
  };

  void CheckModes() const;
  void CheckSizes() const;
  void CheckBuffer() const;
  int taps() const { return x_.kernel * y_.kernel; }
  int groups() const;
  int HeldGroups() const { return groups() + (groups() % 4 == 3); }

  // The features are by pixel and then by channel, and end in one more pixel of padding.
  template <typename T>
  std::vector<T> Features() const;
  template <typename T>
  void FetchImage(std::vector<T>& features) const;
  // The weights are by kernel, tap and channel.
  template <typename T>
  std::vector<T> Weights() const;
  // Returns the pixel of the features that a tap reads for a pixel of the output.
  size_t PixelAt(size_t output, int tap) const;

  Sums Depthwise() const;
  Sums DirectIntegers() const;
  Sums DirectReals() const;

  Task& task_;
  const Registers& regs_;
  int precision_;
  bool depthwise_, packed_;
  int channels_, kernels_, pass_, tile_;
  Axis x_, y_;
};

}  // namespace rocket::sim::rk3588
