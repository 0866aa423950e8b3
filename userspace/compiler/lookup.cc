// SPDX-License-Identifier: MIT
// Any function of one byte, exactly: a depthwise convolution lands each input on an entry of the
// DPU's table, so that nothing is interpolated.
#include <algorithm>
#include <cmath>

#include "userspace/compiler/decline.h"
#include "userspace/compiler/npu_operator.h"
#include "userspace/compiler/table_task.h"
#include "userspace/program/patch.h"

namespace rocket::compiler {
namespace {

// Its result is `weight` times the input's distance from the zero point, over `divisor`.
Plan PlanScaling(const Tensor& input, const Tensor& output, int weight, float divisor) {
  const int channels = input.channels();
  Graph graph;
  const TensorId weights = graph.Add(
      {"table", DataType::kInt8, {1, 1, 1, channels}, {{1}, {0}}, Bytes(channels, weight)});
  graph.Apply(Convolution{.weights = weights, .depthwise = true},
              graph.Add({"table", DataType::kInt8, input.shape, {{1}, {Int8ZeroPoint(input)}}}),
              {"table", DataType::kInt8, input.shape, {{divisor}, {Int8ZeroPoint(output)}}});
  return PlanLayer(std::move(graph), CompileOptions().KeepPlain());
}

class NpuLookup : public NpuOperator {
 public:
  NpuLookup(const Lookup& lookup, const Tensor& input, const Tensor& output)
      : entry_(EntriesOf(lookup, input, output)),
        plan_(PlanScaling(input, output, kTableStep, kEntryScale)) {
    DeclineUnless(plan_->tasks() < hw::kMaxChainTasks, "it does not fit one job with its table");
  }

  int64_t output_group_stride() const override { return plan_->output_group_stride(); }
  size_t tasks() const override { return plan_->tasks() + 1; }
  bool loads_table() const override { return true; }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    std::vector<Task> tasks = plan_->Emit(at, memory);
    for (Task& task : tasks) UseTable(task, entry_);
    tasks.insert(tasks.begin(), TableLoad(at.output.start, entry_));
    return tasks;
  }

 private:
  std::function<int(int)> entry_;
  Plan plan_;
};

// One slope on each side of zero needs no table. The vendor's compiler has the stage after the
// gains do it too.
class NpuLeak : public NpuOperator {
 public:
  NpuLeak(const Lookup& lookup, const Tensor& input, const Tensor& output) {
    const std::function<int(int)> entry = EntriesOf(lookup, input, output);
    const int first = -128 - Int8ZeroPoint(input), last = 127 - Int8ZeroPoint(input);
    const double above = double{input.quantization.scale()} / output.quantization.scale();
    const double below = first < 0 ? 1.0 * entry(first) / kEntryScale / first : 0;
    DeclineUnless(above > 0x1p-8 && above < 16 && below > 0 && below <= above, "it is no leak");
    gain_ = std::lround(std::ldexp(below / above, kShift));
    for (int i = first; i <= last; ++i) {
      const double line = std::clamp(i * (i < 0 ? below : above), -128.0 - Int8ZeroPoint(output),
                                     127.0 - Int8ZeroPoint(output));
      DeclineUnless(std::abs(line - 1.0 * entry(i) / kEntryScale) < 1.2, "it is no leak");
    }
    plan_ = PlanScaling(input, output, kWeight, kWeight / above);
  }

  int64_t output_group_stride() const override { return plan_->output_group_stride(); }
  size_t tasks() const override { return plan_->tasks(); }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    Bytes block(64);
    Store<int32_t>(block, 0, gain_);
    Store<int32_t>(block, 16, kShift * 0x101);
    const BufferRef constants = memory.AddConstant(block);
    std::vector<Task> tasks = plan_->Emit(at, memory);
    for (Task& task : tasks) {
      PatchRegister(task, hw::dpu::kBnBypass, 0x402);
      PatchField(task, {&hw::dpu_rdma::kBnFetch}, 0x18);
      PatchAddress(task, hw::dpu_rdma::kBnConstantsAddress, constants);
    }
    return tasks;
  }

 private:
  static constexpr int kWeight = 127, kShift = 14;

  int gain_;
  Plan plan_;
};

}  // namespace

Plan PlanLeak(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  return std::make_unique<NpuLeak>(lookup, input, output);
}

Plan PlanLookup(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  return std::make_unique<NpuLookup>(lookup, input, output);
}

}  // namespace rocket::compiler
