// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "userspace/base/error.h"
#include "userspace/passes/calibration/images.h"

namespace rocket::calibration {
namespace {

// One sample in this many is kept for the check, up to a limit that bounds its time and memory.
constexpr size_t kCheckEvery = 4, kMostChecked = 12;
// A value this many times the usual large one would cost all the others three of their eight bits.
constexpr double kOutlier = 8;
// If more than one sample in this many has such a value, the data is simply like that.
constexpr size_t kOutlierRarity = 10;
// Images that span less of their range than this show too little of what the layers can reach.
constexpr double kLeastContrast = 0.6;
constexpr size_t kMostStretched = 4;

// The values that one input takes in one sample.
struct Extent {
  Interval all;
  double peak = 0;   // This is the largest magnitude.
  double usual = 0;  // Of the values other than 0, 99 in 100 stay within this magnitude.
  double image_span = 0;
  bool whole = true;
};

Extent Measure(const Tensor& tensor, ByteView data, size_t sample) {
  Require(data.size() == tensor.bytes(), "sample {} has {} bytes for '{}', not {}", sample,
          data.size(), tensor.name, tensor.bytes());
  if (tensor.empty()) return {};
  Extent extent{{HUGE_VALF, -HUGE_VALF}};
  std::vector<float> magnitudes;
  for (size_t i = 0, count = tensor.elements(); i < count; ++i) {
    const float value = RealAt(tensor, data, i);
    Require(std::isfinite(value), "sample {} holds a value that is not a finite number", sample);
    extent.all = extent.all.With({value, value});
    extent.whole &= value == std::trunc(value);
    if (value != 0) magnitudes.push_back(std::abs(value));
  }
  if (IsImageShaped(tensor)) extent.image_span = SpanOf(tensor, data);
  if (magnitudes.empty() || !IsFloat(tensor.type)) return extent;
  extent.peak = std::ranges::max(magnitudes);
  const auto usual = magnitudes.begin() + (magnitudes.size() - 1) * 99 / 100;
  std::ranges::nth_element(magnitudes, usual);
  extent.usual = *usual;
  return extent;
}

class Divider {
 public:
  Divider(const Graph& graph, const Samples& samples)
      : inputs_(Select(graph.tensors, graph.inputs)),
        samples_(samples),
        extents_(inputs_.size()),
        ranges_(samples.image_ranges),
        order_(samples.count) {
    ranges_.resize(inputs_.size());
    std::iota(order_.begin(), order_.end(), 0);
  }

  SampleSets Run() {
    for (size_t sample = 0; sample < samples_.count; ++sample) {
      const Sample data = samples_.get(sample);
      Require(data.size() == inputs_.size(), "sample {} has {} input(s), not {}", sample,
              data.size(), inputs_.size());
      for (size_t i = 0; i < data.size(); ++i)
        extents_[i].push_back(Measure(inputs_[i], data[i], sample));
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!ranges_[i]) DropOutliers(i);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool whole =
          std::ranges::all_of(order_, [&](size_t sample) { return extents_[i][sample].whole; });
      if (!ranges_[i]) ranges_[i] = GuessImageRange(inputs_[i], Covered(i), whole);
    }
    return Deal();
  }

 private:
  Interval Covered(size_t input) const {
    Interval all = extents_[input][order_[0]].all;
    for (const size_t sample : order_) all = all.With(extents_[input][sample].all);
    return all;
  }

  void DropOutliers(size_t input) {
    const std::vector<Extent>& extents = extents_[input];
    const size_t rare = std::max<size_t>(order_.size() / kOutlierRarity, 1);
    auto usuals = Transformed(order_, [&](size_t sample) { return extents[sample].usual; });
    std::ranges::sort(usuals, std::greater());
    // Of two samples, nothing says which is the odd one.
    const double usual = usuals[usuals.size() > 2 ? rare : 0];
    const auto is_outlier = [&](size_t sample) { return extents[sample].peak > kOutlier * usual; };
    const size_t outliers = std::ranges::count_if(order_, is_outlier);
    if (usual == 0 || outliers > rare) return;
    for (const size_t sample : order_) {
      if (!is_outlier(sample)) continue;
      const std::string what =
          fmt::format("sample {} reaches {:.3g} in '{}', far beyond the usual {:.3g}", sample,
                      extents[sample].peak, inputs_[input].name, usual);
      Require(order_.size() > 1, "{}, and there is no other sample", what);
      notes_.push_back(what + ", and is left out");
    }
    std::erase_if(order_, is_outlier);
  }

