// SPDX-License-Identifier: MIT
// Decides where each operator runs.
#include <algorithm>
#include <map>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/npu/compilation.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/half_regions.h"
#include "userspace/npu/layer_fusion.h"
#include "userspace/npu/lowering.h"
#include "userspace/npu/matmul.h"
#include "userspace/npu/node_builder.h"
#include "userspace/npu/norm.h"
#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

constexpr std::string_view kFusedInto = "in the tasks of operator";

class Partitioner {
 public:
  explicit Partitioner(Compilation& compilation)
      : graph_(compilation.graph),
        numbered_(compilation.numbered),
        options_(compilation.options),
        partition_(compilation.partition = Partition(graph_)),
        decisive_(compilation.decisive),
        exact_(compilation.exact),
        half_(compilation.half) {
    auto next = graph_.operators.begin();
    for (const Operator& op : numbered_) {
      const bool remains = next != graph_.operators.end() && next->outputs == op.outputs;
      rewritten_.push_back(remains ? &*next++ : nullptr);
    }
  }

  std::vector<Placement> Run() {
    if (options_.target.has_npu) FindSpreaders();
    LookAhead();
    for (const TensorId id : graph_.inputs) states_[id].origin = Origin::kCaller;
    std::vector<Placement> placements;
    size_t tasks = 0;
    for (partition_.op = 0; partition_.op < numbered_.size(); ++partition_.op) {
      const Operator& op = numbered_[partition_.op];
      Placement& placement =
          placements.emplace_back(Placement{.name = NameIn(graph_.tensors, op),
                                            .output = op.output(),
                                            .macs = MultiplyAccumulates(graph_.tensors, op)});
      const size_t first = partition_.nodes.size();
      const Operator* const rewritten = rewritten_[partition_.op];
      placement.folded = rewritten == nullptr || spreaders_.contains(op.output());
      if (!placement.folded && !PlaceTransposed(*rewritten, placements))
        PlaceOne(*rewritten, placements);
      for (const Node& node : std::span(partition_.nodes).subspan(first)) tasks += node.tasks();
      if (tasks > kMaxProgramTasks) {
        Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} tasks",
             kMaxProgramTasks);
      }
    }
    DescribeFolded(placements);
    return placements;
  }

 private:
  // Where a tensor's values come from.
  enum class Origin { kConstant, kCaller, kNpu, kCpuInCube, kCpu };

  struct TensorState {
    Origin origin = Origin::kConstant;
    bool feeds_layer = false;  // It reaches a layer through operators that the NPU can run.
    bool wants_cube = false;   // It does so, or reaches one through operators that work in cubes.
  };

  // Whether an operator runs in fp16 has been decided already, whatever its neighbours do.
  Benefit BenefitHere(const Operator& op) const {
    if (half_[op.output()]) return Benefit::kLayer;
    return spreaders_.contains(op.output()) ? Benefit::kLayout : BenefitOf(graph_, op);
  }

  void FindSpreaders() {
    std::map<TensorId, size_t> pads;
    for (size_t i = 0; i < rewritten_.size(); ++i) {
      const Operator* const op = rewritten_[i];
      if (op == nullptr) continue;
      if (op->As<Pad>() && fuser_.HasOneReader(op->output())) pads[op->output()] = i;
      const auto pad = pads.find(op->inputs[0]);
      if (pad != pads.end() && BenefitHere(*op) == Benefit::kLayer &&
          AsTransposed(graph_, *rewritten_[pad->second], *op)) {
        spreaders_[pad->first] = {rewritten_[pad->second], pad->second};
      }
    }
  }

  void LookAhead() {
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      const Benefit benefit = BenefitHere(*op);
      const TensorState after = states_[op->output()];
      for (const TensorId id : op->inputs) {
        TensorState& state = states_[id];
        state.feeds_layer |=
            benefit == Benefit::kLayer || (benefit != Benefit::kNone && after.feeds_layer);
        state.wants_cube |=
            state.feeds_layer || (after.wants_cube && WorksInCubes(graph_.tensors, *op));
      }
    }
  }

  bool AnyInputFrom(const Operator& op, std::initializer_list<Origin> origins) const {
    return std::any_of(op.inputs.begin(), op.inputs.end(), [&](TensorId id) {
      return std::count(origins.begin(), origins.end(), states_[id].origin) > 0;
    });
  }

  std::string WhyNotInHalves(const Operator& op) const {
    if (!options_.half_products) return "fp16 is switched off";
    const Form form =
        op.As<Convolution>()->depthwise ? Form::kFp16Depthwise : Form::kFp16Convolution;
    if (!options_.target.Allows(form))
      return fmt::format("the form '{}' is switched off", DefOf(form).name);
    return options_.wide.contains(graph_.tensors[op.output()].name)
               ? "it needs the accuracy of float32"
               : "it is too little work for a submit, or its result is rounded to an integer";
  }

  // Tells whether `op` is a table for the caller's image. After the CPU, the first layer can still
  // take that in a packed form.
  bool MapsImage(const Operator& op) const {
    if (!options_.tuned || !op.As<Lookup>() || !AnyInputFrom(op, {Origin::kCaller})) return false;
    const Tensor &in = graph_.tensors[op.inputs[0]], &out = graph_.tensors[op.output()];
    return in.rank() == 4 && in.channels() == 3 && states_[op.output()].feeds_layer &&
           !ChangesNothing(op.kind.Get<Lookup>(), in, out);
  }

  // Returns the reason to leave `op` to the CPU, or nothing if the NPU should try it.
  std::string WhyNot(const Operator& op, Benefit benefit) const {
    if (!options_.target.has_npu) return "the device is the CPU";
    if (op.As<If>()) return "its branch is chosen at run time";
    if (half_[op.output()]) return "";
    if (op.As<Norm>()) {
      if (benefit == Benefit::kNone) return "it is not quantised, and not between layers in fp16";
      if (options_.norm_form != NormForm::kAuto) {
        return options_.norm_form == NormForm::kHost ? "the host's form was asked for" : "";
      }
      std::string why = WhyNormOnHost(graph_, op, options_.target);
      if (!why.empty()) return why;
      const bool between = states_[op.output()].feeds_layer && AnyInputFrom(op, {Origin::kNpu});
      return between ? "" : "the NPU's work ends or starts here anyway";
    }
    if (benefit == Benefit::kNone) {
      if (!op.As<Convolution>()) {
        return HalfBenefitOf(graph_, op) == Benefit::kNone ? "it has no NPU form"
                                                           : "it is not between layers in fp16";
      }
      if (!graph_.tensors[op.inputs[0]].quantised()) return WhyNotInHalves(op);
      return graph_.tensors[op.output()].quantised() ? "its bias is finer than the NPU's sums"
                                                     : "its output is not quantised";
    }
    if (MapsImage(op)) return "an image's few channels would fill a whole group on the NPU";
    if (benefit == Benefit::kLayer || states_[op.output()].feeds_layer) return "";
    const bool alone = AnyInputFrom(op, {Origin::kCpu, Origin::kCpuInCube}) ||
                       (benefit == Benefit::kLayout && !AnyInputFrom(op, {Origin::kNpu}));
    return alone ? "its neighbours run there, and it is not worth a submit" : "";
  }

  // Calls `lower`, and tells whether it took the operator. If it declines, its nodes are removed.
  template <typename Function>
  bool Try(Placement& placement, Function lower) {
    const size_t first = partition_.nodes.size();
    try {
      placement.route = lower();
      placement.why_cpu.clear();
      placement.declined = false;
    } catch (const Declined& declined) {
      partition_.nodes.erase(partition_.nodes.begin() + first, partition_.nodes.end());
      placement.why_cpu = declined.what();
      placement.declined = true;
    }
    return !placement.declined;
  }

  // A model that takes uint8 often starts with a change to int8, which the first layer can skip.
  std::optional<std::string> LowerImageLayer(const Operator& op,
                                             std::vector<Placement>& placements) {
    const size_t count = partition_.nodes.size();
    const Node* const before = count > 0 ? &partition_.nodes.back() : nullptr;
    const bool skips = before != nullptr && before->output() == op.inputs[0] && !before->npu &&
                       !before->starts_on_host() && rewritten_[before->op]->As<Lookup>() &&
                       fuser_.HasOneReader(op.inputs[0]);
    const TensorId source = skips ? before->inputs[0] : op.inputs[0];
    if (states_[source].origin != Origin::kCaller && states_[source].origin != Origin::kCpu)
      return std::nullopt;
    std::optional<std::string> route = LowerFirstLayer(graph_, op, source, options_, partition_);
    if (route && skips) {
      placements[partition_.nodes[count - 1].op].folded = true;
      partition_.nodes.erase(partition_.nodes.begin() + count - 1);
    }
    return route;
  }

  std::string LowerOne(const Operator& op, std::vector<Placement>& placements) {
    const bool half = half_[op.output()];
    const auto [convolution, exact] =
        half ? LayerFuser::Outcome{fuser_.TryToFuseHalves(op)} : fuser_.TryToFuse(op);
    if (convolution) {
      placements[*convolution].folded = true;
      const std::string& route = placements[*convolution].route;
      if (route.starts_with(kFusedInto)) return route;
      return fmt::format("{} {}, which runs {}", kFusedInto, *convolution, route);
    }
    if (options_.tuned && op.As<Convolution>()) {
      if (auto route = LowerImageLayer(op, placements)) return *route;
    }
    if (half) return LowerInHalves(graph_, op, options_, partition_);
    return Lower(graph_, op, options_, exact || exact_[op.output()], partition_);
  }

  // Tells whether `op` and the Pad before it have become one layer. If the NPU declines that, the
  // Pad is placed now.
  bool PlaceTransposed(const Operator& op, std::vector<Placement>& placements) {
    const auto found = spreaders_.find(op.inputs[0]);
    if (found == spreaders_.end()) return false;
    const auto [pad, index] = found->second;
    const auto [layer, setup] = AsTransposed(graph_, *pad, op).value();
    const bool placed = Try(placements.back(), [&, &layer = layer, &setup = setup] {
      NodeBuilder(options_, partition_)
          .Convolve(graph_, layer, layer.inputs[0], op.output(), setup);
      return "as a transposed convolution";
    });
    if (placed) {
      states_[op.output()].origin = Origin::kNpu;
      placements.back().half = half_[op.output()];
      return true;
    }
    const size_t own = std::exchange(partition_.op, index);
    placements[index].folded = false;
    placements[index].why_cpu = placements.back().why_cpu;
    PlaceOnCpu(*pad, placements[index]);
    partition_.op = own;
    return false;
  }

  void PlaceOne(const Operator& op, std::vector<Placement>& placements) {
    Placement& placement = placements.back();
    // If the layer before it has been declined, a cheap operator stays on the host too.
    if (half_[op.output()] && !AnyInputFrom(op, {Origin::kNpu}) && !op.As<PiecewiseLinear>() &&
        !op.As<Convert>() && !IsLayerOfTokens(graph_, op) &&
        HalfBenefitOf(graph_, op) != Benefit::kLayer) {
      half_[op.output()] = false;
    }
    const Benefit benefit = BenefitHere(op);
    placement.why_cpu = WhyNot(op, benefit);
    placement.declined = options_.target.has_npu && !placement.on_npu() && op.As<Convolution>();
    if (placement.on_npu() && Try(placement, [&] { return LowerOne(op, placements); })) {
      states_[op.output()].origin = Origin::kNpu;
      placement.half = half_[op.output()];
      if (const auto* norm = op.As<Norm>(); norm != nullptr && !placement.half) {
        placement.tolerance =
            NormTolerance(*norm, graph_.tensors[op.inputs[0]], graph_.tensors[op.output()]);
      }
      return;
    }
    if (options_.target.has_npu && IsMatmul(graph_, op)) {
      const std::string why_not = WhyNoMatmul(graph_, op, decisive_[op.output()], options_);
      if (why_not.empty() && Try(placement, [&] {
            return LowerMatmul(graph_, op, options_.target, rounded_[op.output()], partition_);
          })) {
        placement.half = rounded_[op.output()];
        states_[op.output()].origin = Origin::kCpu;
        return;
      }
      if (!why_not.empty() && benefit == Benefit::kNone) {
        placement.why_cpu = why_not;
        placement.declined = false;
      }
    }
    PlaceOnCpu(op, placement);
  }

  void PlaceOnCpu(const Operator& op, Placement& placement) {
    const bool wraps = op.As<Binary>() && graph_.tensors[op.output()].integral();
    placement.in_cubes = !wraps && states_[op.output()].wants_cube &&
                         WorksInCubes(graph_.tensors, op) &&
                         !AnyInputFrom(op, {Origin::kConstant, Origin::kCaller, Origin::kCpu});
    placement.route = placement.in_cubes ? "in the NPU's layout" : "in the model's layout";
    for (const TensorId id : op.outputs)
      states_[id].origin = placement.in_cubes ? Origin::kCpuInCube : Origin::kCpu;
    partition_.Add({op, placement.in_cubes});
  }

  // A folded operator runs where its first reader does.
  void DescribeFolded(std::vector<Placement>& placements) const {
    std::vector<size_t> readers(graph_.tensors.size());
    for (size_t i = placements.size(); i-- > 0;) {
      Placement& placement = placements[i];
      const size_t worker = placement.folded ? readers[placement.output] : i;
      for (const TensorId id : numbered_[i].inputs) readers[id] = worker;
      if (!placement.folded) continue;
      placement.half = placements[worker].half;
      placement.route = fmt::format("as part of operator {}", worker);
      if (!placements[worker].on_npu()) placement.why_cpu = fmt::format("operator {} does", worker);
    }
  }

  const Graph& graph_;
  const std::vector<Operator>& numbered_;
  const CompileOptions& options_;
  Partition& partition_;
  const std::vector<bool>& decisive_;
  const std::vector<bool>& exact_;
  std::vector<bool>& half_;
  std::vector<bool> rounded_ = ChooseRoundedProducts(graph_, options_, half_);
  // A Pad that spreads the input of a transposed convolution waits here, by its output, together
  // with its operator's index, until that convolution is placed.
  std::map<TensorId, std::pair<const Operator*, size_t>> spreaders_;
  // For each numbered operator, this is what the passes have made of it, or null if they folded it.
  std::vector<const Operator*> rewritten_;
  std::vector<TensorState> states_{graph_.tensors.size()};
  LayerFuser fuser_{graph_, options_, partition_};
};

}  // namespace

