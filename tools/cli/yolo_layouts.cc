// SPDX-License-Identifier: MIT
// The outputs of the YOLO detectors that give boxes for each cell of a grid.
#include <algorithm>
#include <array>
#include <cmath>

#include "tools/cli/box_layouts.h"

namespace rocket::cli {
namespace {

// The fields of many boxes, with either a row or a column for each box.
struct Fields {
  std::span<const float> values;
  size_t boxes, fields;
  bool box_in_row;

  float At(size_t box, size_t field) const {
    return values[box_in_row ? box * fields + field : field * boxes + box];
  }
};

// Returns the boxes whose best class reaches the threshold, with their centres and sizes as
// `place` gives them. With `objectness`, field 4 scales the scores that follow it.
template <typename Place>
std::vector<Detection> BestClasses(const Fields& table, size_t end, bool objectness,
                                   double threshold, Place place) {
  const size_t first = objectness ? 5 : 4;
  // A first pass in the order of memory finds the few boxes that need a closer look.
  std::vector<float> best(table.boxes, -INFINITY);
  for (size_t field = first; !table.box_in_row && field < end; ++field) {
    for (size_t box = 0; box < table.boxes; ++box)
      best[box] = std::max(best[box], table.At(box, field));
  }
  std::vector<Detection> found;
  for (size_t box = 0; box < table.boxes; ++box) {
    for (size_t field = first; table.box_in_row && field < end; ++field)
      best[box] = std::max(best[box], table.At(box, field));
    const double score = best[box] * (objectness ? double{table.At(box, 4)} : 1);
    if (!(score >= threshold) || !std::isfinite(score)) continue;
    size_t field = first;
    while (table.At(box, field) != best[box]) ++field;
    const auto [x, y, width, height] = place(box);
    found.push_back(
        {x - width / 2, y - height / 2, x + width / 2, y + height / 2, field - first, score});
  }
  return found;
}

using Centred = std::array<double, 4>;

// Returns how many boxes YOLO gives for each grid cell, or 0 if `count` fits no grid.
int BoxesPerCell(const ImageShape& image, int count) {
  int64_t cells = 0;
  for (const int stride : {8, 16, 32, 64}) {
    cells += DivideUp(image.width, stride) * DivideUp(image.height, stride);
    // Only the models for large images have the last grid.
    for (const int boxes : {1, 3}) {
      if (stride >= 32 && count == boxes * cells) return boxes;
    }
  }
  return 0;
}

// Returns the field of YOLOv8's boxes at which the scores end. In a pose model, landmarks follow
// them. Those are in pixels, so they exceed 1.
size_t EndOfScores(const Tensor& tensor, const Fields& table) {
  const float most = 2 + (tensor.quantised() ? tensor.quantization.scale() : 0);
  for (size_t field = 5; !table.box_in_row && field < table.fields; ++field) {
    const auto scores = table.values.subspan(field * table.boxes, table.boxes);
    if (std::ranges::any_of(scores, [&](float score) { return score > most; })) return field;
  }
  return table.fields;
}

// YOLOv10 and YOLO26 give their best boxes, each as corners, a score and a class.
std::optional<Candidates> ReadFinished(const Fields& table, const ImageShape& image,
                                       double threshold) {
  float farthest = 0;
  for (size_t box = 0; box < table.boxes; ++box) {
    const float index = table.At(box, 5);
    if (index != std::floor(index) || index < 0 || index > INT16_MAX) return std::nullopt;
    farthest = std::max(farthest, table.At(box, 2));
  }
  const double width = farthest > 2 ? image.width : 1, height = farthest > 2 ? image.height : 1;
  Candidates result{.suppressed = true};
  for (size_t box = 0; box < table.boxes; ++box) {
    if (!(table.At(box, 4) >= threshold)) continue;
    result.found.boxes.push_back({table.At(box, 0) / width, table.At(box, 1) / height,
                                  table.At(box, 2) / width, table.At(box, 3) / height,
                                  static_cast<size_t>(table.At(box, 5)), table.At(box, 4)});
  }
  return result;
}

std::optional<Candidates> ReadOneOutput(const Tensor& tensor, const ImageShape& image,
                                        double threshold) {
  const Shape& shape = tensor.shape;
  if (shape.size() != 3 || shape[0] != 1 || std::min(shape[1], shape[2]) <= 4) return std::nullopt;
  const int version = YoloVersion(image, shape);
  const bool in_rows = version == 5 || (version == 0 && shape[1] >= shape[2]);
  const std::vector<float> values = RealValues(tensor);
  const Fields table{values, static_cast<size_t>(shape[in_rows ? 1 : 2]),
                     static_cast<size_t>(shape[in_rows ? 2 : 1]), in_rows};
  if (in_rows && table.fields == 6 && BoxesPerCell(image, table.boxes) == 0) {
    if (auto finished = ReadFinished(table, image, threshold)) return finished;
  }
  // The centres cover the image: in pixels from ONNX, and in fractions from TFLite.
  float farthest = 0;
  for (size_t box = 0; box < table.boxes; ++box) farthest = std::max(farthest, table.At(box, 0));
  const double width = farthest > 2 ? image.width : 1, height = farthest > 2 ? image.height : 1;
  const size_t end = EndOfScores(tensor, table);
  const auto place = [&](size_t box) {
    return Centred{table.At(box, 0) / width, table.At(box, 1) / height, table.At(box, 2) / width,
                   table.At(box, 3) / height};
  };
  return Candidates{
      {end - (version == 5 ? 5 : 4), BestClasses(table, end, version == 5, threshold, place)}};
}

// YOLOv7 may give each of its grids by itself, after the sigmoid. The anchors are not in the model,
// so these are the ones that it was published with.
std::optional<Candidates> ReadGrids(const std::vector<Tensor>& grids, const ImageShape& image,
                                    double threshold) {
  static constexpr int kAnchors[3][3][2] = {{{12, 16}, {19, 36}, {40, 28}},
                                            {{36, 75}, {76, 55}, {72, 146}},
                                            {{142, 110}, {192, 243}, {459, 401}}};
  Candidates result;
  for (const Tensor& grid : grids) {
    const Shape& shape = grid.shape;
    if (shape.size() != 4 || shape[0] != 1 || shape[1] != grids[0].shape[1] || shape[1] % 3 != 0 ||
        shape[1] <= 15)
      return std::nullopt;
    int level = 0;
    while (level < 3 && (shape[2] != DivideUp(image.height, 8 << level) ||
                         shape[3] != DivideUp(image.width, 8 << level)))
      ++level;
    if (level == 3) return std::nullopt;
    const std::vector<float> values = RealValues(grid);
    const size_t fields = shape[1] / 3, columns = shape[3], cells = shape[2] * columns;
    const double stride = 8 << level;
    result.found.classes = fields - 5;
    for (int anchor = 0; anchor < 3; ++anchor) {
      const Fields table{std::span(values).subspan(anchor * fields * cells), cells, fields, false};
      const auto place = [&](size_t cell) {
        const size_t row = cell / columns;
        return Centred{
            (2 * table.At(cell, 0) - 0.5 + cell % columns) * stride / image.width,
            (2 * table.At(cell, 1) - 0.5 + row) * stride / image.height,
            std::pow(2 * table.At(cell, 2), 2) * kAnchors[level][anchor][0] / image.width,
            std::pow(2 * table.At(cell, 3), 2) * kAnchors[level][anchor][1] / image.height};
      };
      std::ranges::copy(BestClasses(table, fields, true, threshold, place),
                        std::back_inserter(result.found.boxes));
    }
  }
  return result;
}

}  // namespace

int YoloVersion(const ImageShape& image, const Shape& output) {
  if (output.size() != 3 || output[0] != 1) return 0;
  if (output[1] > 4 && BoxesPerCell(image, output[2]) == 1) return 8;
  return output[2] > 5 && BoxesPerCell(image, output[1]) == 3 ? 5 : 0;
}

std::optional<Candidates> ReadYolo(const Inference& run, const ImageShape& image,
                                   double threshold) {
  return run.outputs.size() == 1 ? ReadOneOutput(run.outputs[0], image, threshold)
                                 : ReadGrids(run.outputs, image, threshold);
}

// YOLOX gives an offset within the cell, and the logarithm of a size in cells.
std::optional<Candidates> ReadYolox(const Inference& run, const ImageShape& image,
                                    double threshold) {
  const Shape& shape = run.outputs[0].shape;
  if (shape.size() != 3 || shape[0] != 1 || shape[2] <= 5 || BoxesPerCell(image, shape[1]) != 1)
    return std::nullopt;
  const std::vector<float> values = RealValues(run.outputs[0]);
  const Fields table{values, static_cast<size_t>(shape[1]), static_cast<size_t>(shape[2]), true};
  const auto place = [&](size_t box) {
    int64_t cell = box;
    for (int stride = 8;; stride *= 2) {
      const int64_t columns = DivideUp(image.width, stride), row = cell / columns;
      if (row < DivideUp(image.height, stride)) {
        const double across = 1.0 * stride / image.width, down = 1.0 * stride / image.height;
        return Centred{(table.At(box, 0) + cell % columns) * across,
                       (table.At(box, 1) + row) * down, std::exp(table.At(box, 2)) * across,
                       std::exp(table.At(box, 3)) * down};
      }
      cell -= columns * DivideUp(image.height, stride);
    }
  };
  return Candidates{{table.fields - 5, BestClasses(table, table.fields, true, threshold, place)}};
}

}  // namespace rocket::cli
