// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/images.h"

#include <algorithm>

namespace rocket::calibration {
namespace {

// These are the ranges that --normalize gives: unit, signed and imagenet, and then the pixels as
// they are.
constexpr Interval kUsualRanges[] = {{0, 1}, {-1, 1}, {-2.118, 2.641}, {0, 255}};
constexpr int kLeastSide = 8;

bool HasImageChannels(int count) { return count == 1 || count == 3; }
int ChannelAxis(const Tensor& tensor) { return HasImageChannels(tensor.shape[3]) ? 3 : 1; }

// Calls `visit(index)` for each element of one channel.
template <typename Visit>
void ForEachOfChannel(const Tensor& tensor, int channel, Visit visit) {
  const size_t run = Strides(tensor.shape)[ChannelAxis(tensor)];
  const size_t pitch = run * tensor.shape[ChannelAxis(tensor)], count = tensor.elements();
  for (size_t first = channel * run; first < count; first += pitch) {
    for (size_t i = first; i < first + run; ++i) visit(i);
  }
}

Interval DarkAndBright(const Tensor& tensor, ByteView data, int channel) {
  std::vector<float> values;
  ForEachOfChannel(tensor, channel, [&](size_t i) { values.push_back(RealAt(tensor, data, i)); });
  const auto at_rank = [&](size_t rank) {
    std::ranges::nth_element(values, values.begin() + rank);
    return values[rank];
  };
  return {at_rank(values.size() / 100), at_rank(values.size() - 1 - values.size() / 100)};
}

}  // namespace

bool IsImageShaped(const Tensor& tensor) {
  return tensor.rank() == 4 && !tensor.empty() &&
         HasImageChannels(tensor.shape[ChannelAxis(tensor)]);
}

std::optional<Interval> GuessImageRange(const Tensor& tensor, const Interval& covered, bool whole) {
  if (!IsImageShaped(tensor) || tensor.shape[ChannelAxis(tensor)] != 3 ||
      tensor.shape[2] < kLeastSide)
    return std::nullopt;
  if (tensor.type == DataType::kUint8 && tensor.integral()) return Interval{0, 255};
  const auto* const range = std::ranges::find_if(
      kUsualRanges, [&](const Interval& usual) { return usual.Holds(covered); });
  if (!IsFloat(tensor.type) || range == std::end(kUsualRanges)) return std::nullopt;
  // Small values of other data must not be taken for a grey image, nor fractions for dark pixels.
  const double tenth = range->width() / 10;
  const bool dark = covered.least < range->least + tenth && (range->most < 255 || whole);
  return dark || covered.width() > 5 * tenth ? std::optional(*range) : std::nullopt;
}

double SpanOf(const Tensor& tensor, ByteView data) {
  double span = 0;
  for (int channel = 0; channel < tensor.shape[ChannelAxis(tensor)]; ++channel)
    span = std::max(span, DarkAndBright(tensor, data, channel).width());
  return span;
}

void Stretch(const Tensor& tensor, Bytes& data, Interval range) {
  for (int channel = 0; channel < tensor.shape[ChannelAxis(tensor)]; ++channel) {
    const Interval span = DarkAndBright(tensor, data, channel);
    if (span.width() == 0) continue;
    ForEachOfChannel(tensor, channel, [&](size_t i) {
      const double share = (RealAt(tensor, data, i) - span.least) / span.width();
      StoreReal(tensor, data, i, range.least + std::clamp(share, 0.0, 1.0) * range.width());
    });
  }
}

void Mirror(const Tensor& tensor, Bytes& data) {
  const int axis = ChannelAxis(tensor) == 3 ? 2 : 3;
  const size_t pixel = Strides(tensor.shape)[axis] * SizeOf(tensor.type),
               width = tensor.shape[axis];
  for (auto row = data.begin(); row != data.end(); row += width * pixel) {
    for (size_t x = 0; x < width / 2; ++x)
      std::swap_ranges(row + x * pixel, row + (x + 1) * pixel, row + (width - 1 - x) * pixel);
  }
}

}  // namespace rocket::calibration
