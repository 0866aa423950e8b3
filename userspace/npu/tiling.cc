// SPDX-License-Identifier: MIT
#include "userspace/npu/tiling.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

// Only one open stack has reused rows on a board, so it must save this share of a tile's time.
constexpr double kLeastSaving = 0.02;

// Returns how many bytes of weights each output channel of a direct layer has, padding included.
int64_t WeightsOfOutput(const ConvLayer& layer) {
  return RoundUp(layer.input_channels() * layer.element_bytes(), kAtomBytes) * layer.taps();
}

int DepthwiseWeightBytes(const ConvLayer& layer) {
  return std::max(layer.chip().limits.depthwise_weight_bytes, layer.element_bytes());
}

// Tells whether a task can take on the pass that brings it to `channels` output channels.
bool PassFits(const ConvLayer& layer, int channels, int feature_area) {
  const hw::ConvolutionBuffer& buffer = layer.chip().buffer;
  const hw::Limits& limits = layer.chip().limits;
  const int64_t rows = std::min<int64_t>(layer.window().y.span(), layer.input().height());
  if (RowGranules(layer, channels) * rows > feature_area) return false;
  const int64_t weight_area = int64_t{buffer.granules - feature_area} * buffer.granule_bytes;
  if (layer.depthwise()) {
    const int64_t bytes = DepthwiseWeightBytes(layer) * GroupChannels(layer.input()) *
                          HeldGroups(layer, channels) * layer.taps();
    return bytes <= weight_area && (!layer.half() || bytes <= limits.half_kernel_bytes);
  }

  const int64_t slice = layer.pass_channels() * WeightsOfOutput(layer);
  const int64_t before = (channels - 1) / layer.pass_channels() * slice;
  // A pass's weights start at the offset in a bank where those before it ended.
  int64_t needed = before % buffer.bank_bytes + slice;
  if (buffer.streaming_banks > 0) {
    const int64_t banks = DivideUp(limits.direct_pass * WeightsOfOutput(layer), buffer.bank_bytes);
    needed = std::min(
        RoundUp(channels, 2) * WeightsOfOutput(layer),
        (std::max<int64_t>(banks, buffer.streaming_banks) + !layer.half()) * buffer.bank_bytes);
  }
  return needed <= weight_area && before + slice <= limits.weight_bytes &&
         channels <= (layer.packed_image() ? limits.packed_channels : limits.direct_channels);
}

// The window gets the smallest area that holds its rows, which leaves the weights at least what
// they were planned for. If none holds them, it gets the largest.
RowWindow WindowFor(const ConvLayer& layer, int64_t row_granules, int first, int outputs) {
  const std::span<const int> areas = layer.chip().buffer.feature_areas;
  const WindowAxis& axis = layer.window().y;
  const int top = first * axis.stride - axis.pad;
  const int64_t bottom = top + (outputs - 1) * axis.stride + axis.span();
  const int spread = layer.setup().spread_y, first_input = DivideUp(std::max(top, 0), spread);
  const int inputs =
      std::min<int64_t>(DivideUp(bottom, spread), layer.input().height()) - first_input;
  return {
      .first_output = first,
      .outputs = outputs,
      .first_input = first_input,
      .inputs = inputs,
      .pad_top = first_input * spread - top,
      .feature_granules = *std::lower_bound(areas.begin(), areas.end() - 1, inputs * row_granules)};
}

std::vector<RowWindow> SplitRows(const ConvLayer& layer, int64_t row_granules, int feature_area) {
  const int height = layer.output().height();
  std::vector<RowWindow> windows;
  for (int first = 0; first < height; first += windows.back().outputs) {
    int outputs = 1;
    for (const int most = layer.chip().limits.rows; first + outputs < height; ++outputs) {
      const int inputs = WindowFor(layer, row_granules, first, outputs + 1).inputs;
      if (outputs == most || inputs > most || inputs * row_granules > feature_area) break;
    }
    windows.push_back(WindowFor(layer, row_granules, first, outputs));
  }
  return windows;
}

// The feature area is a ring. A window that keeps no row starts it afresh.
void KeepRows(const RowWindow& before, RowWindow& window, int64_t row_granules) {
  const int skipped = window.first_input - before.first_input;
  window.continues = true;
  window.kept = std::clamp(before.inputs - skipped, 0, window.inputs - 1);
  if (window.kept == 0) return;
  window.first_granule = (before.first_granule + skipped * row_granules) % before.feature_granules;
}

