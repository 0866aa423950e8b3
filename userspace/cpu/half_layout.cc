// SPDX-License-Identifier: MIT
#include "userspace/cpu/half_layout.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "userspace/base/half.h"
#include "userspace/cpu/simd/simd.h"
#include "userspace/cpu/threads.h"

namespace rocket::cpu {
namespace {

constexpr int kAtomHalves = kAtomBytes / 2;
constexpr int64_t kBlockPixels = 256;

// Some pixels of one group. Its floats lie in the order of the cube while they are converted.
struct HalfBlock {
  int64_t cube_offset;
  size_t first;  // This is the host's element for its first lane.
  size_t pixels;
  size_t lanes;
  size_t pitch;  // The cube has this many lanes for each pixel.
};

// Calls `work(for_each)` on one thread or on several, where `for_each(visit)` visits that thread's
// blocks. The pixels are the outer loop, so that the host's rows stay in the cache from group to
// group.
void ShareHalfBlocks(const Tensor& tensor, const CubeLayout& layout, bool planar, auto work) {
  const int64_t channels = tensor.channels(), pixels = tensor.pixels();
  const int64_t groups = DivideUp(channels, kAtomHalves), runs = DivideUp(pixels, kBlockPixels);
  const int64_t pitch = layout.interleaved ? channels : kAtomHalves;
  ParallelFor(
      tensor.batch() * runs * groups, 2.0 * std::min(pixels, kBlockPixels) * pitch,
      [&](Share share) {
        work([&](auto visit) {
          for (size_t i = share.first; i < share.end; ++i) {
            const int64_t image = i / groups / runs, pixel = i / groups % runs * kBlockPixels,
                          channel = i % groups * kAtomHalves;
            const int64_t within = planar ? channel * pixels + pixel : pixel * channels + channel;
            visit(HalfBlock{layout.Offset(image, channel / kAtomHalves) + 2 * pixel * pitch,
                            static_cast<size_t>(image * pixels * channels + within),
                            static_cast<size_t>(std::min(kBlockPixels, pixels - pixel)),
                            static_cast<size_t>(std::min<int64_t>(kAtomHalves, channels - channel)),
                            static_cast<size_t>(pitch)});
          }
        });
      });
}

// Copies `rows` runs of `lanes` floats. The pitches count floats.
void CopyLanes(const uint8_t* from, size_t from_pitch, uint8_t* to, size_t to_pitch, size_t rows,
               size_t lanes) {
  if (from_pitch == lanes && to_pitch == lanes) {
    std::memcpy(to, from, 4 * rows * lanes);
  } else if (lanes == kAtomHalves) {
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(to + 4 * row * to_pitch, from + 4 * row * from_pitch, size_t{4} * kAtomHalves);
  } else {
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(to + 4 * row * to_pitch, from + 4 * row * from_pitch, 4 * lanes);
  }
}

}  // namespace

ValueRange PackHalves(const Tensor& tensor, ByteView floats, bool planar, const CubeLayout& layout,
                      const WriteView& whole) {
  const simd::Loops& loops = simd::Best();
  ValueRange all;
  std::mutex mutex;
  ShareHalfBlocks(tensor, layout, planar, [&](auto for_each) {
    const WriteView cube = whole;  // A view is for one thread.
    ValueRange range;
    float values[kBlockPixels * kAtomHalves];
    auto* const bytes = reinterpret_cast<uint8_t*>(values);
    for_each([&](const HalfBlock& block) {
      const size_t count = block.pixels * block.pitch;
      const uint8_t* const from = &floats[4 * block.first];
      if (block.lanes < block.pitch) std::fill_n(values, count, 0);
      if (planar) {
        loops.transpose(from, tensor.pixels(), block.lanes, block.pixels, bytes, block.pitch);
      } else {
        CopyLanes(from, tensor.channels(), bytes, block.pitch, block.pixels, block.lanes);
      }
      range.least = Minimum(range.least, loops.fold_row(simd::Fold::kMinimum, values, count));
      range.most = Maximum(range.most, loops.fold_row(simd::Fold::kMaximum, values, count));
      NarrowToHalves(values, count, cube.At(block.cube_offset, 2 * count).data());
    });
    const std::lock_guard lock(mutex);
    all.least = Minimum(all.least, range.least);
    all.most = Maximum(all.most, range.most);
  });
  return all;
}

bool UnpackHalves(const Tensor& tensor, const ReadView& whole, const CubeLayout& layout,
                  bool planar, ByteSpan floats) {
  const simd::Loops& loops = simd::Best();
  std::atomic<bool> inside = true;
  ShareHalfBlocks(tensor, layout, planar, [&](auto for_each) {
    const ReadView cube = whole;
    float values[kBlockPixels * kAtomHalves];
    const auto* const bytes = reinterpret_cast<const uint8_t*>(values);
    for_each([&](const HalfBlock& block) {
      const size_t count = block.pixels * block.pitch;
      WidenHalves(cube.At(block.cube_offset, 2 * count).data(), count, values);
      if (!(loops.fold_row(simd::Fold::kMaximum, values, count) < kLargestHalf &&
            loops.fold_row(simd::Fold::kMinimum, values, count) > -kLargestHalf))
        inside = false;
      uint8_t* const to = &floats[4 * block.first];
      if (planar) {
        loops.transpose(bytes, block.pitch, block.pixels, block.lanes, to, tensor.pixels());
      } else {
        CopyLanes(bytes, block.pitch, to, tensor.channels(), block.pixels, block.lanes);
      }
    });
  });
  return inside;
}

}  // namespace rocket::cpu
