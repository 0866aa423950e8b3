// SPDX-License-Identifier: MIT
#include "userspace/npu/listing.h"

#include <fmt/ranges.h>

#include <set>

#include "userspace/npu/compilation.h"
#include "userspace/npu/segments.h"

namespace rocket::npu {
namespace {

class Lister {
 public:
  explicit Lister(const Compilation& compilation) : compilation_(compilation) {
    int job = 0;
    for (const Step& step : compilation.program.steps) {
      const auto* const npu = std::get_if<NpuStep>(&step);
      if (npu == nullptr) continue;
      for (const Task& task : npu->tasks) jobs_[task.op.value_or(0)].insert(job);
      ++job;
    }
  }

  ListedStep Of(const Operator& op) const {
    ListedStep step = Of(NameIn(compilation_.graph.tensors, op), TensorsRead(op), op.outputs);
    const auto marked = [&](const std::vector<bool>& marks) {
      return !marks.empty() && marks[op.output()];
    };
    for (const Subgraph& inner : Subgraphs(op)) {
      const auto names = Transformed(inner->operators, [](const auto& one) { return Name(one); });
      step.notes.push_back(fmt::format("subgraph [{}]", fmt::join(names, ", ")));
    }
    if (marked(compilation_.decisive)) step.notes.emplace_back("its last bit matters");
    if (marked(compilation_.exact)) step.notes.emplace_back("it must be exact");
    if (marked(compilation_.half)) step.notes.emplace_back("in fp16");
    return step;
  }

  ListedStep Of(const Node* node) const {
    ListedStep step =
        Of(compilation_.program.placements[node->op].name, node->inputs, node->outputs);
    if (!node->uses_cubes()) step.notes.clear();
    step.notes.insert(step.notes.begin(),
                      node->cpu            ? "on the CPU"
                      : node->tasks() == 0 ? "by addresses alone"
                                           : fmt::format("{} task(s) on the NPU", node->tasks()));
    if (node->tasks() == 0 || !forms_.contains(node->op)) return step;
    step.notes.push_back(fmt::format("in job {}", fmt::join(jobs_.at(node->op), " and ")));
    for (const std::string& name : forms_.at(node->op).Names())
      step.notes.push_back("form " + name);
    return step;
  }

  ListedStep Of(const PackStep& step) const { return Of("pack", {step.source()}, {step.tensor}); }
  ListedStep Of(const UnpackStep& step) const {
    return Of("unpack", {step.tensor}, {step.destination()});
  }

 private:
  ListedStep Of(std::string name, const std::vector<TensorId>& inputs,
                const std::vector<TensorId>& outputs) const {
    const std::vector<Tensor>& lowered = compilation_.partition.tensors;
    ListedStep step{std::move(name)};
    for (const TensorId id : inputs) step.inputs.push_back(fmt::format("%{}", id));
    for (const TensorId id : outputs) {
      const Tensor& tensor = (lowered.empty() ? compilation_.graph.tensors : lowered)[id];
      step.outputs.push_back(
          fmt::format("%{} {} {}", id, Name(tensor.type), Describe(tensor.shape)));
      const auto cube = compilation_.program.cubes.find(id);
      if (cube == compilation_.program.cubes.end()) continue;
      const BufferRef start = cube->second.start;
      step.notes.push_back(fmt::format("at byte {} of buffer {}", start.offset, start.buffer));
    }
    return step;
  }

  const Compilation& compilation_;
  std::map<size_t, FormSet> forms_ = FormsByOperator(compilation_.program);
  std::map<size_t, std::set<int>> jobs_;  // These are the jobs that hold each operator's tasks.
};

}  // namespace

std::vector<ListedStep> List(const Compilation& compilation) {
  const Lister lister(compilation);
  std::vector<ListedStep> steps;
  if (!compilation.events.empty()) {
    for (const Event& event : compilation.events)
      steps.push_back(std::visit([&](const auto& kind) { return lister.Of(kind); }, event));
  } else if (!compilation.partition.nodes.empty()) {
    for (const Node& node : compilation.partition.nodes) steps.push_back(lister.Of(&node));
  } else {
    for (const Operator& op : compilation.graph.operators) steps.push_back(lister.Of(op));
  }
  return steps;
}

}  // namespace rocket::npu
