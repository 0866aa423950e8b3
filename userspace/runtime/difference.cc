// SPDX-License-Identifier: MIT
#include "userspace/runtime/difference.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/half.h"

namespace rocket {
namespace {

template <typename Regions>
auto PlaneIn(Regions& snapshot, ByteRange plane) {
  auto& region = *std::prev(
      std::ranges::upper_bound(snapshot, plane.offset, std::less(), &MemoryRegion::address));
  return std::span(region.contents).subspan(plane.offset - region.address, plane.size);
}

double ElementAt(const JobMemory::Output& output, ByteView plane, size_t at) {
  if (output.shape.element_bytes == 1) return Load<int8_t>(plane, at);
  if (output.shape.element_bytes == 2) return FromHalf(Load<uint16_t>(plane, at));
  return output.floats ? double{Load<float>(plane, at)} : Load<int32_t>(plane, at);
}

// Returns how far another way of rounding can move an element of the output.
double RoundingSlack(const JobMemory::Output& output, const Snapshot& expected) {
  const int size = output.shape.element_bytes;
  if (size == 1) return 1;
  if (size == 4 && !output.floats) return 0;
  double largest = 0;
  for (const ByteRange& plane : output.planes) {
    const ByteView bytes = PlaneIn(expected, plane);
    for (size_t at = 0; at < bytes.size(); at += size) {
      const double value = std::abs(ElementAt(output, bytes, at));
      if (std::isfinite(value)) largest = std::max(largest, value);
    }
  }
  return largest * (size == 2 ? 0x1p-9 : 0x1p-18);
}

// Describes the output's first wrong element, if it has one. It then makes the output as expected.
std::string CompareOutput(const JobMemory::Output& output, const Snapshot& expected,
                          Snapshot& actual, double slack) {
  const auto& [base, channels, height, width, size] = output.shape;
  std::string wrong;
  int64_t rounded = 0;
  for (size_t group = 0; group < output.planes.size(); ++group) {
    const ByteView want = PlaneIn(expected, output.planes[group]);
    const ByteSpan got = PlaneIn(actual, output.planes[group]);
    for (size_t at = 0; at < got.size() && wrong.empty(); at += size) {
      const int64_t channel = (group * kAtomBytes + at % kAtomBytes) / size;
      const double a = ElementAt(output, got, at), b = ElementAt(output, want, at);
      if (channel >= channels || a == b || (std::isnan(a) && std::isnan(b))) continue;
      ++rounded;
      if (std::abs(a - b) <= slack) continue;
      wrong = size == 4 ? fmt::format("sum {} is {}, not {}", (group * got.size() + at) / 4, a, b)
                        : fmt::format("channel {}, row {}, column {} is {}, not {}", channel,
                                      at / kAtomBytes / width, at / kAtomBytes % width, a, b);
    }
    std::ranges::copy(want, got.begin());
  }
  const bool biased = size == 1 && 2 * rounded > channels * height * width + kAtomBytes;
  return wrong.empty() && biased ? "most of its output is off by one" : wrong;
}

}  // namespace

std::optional<Difference> FirstDifference(const JobMemory& memory, const Snapshot& expected,
                                          Snapshot actual, Tolerance tolerance) {
  const auto same = [&] {
    return std::ranges::equal(expected, actual, {}, &MemoryRegion::contents,
                              &MemoryRegion::contents);
  };
  if (same()) return std::nullopt;
  std::optional<Difference> first;
  // Where tasks share memory, a byte belongs to the last that wrote it.
  for (size_t i = memory.outputs().size(); i-- > 0;) {
    const JobMemory::Output& output = memory.outputs()[i];
    const int roundings = tolerance == Tolerance::kDrift ? 8 : tolerance == Tolerance::kRounding;
    const double slack = roundings > 0 ? roundings * RoundingSlack(output, expected) : 0;
    std::string wrong = CompareOutput(output, expected, actual, slack);
    if (!wrong.empty()) first = {output.task, std::move(wrong)};
  }
  if (!first && !same()) first = {0, "it wrote outside its output"};
  return first;
}

}  // namespace rocket
