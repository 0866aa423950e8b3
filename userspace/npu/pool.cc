// SPDX-License-Identifier: MIT
// Pooling on the PPU.
#include <algorithm>

#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

class NpuPool : public NpuOperator {
 public:
  NpuPool(const PoolTask& task, const Tensor& output) : task_(task), output_(output.Like()) {}

  int64_t output_group_stride() const override { return RoundUp(output_.pixels(), 4); }
  int64_t tasks() const override {
    return output_.batch() * DivideUp(output_.width(), task_.columns);
  }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    PoolTask task = task_;
    task.input.cube = at.inputs[0];
    task.output.cube = at.output;
    std::vector<NpuTask> tasks;
    for (task.image = 0; task.image < output_.batch(); ++task.image) {
      for (int first = 0; first < output_.width(); first += task_.columns) {
        const int left = first * task_.window.x.stride - task_.window.x.pad;
        task.window.x.pad = std::max(-left, 0);
        task.input.first_column = std::max(left, 0);
        task.output.first_column = first;
        task.columns = std::min(task_.columns, output_.width() - first);
        tasks.emplace_back().work = task;
      }
    }
    memory.Wrote(at.output, output_.batch(), Groups(output_), output_.pixels());
    return tasks;
  }

 private:
  PoolTask task_;
  Tensor output_;
};

void AcceptPoolAxis(WindowAxis& axis, int outputs, int limit) {
  // A lone window's stride means nothing, and the bound on the width is loosest with this one.
  if (outputs == 1) axis.stride = axis.kernel;
  DeclineUnless(axis.kernel >= 2 && axis.kernel <= limit && axis.stride <= limit,
                "the NPU pools windows of 2 to {0} a side, at strides up to {0}", limit);
}

}  // namespace

int WidePoolColumns(const Window& window, const Target& target) {
  const hw::Limits& limits = target.chip->limits;
  return target.Allows(Form::kWidePool) && window.y.kernel <= limits.wide_pool_kernel
             ? limits.wide_pool_columns
             : 1;
}

NpuOperatorPtr PlanPool(Window window, bool maximum, const Tensor& input, const Tensor& output,
                        const Target& target) {
  DeclineUnless(target.completes_pooling, "the driver would time a pooling task out");
  const bool half = IsFloat(input.type);
  DeclineUnlessAllowed(target, half      ? Form::kFp16Pooling
                               : maximum ? Form::kMaxPool
                                         : Form::kAveragePool);
  const hw::Limits& limits = target.chip->limits;
  AcceptPoolAxis(window.y, output.height(), limits.pool_kernel);
  AcceptPoolAxis(window.x, output.width(), limits.pool_kernel);
  const int channels = RoundUp(output.channels(), GroupChannels(output));
  DeclineUnless(std::max({input.height(), input.width(), channels}) <= limits.dimension,
                "a dimension is over the NPU's {}", limits.dimension);

  // Each further window that overlaps a row halves the columns that the PPU can hold.
  const int usual =
      std::min(limits.pool_columns >> (DivideUp(window.y.kernel, window.y.stride) - 1),
               window.y.kernel > 2 ? limits.tall_pool_columns : INT_MAX);
  const int widest = std::max(usual, maximum ? WidePoolColumns(window, target) : 1);
  DeclineUnless(output.width() <= widest || (widest > 0 && target.Allows(Form::kSlicedPool)),
                "{} output columns are over the NPU's {} for this window", output.width(), widest);

  // The PPU divides by multiplying with two rounded reciprocals. Their error, on the largest sum,
  // must stay below half of the least distance between two averages.
  const int64_t taps = window.y.kernel * window.x.kernel;
  const int64_t shortfall =
      (int64_t{1} << 32) - taps * PoolReciprocal(window.y) * PoolReciprocal(window.x);
  DeclineUnless(maximum || 128 * shortfall * 2 * taps < int64_t{1} << 32,
                "the NPU's divisor is too coarse for a {}x{} window", window.y.kernel,
                window.x.kernel);
  return std::make_unique<NpuPool>(PoolTask{.window = window,
                                            .maximum = maximum,
                                            .channels = channels,
                                            .zero_point = Int8ZeroPoint(input),
                                            .input = {{}, input.width(), input.height()},
                                            .output = {{}, output.width(), output.height()},
                                            .columns = std::min(widest, output.width()),
                                            .half = half},
                                   output);
}

}  // namespace rocket::npu
