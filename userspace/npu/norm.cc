// SPDX-License-Identifier: MIT
// The NPU has no proven product of two tensors and no square root, so both come from tables:
//
//   d   = the row, less its rounded mean, and scaled to fill int8
//   e   = the mean that the rounding has left in d. It travels as one more channel.
//   r   = a constant over the root of the sum of (d - e) * (d - e), from 0 to 254
//   out = (d * r - e * r) * gamma / that constant + beta
//
// With Q(t) = floor(t * t / 4) = 64 * (H(t) + 128) + L(t), where H and L fit int8, a product a * b
// is exactly Q(a + b) - Q(a - b), and a square is Q(2 * a).
//
// The scratch is a row of slabs, each a cube like the input's. A pass that treats all channels
// alike sees each slab as one long group, so that its cost does not grow with their square.
#include "userspace/npu/norm.h"

#include "userspace/program/host_cost.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/output_stage.h"

namespace rocket::npu {
namespace {

// Neighbours are read or written together. The slabs from kHighSum on first hold the copy of the
// input with its means, and then the squares.
enum Slab { kRoot, kCentred, kHighSum, kHighDifference, kLowSum, kLowDifference, kSlabs };

// r is stored with this taken off, so that it fits int8.
constexpr int kRootOffset = 127;
// There are this many copies of the rounded mean, so that weights of eight bits can multiply it by
// the channels.
constexpr int kMeans = 32;
// Rows may be this much narrower or wider than any that calibration saw.
constexpr double kMargin = 1.2;
// The spread is the rows' greatest deviation over their least. The compiler chooses the NPU by
// itself up to the first of these, and does so on request up to the second.
constexpr double kUsualSpread = 4, kMostSpread = 16;
constexpr int kUsualTolerance = 5;

int High(int t) { return std::min(t * t / 256 - 128, 127) * kEntryScale; }
int Low(int t) { return t * t / 4 % 64 * kEntryScale; }

int SlabChannels(const Norm& norm, const Tensor& input) {
  return RoundUp(input.channels() + norm.centred, 32);
}

// The scales of the intermediate values. Deviations and epsilon are in steps of d.
struct NormScales {
  NormScales(const Norm& norm, const Tensor& input) {
    if (!norm.spread) throw Declined("the spread of its rows is unknown; see --calibrate");
    const double scale = input.quantization.scale();
    const double reach = std::clamp(norm.spread->max_distance / scale, 1.0, 255.0);
    // A whole gain adds no rounding.
    gain = reach > 128 ? 127 / reach : std::clamp(std::floor(127 / kMargin / reach), 1.0, 16.0);
    epsilon = norm.epsilon * std::pow(gain / scale, 2);
    const auto deviation = [&](double real) {
      return std::sqrt(std::pow(real * gain / scale, 2) + epsilon);
    };
    least = deviation(norm.spread->min_deviation);
    most = deviation(norm.spread->max_deviation);
    DeclineUnless(least >= 1 && most <= 1024, "its rows do not suit its input's scale");
    unit = least / kMargin * 2 * kRootOffset;
  }

  double spread() const { return most / least; }
  // e is stored times 64 over this.
  int rest_weight() const { return std::bit_ceil<unsigned>(std::ceil(gain)); }

  double gain;
  double epsilon;
  double least, most;  // These bound the deviations, epsilon included.
  double unit;         // r is this over the deviation.
};

class NpuNorm : public NpuOperator {
 public:
  NpuNorm(const Norm& norm, const Tensor& input, const Tensor& output, const Target& target)
      : target_(target),
        scales_(norm, input),
        batch_(input.batch()),
        pixels_(input.pixels()),
        channels_(input.channels()),
        padded_(SlabChannels(norm, input)) {
    DeclineUnless(scales_.spread() <= kMostSpread, "its rows' deviations spread {:.0f} to 1",
                  scales_.spread());
    for (const Form form : {Form::kNorm, Form::kTable}) DeclineUnlessAllowed(target, form);
    // The last layer reads five slabs, each with a channel for e.
    const int most = MaxKernelBytes(*target.chip) / 5 / 32 * 32 - 1;
    DeclineUnless(channels_ <= most, "it has more than {} channels", most);
    DeclineUnless(atoms() <= INT32_MAX / 64, "its tensors are too large");
    Centre(norm, input);
    AddPerLane(Pass::kStatistics, kCentred, kHighSum, {{2}}, High);
    AddPerLane(Pass::kStatistics, kCentred, kHighDifference, {{2}}, Low);
    AddRoot(norm);
    AddPerLane(Pass::kTrailing, kRoot, kHighSum, {{1, 1}, {-1, 1}}, High);
    AddPerLane(Pass::kTrailing, kRoot, kLowSum, {{1, 1}, {-1, 1}}, Low);
    AddLast(norm, output);
    DeclineUnless(tasks() < target.chip->max_job_tasks, "it does not fit one job with its tables");
  }