void PartitionGraph(Compilation& compilation) {
  compilation.program.placements = Partitioner(compilation).Run();
}

void PartitionAsPlanned(Compilation& compilation, const LayerPlan& plan) {
  const Graph& graph = compilation.graph;
  Require(graph.operators.size() == 1, "a plan is for one operator");
  const Operator& op = graph.operators[0];
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  const auto* mean = op.As<AveragePool>();
  const auto* largest = op.As<MaxPool>();
  Require((mean != nullptr || largest != nullptr || op.As<Convolution>()) && input.quantised() &&
              output.quantised(),
          "a plan is for a quantised convolution or a pool");
  Require(plan.input_stride >= input.pixels() && plan.output_stride >= output.pixels(),
          "a plan's strides must hold whole planes");

  Partition& partition = compilation.partition = Partition(graph);
  Placement& placement =
      compilation.program.placements.emplace_back(Placement{Name(op), op.output()});
  const Target& target = compilation.options.target;
  partition.cubes[op.inputs[0]].stride = plan.input_stride;
  try {
    DeclineUnless(mean == nullptr || mean->counts_padding || !IsPadded(mean->window, input, output),
                  "the NPU's average that leaves padding out is unreliable");
    partition.Add(mean != nullptr      ? PlanPool(mean->window, false, input, output, target)
                  : largest != nullptr ? PlanPool(largest->window, true, input, output, target)
                                       : PlanFixedLayer(graph, compilation.options, plan),
                  op.inputs, op.output());
    if (plan.packed_image) partition.Gather(std::nullopt, op.inputs[0], true);
  } catch (const Declined& declined) {
    placement.why_cpu = declined.what();
    placement.declined = true;
    partition.Add({op});
  }
  partition.cubes[op.output()].stride = plan.output_stride;
}

}  // namespace rocket::npu
