// SPDX-License-Identifier: MIT
// Compares an eight-bit tensor with its reference, channel by channel.
#pragma once

#include <string>
#include <vector>

#include "userspace/ir/tensor.h"

namespace rocket::reference {

class Score {
 public:
  explicit Score(const Tensor& tensor, int tolerance = 1);

  // Adds one run. Several may be added, so that a channel of one element can still vary.
  void Add(ByteView actual, ByteView expected);

  int channels() const { return static_cast<int>(channels_.size()); }
  int ChannelsWithin(int difference) const;
  int LargestDifference() const;
  bool passed() const { return LargestDifference() <= tolerance_; }
  int tolerance() const { return tolerance_; }

  // The share of elements that equal the reference, from 0 to 1.
  double IdenticalShare() const;

  // Counts the channels whose reference is constant, or mostly at the zero point. An
  // NPU that computed nothing, or floored its output, could pass on these.
  int UninformativeChannels() const;

  // Returns a line such as "56/56 channels within 1, 41/56 bit-exact, largest difference 1".
  std::string Summary() const;
  // Lists the channels that are off by more than the tolerance, as in "32-55, 60".
  std::string FailedChannels() const;

 private:
  struct Channel {
    int largest_difference = 0;
    int least = INT32_MAX;
    int most = INT32_MIN;
    size_t at_zero_point = 0;
  };

  int tolerance_;
  DataType type_;
  int zero_point_;
  size_t run_elements_;
  std::vector<Channel> channels_;
  size_t elements_ = 0;
  size_t identical_ = 0;
};

}  // namespace rocket::reference
