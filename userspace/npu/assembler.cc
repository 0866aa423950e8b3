// SPDX-License-Identifier: MIT
// Turns the scheduled nodes into the steps of a Program.
#include <algorithm>

#include "userspace/npu/compilation.h"
#include "userspace/npu/matmul.h"

namespace rocket::npu {
namespace {

class Assembler {
 public:
  Assembler(Compilation& compilation, Encoder& encoder)
      : compilation_(compilation), encoder_(encoder) {}

  void Run() {
    for (const Event& event : compilation_.events)
      std::visit([this](const auto& kind) { this->Add(kind); }, event);
    for (const TensorId id : graph_.outputs) KeepData(id);
    KeepSource();
    DropPackedScales();
    memory_.Finish();
    const Target& target = compilation_.options.target;
    for (Step& step : program_.steps) {
      auto* const job = std::get_if<NpuStep>(&step);
      if (job != nullptr) job->chained &= target.chains && target.Allows(Form::kChain);
    }
  }

 private:
  // Keeps the data of a constant that the host reads at run time.
  void KeepData(TensorId id) {
    if (id < std::ssize(graph_.tensors)) program_.tensors[id].data = graph_.tensors[id].data;
  }

  void KeepSource() {
    program_.wide.assign(compilation_.options.wide.begin(), compilation_.options.wide.end());
    if (std::ranges::none_of(program_.placements, &Placement::half)) return;
    program_.source = compilation_.numbered;
    for (const Operator& op : program_.source) {
      for (const TensorId id : TensorsRead(op)) KeepData(id);
    }
  }

  // A scale for each channel of each layer would be most of a saved Program's description.
  void DropPackedScales() {
    for (size_t id = 0; id < graph_.tensors.size(); ++id) {
      Tensor& tensor = program_.tensors[id];
      if (graph_.tensors[id].constant() && tensor.data.empty() &&
          tensor.quantization.scales.size() > 1)
        tensor.quantization = {{tensor.quantization.scale()}, {tensor.quantization.zero_point()}};
    }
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
      if (node->cpu->in_cubes) HostWrote(node->output());
      program_.steps.emplace_back(*node->cpu);
    } else if (node->matmul) {
      KeepData(node->matmul->left);
      const int index = std::ssize(program_.matmuls);
      if (node->matmul->softmax_beta) {
        if (!std::holds_alternative<CollectStep>(program_.steps.back()))
          Fail(ErrorKind::kInternal, "a step stands between the two products of an attention");
        program_.steps.pop_back();
      }
      program_.steps.emplace_back(StageStep{index});
      AddTiles(*node);
      program_.steps.emplace_back(CollectStep{index});
    } else if (node->npu) {
      AddTasks(*node);
    }
  }

  // The driver starts each of these tasks by itself, as on the boards that have run them. They are
  // independent, so a second core can take half.
  void AddTiles(const Node& node) {
    std::vector<Task> tasks = Encode(node, matmuls_.Add(node.matmul.value()));
    const bool shares = compilation_.options.cores == Cores::kLayers && program_.chip->cores > 1;
    const auto middle = shares ? tasks.end() - std::ssize(tasks) / 2 : tasks.end();
    program_.steps.emplace_back(NpuStep{{tasks.begin(), middle}, false});
    if (middle != tasks.end())
      program_.steps.emplace_back(NpuStep{{middle, tasks.end()}, false, true});
  }

  bool Chains(const Node& node) const {
    return compilation_.options.target.Allows(Form::kChainedTable) || !node.npu->loads_table();
  }

  void AddShared(const Node& node, Addresses at, Share share) {
    at.cut = share.cut;
    std::array<std::vector<NpuTask>, 2> halves;
    for (NpuTask& task : node.npu->Emit(at, memory_)) {
      const auto* const layer = std::get_if<ConvolutionTask>(&task.work);
      // Each core has a table of its own.
      if (layer == nullptr && share.cut != Cut::kNone) halves[1].push_back(task);
      halves[share.core + (layer != nullptr ? layer->rows.core : 0)].push_back(std::move(task));
    }
    if (std::exchange(turn_, share.turn) != share.turn)
      compilation_.turns.insert(program_.steps.size());
    for (const int core : {0, 1})
      program_.steps.emplace_back(NpuStep{Encode(node, halves[core]), Chains(node), core == 1});
  }

  void AddTasks(const Node& node) {
    Addresses at{.output = program_.cubes.at(node.output()),
                 .scratch = compilation_.scratch[&node]};
    for (const TensorId id : node.inputs) at.inputs.push_back(program_.cubes.at(id));
    if (compilation_.shares.contains(&node))
      return AddShared(node, at, compilation_.shares.at(&node));
    std::vector<Task> tasks = Encode(node, node.npu->Emit(at, memory_));
    // A table lasts only as long as its job, and so do kept rows, so a node stays in one if it can.
    if (std::ssize(tasks) <= program_.chip->max_job_tasks)
      JobWithRoom(std::ssize(tasks)).chained &= Chains(node);
    for (Task& task : tasks) JobWithRoom(1).tasks.push_back(std::move(task));
  }

  std::vector<Task> Encode(const Node& node, const std::vector<NpuTask>& tasks) {
    std::vector<Task> encoded;
    for (const NpuTask& task : tasks) {
      // The verifier knows a norm's gamma and beta as the constants that its last pass adds.
      Extent* const affine = task.role && task.role->pass == Pass::kLast
                                 ? &program_.scratch_uses[task.role->use].affine
                                 : nullptr;
      if (affine != nullptr && affine->size == 0) affine->start = memory_.AddConstant({});
      std::optional<Task> one = encoder_.Encode(task, memory_);
      if (!one) continue;
      Task& words = encoded.emplace_back(std::move(*one));
      if (affine != nullptr) affine->size = memory_.AddConstant({}).offset - affine->start.offset;
      words.role = task.role;
      words.op = node.op;
    }
    program_.placements[node.op].tasks += encoded.size();
    return encoded;
  }

  // Returns the job that is being filled, or a new one if that has no room for `tasks` more.
  NpuStep& JobWithRoom(int64_t tasks) {
    auto* open = program_.steps.empty() ? nullptr : std::get_if<NpuStep>(&program_.steps.back());
    if (open != nullptr && !open->beside &&
        std::ssize(open->tasks) + tasks <= program_.chip->max_job_tasks) {
      return *open;
    }
    return std::get<NpuStep>(program_.steps.emplace_back(NpuStep{}));
  }

  Compilation& compilation_;
  Encoder& encoder_;
  const Graph& graph_ = compilation_.graph;
  Program& program_ = compilation_.program;
  MemoryPlanner& memory_ = compilation_.memory.value();
  MatmulAssembler matmuls_{graph_, compilation_.partition, memory_, program_};
  std::optional<size_t> turn_;
};

}  // namespace

void Assemble(Compilation& compilation, Encoder& encoder) { Assembler(compilation, encoder).Run(); }

}  // namespace rocket::npu
