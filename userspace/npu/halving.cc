// SPDX-License-Identifier: MIT
#include "userspace/npu/halving.h"

namespace rocket::npu {

std::vector<Tile> CutTile(const ConvLayer& layer, const Tile& tile, Cut cut) {
  if (cut == Cut::kNone) return {tile};
  if (cut == Cut::kRows) {
    Tile halved{tile.channels, HalveRows(layer, tile)};
    if (halved.rows.empty()) return {};
    for (RowWindow& rows : std::span(halved.rows).subspan(halved.rows.size() / 2)) rows.core = 1;
    return {halved};
  }
  const auto [first, count] = tile.channels;
  const int half = DivideUp(count, 2 * layer.pass_channels()) * layer.pass_channels();
  if (layer.depthwise() || layer.packed_image() || half >= count ||
      FeatureAreaOf(tile) > layer.chip().buffer.usual_area) {
    return {};
  }
  std::vector<Tile> halves{{{first, half}, tile.rows}, {{first + half, count - half}, tile.rows}};
  for (RowWindow& rows : halves[1].rows) rows.core = 1;
  return halves;
}

std::optional<Effort> EffortOfTiles(const ConvLayer& layer, std::span<const Tile> tiles, Cut cut) {
  Effort effort;
  for (const Tile& tile : tiles) {
    const std::vector<Tile> parts = CutTile(layer, tile, cut);
    if (parts.empty()) return std::nullopt;
    for (const Tile& part : parts) {
      for (const RowWindow& rows : part.rows) {
        cost::Traffic traffic = TrafficOf(layer, part.channels, rows);
        effort.times[rows.core] += cost::TaskTime(layer.chip(), traffic) * layer.input().batch();
        for (int image = 0; image < layer.input().batch(); ++image) effort.traffic += traffic;
      }
    }
  }
  if (cut != Cut::kRows) return effort;
  const WindowAxis& y = layer.window().y;
  const int64_t middle = layer.output().height() / 2;
  effort.output_seam = middle * layer.output().width();
  if (y.span() <= y.stride && y.pad == 0 && !layer.setup().spreads())
    effort.input_seam = middle * y.stride * layer.input().width();
  return effort;
}

}  // namespace rocket::npu