  int64_t output_group_stride() const override { return pixels_; }
  int64_t scratch_bytes() const override { return kSlabs * atoms() * kAtomBytes; }
  int64_t group_multiple() const override { return layers_.back().plan->group_multiple(); }
  bool loads_table() const override { return true; }
  void AvoidOverrun() override { layers_.back().plan->AvoidOverrun(); }

  int64_t tasks() const override {
    int64_t tasks = 0;
    for (const Layer& layer : layers_) tasks += layer.plan->tasks() + (layer.table ? 1 : 0);
    return tasks * batch_;
  }

  double ModelledTime() const {
    // A table is loaded with one command word for each entry of its two halves.
    const double load =
        cost::TaskTime(*target_.chip, {.weight_bytes = 16 * int64_t{kLastEntry + 1}});
    double time = 0;
    for (const Layer& layer : layers_)
      time += layer.plan->microseconds() + (layer.table ? load : 0);
    return time * batch_;
  }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    std::vector<NpuTask> tasks;
    for (int image = 0; image < batch_; ++image) {
      const auto of_image = [&](Cube cube) { return cube.start = cube.At(image, 0), cube; };
      EmitImage(of_image(at.inputs[0]), at.scratch, of_image(at.output), memory, tasks);
    }
    return tasks;
  }

 private:
  static constexpr int kInput = -1;

  struct Layer {
    Pass pass;
    int from, to;  // These are slabs. The last pass writes the output instead.
    int64_t stride;
    NpuOperatorPtr plan;
    TableFunction table;
  };

  // Returns the size of one slab.
  int64_t atoms() const { return padded_ / kGroupChannels * pixels_; }

  void EmitImage(const Cube& input, BufferRef scratch, const Cube& output, MemoryPlanner& memory,
                 std::vector<NpuTask>& tasks) const {
    const auto extent = [&](const Cube& cube) {
      return Extent{cube.start, cube.layout.Offset(0, padded_ / kGroupChannels)};
    };
    const int use =
        memory.AddScratchUse({extent(input), {scratch, scratch_bytes()}, extent(output)});
    for (const Layer& layer : layers_) {
      const auto slab = [&](int which) {
        return Cube{scratch + which * atoms() * kAtomBytes, {0, layer.stride}};
      };
      std::vector<NpuTask> pass =
          layer.plan->Emit({{layer.from == kInput ? input : slab(layer.from)},
                            layer.pass == Pass::kLast ? output : slab(layer.to)},
                           memory);
      if (layer.table) pass = ThroughTable(std::move(pass), layer.table, scratch);
      for (NpuTask& task : pass) tasks.push_back({std::move(task.work), {{use, layer.pass}}});
    }
  }

  // A 1x1 convolution on a plane of `pixels`, from stored values to stored values.
  struct Pointwise {
    Pointwise(int64_t pixels, int inputs, int outputs)
        : weights{"norm", DataType::kInt8, {outputs, 1, 1, inputs}}, biases(outputs) {
      // A row of the widest layer must fit the convolution buffer several times.
      const int width = PlaneWidth(pixels, std::clamp(32768 / inputs, 1, 128));
      input = {"norm",
               DataType::kInt8,
               {1, static_cast<int>(pixels / width), width, inputs},
               {{1}, {0}}};
      output = input;
      output.shape.back() = outputs;
      weights.quantization = {std::vector<float>(outputs, 1), {0}};
      weights.data.Edit().resize(weights.bytes());
    }

    uint8_t& Weight(int to, int from) {
      return weights.data.Edit()[to * weights.channels() + from];
    }
    float& Gain(int to) { return weights.quantization.scales[to]; }

    Graph Layer() && { return LayerOf({}, std::move(weights), input, output, ToBytes(biases)); }

    Tensor input, output, weights;
    std::vector<int32_t> biases;
  };

