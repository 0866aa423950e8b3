// SPDX-License-Identifier: MIT
#include "userspace/program/estimate.h"

#include <algorithm>
#include <utility>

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
      Add(Kind::kLayout, CopyTime(program.tensors[id].bytes()));
  }

 private:
  void Add(Kind kind, double time, std::optional<int> op = {}) {
    estimate_.spans.push_back({kind, estimate_.time, time, op});
    estimate_.time += time;
  }

  std::optional<int> WriterOf(TensorId id) const {
    return writers_.contains(id) ? std::optional(writers_.at(id)) : std::nullopt;
  }

  int64_t CubeBytes(TensorId id) const {
    const Tensor& tensor = program_.tensors[id];
    return tensor.batch() * Groups(tensor) * program_.cubes.at(id).layout.PlaneBytes(tensor);
  }

  void Visit(const NpuStep& step) {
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
      const Traffic traffic = decoder_.Decode(fields).traffic;
      now += estimate_.spans
                 .emplace_back(Span{Kind::kTask, now, TaskTime(*program_.chip, traffic, mhz_),
                                    task.op, core_, traffic})
                 .time;
      together_ += traffic;
      estimate_.traffic += traffic;
    }
    // No bytes move while the first tasks start.
    if (step.beside) {
      now = std::max({now, estimate_.time,
                      began_ + program_.chip->rates.task_time +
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
    Add(Kind::kLayout, PackTime(program_.tensors[step.source()].bytes(), CubeBytes(step.tensor)));
    Add(Kind::kSync, SyncTime(CubeBytes(step.tensor)));
  }

  void Visit(const UnpackStep& step) {
    Add(Kind::kSync, SyncTime(CubeBytes(step.tensor)));
    Add(Kind::kLayout, PackTime(CubeBytes(step.tensor), program_.tensors[step.tensor].bytes()));
  }

  void Visit(const CpuStep& step) {
    if (step.in_cubes) {
      for (const TensorId id : step.op.inputs) Add(Kind::kSync, SyncTime(CubeBytes(id)));
      Add(Kind::kSync, 2 * SyncTime(CubeBytes(step.op.output())));
    }
    Add(Kind::kCpu, CpuTime(program_.tensors, step.op), WriterOf(step.op.output()));
  }

  void Visit(const StageStep& step) {
    const StagedMatmul& product = program_.matmuls[step.matmul];
    if (product.rotated) {
      // Products that are staged for the same job share their rows.
      if (std::exchange(staged_, true)) return;
      const MatmulShape& shape = product.layout.shape;
      Add(Kind::kLayout, RotateTime(int64_t{shape.rows} / product.left_terms * shape.depth));
      return Add(Kind::kSync, SyncTime(product.layout.left_bytes()));
    }
    const auto stage = [&](TensorId id, int64_t bytes) {
      Add(Kind::kLayout, CpuTime(program_.tensors[id].elements(), 0));
      Add(Kind::kSync, SyncTime(bytes));
    };
    stage(product.left, product.layout.left_bytes());
    if (product.right) stage(*product.right, product.layout.right_bytes());
  }

  void Visit(const CollectStep& step) {
    const StagedMatmul& product = program_.matmuls[step.matmul];
    const MatmulLayout& layout = product.layout;
    staged_ = false;
    Add(Kind::kSync, SyncTime(layout.result_bytes()));
    Add(Kind::kLayout, product.rotated ? JoinTime(layout.result_bytes() / 4)
                                       : CpuTime(layout.result_bytes() / 4, 0));
  }

  const Program& program_;
  const TaskDecoder& decoder_;
  double mhz_;
  Estimate& estimate_;
  std::map<TensorId, int> writers_;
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
  return std::max({time / cores, (npu_time + (cores - 1) * exclusive_time) / cores,
                   MemoryTime(chip, traffic, cores)});
}

}  // namespace rocket::cost
