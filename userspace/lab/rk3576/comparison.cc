// SPDX-License-Identifier: MIT
#include "userspace/lab/rk3576/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "userspace/base/file.h"
#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/program/verify.h"

namespace rocket::evidence::rk3576 {
namespace {

// Changes every weight, and for a depthwise layer every zero point. The packed bytes that
// change with them are those outside padding.
Graph WithOtherWeights(Graph graph) {
  const auto& conv = graph.operators[0].kind.Get<Convolution>();
  Tensor& weights = graph.tensors[conv.weights];
  // A float changes its sign, which is in the last of its four bytes.
  const bool floats = IsFloat(weights.type);
  Bytes& bytes = weights.data.Edit();
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] ^= !floats ? 1 : i % 4 == 3 ? 0x80 : 0;
  for (int32_t& zero_point : weights.quantization.zero_points) {
    if (conv.depthwise) zero_point = zero_point == 0;
  }
  return graph;
}

class LayerComparison {
 public:
  LayerComparison(const Case& theirs, Layer layer, PartComparison& result)
      : theirs_(theirs), layer_(std::move(layer)), result_(result) {}

  void Run() {
    if (IsFloat(output().type)) return RunHalves();
    const bool convolves = layer_.graph.operators[0].As<Convolution>() != nullptr;
    LayerPlan plan{layer_.input_stride, layer_.output_stride};
    if (convolves) FollowTiling(plan);
    const LayerPlan scaled = WithTheirScaling(plan);
    Case ours(CompileWithPlan(layer_.graph, layer_.options, plan));
    // Where we would take several passes, only their scaling gives tasks to compare.
    if (ours.tasks.empty()) ours = CompileLayer(layer_.graph, scaled);
    if (ours.tasks.size() != layer_.tasks.size()) {
      return Add(0, "tasks", ours.tasks.size(), layer_.tasks.size());
    }
    for (size_t i = 0; i < ours.tasks.size(); ++i) CompareFields(ours, i, SameCube(ours));
    if (convolves) CompareConstants(scaled);
  }

 private:
  const TaskFields& Theirs(size_t i) const { return theirs_.tasks[layer_.tasks[i]]; }
  const Tensor& output() const { return layer_.graph.tensors[layer_.graph.outputs[0]]; }

  template <typename Value>
  void Add(size_t i, const std::string& what, const Value& ours, const Value& theirs) {
    result_.entries.push_back(
        {{layer_.tasks[i], what, nullptr, fmt::to_string(ours), fmt::to_string(theirs)}, nullptr});
  }

  // The vendor's fp16 cases have one tile each, so our compiler is left to its own choices.
  void RunHalves() {
    const auto compile = [](const Graph& graph) {
      return Case(Compile(graph, {.least_float_work = 1}));
    };
    const Case ours = compile(layer_.graph), other = compile(WithOtherWeights(layer_.graph));
    if (ours.tasks.size() != layer_.tasks.size())
      return Add(0, "tasks", ours.tasks.size(), layer_.tasks.size());
    const auto same_place = [&](BufferRef in_ours, BufferRef in_theirs) {
      const auto same = [](BufferRef a, BufferRef b) {
        return a.buffer == b.buffer && a.offset == b.offset;
      };
      const bool writes = same(in_ours, ours.program.cubes.at(layer_.graph.outputs[0]).start);
      return ours.program.buffers[in_ours.buffer].constants.empty() &&
             same(in_theirs, writes ? layer_.output : layer_.input);
    };
    for (size_t i = 0; i < ours.tasks.size(); ++i) CompareFields(ours, i, same_place);

    const size_t last = ours.tasks.size() - 1;
    // Compares the constants that the task fetches, in units of two bytes.
    for (const Access& access : Decoder().Decode(ours.tasks[last]).accesses) {
      if (access.use != Use::kConstants) continue;
      const ByteView packed = ConstantsAt(ours.program, ours.tasks[last], *access.base);
      const ByteView changed = ConstantsAt(other.program, other.tasks[last], *access.base);
      const ByteView stored = ConstantsAt(theirs_.program, Theirs(last), *access.base);
      if (std::ssize(stored) < access.size)
        return Add<int64_t>(last, access.base->name, access.size, stored.size());
      for (int64_t at = 0; at < access.size; at += 2) {
        if (!Matters(*access.base, at, packed[at + 1] != changed[at + 1])) continue;
        const auto left = Load<uint16_t>(packed, at), right = Load<uint16_t>(stored, at);
        if (left != right)
          return Add(last, fmt::format("{} + {}", access.base->name, at), left, right);
        ++result_.constants;
      }
    }
  }

