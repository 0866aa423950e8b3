// SPDX-License-Identifier: MIT
// Any function of one byte, exactly: a depthwise convolution lands each input on an entry of the
// DPU's table, so that nothing is interpolated.
#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"
#include "userspace/npu/rk3576/table.h"

namespace rocket::npu {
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
    DeclineUnless(plan_->tasks() < hw::rk3576::kMaxChainTasks,
                  "it does not fit one job with its table");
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

}  // namespace

Plan PlanLookup(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  return std::make_unique<NpuLookup>(lookup, input, output);
}

}  // namespace rocket::npu
