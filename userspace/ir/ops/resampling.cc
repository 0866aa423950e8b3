// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/resampling.h"

namespace rocket {
namespace {

using WeightedRows = std::vector<WeightedRow>;

// Computes an output whose rows have `size` elements, each from its terms by `combine`.
Bytes CombineRows(const auto& kind, const OpData& op, size_t size, auto combine, double fill = 0) {
  Bytes result(op.out().bytes());
  size_t next = 0;
  kind.ForEachRow(op, [&](std::span<const WeightedRow> terms) {
    for (size_t i = 0; i < size; ++i) {
      double value = fill;
      for (size_t n = 0; n < terms.size(); ++n) {
        const double term = terms[n].weight * op.Real(terms[n].row * size + i);
        value = n == 0 ? term : combine(value, term);
      }
      StoreReal(op.out(), result, next++, value);
    }
  });
  return result;
}

// Gives `rows` one more axis of `size`, along which each of them takes all of the terms `along`.
void ExtendRows(WeightedRows& rows, int size, const WeightedRows& along) {
  const size_t count = rows.size();
  for (size_t i = 0; i < count; ++i) {
    for (const WeightedRow& term : along)
      rows.push_back({rows[i].row * size + term.row, rows[i].weight * term.weight});
  }
  rows.erase(rows.begin(), rows.begin() + count);
}

// Folds a position into the span from `low` to `high`, as mirrors at both ends would.
double Mirrored(double position, double low, double high) {
  if (high == low) return low;
  const double folded = std::fmod(std::abs(position - low), 2 * (high - low));
  return low + std::min(folded, 2 * (high - low) - folded);
}

// Lists the pixels that one coordinate of a point reads along an axis of `size`.
void GridTerms(const GridSample& grid, double coordinate, int size, bool single,
               WeightedRows& terms) {
  using enum GridSample::Mode;
  using enum GridSample::Outside;
  const bool edges = grid.units == GridSample::Units::kEdges;
  const auto pixels = [&](auto x) {
    return edges ? ((x + 1) * size - 1) / 2 : (x + 1) / 2 * (size - 1);
  };
  double position = coordinate;
  // A last bit can move the nearest pixel, so that is found in the precision of the grid.
  if (grid.units != GridSample::Units::kPixels) {
    position =
        single && grid.mode == kNearest ? pixels(static_cast<float>(position)) : pixels(position);
  }
  terms.clear();
  // Such a position is outside, and beyond the reach of any mirror.
  if (!(std::abs(position) < 0x1p52)) position = position > 0 ? 0x1p52 : -0x1p52;
  const int count = grid.mode == kNearest ? 1 : grid.mode == kLinear ? 2 : 4;
  const double first =
      count == 1 ? std::nearbyint(position) : std::floor(position) - (grid.mode == kCubic);
  for (int tap = 0; tap < count; ++tap) {
    double at = first + tap;
    const double distance = std::abs(at - position);
    const double weight = count == 1 ? 1 : count == 2 ? 1 - distance : CubicWeight(distance, -0.75);
    if (grid.outside == kReflection) at = Mirrored(at, -0.5 * edges, size - 1 + 0.5 * edges);
    if (grid.outside == kBorder) at = std::clamp(at, 0.0, size - 1.0);
    if (at >= 0 && at < size) terms.push_back({static_cast<size_t>(at), weight});
  }
}

// Lists the pixels that the points of a box's `bin` read along an axis of `size`, with weights that
// average those points. Returns how many points there are.
int BinTerms(const RoiAlign& align, float low, float high, int bin, int bins, int size,
             WeightedRows& terms) {
  // The count of points is rounded up, so this follows the float32 arithmetic that defines it.
  const float shift = align.half_pixel ? 0.5 : 0, start = low * align.scale - shift;
  const float extent = high * align.scale - shift - start;
  const float step = (align.half_pixel ? extent : std::max(extent, 1.0f)) / bins;
  const float points = align.samples > 0 ? align.samples : std::ceil(step);
  Require(std::isfinite(step) && points <= RoiAlign::kMaxSamples,
          "a box has bins of {} pixels, and the limit is {}", step, RoiAlign::kMaxSamples);
  terms.clear();
  for (int i = 0; i < points; ++i) {
    const float position = start + bin * step + (i + 0.5f) * step / points;
    const double inside = position >= -1 && position <= size ? 1 : 0;
    const double at = std::clamp<double>(position, 0, size - 1), share = at - std::floor(at);
    const size_t before = at;
    terms.push_back({before, inside * (1 - share)});
    terms.push_back({std::min<size_t>(before + 1, size - 1), inside * share});
  }
  return std::max(points, 1.0f);
}

}  // namespace

double CubicWeight(double distance, double a) {
  const double x = distance;
  return x <= 1 ? ((a + 2) * x - a - 3) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

Shape AxisTaps::OutputShape(const OpTensors& op) const {
  op.RequireAxis(axis);
  Shape shape = op.in().shape;
  Require(std::ranges::is_sorted(ends) && (ends.empty() || ends[0] >= 0) &&
              First(ends.size()) == std::ssize(sources),
          "its table of sources is damaged");
  for (const int source : sources)
    Require(source >= 0 && source < shape[axis], "it reads element {} of {}", source, shape[axis]);
  RequireWorkInLimit(1.0 * op.in().elements() / std::max(shape[axis], 1) * sources.size());
  shape[axis] = ToSize(ends.size());
  return shape;
}

void Resample::Check(const OpTensors& op) const {
  RequireReal(op.out());
  Require(weights.size() == taps.sources.size(), "it has not one weight for each source");
}

void Resample::ForEachRow(const OpData& op, const RowVisitor& visit) const {
  const size_t length = op.in().shape[taps.axis], rows = op.in().elements() / taps.RowSize(op);
  WeightedRows terms;
  for (size_t first = 0; first < rows; first += length) {
    for (size_t output = 0; output < taps.ends.size(); ++output) {
      terms.clear();
      for (int tap = taps.First(output); tap < taps.ends[output]; ++tap)
        terms.push_back({first + taps.sources[tap], weights[tap]});
      visit(terms);
    }
  }
}

Bytes Resample::Evaluate(const OpData& op) const {
  return CombineRows(*this, op, taps.RowSize(op), std::plus(), fill);
}

void AxisMaxPool::Check(const OpTensors& op) const {
  for (size_t output = 0; output < taps.ends.size(); ++output)
    Require(taps.First(output) < taps.ends[output], "a window holds no element of the input");
  if (index_step != 0) RequireIndices(op.out(1));
  if (op.inputs.size() == 1) return;
  RequireIndices(op.in(1));
  RequireShape(op.in(1), op.in().shape);
}

std::vector<Bytes> AxisMaxPool::Evaluate(const OpData& op) const {
  const size_t size = taps.RowSize(op), length = op.in().shape[taps.axis];
  std::vector<size_t> chosen(op.out().elements());
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t output = i / size % taps.ends.size(), outer = i / size / taps.ends.size();
    for (int first = taps.First(output), tap = first; tap < taps.ends[output]; ++tap) {
      const size_t source = (outer * length + taps.sources[tap]) * size + i % size;
      const double value = op.Real(source);
      if (tap == first || value > op.Real(chosen[i]) || std::isnan(value)) chosen[i] = source;
    }
  }
  std::vector<Bytes> results = {op.Each([&](size_t i) { return op.Real(chosen[i]); })};
  if (index_step == 0) return results;
  results.push_back(op.ForOutput(1).Each([&](size_t i) -> uint64_t {
    return chosen[i] / size % length * index_step +
           (op.inputs.size() > 1 ? op.Integer(chosen[i], 1) : 0);
  }));
  return results;
}

std::vector<Shape> GridSample::OutputShapes(const OpTensors& op) {
  Shape shape = op.in(1).shape;
  Require(op.in().rank() >= 3 && shape.size() >= 2 && shape[0] == op.in().shape[0] &&
              shape.back() == op.in().rank() - 2,
          "a grid of {} does not fit its input", Describe(shape));
  shape.back() = op.in().channels();
  return {shape};
}

void GridSample::Check(const OpTensors& op) {
  RequireReal(op.in(1));
  RequireWorkInLimit(op.out().elements() * std::pow(4.0, op.in(1).channels()));
}

void GridSample::ForEachRow(const OpData& op, const RowVisitor& visit) const {
  const size_t axes = op.in(1).channels(), points = op.in(1).elements() / axes;
  const size_t per_image = points / op.in().shape[0];
  const bool single = op.in(1).type != DataType::kFloat64;
  WeightedRows terms, along;
  for (size_t point = 0; point < points; ++point) {
    terms = {{point / per_image, 1}};
    for (size_t axis = 1; axis <= axes; ++axis) {
      const int size = op.in().shape[axis];
      GridTerms(*this, op.Real((point + 1) * axes - axis, 1), size, single, along);
      ExtendRows(terms, size, along);
    }
    visit(terms);
  }
}

Bytes GridSample::Evaluate(const OpData& op) const {
  return CombineRows(*this, op, op.in().channels(), std::plus());
}

std::vector<Shape> RoiAlign::OutputShapes(const OpTensors& op) const {
  Require(op.in().rank() == 4, "its input needs four dimensions");
  const int boxes = op.in(2).elements();
  RequireShape(op.in(1), {boxes, 4});
  return {{boxes, height, width, op.in().channels()}};
}

void RoiAlign::Check(const OpTensors& op) const {
  RequireReal(op.in(1));
  RequireIndices(op.in(2));
  Require(samples >= 0 && samples <= kMaxSamples, "its sampling ratio of {} is not 0 to {}",
          samples, kMaxSamples);
}

void RoiAlign::ForEachRow(const OpData& op, const RowVisitor& visit) const {
  const Tensor& in = op.in();
  WeightedRows terms, down, across;
  double work = 0;
  for (size_t box = 0; box < op.in(2).elements(); ++box) {
    const int64_t image = op.Integer(box, 2);
    Require(image >= 0 && image < in.batch(), "'{}' holds the index {}, for a batch of {}",
            op.in(2).name, image, in.batch());
    const auto side = [&](size_t index) -> float { return op.Real(4 * box + index, 1); };
    for (int y = 0; y < height; ++y) {
      const int rows = BinTerms(*this, side(1), side(3), y, height, in.height(), down);
      for (int x = 0; x < width; ++x) {
        const int columns = BinTerms(*this, side(0), side(2), x, width, in.width(), across);
        terms = {{static_cast<size_t>(image), largest ? 1 : 1.0 / rows / columns}};
        ExtendRows(terms, in.height(), down);
        ExtendRows(terms, in.width(), across);
        // Listing a term takes as long as many sums do.
        RequireWorkInLimit(work += terms.size() * (64.0 + in.channels()));
        visit(terms);
      }
    }
  }
}

Bytes RoiAlign::Evaluate(const OpData& op) const {
  return CombineRows(*this, op, op.in().channels(),
                     [&](double a, double b) { return largest ? Maximum(a, b) : a + b; });
}

}  // namespace rocket