  // Whether two bytes of an fp16 layer's constants are no padding. A block has 16-byte slots, of
  // which the first two of a table's hold a float, and any other two bytes that count.
  bool Matters(const hw::Field& base, int64_t at, bool follows_weights) const {
    if (&base == &cna::kWeightAddress) return follows_weights;
    if (&base == &rdma::kCoefficientAddress) return at < 4 * int64_t{output().channels()};
    return at % 16 < (&base == &rdma::kBnConstantsAddress && at < 32 ? 4 : 2);
  }

  // Takes only where each task starts, its share of the buffer, and whether rows are reused.
  void FollowTiling(LayerPlan& plan) {
    std::ranges::stable_sort(layer_.tasks, {},
                             [&](size_t i) { return CornerOf(layer_, theirs_.tasks[i]); });
    for (size_t i = 0; i < layer_.tasks.size(); ++i) {
      const Corner corner = CornerOf(layer_, Theirs(i));
      if (plan.tiles.empty() || plan.tiles.back().first_channel != corner.channel) {
        plan.tiles.push_back({corner.channel});
      }
      plan.tiles.back().rows.push_back(
          {corner.row, static_cast<int>(Theirs(i)[cna::kFeatureGranules])});
      plan.packed_image |= Theirs(i)[cna::kPackedEnable] != 0;
      plan.reuse_rows |= Theirs(i)[cna::kContinuesReuse] != 0;
    }
  }

  // Fails if the compiler declines the layer.
  Case CompileLayer(const Graph& graph, const LayerPlan& plan) const {
    Case ours(CompileWithPlan(graph, layer_.options, plan));
    if (ours.tasks.empty()) Fail(ErrorKind::kUnsupported, "{}", ours.program.placements[0].why_cpu);
    return ours;
  }

  int RealChannels(size_t i) const {
    if (!Theirs(i).Enables(cna::kBlock) || IsFloat(output().type)) return output().channels();
    return std::min<int64_t>(Theirs(i)[dpu::kChannels],
                             output().channels() - CornerOf(layer_, Theirs(i)).channel);
  }

  SamePlace SameCube(const Case& ours) const {
    return [this, &ours](BufferRef in_ours, BufferRef in_theirs) {
      const Graph& graph = layer_.graph;
      for (const auto& [id, start] :
           {std::pair{graph.inputs[0], layer_.input}, {graph.outputs[0], layer_.output}}) {
        if (ours.program.cubes.at(id).start.buffer != in_ours.buffer) continue;
        return in_theirs.buffer == start.buffer &&
               in_theirs.offset - start.offset == in_ours.offset;
      }
      return false;
    };
  }

  void CompareFields(const Case& ours, size_t i, const SamePlace& same_place) {
    const Pair pair{
        {ours.program, ours.tasks[i]}, {theirs_.program, Theirs(i)}, layer_.graph, RealChannels(i)};
    for (Difference& found :
         DifferencesOfTask(layer_.tasks[i], pair.ours, pair.theirs, same_place)) {
      const Rule* rule = found.field == nullptr ? nullptr : RuleFor(*found.field, pair);
      result_.entries.push_back({std::move(found), rule});
    }
    for (const hw::Register& reg : kRegisters.all) {
      if (ours.tasks[i].Enables(*reg.block)) result_.fields += std::ssize(reg.fields);
    }
  }

  LayerPlan WithTheirScaling(LayerPlan plan) const {
    size_t first = 0;
    for (LayerPlan::Tile& tile : plan.tiles) {
      tile.scaling = ScalingOf(theirs_.program, Theirs(first));
      first += tile.rows.size();
    }
    return plan;
  }

