// SPDX-License-Identifier: MIT
#include "userspace/program/estimate.h"

#include <algorithm>
#include <utility>

#include "userspace/program/host_cost.h"
#include "userspace/program/host_memory.h"

namespace rocket::cost {
namespace {

using Kind = Span::Kind;

class Estimator {
 public:
  Estimator(const Program& program, const TaskDecoder& decoder, double mhz, Estimate& estimate)
      : program_(program), decoder_(decoder), mhz_(mhz), estimate_(estimate) {
    for (size_t i = 0; i < program.placements.size(); ++i)
      writers_[program.placements[i].output] = i;
    for (const Step& step : program.steps) {
      std::visit([this](const auto& kind) { this->Visit(kind); }, step);
      queued_ = program.cores != Cores::kOne && std::holds_alternative<NpuStep>(step);
    }
    for (const TensorId id : program.outputs)
      Add(Kind::kLayout, CopyWork(program.tensors[id].bytes()));
  }

 private:
  void Add(Kind kind, double time, std::optional<int> op = {}) {
    estimate_.spans.push_back({kind, estimate_.time, time, op});
    estimate_.time += time;
  }

  void Add(Kind kind, const HostWork& work, std::optional<int> op = {}) {
    Add(kind, work.time(), op);
    estimate_.host_instructions += work.instructions;
    estimate_.host_bytes += work.bytes;
  }

  std::optional<int> WriterOf(TensorId id) const {
    return writers_.contains(id) ? std::optional(writers_.at(id)) : std::nullopt;
  }

  int64_t CubeBytes(TensorId id) const {
    const Tensor& tensor = program_.tensors[id];
    return tensor.batch() * Groups(tensor) * program_.cubes.at(id).layout.PlaneBytes(tensor);
  }

  void Visit(const NpuStep& step) {
    staged_ = false;
    if (!step.beside) {
      Add(Kind::kSubmit, queued_ ? kHandOver : SubmitTime(program_.buffers.size()));
      began_ = estimate_.time;
      together_ = {};
    }
    core_ = step.beside ? core_ + 1 : 0;
    double now = began_;
    TaskFields fields(*program_.chip);
    for (const Task& task : step.tasks) {
      fields.Apply(task);
      if (!step.chained) now += program_.chip->rates.kick_time;
      const bool linked = step.chained && &task != step.tasks.data();
      const Traffic traffic = decoder_.Decode(fields).traffic;
      const double time =
          TaskTime(*program_.chip, traffic, mhz_) + (linked ? 0 : program_.chip->rates.start_time);
      estimate_.spans.push_back({Kind::kTask, now, time, task.op, core_, traffic});
      now += time;
      together_ += traffic;
      estimate_.traffic += traffic;
    }
    // No bytes move while the first tasks start.
    if (step.beside) {
      now = std::max({now, estimate_.time,
                      began_ + program_.chip->rates.start_time + program_.chip->rates.task_time +
                          MemoryTime(*program_.chip, together_, core_ + 1)});
    }
    const bool overlaps =
        program_.cores == Cores::kFrames && std::ranges::all_of(step.tasks, [&](const Task& task) {
          return decoder_.CanOverlap(task);
        });
    if (!overlaps) estimate_.exclusive_time += now - estimate_.time;
    estimate_.npu_time += now - std::exchange(estimate_.time, now);
  }

  void Visit(const PackStep& step) {
    const Layout layout = program_.cubes.at(step.tensor).layout.interleaved ? Layout::kPackedImage
                          : step.gathering                                  ? Layout::kWindows
                                                                            : Layout::kCube;
    Add(Kind::kLayout, LayoutWork(program_.tensors[step.tensor], CubeBytes(step.tensor), layout));
    Add(Kind::kSync, SyncTime(CubeBytes(step.tensor)));
  }

  void Visit(const UnpackStep& step) {
    Add(Kind::kSync, SyncTime(CubeBytes(step.tensor)));
    Add(Kind::kLayout, LayoutWork(program_.tensors[step.tensor], CubeBytes(step.tensor)));
  }

  void Visit(const CpuStep& step) {
    if (step.in_cubes) {
      for (const TensorId id : step.op.inputs) Add(Kind::kSync, SyncTime(CubeBytes(id)));
      Add(Kind::kSync, 2 * SyncTime(CubeBytes(step.op.output())));
    }
    HostWork work = OperatorWork(program_.tensors, step.op);
    if (step.op.As<Concatenate>() && !step.in_cubes) work = work.Part(ShareCopied(step.op));
    Add(Kind::kCpu, work, WriterOf(step.op.output()));
  }

  // Returns how much of a concatenation's output does not lie in its place already.
  double ShareCopied(const Operator& op) {
    if (!host_memory_) host_memory_ = PlanHostMemory(program_);
    const int64_t all = program_.tensors[op.output()].bytes();
    int64_t place = host_memory_->offsets[op.output()], copied = all;
    for (const TensorId id : op.inputs) {
      const int64_t bytes = program_.tensors[id].bytes();
      if (host_memory_->offsets[id] == place && std::ranges::count(program_.inputs, id) == 0)
        copied -= bytes;
      place += bytes;
    }
    return 1.0 * copied / std::max<int64_t>(all, 1);
  }

  void Visit(const StageStep& step) {
    const StagedMatmul& product = program_.matmuls[step.matmul];
    // Products that are staged for the same job share their rows.
    if (std::exchange(staged_, true)) return;
    if (product.softmax_beta)
      Add(Kind::kSync, SyncTime(program_.matmuls[step.matmul - 1].layout.result_bytes()));
    Add(Kind::kLayout, StageLeftWork(product));
    Add(Kind::kSync, SyncTime(product.layout.left_bytes()));
    if (!product.right) return;
    Add(Kind::kLayout, StageRightWork(product));
    Add(Kind::kSync, SyncTime(product.layout.right_bytes()));
  }

  void Visit(const CollectStep& step) {
    const StagedMatmul& product = program_.matmuls[step.matmul];
    Add(Kind::kSync, SyncTime(product.layout.result_bytes()));
    Add(Kind::kLayout, CollectWork(product));
  }

  const Program& program_;
  const TaskDecoder& decoder_;
  double mhz_;
  Estimate& estimate_;
  std::map<TensorId, int> writers_;
  std::optional<Arena> host_memory_;
  bool staged_ = false;
  bool queued_ = false;  // The next job is submitted with the one before.
  // These three describe the latest jobs that run at once.
  int core_ = 0;
  double began_ = 0;
  Traffic together_;
};

}  // namespace

Estimate::Estimate(const Program& program, DecoderLookup decoders, double mhz)
    : chip(*program.chip) {
  const Estimator estimator(program, decoders(*program.chip), mhz, *this);
}

double Estimate::TimeOf(Kind kind) const {
  double total = 0;
  for (const Span& span : spans) total += span.kind == kind ? span.time : 0;
  return total;
}

std::map<int, Layer> Estimate::Layers(bool by_operator) const {
  std::map<int, Layer> layers;
  for (const Span& span : spans) {
    if (by_operator ? !span.op : span.kind != Kind::kTask) continue;
    Layer& layer = layers[by_operator ? *span.op : std::ssize(layers)];
    layer.traffic += span.traffic;
    layer.time += span.time;
  }
  return layers;
}

double Estimate::FramePeriod() const {
  const int cores = chip.cores;
  const HostWork host{host_instructions, host_bytes, true};
  return std::max({time / (2 * cores), (npu_time + (cores - 1) * exclusive_time) / cores,
                   MemoryTime(chip, traffic, cores), host.time()});
}

}  // namespace rocket::cost