  // Returns how much of the range of the inputs a sample covers, from 0 to 1 for each.
  double Reach(size_t sample) const {
    double reach = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Extent& extent = extents_[i][sample];
      reach += ranges_[i] ? extent.image_span / ranges_[i]->width()
                          : extent.all.width() / std::max(widths_[i], 1e-30);
    }
    return reach;
  }

  // Tells whether even the best sample of some image input is dark or washed out.
  bool LacksContrast() const {
    bool lacks = false;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!ranges_[i]) continue;
      double span = 0;
      for (const size_t sample : order_) span = std::max(span, extents_[i][sample].image_span);
      Require(span > 0, "every sample of '{}' is a flat colour; give typical images",
              inputs_[i].name);
      lacks |= span < kLeastContrast * ranges_[i]->width();
    }
    return lacks;
  }

  // `change(tensor, data, range)` is called for each image.
  template <typename Change>
  Sample Changed(Sample sample, Change change) const {
    for (size_t i = 0; i < sample.size(); ++i) {
      if (ranges_[i]) change(inputs_[i], sample[i], *ranges_[i]);
    }
    return sample;
  }

  SampleSets Deal() {
    for (size_t i = 0; i < inputs_.size(); ++i) widths_.push_back(Covered(i).width());
    // The sample that reaches furthest sets ranges, and the check gets some of every kind.
    std::ranges::stable_sort(order_, std::greater(), [&](size_t sample) { return Reach(sample); });
    const size_t every = std::max<size_t>(kCheckEvery, DivideUp(order_.size(), kMostChecked));
    SampleSets sets;
    std::vector<size_t> fitting;
    for (size_t i = 0; i < order_.size(); ++i) {
      if (i % every == 1) {
        sets.checking.push_back(samples_.get(order_[i]));
      } else {
        fitting.push_back(order_[i]);
      }
    }
    const bool has_images = std::ranges::any_of(ranges_, &std::optional<Interval>::has_value);
    std::string checked_on = fmt::format("{} other(s)", sets.checking.size());
    const auto mirrored = [&](size_t sample) {
      return Changed(samples_.get(sample),
                     [](const Tensor& tensor, Bytes& data, Interval) { Mirror(tensor, data); });
    };
    for (size_t i = sets.checking.empty();
         has_images && i < order_.size() && i + sets.checking.size() < kMostChecked; ++i)
      sets.mirrored.push_back(mirrored(order_[i]));
    if (sets.checking.empty()) {
      sets.checking.push_back(mirrored(order_[0]));
      checked_on = has_images ? "its mirror image" : "itself, as there is no other";
    }
    std::vector<Sample> stretched;
    if (LacksContrast()) {
      for (size_t i = 0; i < std::min(fitting.size(), kMostStretched); ++i)
        stretched.push_back(Changed(samples_.get(fitting[i]), Stretch));
      for (size_t i = 0, count = sets.checking.size(); i < count; ++i)
        sets.checking.push_back(Changed(sets.checking[i], Stretch));
      notes_.emplace_back(
          "the images are dark or pale, so copies with full contrast are used as well");
    }
    for (size_t white = 0; has_images && white < 2; ++white) {
      sets.extremes.push_back(
          Changed(sets.checking[0], [&](const Tensor& tensor, Bytes& data, Interval range) {
            data = Generate(tensor, [&](size_t) { return white ? range.most : range.least; });
          }));
    }
    sets.summary = notes_;
    sets.summary.push_back(
        fmt::format("calibrated on {} sample(s), and checked on {}", fitting.size(), checked_on));
    sets.fitting.count = fitting.size() + stretched.size();
    sets.fitting.get = [&samples = samples_, fitting, stretched = std::move(stretched)](size_t i) {
      return i < fitting.size() ? samples.get(fitting[i]) : stretched[i - fitting.size()];
    };
    return sets;
  }

  std::vector<Tensor> inputs_;
  const Samples& samples_;
  std::vector<std::vector<Extent>> extents_;     // They are indexed by input, then by sample.
  std::vector<std::optional<Interval>> ranges_;  // Only an image input has one.
  std::vector<double> widths_;                   // The samples cover this much of each input.
  std::vector<size_t> order_;                    // These are the samples that are used.
  std::vector<std::string> notes_;
};

}  // namespace

SampleSets DivideSamples(const Graph& graph, const Samples& samples) {
  Require(samples.count > 0, "calibration needs at least one sample");
  return Divider(graph, samples).Run();
}

}  // namespace rocket::calibration