// Returns the widest tiles that fit this feature area, or none if not even one pass does.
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
    tiles.push_back({{first, count}, SplitRows(layer, RowGranules(layer, count), feature_area)});
  }
  return tiles;
}

// Keeps rows only as the vendor's compiler does: in its usual area, and with weights that stay put.
Tile WithKeptRows(const ConvLayer& layer, const Tile& tile) {
  const hw::Chip& chip = layer.chip();
  const int channels = tile.channels.count, area = chip.buffer.usual_area;
  const int64_t weight_bytes =
      layer.depthwise() ? chip.limits.depthwise_weight_bytes *
                              RoundUp(channels, GroupChannels(layer.input())) * layer.taps()
                        : RoundUp(channels, 2) * WeightsOfOutput(layer);
  if (tile.rows.size() == 1 || FeatureAreaOf(tile) > area ||
      weight_bytes > chip.buffer.kept_weight_bytes || !PassFits(layer, channels, area)) {
    return tile;
  }
  const int64_t row_granules = RowGranules(layer, channels);
  Tile reusing{tile.channels, SplitRows(layer, row_granules, area)};
  for (size_t i = 0; i < reusing.rows.size(); ++i) {
    reusing.rows[i].feature_granules = area;
    if (i > 0) KeepRows(reusing.rows[i - 1], reusing.rows[i], row_granules);
  }
  return TimeOf(layer, reusing) < (1 - kLeastSaving) * TimeOf(layer, tile) ? reusing : tile;
}

double Score(const ConvLayer& layer, const std::vector<Tile>& tiles) {
  double score = 0;
  for (const Tile& tile : tiles)
    score += layer.options().tuned ? TimeOf(layer, tile) : tile.rows.size();
  return score;
}

}  // namespace

int64_t HeldGroups(const ConvLayer& layer, int channels) {
  const int64_t groups = DivideUp(channels, GroupChannels(layer.input()));
  return groups + (groups % 4 == 3);
}

int64_t RowGranules(const ConvLayer& layer, int channels) {
  const int64_t width = layer.input().width();
  if (layer.packed_image() && layer.chip().habits.packs_images_as_cubes) return width / 4;
  if (layer.packed_image()) return layer.half() ? width / 8 : width / 16 + 1;
  return DivideUp(width * HeldGroups(layer, layer.depthwise() ? channels : layer.input_channels()),
                  4);
}

int MaxKernelBytes(const hw::Chip& chip) {
  const hw::ConvolutionBuffer& buffer = chip.buffer;
  return (buffer.granules - buffer.feature_areas.front()) * buffer.granule_bytes /
         chip.limits.direct_pass;
}

int FeatureAreaOf(const Tile& tile) {
  return std::ranges::max(tile.rows, {}, &RowWindow::feature_granules).feature_granules;
}

Tile WithoutKeptRows(const ConvLayer& layer, Tile tile) {
  const int64_t row_granules = RowGranules(layer, tile.channels.count);
  for (RowWindow& rows : tile.rows)
    rows = WindowFor(layer, row_granules, rows.first_output, rows.outputs);
  return tile;
}

std::vector<Tile> TilesOfPlan(const ConvLayer& layer, const LayerPlan& plan) {
  const char* const disorder = "a plan's tiles and rows must start at 0, and rise within the layer";
  Require(!plan.tiles.empty() && plan.tiles[0].first_channel == 0, "{}", disorder);
  std::vector<Tile> tiles;
  for (const LayerPlan::Tile& planned : plan.tiles) {
    const int end =
        &planned == &plan.tiles.back() ? layer.output_channels() : (&planned)[1].first_channel;
    Tile& tile = tiles.emplace_back(Tile{{planned.first_channel, end - planned.first_channel}});
    Require(tile.channels.count > 0 && end <= layer.output_channels() && !planned.rows.empty() &&
                planned.rows[0].first_output == 0 && planned.first_channel % kGroupChannels == 0,
            "{}", disorder);

    const int64_t row_granules = RowGranules(layer, tile.channels.count);
    for (const LayerPlan::Rows& rows : planned.rows) {
      const int height = layer.output().height();
      const int next = &rows == &planned.rows.back() ? height : (&rows)[1].first_output;
      Require(next > rows.first_output && next <= height, "{}", disorder);
      RowWindow window =
          WindowFor(layer, row_granules, rows.first_output, next - rows.first_output);
      if (std::ranges::binary_search(layer.chip().buffer.feature_areas, rows.feature_granules)) {
        window.feature_granules = std::max(window.feature_granules, rows.feature_granules);
      }
      if (plan.reuse_rows && !tile.rows.empty()) KeepRows(tile.rows.back(), window, row_granules);
      tile.rows.push_back(window);
    }
  }
  return tiles;
}

