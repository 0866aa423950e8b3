// SPDX-License-Identifier: MIT
#include "userspace/compiler/tiling.h"

#include <algorithm>

#include "userspace/compiler/decline.h"

namespace rocket::compiler {
namespace {

constexpr int kBufferGranules = 7168;
constexpr int kGranuleBytes = 64;
constexpr int64_t kBankBytes = 65536;
// Sizes between these give less room than they ask for.
constexpr int kFeatureAreas[] = {4096, 5120, 6144};
// Past these a board has left a direct task's last channels unwritten.
constexpr int kMaxDirectChannels = 2048;
constexpr int64_t kMaxWeightBytes = 6 << 20;

// A pixel's groups, as the buffer holds them: three left over take the room of four.
int64_t HeldGroups(int channels) {
  const int64_t groups = DivideUp(channels, kGroupChannels);
  return groups + (groups % 4 == 3);
}

int64_t TileRowGranules(const ConvLayer& layer, int channels) {
  return RowGranules(layer.input().width(), layer.depthwise() ? channels : layer.input_channels());
}

// Whether a task can take on the pass that brings it to `channels` output channels.
bool PassFits(const ConvLayer& layer, int channels, int feature_area) {
  const int rows = std::min(layer.window().y.kernel, layer.input().height());
  if (TileRowGranules(layer, channels) * rows > feature_area) return false;
  const int64_t weight_area = (kBufferGranules - feature_area) * kGranuleBytes;
  if (layer.depthwise())
    return 2 * kGroupChannels * HeldGroups(channels) * layer.taps() <= weight_area;

  // A pass's weights start at the offset in a bank where those before it ended.
  const int64_t slice = 32 * RoundUp(layer.input_channels(), kGroupChannels) * layer.taps();
  const int64_t before = (channels - 1) / 32 * slice;
  return before % kBankBytes + slice <= weight_area && before + slice <= kMaxWeightBytes &&
         channels <= kMaxDirectChannels;
}

std::vector<RowWindow> SplitRows(const ConvLayer& layer, int64_t row_granules, int feature_area) {
  const WindowAxis& axis = layer.window().y;
  const int64_t capacity = feature_area / row_granules;
  std::vector<RowWindow> windows;
  for (int first = 0; first < layer.output().height(); first += windows.back().outputs) {
    const int top = first * axis.stride - axis.pad;
    RowWindow window{
        .first_output = first, .first_input = std::max(top, 0), .pad_top = std::max(-top, 0)};
    const auto inputs_for = [&](int outputs) {
      const int bottom = top + (outputs - 1) * axis.stride + axis.kernel;
      return std::min(bottom, layer.input().height()) - window.first_input;
    };
    window.outputs = 1;
    while (first + window.outputs < layer.output().height() &&
           inputs_for(window.outputs + 1) <= capacity) {
      ++window.outputs;
    }
    window.inputs = inputs_for(window.outputs);
    // The smallest area that holds the rows leaves the weights at least what they were planned for.
    window.feature_granules = *std::lower_bound(std::begin(kFeatureAreas), std::end(kFeatureAreas),
                                                window.inputs * row_granules);
    windows.push_back(window);
  }
  return windows;
}

// Empty if not even one pass fits.
std::vector<Tile> TileFor(const ConvLayer& layer, int max_channels, int feature_area) {
  std::vector<Tile> tiles;
  for (int first = 0; first < layer.output_channels(); first = tiles.back().channels.end()) {
    const int most = std::min(layer.output_channels() - first, max_channels);
    int count = 0;
    while (count < most) {
      const int next = std::min(count + layer.pass_channels(), most);
      if (!PassFits(layer, next, feature_area)) break;
      count = next;
    }
    if (count == 0) return {};
    tiles.push_back(
        {{first, count}, SplitRows(layer, TileRowGranules(layer, count), feature_area)});
  }
  return tiles;
}

}  // namespace

size_t CountTasks(const std::vector<Tile>& tiles) {
  size_t tasks = 0;
  for (const Tile& tile : tiles) tasks += tile.rows.size();
  return tasks;
}

int64_t RowGranules(int width, int channels) { return DivideUp(width * HeldGroups(channels), 4); }

std::vector<Tile> TileConvolution(const ConvLayer& layer, int max_channels) {
  std::vector<Tile> best;
  for (const int feature_area : kFeatureAreas) {
    std::vector<Tile> tiles = TileFor(layer, max_channels, feature_area);
    if (!tiles.empty() && (best.empty() || CountTasks(tiles) < CountTasks(best))) {
      best = std::move(tiles);
    }
  }
  DeclineUnless(!best.empty(),
                "a {}x{} kernel over rows of {} pixels and {} channels does not fit the "
                "convolution buffer",
                layer.window().y.kernel, layer.window().x.kernel, layer.input().width(),
                layer.input().channels());
  return best;
}

}  // namespace rocket::compiler
