// SPDX-License-Identifier: MIT
// Computes any function of one byte exactly: a depthwise convolution lands each input on an entry
// of the DPU's table.
#include "userspace/npu/lookup_table.h"

#include <algorithm>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

Graph ScalingLayer(const Tensor& input, const Tensor& output) {
  const int channels = input.channels();
  return LayerOf(
      {.depthwise = true},
      {"table", DataType::kInt8, {1, 1, 1, channels}, {{1}, {0}}, Bytes(channels, kTableStep)},
      {"table", DataType::kInt8, input.shape, {{1}, {Int8ZeroPoint(input)}}},
      {"table", DataType::kInt8, input.shape, {{kEntryScale}, {Int8ZeroPoint(output)}}});
}

class NpuLookup : public NpuOperator {
 public:
  NpuLookup(const Lookup& lookup, const Tensor& input, const Tensor& output, const Target& target)
      : entry_(EntriesOf(lookup, input, output)),
        scaling_(PlanLayer(ScalingLayer(input, output), PlainOptions(target))) {
    DeclineUnlessAllowed(target, Form::kTable);
    DeclineUnless(scaling_->tasks() < target.chip->max_job_tasks,
                  "it does not fit one job with its table");
  }

  int64_t output_group_stride() const override { return scaling_->output_group_stride(); }
  int64_t group_multiple() const override { return scaling_->group_multiple(); }
  int64_t tasks() const override { return scaling_->tasks() + 1; }
  bool loads_table() const override { return true; }
  std::optional<Effort> EffortOf(Cut cut) const override { return scaling_->EffortOf(cut); }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    return ThroughTable(scaling_->Emit(at, memory), entry_, at.output.start);
  }

 private:
  TableFunction entry_;
  NpuOperatorPtr scaling_;
};

}  // namespace

TableFunction EntriesOf(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  return [table = lookup.table, in = input.Like(), out = output.Like()](int index) {
    const Range range = RangeOf(in.type);
    const uint8_t byte = std::clamp(in.quantization.zero_point() + index, range.min, range.max);
    return (IntegerAt(out.type, table, byte) - out.quantization.zero_point()) * kEntryScale;
  };
}

TableFunction EntriesOf(const PiecewiseLinear& table) {
  return [table](int index) { return std::lround(table.values[kLastEntry + index] / table.unit); };
}

std::vector<NpuTask> ThroughTable(std::vector<NpuTask> tasks, const TableFunction& entry,
                                  BufferRef mapped) {
  for (NpuTask& task : tasks) std::get<ConvolutionTask>(task.work).table = {entry};
  tasks.insert(tasks.begin(), {TableLoadTask{entry, mapped}});
  return tasks;
}

NpuOperatorPtr PlanLookup(const Lookup& lookup, const Tensor& input, const Tensor& output,
                          const Target& target) {
  return std::make_unique<NpuLookup>(lookup, input, output, target);
}

}  // namespace rocket::npu