cost::Traffic TrafficOf(const ConvLayer& layer, ChannelRange channels, const RowWindow& rows) {
  const int64_t pixels = int64_t{rows.outputs} * layer.output().width();
  const int64_t size = layer.element_bytes(), lanes = GroupChannels(layer.input());
  const int64_t outputs = RoundUp(channels.count, lanes);
  const int64_t inputs = layer.depthwise()      ? outputs
                         : layer.packed_image() ? layer.input_channels()
                                                : RoundUp(layer.input_channels(), lanes);
  const bool four_lanes = layer.packed_image() && !layer.chip().habits.packs_images_as_cubes;
  const int64_t depth = four_lanes ? 4 : RoundUp(inputs, 32);
  const int64_t results = RoundUp(outputs, layer.group_multiple() * lanes) * pixels;
  const int64_t taps = pixels * layer.taps() * size;
  return {
      .tasks = 1,
      .direct_macs = layer.depthwise() ? 0 : taps * depth * RoundUp(outputs, layer.pass_channels()),
      .depthwise_macs = layer.depthwise() ? results * layer.taps() * size : 0,
      .weight_bytes = outputs * (8 + layer.taps() * (layer.depthwise() ? DepthwiseWeightBytes(layer)
                                                                       : inputs * size)),
      .read_bytes = inputs * size * layer.input().width() * (rows.inputs - rows.kept),
      .written_bytes = results * CubeElementBytes(layer.output()),
      .results = results};
}

double TimeOf(const ConvLayer& layer, const Tile& tile) {
  double time = 0;
  for (const RowWindow& rows : tile.rows)
    time += cost::TaskTime(layer.chip(), TrafficOf(layer, tile.channels, rows));
  return time;
}

std::vector<RowWindow> HalveRows(const ConvLayer& layer, const Tile& tile) {
  const int64_t height = layer.output().height(), count = RoundUp(tile.rows.size(), 2);
  std::vector<RowWindow> windows;
  for (int i = 0; i < count && count <= height; ++i) {
    const int first = i * height / count;
    windows.push_back(WindowFor(layer, RowGranules(layer, tile.channels.count), first,
                                (i + 1) * height / count - first));
    if (windows.back().feature_granules >
        std::min(FeatureAreaOf(tile), layer.chip().buffer.usual_area))
      return {};
  }
  return windows;
}

std::vector<Tile> TileConvolution(const ConvLayer& layer, int max_channels) {
  const CompileOptions& options = layer.options();
  const hw::ConvolutionBuffer& buffer = layer.chip().buffer;
  std::vector<Tile> best;
  const auto consider = [&](int most, int feature_area) {
    std::vector<Tile> tiles = TileFor(layer, most, feature_area);
    if (!tiles.empty() && (best.empty() || Score(layer, tiles) < Score(layer, best))) {
      best = std::move(tiles);
    }
  };
  // No known program has a packed image in a larger area with its converter idle, or with clamps.
  const bool least_only = layer.packed_image() || !layer.target().Allows(Form::kLargeBuffer);
  const int largest = least_only ? buffer.plain_area : buffer.granules;
  const int all = std::min(max_channels, layer.output_channels());
  for (const int area : buffer.feature_areas) {
    if (area > largest || (area > buffer.usual_area && !best.empty())) break;
    consider(max_channels, area);
    // Narrower depthwise tiles are taller, so fewer rows are fetched twice.
    for (int most = layer.pass_channels(); options.tuned && layer.depthwise() && most < all;
         most *= 2)
      consider(most, area);
  }

  for (Tile& tile : best) {
    // Kept rows last only within one job.
    if (layer.target().Allows(Form::kKeptRows) && !layer.packed_image() &&
        !layer.setup().spreads() &&
        std::ssize(best) * std::ssize(tile.rows) * layer.input().batch() <
            layer.chip().max_job_tasks / 2) {
      tile = WithKeptRows(layer, tile);
    }
  }
  DeclineUnless(!best.empty(),
                "a {}x{} kernel over rows of {} pixels and {} channels does not fit the "
                "convolution buffer",
                layer.window().y.kernel, layer.window().x.kernel, layer.input().width(),
                layer.input().channels());
  return best;
}

}  // namespace rocket::npu
