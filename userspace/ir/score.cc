// SPDX-License-Identifier: MIT
#include "userspace/ir/score.h"

#include <algorithm>
#include <cstdlib>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::reference {

Score::Score(const Tensor& tensor, int tolerance)
    : tolerance_(tolerance),
      type_(tensor.type),
      zero_point_(tensor.quantization.zero_point()),
      run_elements_(tensor.elements()),
      channels_(tensor.channels()) {
  Require(IsEightBit(type_), "'{}' is {}, which cannot be scored", tensor.name, Name(type_));
}

void Score::Add(ByteView actual, ByteView expected) {
  Require(actual.size() == run_elements_ && expected.size() == run_elements_,
          "cannot score {} bytes against {} for a tensor of {}", actual.size(), expected.size(),
          run_elements_);
  for (size_t i = 0; i < run_elements_; ++i) {
    Channel& channel = channels_[i % channels_.size()];
    const int reference = IntegerAt(type_, expected, i);
    const int difference = std::abs(IntegerAt(type_, actual, i) - reference);
    channel.largest_difference = std::max(channel.largest_difference, difference);
    channel.least = std::min(channel.least, reference);
    channel.most = std::max(channel.most, reference);
    channel.at_zero_point += reference == zero_point_;
    identical_ += difference == 0;
  }
  elements_ += run_elements_;
}

int Score::ChannelsWithin(int difference) const {
  return std::ranges::count_if(
      channels_, [=](const Channel& one) { return one.largest_difference <= difference; });
}

int Score::LargestDifference() const {
  int largest = 0;
  for (const Channel& channel : channels_) largest = std::max(largest, channel.largest_difference);
  return largest;
}

double Score::IdenticalShare() const { return static_cast<double>(identical_) / elements_; }

int Score::UninformativeChannels() const {
  return std::ranges::count_if(channels_, [&](const Channel& channel) {
    return channel.least >= channel.most ||
           channel.at_zero_point * 2 * channels_.size() > elements_;
  });
}

std::string Score::Summary() const {
  return fmt::format("{1}/{0} channels within {4}, {2}/{0} bit-exact, largest difference {3}",
                     channels(), ChannelsWithin(tolerance_), ChannelsWithin(0), LargestDifference(),
                     tolerance_);
}

std::string Score::FailedChannels() const {
  const auto failed = [&](int c) {
    return c < channels() && channels_[c].largest_difference > tolerance_;
  };
  std::vector<std::string> runs;
  for (int c = 0; c < channels(); ++c) {
    if (!failed(c)) continue;
    const int first = c;
    while (failed(c + 1)) ++c;
    runs.push_back(first == c ? std::to_string(c) : fmt::format("{}-{}", first, c));
  }
  return Join(runs, ", ");
}

}  // namespace rocket::reference