  void CompareConstants(const LayerPlan& plan) {
    const Case ours = CompileLayer(layer_.graph, plan);
    const Case other = CompileLayer(WithOtherWeights(layer_.graph), plan);
    for (size_t i = 0; i < ours.tasks.size(); ++i) {
      CompareWeights(ours, other, i);
      CompareTable(ours, i);
    }
  }

  void CompareWeights(const Case& ours, const Case& other, size_t i) {
    const TaskFields& task = ours.tasks[i];
    const ByteView packed = ConstantsAt(ours.program, task, cna::kWeightAddress);
    const ByteView changed = ConstantsAt(other.program, other.tasks[i], cna::kWeightAddress);
    const ByteView stored = ConstantsAt(theirs_.program, Theirs(i), cna::kWeightAddress);
    const auto& conv = layer_.graph.operators[0].kind.Get<Convolution>();
    const auto sum = [](ByteView bytes, int64_t at) {
      return Load<int8_t>(bytes, at) + Load<int8_t>(bytes, at ^ 2);
    };
    int64_t live = 0;
    bool split = false;
    for (int64_t at = 0; at < std::min<int64_t>(task[cna::kWeightBytes], stored.size() & ~3);
         ++at) {
      if (packed[at] == changed[at]) continue;
      ++live;
      if (packed[at] == stored[at]) continue;
      const bool same_sum = conv.depthwise && sum(packed, at) == sum(stored, at);
      if (same_sum && std::exchange(split, true)) continue;
      Add<int>(i, fmt::format("weight byte {}", at), packed[at], stored[at]);
      if (!same_sum) return;
      result_.entries.back().rule = &WeightSplitRule();
    }
    const int64_t each = layer_.graph.tensors[conv.weights].elements() / output().channels();
    const int64_t expected = RealChannels(i) * each * (conv.depthwise ? 2 : 1);
    if (live != expected) Add(i, "weight bytes outside padding", live, expected);
    result_.constants += live;
  }

  void CompareTable(const Case& ours, size_t i) {
    const auto text = [&](const Program& program, const TaskFields& task, int channel) {
      const Coefficients table = CoefficientsOf(program, task, channel);
      const Scaling scaling = ScalingOf(program, task);
      return fmt::format("bias {}, factor {}, gain {}, shifts {} and {}", table.bias,
                         table.input_sum_factor, table.gain, scaling.positive_shift,
                         scaling.negative_shift);
    };
    for (int channel = 0; channel < RealChannels(i); ++channel) {
      const std::string left = text(ours.program, ours.tasks[i], channel);
      const std::string right = text(theirs_.program, Theirs(i), channel);
      if (left != right)
        return Add(i, fmt::format("coefficients of channel {}", channel), left, right);
      result_.constants += 3;
    }
  }

  const Case& theirs_;
  Layer layer_;
  PartComparison& result_;
};

}  // namespace

std::vector<PartComparison> Compare(const Case& theirs) {
  VerifyForeign(theirs.program, DecoderFor);
  std::vector<PartComparison> results;
  for (const Case::Part& part : theirs.parts) {
    PartComparison& result = results.emplace_back(PartComparison{part.name});
    try {
      LayerComparison(theirs, part.load(theirs), result).Run();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      result.unsupported = error.what();
    }
  }
  return results;
}

std::vector<PartComparison> CompareCase(const std::string& path) {
  const std::string file = JobFileOf(path);
  const char* const neither = "it is neither a vendor case nor a job; to compare streams, give two";
  const Bytes contents = ReadFile(file);
  Require(LooksLikeJson(contents), "{}: {}", file, neither);
  const Json text = ParseJson(file, contents);
  if (IsVendorCase(text)) return ReadingJson(file, [&] { return Compare(VendorCase(text)); });
  Require(text.contains("submits"), "{}: {}", file, neither);
  const JobImage image = LoadJobFolder(file, text);
  return ReadingJson(file, [&] { return Compare(JobCase(file, text, image)); });
}

}  // namespace rocket::evidence::rk3576