  void Add(Pass pass, int from, int to, Pointwise conv) {
    NpuOperatorPtr plan = PlanLayer(std::move(conv).Layer(), PlainOptions(target_));
    DeclineUnless(plan->scratch_bytes() == 0, "its gamma spans too wide a range");
    layers_.push_back({pass, from, to, pixels_, std::move(plan)});
  }

  void Centre(const Norm& norm, const Tensor& input) {
    const int zero_point = Int8ZeroPoint(input);
    Pointwise first(pixels_, channels_, padded_ + (norm.centred ? kMeans : 0));
    // Padding holds the zero point, so the layer must know it.
    first.input.quantization.zero_points = {zero_point};
    for (int c = 0; c < padded_; ++c) {
      if (c < channels_) first.Weight(c, c) = 64;
      first.Gain(c) = (norm.centred ? 1 : scales_.gain) / 64;
    }
    if (!norm.centred) return Add(Pass::kStatistics, kInput, kCentred, std::move(first));
    first.output.quantization.zero_points = {zero_point};
    Pointwise second(pixels_, padded_ + kMeans, padded_);
    for (int lane = 0; lane < kMeans; ++lane) {
      for (int c = 0; c < channels_; ++c) first.Weight(padded_ + lane, c) = 1;
      first.Gain(padded_ + lane) = 1.0f / channels_;
      second.Weight(channels_, padded_ + lane) = -((channels_ + lane) / kMeans);
    }
    for (int c = 0; c < padded_; ++c) second.Gain(c) = scales_.gain / 64;
    for (int c = 0; c < channels_; ++c) {
      second.Weight(c, c) = 64;
      second.Weight(c, padded_) = -64;
      second.Weight(channels_, c) = 1;
    }
    second.Gain(channels_) = scales_.gain * 64 / scales_.rest_weight() / channels_;
    Add(Pass::kStatistics, kInput, kHighSum, std::move(first));
    Add(Pass::kStatistics, kHighSum, kCentred, std::move(second));
  }

  // Slab `to` + i gets `table` of the sum of `factors[i][j]` times slab `from` + j.
  void AddPerLane(Pass pass, int from, int to, const std::vector<std::vector<int>>& factors,
                  int (*table)(int)) {
    Pointwise conv(atoms(), kGroupChannels * factors[0].size(), kGroupChannels * factors.size());
    for (int lane = 0; lane < conv.output.channels(); ++lane) {
      const std::vector<int>& row = factors[lane / kGroupChannels];
      for (size_t j = 0; j < row.size(); ++j)
        conv.Weight(lane, j * kGroupChannels + lane % kGroupChannels) = row[j] * kTableStep;
    }
    conv.output.quantization.scales = {kEntryScale};
    layers_.push_back(
        {pass, from, to, atoms(),
         PlanLayer(std::move(conv).Layer(), PlainOptions(target_, ChannelForm::kTrueCount)),
         table});
  }

  // The table spans the sums of squares from 0 to past the greatest.
  void AddRoot(const Norm& norm) {
    constexpr double kSpan = 512 * kTableStep;
    const double wanted = 2 * kSpan / (channels_ * std::pow(kMargin * scales_.most, 2));
    const int shift = std::clamp(13 - std::ilogb(wanted), 0, 15);
    const double slope =
        std::ldexp(std::floor(std::min(std::ldexp(wanted, shift), 32767.0)), -shift);
    DeclineUnless(slope > 0, "its rows do not suit its input's scale");
    const int middle = std::lround(kSpan / slope);
    // The sum should lose the channels times e * e. This is as much of that as a weight can take
    // off.
    const int rest =
        norm.centred ? std::min(channels_ * scales_.rest_weight() * scales_.rest_weight() / 64, 127)
                     : 0;
    Pointwise conv(pixels_, 2 * padded_, padded_);
    for (int to = 0; to < padded_; ++to) {
      for (int c = 0; c < channels_; ++c) {
        conv.Weight(to, c) = 64;
        conv.Weight(to, padded_ + c) = 1;
      }
      if (norm.centred) conv.Weight(to, channels_) = -rest;
      conv.biases[to] = 128 * (64 * channels_ - rest) - middle;
      conv.Gain(to) = slope / kEntryScale;
    }
    const auto table = [=, scales = scales_, channels = channels_](int entry) -> int {
      const double variance = std::max(middle + entry * kTableStep / slope, 0.0) / channels;
      const double root = scales.unit / std::sqrt(variance + scales.epsilon + 1e-9);
      return std::lround(std::min((root - kRootOffset) * kEntryScale, 32767.0));
    };
    const Multiplier unit = Multiplier::Nearest(1.0 / kEntryScale);
    layers_.push_back(
        {Pass::kStatistics, kHighSum, kRoot, pixels_,
         PlanScaledLayer(std::move(conv).Layer(), {shift, shift, unit.value, unit.shift}, target_),
         table});
  }

