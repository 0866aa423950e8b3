// SPDX-License-Identifier: MIT
#include "userspace/npu/partitioner.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/first_layer.h"
#include "userspace/npu/layer_fusion.h"
#include "userspace/npu/lowering.h"
#include "userspace/npu/matmul.h"
#include "userspace/npu/norm.h"
#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

class Placer {
 public:
  Placer(const Graph& graph, const CompileOptions& options, Work& work)
      : graph_(graph), options_(options), work_(work), facts_(graph.tensors.size()) {}

  std::vector<Placement> Run() {
    LookAhead();
    for (const TensorId id : graph_.inputs) facts_[id].origin = Origin::kCaller;
    std::vector<Placement> placements;
    size_t tasks = 0;
    for (work_.op = 0; work_.op < graph_.operators.size(); ++work_.op) {
      const Operator& op = graph_.operators[work_.op];
      Placement& placement =
          placements.emplace_back(Placement{.name = NameIn(graph_.tensors, op),
                                            .output = op.output(),
                                            .macs = MultiplyAccumulates(graph_.tensors, op)});
      const size_t first = work_.nodes.size();
      const std::optional<Operator>& fused = fusion_.operators[work_.op];
      placement.folded = !fused;
      if (fused) PlaceOne(*fused, placements);
      for (const Node& node : std::span(work_.nodes).subspan(first)) tasks += node.tasks();
      if (tasks > kMaxProgramTasks) {
        Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} tasks",
             kMaxProgramTasks);
      }
    }
    DescribeFolded(placements);
    return placements;
  }

 private:
  enum class Origin { kConstant, kCaller, kNpu, kCpuInCube, kCpu };

  struct Facts {
    Origin origin = Origin::kConstant;
    bool feeds_layer = false;  // Through operators that the NPU can run.
    bool wants_cube = false;   // Likewise, or through ones that work in cubes.
  };

  void LookAhead() {
    for (size_t i = fusion_.operators.size(); i-- > 0;) {
      const std::optional<Operator>& op = fusion_.operators[i];
      if (!op) continue;
      const Role role = RoleOf(graph_, *op);
      const Facts after = facts_[op->output()];
      for (const TensorId id : op->inputs) {
        Facts& facts = facts_[id];
        facts.feeds_layer |= role == Role::kLayer || (role != Role::kNone && after.feeds_layer);
        facts.wants_cube |=
            facts.feeds_layer || (after.wants_cube && WorksInCubes(graph_.tensors, *op));
      }
    }
  }

  bool AnyInputFrom(const Operator& op, std::initializer_list<Origin> origins) const {
    return std::any_of(op.inputs.begin(), op.inputs.end(), [&](TensorId id) {
      return std::count(origins.begin(), origins.end(), facts_[id].origin) > 0;
    });
  }

  // Empty if the NPU should try.
  std::string WhyNot(const Operator& op, Role role) const {
    if (const auto* norm = op.As<Norm>()) {
      if (role == Role::kNone) return "it is not quantised";
      if (options_.norm_form != NormForm::kAuto) {
        return options_.norm_form == NormForm::kHost ? "the host's form was asked for" : "";
      }
      std::string why =
          WhyNormOnHost(*norm, graph_.tensors[op.inputs[0]], graph_.tensors[op.output()]);
      if (!why.empty()) return why;
      const bool between = facts_[op.output()].feeds_layer && AnyInputFrom(op, {Origin::kNpu});
      return between ? "" : "the NPU's work ends or starts here anyway";
    }
    if (role == Role::kNone) {
      if (!op.As<Convolution>()) return "it has no NPU form";
      if (!graph_.tensors[op.inputs[0]].quantised()) return "it is not quantised; see --calibrate";
      return graph_.tensors[op.output()].quantised() ? "its bias is finer than the NPU's sums"
                                                     : "its output is not quantised";
    }
    if (role == Role::kLayer || facts_[op.output()].feeds_layer) return "";
    const bool alone = AnyInputFrom(op, {Origin::kCpu, Origin::kCpuInCube}) ||
                       (role == Role::kLayout && !AnyInputFrom(op, {Origin::kNpu}));
    return alone ? "its neighbours run there, and it is not worth a submit" : "";
  }

  // Whether `route` took the operator.
  template <typename Route>
  bool Try(Placement& placement, Route route) {
    const size_t first = work_.nodes.size();
    try {
      placement.route = route();
      placement.why_cpu.clear();
      placement.declined = false;
    } catch (const Declined& declined) {
      work_.nodes.erase(work_.nodes.begin() + first, work_.nodes.end());
      placement.why_cpu = declined.what();
      placement.declined = true;
    }
    return !placement.declined;
  }

  // A model that takes uint8 often starts with a change to int8, which is nothing to the NPU.
  std::optional<std::string> RouteImage(const Operator& op, std::vector<Placement>& placements) {
    const size_t count = work_.nodes.size();
    const Node* const before = count > 0 ? &work_.nodes.back() : nullptr;
    const bool skips = before != nullptr && before->output == op.inputs[0] && !before->plan &&
                       !before->starts_on_host() && fusion_.operators[before->op]->As<Lookup>() &&
                       absorber_.HasOneReader(op.inputs[0]);
    const TensorId source = skips ? before->inputs[0] : op.inputs[0];
    if (facts_[source].origin != Origin::kCaller && facts_[source].origin != Origin::kCpu)
      return std::nullopt;
    std::optional<std::string> route = RouteFirstLayer(graph_, op, source, options_, work_);
    if (route && skips) {
      placements[work_.nodes[count - 1].op].folded = true;
      work_.nodes.erase(work_.nodes.begin() + count - 1);
    }
    return route;
  }

  std::string RouteOne(const Operator& op, std::vector<Placement>& placements) {
    const auto [convolution, exact] = absorber_.Try(op);
    if (convolution) {
      placements[*convolution].folded = true;
      return fmt::format("in the tasks of operator {}, which runs {}", *convolution,
                         placements[*convolution].route);
    }
    if (options_.tuned && op.As<Convolution>()) {
      if (auto route = RouteImage(op, placements)) return *route;
    }
    return Route(graph_, op, options_, exact || fusion_.assumed[op.output()], work_);
  }

  void PlaceOne(const Operator& op, std::vector<Placement>& placements) {
    Placement& placement = placements.back();
    const Role role = RoleOf(graph_, op);
    placement.why_cpu = WhyNot(op, role);
    placement.declined = !placement.on_npu() && op.As<Convolution>();
    if (placement.on_npu() && Try(placement, [&] { return RouteOne(op, placements); })) {
      facts_[op.output()].origin = Origin::kNpu;
      if (const auto* norm = op.As<Norm>()) {
        placement.tolerance =
            NormTolerance(*norm, graph_.tensors[op.inputs[0]], graph_.tensors[op.output()]);
      }
      return;
    }
    if (IsMatmul(graph_, op)) {
      const std::string why_not = WhyNoMatmul(graph_, op, decisive_[op.output()], options_);
      if (why_not.empty() && Try(placement, [&] { return RouteMatmul(graph_, op, work_); })) {
        facts_[op.output()].origin = Origin::kCpu;
        return;
      }
      if (!why_not.empty() && role == Role::kNone) {
        placement.why_cpu = why_not;
        placement.declined = false;
      }
    }
    const bool wraps = op.As<Binary>() && graph_.tensors[op.output()].integral();
    placement.in_cubes = !wraps && facts_[op.output()].wants_cube &&
                         WorksInCubes(graph_.tensors, op) &&
                         !AnyInputFrom(op, {Origin::kConstant, Origin::kCaller, Origin::kCpu});
    placement.route = placement.in_cubes ? "in the NPU's layout" : "in the model's layout";
    for (const TensorId id : op.outputs)
      facts_[id].origin = placement.in_cubes ? Origin::kCpuInCube : Origin::kCpu;
    work_.Run({op, placement.in_cubes});
  }

  // A folded operator runs where its first reader does.
  void DescribeFolded(std::vector<Placement>& placements) const {
    std::vector<size_t> readers(graph_.tensors.size());
    for (size_t i = placements.size(); i-- > 0;) {
      Placement& placement = placements[i];
      const size_t worker = placement.folded ? readers[placement.output] : i;
      for (const TensorId id : graph_.operators[i].inputs) readers[id] = worker;
      if (!placement.folded) continue;
      placement.route = fmt::format("as part of operator {}", worker);
      if (!placements[worker].on_npu()) placement.why_cpu = fmt::format("operator {} does", worker);
    }
  }

  const Graph& graph_;
  const CompileOptions& options_;
  Work& work_;
  std::vector<Facts> facts_;
  std::vector<bool> decisive_ = DecisiveTensors(graph_);
  Fusion fusion_ = Fuse(graph_);
  Absorber absorber_{graph_, fusion_.operators, options_, work_};
};

}  // namespace

std::vector<Placement> Place(const Graph& graph, const CompileOptions& options, Work& work) {
  return Placer(graph, options, work).Run();
}

}  // namespace rocket::npu
