// SPDX-License-Identifier: MIT
#include "userspace/compiler/compile.h"

#include <set>

#include "userspace/base/error.h"
#include "userspace/compiler/decline.h"
#include "userspace/compiler/npu_operator.h"
#include "userspace/graph/validate.h"
#include "userspace/hw/command.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

using compiler::NpuOperator;

constexpr size_t kMaxProgramTasks = size_t{1} << 18;
constexpr int kFloorHazard = 16;

class Compiler {
 public:
  Compiler(const Graph& graph, const CompileOptions& options, const LayerPlan* forced = nullptr)
      : graph_(graph),
        options_(options),
        forced_(forced),
        program_{.tensors = graph.tensors, .inputs = graph.inputs, .outputs = graph.outputs},
        memory_(program_),
        host_reads_(graph.outputs.begin(), graph.outputs.end()) {}

  Program Run() && {
    std::vector<std::unique_ptr<NpuOperator>> plans;
    plans.reserve(graph_.operators.size());
    for (const Operator& op : graph_.operators) plans.push_back(Place(op));
    for (size_t i = 0; i < plans.size(); ++i) {
      if (plans[i]) {
        ScheduleOnNpu(graph_.operators[i], *plans[i]);
      } else {
        UnpackPending();
        program_.steps.emplace_back(CpuStep{graph_.operators[i]});
      }
    }
    UnpackPending();
    memory_.Finish();
    DropPackedConstants();
    return std::move(program_);
  }

 private:
  // Null for the CPU.
  std::unique_ptr<NpuOperator> Place(const Operator& op) {
    Placement placement{Name(op), op.output};
    std::unique_ptr<NpuOperator> plan;
    try {
      if (std::holds_alternative<Convolution>(op.kind)) {
        plan = compiler::PlanConvolution(graph_, op, options_, forced_);
      } else if (std::holds_alternative<AveragePool>(op.kind)) {
        compiler::DeclineUnless(options_.pooling, "the driver would time a pooling task out");
        plan = compiler::PlanPool(graph_, op);
      } else {
        placement.why_cpu = "it has no NPU form";
      }
    } catch (const compiler::Declined& declined) {
      placement.why_cpu = declined.what();
      placement.declined = true;
    }

    if (plan) {
      placement.tasks = plan->tasks_per_image() * graph_.tensors[op.output].batch();
    } else {
      host_reads_.insert(op.inputs.begin(), op.inputs.end());
      if (const auto* conv = std::get_if<Convolution>(&op.kind)) {
        host_reads_.insert({conv->weights, conv->bias.value_or(conv->weights)});
      }
    }
    task_count_ += placement.tasks;
    if (task_count_ > kMaxProgramTasks) {
      Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} tasks",
           kMaxProgramTasks);
    }
    program_.placements.push_back(std::move(placement));
    return plan;
  }

  const Cube& CubeToRead(TensorId id) {
    if (const auto found = program_.cubes.find(id); found != program_.cubes.end()) {
      return found->second;
    }
    // No task of the open chain wrote this tensor, so pack it before the chain and keep that whole.
    program_.steps.emplace(program_.steps.end() - (OpenChain() != nullptr), PackStep{id});
    const Tensor& tensor = graph_.tensors[id];
    if (forced_ != nullptr && forced_->packed_image) return memory_.AddImage(id);
    const int64_t pixels = int64_t{tensor.height()} * tensor.width();
    return memory_.AddCube(id, forced_ != nullptr ? forced_->input_stride : pixels,
                           tensor.channels(), true);
  }

  NpuStep* OpenChain() {
    return program_.steps.empty() ? nullptr : std::get_if<NpuStep>(&program_.steps.back());
  }

  void ScheduleOnNpu(const Operator& op, const NpuOperator& plan) {
    const Cube& input = CubeToRead(op.inputs[0]);
    const bool host_reads = host_reads_.contains(op.output);
    const int64_t stride = forced_ != nullptr ? forced_->output_stride : plan.output_group_stride();
    const Cube& output = memory_.AddCube(op.output, stride, plan.written_channels(), host_reads);
    for (Task& task : plan.Emit(input, output, memory_)) {
      if (OpenChain() == nullptr || OpenChain()->tasks.size() == hw::kMaxChainTasks) {
        program_.steps.emplace_back(NpuStep{});
      }
      OpenChain()->tasks.push_back(std::move(task));
    }
    if (host_reads) pending_.push_back(op.output);
  }

  // Unpacking ends a chain, so it waits until the CPU has work anyway.
  void UnpackPending() {
    for (const TensorId id : pending_) program_.steps.emplace_back(UnpackStep{id});
    pending_.clear();
  }

  void DropPackedConstants() {
    for (size_t id = 0; id < program_.tensors.size(); ++id) {
      if (!host_reads_.contains(id) && !program_.cubes.contains(id)) {
        program_.tensors[id].data = Bytes();
      }
    }
  }

  const Graph& graph_;
  const CompileOptions& options_;
  const LayerPlan* forced_;
  Program program_;
  compiler::MemoryPlanner memory_;
  std::set<TensorId> host_reads_;
  std::vector<TensorId> pending_;
  size_t task_count_ = 0;
};

}  // namespace

Program Compile(const Graph& graph, const CompileOptions& options) {
  Validate(graph);
  Program program = Compiler(graph, options).Run();
  Verify(program, options.output_form == OutputForm::kFloor ? kFloorHazard : -1);
  return program;
}

Program CompileWithPlan(const Graph& graph, const CompileOptions& options, const LayerPlan& plan) {
  Validate(graph);
  Require(graph.operators.size() == 1, "a plan is for one operator");
  const auto pixels = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    Require(tensor.shape.size() == 4, "a plan is for a convolution or a pool");
    return int64_t{tensor.height()} * tensor.width();
  };
  Require(plan.input_stride >= pixels(graph.operators[0].inputs[0]) &&
              plan.output_stride >= pixels(graph.operators[0].output),
          "a plan's strides must hold whole planes");
  return Compiler(graph, options, &plan).Run();
}

}  // namespace rocket