  void AddLast(const Norm& norm, const Tensor& output) {
    constexpr int kFactors[] = {kRootOffset, 64, -64, 1, -1};
    const double scale = output.quantization.scale();
    Pointwise conv(pixels_, std::size(kFactors) * padded_, channels_);
    conv.output.type = output.type;
    conv.output.quantization.zero_points = {output.quantization.zero_point()};
    for (int c = 0; c < channels_; ++c) {
      const double gamma = norm.gamma[c] / scale, beta = norm.beta[c] / scale;
      DeclineUnless(std::abs(gamma) < 1e6 && std::abs(beta) < 1e6,
                    "its gamma or beta is out of proportion to its output's scale");
      // No normalised value is over the root of the channels.
      const bool negligible = std::abs(gamma) * std::sqrt(channels_) < 0.05;
      conv.Gain(c) = negligible ? 0x1p-6 : std::abs(gamma) / scales_.unit;
      const double bias = std::round(beta / conv.Gain(c));
      DeclineUnless(std::abs(bias) < 0x1p30,
                    "its gamma or beta is out of proportion to its output's scale");
      conv.biases[c] = bias;
      for (size_t slab = 0; !negligible && slab < std::size(kFactors); ++slab) {
        conv.Weight(c, slab * padded_ + c) = gamma < 0 ? -kFactors[slab] : kFactors[slab];
        if (!norm.centred) continue;
        const int rest = std::lround(kFactors[slab] * scales_.rest_weight() / 64.0);
        conv.Weight(c, slab * padded_ + channels_) = gamma < 0 ? rest : -rest;
      }
    }
    Add(Pass::kLast, kCentred, kSlabs, std::move(conv));
  }

  Target target_;
  NormScales scales_;
  int batch_;
  int64_t pixels_;
  int channels_, padded_;
  std::vector<Layer> layers_;
};

}  // namespace

int NormTolerance(const Norm& norm, const Tensor& input, const Tensor& output) {
  const NormScales scales(norm, input);
  double gamma = 0;
  for (const float one : norm.gamma)
    gamma = std::max<double>(gamma, std::abs(one) / output.quantization.scale());
  const double distance = std::min(127 / scales.most, std::sqrt(input.channels()));
  const double of_centring = (scales.gain < 1 ? 0.55
                              : norm.centred  ? 0.03 * scales.gain
                                              : 0) /
                             scales.least;
  const double of_rest = norm.centred ? std::pow(scales.gain / scales.least, 2) / 8 : 0;
  const double of_root = distance * (0.75 * scales.most / scales.unit + of_rest);
  return std::ceil(std::min(gamma * (of_centring + of_root), 254.0) + 0.75);
}

std::string WhyNormOnHost(const Graph& graph, const Operator& op, const Target& target) {
  const auto& norm = op.kind.Get<Norm>();
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  try {
    if (const double spread = NormScales(norm, input).spread(); spread > kUsualSpread) {
      return fmt::format("its rows' deviations spread {:.1f} to 1, which the NPU would blur",
                         spread);
    }
    if (const int steps = NormTolerance(norm, input, output); steps > kUsualTolerance)
      return fmt::format("on the NPU it could be off by {} steps", steps);
    // On the host it ends a job, and syncs its input once and its output twice.
    const double on_host = cost::SubmitTime(0) + 3 * cost::SyncTime(input.bytes()) +
                           cost::OperatorWork(graph.tensors, op).time() +
                           target.chip->rates.start_time;
    return NpuNorm(norm, input, output, target).ModelledTime() < on_host
               ? ""
               : "the host is modelled to be quicker";
  } catch (const Declined& declined) {
    return declined.what();
  }
}

NpuOperatorPtr PlanNorm(const Norm& norm, const Tensor& input, const Tensor& output,
                        const Target& target) {
  return std::make_unique<NpuNorm>(norm, input, output, target);
}

}  // namespace rocket::npu
