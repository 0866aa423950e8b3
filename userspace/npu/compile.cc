// SPDX-License-Identifier: MIT
#include "userspace/npu/compile.h"

#include "userspace/base/error.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/validate.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/choices.h"
#include "userspace/npu/allocation.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/frame_overlap.h"
#include "userspace/npu/matmul.h"
#include "userspace/npu/partitioner.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

using npu::Node;
using npu::Work;

constexpr int kFloorHazard = 16;

int64_t ConstantBytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Tensor& tensor : graph.tensors) bytes += tensor.data.size();
  return bytes;
}

// Turns placed work into a Program.
class Assembler {
 public:
  Assembler(const Graph& graph, const CompileOptions& options, const Work& work,
            std::vector<Placement> placements)
      : graph_(graph),
        options_(options),
        work_(work),
        program_{.tensors = work.tensors,
                 .inputs = graph.inputs,
                 .outputs = graph.outputs,
                 .placements = std::move(placements),
                 .reuses_memory = options.reuse_memory,
                 .cores = options.cores,
                 .choices = ChoicesOf(options)},
        memory_(program_, ConstantBytes(graph)) {}

  Program Run(bool packed_image = false) && {
    const std::vector<npu::Event> events = Schedule(work_, graph_.outputs);
    scratch_ = PlaceCubes(work_, events, memory_, program_);
    if (packed_image) Interleave(work_.nodes[0].inputs[0]);
    npu::MatmulAssembler products(graph_, work_, memory_, program_);
    for (const npu::Event& event : events) {
      std::visit([this](const auto& kind) { this->Add(kind); }, event);
      const auto* const* node = std::get_if<const Node*>(&event);
      if (node == nullptr || !(*node)->product) continue;
      KeepData((*node)->product->left);
      program_.placements[(*node)->op].tasks += (*node)->tasks();
      products.Add(*(*node)->product);
      for (Task& task : std::get<NpuStep>(program_.steps.end()[-2]).tasks) task.op = (*node)->op;
    }
    for (const TensorId id : graph_.outputs) KeepData(id);
    memory_.Finish();
    if (options_.cores == Cores::kFrames)
      npu::SeparateOverlapping(program_, DecoderFor(*program_.chip));
    return std::move(program_);
  }

 private:
  void Interleave(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    Cube& cube = program_.cubes.at(id);
    cube.layout = {1, DivideUp(tensor.bytes() / tensor.batch(), kAtomBytes), true};
    program_.buffers[cube.start.buffer].size =
        RoundUp(cube.layout.Size(tensor.batch()), npu::MemoryPlanner::kAlignment);
  }

  // For a constant that the host reads.
  void KeepData(TensorId id) {
    if (id >= std::ssize(graph_.tensors)) return;
    if (!program_.tensors[id].constant()) program_.tensors[id].data = graph_.tensors[id].data;
  }

  void HostWrote(TensorId id) {
    const Tensor& tensor = program_.tensors[id];
    memory_.Wrote(program_.cubes.at(id), tensor.batch(), Groups(tensor), tensor.pixels());
  }

  void Add(const PackStep& step) {
    KeepData(step.source());
    HostWrote(step.tensor);
    program_.steps.emplace_back(step);
  }

  void Add(const UnpackStep& step) { program_.steps.emplace_back(step); }

  void Add(const Node* node) {
    if (node->cpu) {
      for (const TensorId id : TensorsRead(node->cpu->op)) KeepData(id);
      if (node->cpu->in_cubes) HostWrote(node->output);
      program_.steps.emplace_back(*node->cpu);
    }
    if (!node->plan) return;
    npu::Addresses at{.output = program_.cubes.at(node->output), .scratch = scratch_[node]};
    for (const TensorId id : node->inputs) at.inputs.push_back(program_.cubes.at(id));
    std::vector<Task> tasks = node->plan->Emit(at, memory_);
    program_.placements[node->op].tasks += tasks.size();
    for (Task& task : tasks) task.op = node->op;
    if (const size_t beside = node->plan->tasks_beside(); beside > 0) {
      program_.steps.emplace_back(NpuStep{{tasks.begin(), tasks.end() - beside}});
      program_.steps.emplace_back(NpuStep{{tasks.end() - beside, tasks.end()}, true, true});
      return;
    }
    // A table lasts only as long as its job, and so do kept rows.
    if (tasks.size() <= hw::rk3576::kMaxChainTasks) {
      ChainWithRoom(tasks.size()).chained &= options_.chain_tables || !node->plan->loads_table();
    }
    for (Task& task : tasks) ChainWithRoom(1).tasks.push_back(std::move(task));
  }

  NpuStep& ChainWithRoom(size_t tasks) {
    auto* open = program_.steps.empty() ? nullptr : std::get_if<NpuStep>(&program_.steps.back());
    if (open != nullptr && !open->beside &&
        open->tasks.size() + tasks <= hw::rk3576::kMaxChainTasks)
      return *open;
    return std::get<NpuStep>(program_.steps.emplace_back(NpuStep{}));
  }

  const Graph& graph_;
  const CompileOptions& options_;
  const Work& work_;
  Program program_;
  npu::MemoryPlanner memory_;
  std::map<const Node*, BufferRef> scratch_;
};

}  // namespace

std::vector<Placement> PlaceOperators(const Graph& graph, const CompileOptions& options) {
  Validate(graph);
  Work work(graph);
  return Place(graph, options, work);
}

Program Compile(const Graph& graph, const CompileOptions& options) {
  Validate(graph);
  Work work(graph);
  std::vector<Placement> placements = Place(graph, options, work);
  Program program = Assembler(graph, options, work, std::move(placements)).Run();
  Verify(program, DecoderFor, options.output_form == OutputForm::kFloor ? kFloorHazard : -1);
  return program;
}

Program CompileWithPlan(const Graph& graph, CompileOptions options, const LayerPlan& plan) {
  Validate(graph);
  Require(graph.operators.size() == 1, "a plan is for one operator");
  const Operator& op = graph.operators[0];
  const Tensor& input = graph.tensors[op.inputs[0]];
  const Tensor& output = graph.tensors[op.output()];
  const auto* pool = op.As<AveragePool>();
  const auto* largest = op.As<MaxPool>();
  Require((pool != nullptr || largest != nullptr || op.As<Convolution>()) && input.quantised() &&
              output.quantised(),
          "a plan is for a quantised convolution or a pool");
  Require(plan.input_stride >= input.pixels() && plan.output_stride >= output.pixels(),
          "a plan's strides must hold whole planes");

  options.KeepPlain();
  Work work(graph);
  Placement placement{Name(op), op.output()};
  try {
    npu::DeclineUnless(
        pool == nullptr || pool->counts_padding || !IsPadded(pool->window, input, output),
        "the NPU's average that leaves padding out is unreliable");
    work.Run(pool != nullptr      ? npu::PlanPool(pool->window, false, input, output)
             : largest != nullptr ? npu::PlanPool(largest->window, true, input, output)
                                  : npu::PlanConvolution(graph, op, options, &plan),
             op.inputs, op.output());
  } catch (const npu::Declined& declined) {
    placement.why_cpu = declined.what();
    placement.declined = true;
    work.Run({op});
  }
  work.homes[op.inputs[0]].stride = plan.input_stride;
  work.homes[op.output()].stride = plan.output_stride;
  return Assembler(graph, options, work, {placement}).Run(plan.packed_image && placement.on_npu());
}

}  // namespace rocket
