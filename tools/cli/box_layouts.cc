// SPDX-License-Identifier: MIT
// The outputs of the detectors that give a list of boxes.
#include "tools/cli/box_layouts.h"

#include <algorithm>
#include <cmath>

namespace rocket::cli {
namespace {

// Adds the box, unless its score is too low or its class is none. Lists are padded with both.
void AddListed(Candidates& result, const Detection& box, double index, double threshold) {
  if (!(box.score >= threshold && index >= 0 && index < result.found.classes.value_or(INT32_MAX)))
    return;
  result.found.boxes.emplace_back(box).index = index;
}

// Says which of the four outputs holds what.
struct SsdPlaces {
  size_t boxes, classes, scores, count;
};

// TensorFlow 1's converter keeps the operator's order, and TensorFlow 2's has another.
std::optional<SsdPlaces> FindSsdPlaces(const std::vector<Tensor>& outputs) {
  if (outputs.size() != 4) return std::nullopt;
  for (const SsdPlaces places : {SsdPlaces{0, 1, 2, 3}, SsdPlaces{1, 3, 0, 2}}) {
    const Shape& scores = outputs[places.scores].shape;
    if (scores.size() == 2 && scores[0] == 1 && outputs[places.classes].shape == scores &&
        outputs[places.boxes].shape == Shape{1, scores[1], 4} &&
        outputs[places.count].elements() == 1) {
      return places;
    }
  }
  return std::nullopt;
}

bool HasRowsOfSeven(const Inference& run) {
  return run.outputs.size() == 1 && run.outputs[0].rank() >= 2 && run.outputs[0].channels() == 7;
}

// Caffe's and OpenVINO's SSD has a row for each box: its image, class, score and corners.
Candidates ReadSsdRows(const Tensor& output, double threshold) {
  Candidates result{.suppressed = true};
  const std::vector<float> values = RealValues(output);
  for (size_t at = 0; at < values.size() && values[at] >= 0; at += 7) {
    const float* const row = &values[at];
    AddListed(result, {row[3], row[4], row[5], row[6], 0, row[2]}, row[1], threshold);
  }
  return result;
}

}  // namespace

std::vector<float> RealValues(const Tensor& tensor) {
  std::vector<float> values(tensor.elements());
  if (tensor.type == DataType::kFloat32) {
    CopyBytes(tensor.data, values.data());
  } else if (IsEightBit(tensor.type)) {
    float table[256];
    for (int i = 0; i < 256; ++i) table[i] = RealAt(tensor, Bytes(1, i), 0);
    std::ranges::transform(tensor.data, values.begin(), [&](uint8_t byte) { return table[byte]; });
  } else {
    for (size_t i = 0; i < values.size(); ++i) values[i] = RealAt(tensor, tensor.data, i);
  }
  return values;
}

std::optional<Candidates> ReadSsd(const Inference& run, const ImageShape& /*image*/,
                                  double threshold) {
  if (HasRowsOfSeven(run) && run.outputs[0].rank() == 4)
    return ReadSsdRows(run.outputs[0], threshold);
  const std::optional<SsdPlaces> places = FindSsdPlaces(run.outputs);
  if (!places) return std::nullopt;
  const auto values = Transformed(run.outputs, RealValues);
  Candidates result{.suppressed = true};
  size_t per_box = 1;
  if (run.detect != nullptr) {
    result.found.classes = run.detect->classes;
    if (run.detect->max_per_class == 0) per_box = run.detect->classes_per_box;
  }
  const std::vector<float>& scores = values[places->scores];
  for (size_t i = 0; i < scores.size() && i < per_box * values[places->count][0]; ++i) {
    if (i % per_box >= result.found.classes.value_or(1)) continue;
    const float* const side = &values[places->boxes][4 * i];
    AddListed(result, {side[1], side[0], side[3], side[2], 0, scores[i]},
              values[places->classes][i], threshold);
  }
  return result;
}

// In the flat format, a row has a box's image, its corners in pixels, its score and its class.
std::optional<Candidates> ReadYoloNas(const Inference& run, const ImageShape& image,
                                      double threshold) {
  if (!HasRowsOfSeven(run) || run.outputs[0].rank() != 2) return std::nullopt;
  Candidates result{.suppressed = true};
  const std::vector<float> values = RealValues(run.outputs[0]);
  const double width = image.width, height = image.height;
  for (size_t at = 0; at < values.size(); at += 7) {
    const float* const row = &values[at];
    AddListed(result, {row[1] / width, row[2] / height, row[3] / width, row[4] / height, 0, row[5]},
              row[6], threshold);
  }
  return result;
}

// The outputs are classes, corners and scores. The model scales the corners by its second input.
std::optional<Candidates> ReadDfine(const Inference& run, const ImageShape& /*image*/,
                                    double threshold) {
  if (run.inputs.size() != 2 || run.inputs[1].elements() != 2 || run.outputs.size() != 3)
    return std::nullopt;
  const Shape& list = run.outputs[0].shape;
  if (list.size() != 2 || list[0] != 1 || run.outputs[1].shape != Shape{1, list[1], 4} ||
      run.outputs[2].shape != list)
    return std::nullopt;
  const auto values = Transformed(run.outputs, RealValues);
  const std::vector<float> sides = RealValues(run.inputs[1]);
  Candidates result;
  for (size_t i = 0; i < values[0].size(); ++i) {
    const float* const box = &values[1][4 * i];
    AddListed(result,
              {box[0] / sides[0], box[1] / sides[1], box[2] / sides[0], box[3] / sides[1], 0,
               values[2][i]},
              values[0][i], threshold);
  }
  return result;
}

// The outputs are centres and sizes in fractions, and logits. As in Frigate, whose lists of labels
// rely on it, the scores are their softmax and the first logit is no class.
std::optional<Candidates> ReadRfDetr(const Inference& run, const ImageShape& /*image*/,
                                     double threshold) {
  if (run.outputs.size() < 2) return std::nullopt;
  const Shape& shape = run.outputs[1].shape;
  if (shape.size() != 3 || shape[0] != 1 || shape[2] < 2 ||
      run.outputs[0].shape != Shape{1, shape[1], 4})
    return std::nullopt;
  const std::vector<float> boxes = RealValues(run.outputs[0]), logits = RealValues(run.outputs[1]);
  const size_t width = shape[2];
  Candidates result{{width - 1}};
  for (size_t i = 0; 4 * i < boxes.size(); ++i) {
    const auto row = std::span(logits).subspan(i * width, width);
    const auto best = std::max_element(row.begin() + 1, row.end());
    double sum = 0;
    for (const float logit : row) sum += std::exp(logit - *best);
    const float* const box = &boxes[4 * i];
    AddListed(result,
              {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2,
               0, 1 / sum},
              best - row.begin() - 1, threshold);
  }
  return result;
}

}  // namespace rocket::cli
