// SPDX-License-Identifier: MIT
#include "userspace/runtime/model_session.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "userspace/cpu/operators.h"
#include "userspace/ir/validate.h"
#include "userspace/runtime/float_reference.h"

namespace rocket {
namespace {

bool AreFinite(const Program& program, std::span<const ByteView> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = program.tensors[program.inputs[i]];
    for (size_t at = 0, count = IsFloat(tensor.type) ? tensor.elements() : 0; at < count; ++at) {
      if (!std::isfinite(RealAt(tensor, inputs[i], at))) return false;
    }
  }
  return true;
}

}  // namespace

ModelSession::Kept::Kept(std::shared_ptr<const LoadedProgram> loaded, std::optional<int> core)
    : session(std::move(loaded), core),
      bytes(StageCache::kLeastBytes + PlanBytes(session.program()) + session.activation_bytes()) {}

ModelSession::ModelSession(const Model& model, std::optional<int> core)
    : model_(model), core_(core) {
  if (core) model.device().RequireCore(*core);
  if (!model.deferred()) stages_ = {&first_.emplace(model.Current(model.loaded()), core)};
}

const std::vector<ByteView>& ModelSession::Run(std::span<const ByteView> inputs,
                                               std::span<const Shape> shapes) {
  const std::vector<Tensor>& ports = model_.inputs();
  stages_.clear();
  from_cpu_.clear();
  if (!model_.deferred() &&
      (shapes.empty() || std::ranges::equal(shapes, ports, {}, {}, &Tensor::shape))) {
    return RunStage(model_.loaded(), inputs);
  }

  const std::vector<Shape> opened = Transformed(ports, &Tensor::shape);
  if (shapes.empty()) {
    model_.RequireSizes();
    shapes = opened;
  }
  RequireInputs(inputs, shapes);
  ++runs_;
  DropSpares();
  std::vector<ByteView> slots(inputs.begin(), inputs.end());
  const std::vector<ByteView>* outputs = nullptr;
  model_.RunStages(shapes, [&](const Stage& stage) {
    if (stage.loaded) {
      const auto sources = Transformed(stage.sources, [&](size_t slot) { return slots[slot]; });
      outputs = &RunStage(stage.loaded, sources);
      slots.insert(slots.end(), outputs->begin(), outputs->end());
    }
    return stage.answer ? slots[*stage.answer] : ByteView();
  });
  return model_.ConfirmRoundings(stages_) ? *outputs : Run(inputs, shapes);
}

// Runs the Program, and again with wider layers for as long as fp16 spoils its outputs.
const std::vector<ByteView>& ModelSession::RunStage(
    const std::shared_ptr<const LoadedProgram>& loaded, std::span<const ByteView> inputs) {
  const bool is_first = !model_.deferred() && loaded == model_.loaded();
  stages_.emplace_back();
  for (int failures = 0;; ++failures) {
    const std::shared_ptr<const LoadedProgram> current = model_.Current(loaded);
    if (is_first && (!first_ || &first_->program() != &current->program()))
      first_.emplace(current, core_);
    Session& session = *(stages_.back() = is_first ? &*first_ : &SessionFor(current));
    const std::vector<ByteView>& outputs = session.RunOnViews(inputs);
    if (!model_.precision().Doubts(session)) return outputs;
    if (session.overflowed() && !AreFinite(session.program(), inputs)) {
      // Such an input says nothing about any other, so no layer is widened for it.
      auto& [results, views] = from_cpu_.emplace_back();
      results = RunGraph(SourceGraph(session.program()), inputs, cpu::Evaluate);
      views.assign(results.begin(), results.end());
      return views;
    }
    if (model_.ConfirmPrecision(session, inputs, failures)) return outputs;
  }
}

void ModelSession::RequireInputs(std::span<const ByteView> inputs,
                                 std::span<const Shape> shapes) const {
  const std::vector<Tensor>& ports = model_.inputs();
  Require(inputs.size() == ports.size() && shapes.size() == ports.size(),
          "the model takes {} input(s), not {}", ports.size(), inputs.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const Tensor input{ports[i].name, ports[i].type, shapes[i]};
    Validate(input);
    Require(inputs[i].size() == input.bytes(), "input '{}' is {} {}, which is {} bytes, not {}",
            input.name, Name(input.type), Describe(input.shape), input.bytes(), inputs[i].size());
  }
}

Session& ModelSession::SessionFor(const std::shared_ptr<const LoadedProgram>& loaded) {
  const auto found = std::ranges::find(kept_, &loaded->program(),
                                       [](const Kept& kept) { return &kept.session.program(); });
  if (found == kept_.end()) {
    kept_.emplace_front(loaded, core_);
  } else {
    kept_.splice(kept_.begin(), kept_, found);
  }
  kept_.front().run = runs_;
  return kept_.front().session;
}

void ModelSession::DropSpares() {
  size_t spare_bytes = 0;
  kept_.remove_if([&](const Kept& kept) {
    return kept.run + 2 < runs_ && (spare_bytes += kept.bytes) > kSpareBytes;
  });
}

std::vector<Tensor> ModelSession::outputs() const {
  const Program& program = stages_.back()->program();
  return Select(program.tensors, program.outputs);
}

size_t ModelSession::kept_bytes() const {
  size_t bytes = 0;
  for (const Kept& kept : kept_) bytes += kept.bytes;
  return bytes;
}

}  // namespace rocket
