// SPDX-License-Identifier: MIT
// Work of the DPU alone that tells one group of a cube from the next, so that each cube may have a
// stride of its own.
#include "userspace/base/half.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

class NpuPlanes : public NpuOperator {
 public:
  // With a `plane`, the second operand is a constant that has those values in each channel.
  NpuPlanes(PlaneTask::Work work, bool broadcast, const Tensor& output, int64_t group_stride,
            const Target& target, std::vector<float> plane = {})
      : task_{.work = std::move(work), .broadcast = broadcast},
        output_(output.Like()),
        stride_(group_stride),
        plane_(std::move(plane)) {
    const hw::Limits& limits = target.chip->limits;
    if (std::holds_alternative<PlaneTask::Widening>(task_.work) &&
        target.chip->habits.writes_whole_passes)
      group_multiple_ = 2;
    if (broadcast) DeclineUnlessAllowed(target, Form::kBroadcast);
    task_.channels = RoundUp(output.channels(), GroupChannels(output));
    DeclineUnless(task_.channels <= limits.dimension, "{} channels are over the NPU's {}",
                  task_.channels, limits.dimension);
    // Any rectangles will do, since the pixels lie one after another.
    const int width = std::min(output.width(), limits.dimension);
    for (int64_t first = 0, left = output.pixels(); left > 0;) {
      const int columns = std::min<int64_t>(width, left);
      const int rows = std::min<int64_t>(left / columns, limits.elementwise_rows);
      pieces_.push_back({first, columns, rows});
      first += int64_t{rows} * columns;
      left -= int64_t{rows} * columns;
    }
  }

  int64_t output_group_stride() const override { return stride_; }
  int64_t group_multiple() const override { return group_multiple_; }
  int64_t tasks() const override { return std::ssize(pieces_) * output_.batch(); }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const auto place = [](const Cube& cube, int image, int64_t pixel) {
      return PlaneTask::Operand{cube.At(image, 0, pixel), cube.layout.group_stride};
    };
    const std::optional<Cube> constant = AddPlane(memory);
    std::vector<NpuTask> tasks;
    for (int image = 0; image < output_.batch(); ++image) {
      for (const Piece& piece : pieces_) {
        PlaneTask task = task_;
        task.width = piece.width;
        task.height = piece.height;
        task.first = place(at.inputs[0], image, piece.first);
        task.output = place(at.output, image, piece.first);
        if (constant) task.second = place(*constant, 0, piece.first);
        if (at.inputs.size() > 1)
          task.second = place(at.inputs[1], image, task.broadcast ? 0 : piece.first);
        tasks.push_back({std::move(task)});
      }
    }
    memory.Wrote(at.output, output_.batch(), Groups(output_), output_.pixels());
    return tasks;
  }

 private:
  struct Piece {
    int64_t first;
    int width;
    int height;
  };

  std::optional<Cube> AddPlane(MemoryPlanner& memory) const {
    if (plane_.empty()) return std::nullopt;
    const CubeLayout layout{Groups(output_), output_.pixels()};
    std::vector<uint16_t> halves;
    halves.reserve(layout.Size(1) / 2);
    for (int64_t group = 0; group < layout.groups; ++group) {
      for (const float value : plane_)
        halves.insert(halves.end(), GroupChannels(output_), ToHalf(value));
    }
    return Cube{memory.AddConstant(ToBytes(halves), MemoryPlanner::Scope::kTheseSizes), layout};
  }

  PlaneTask task_;
  Tensor output_;
  int64_t stride_;
  int64_t group_multiple_ = 1;
  std::vector<float> plane_;
  std::vector<Piece> pieces_;
};

class NpuEnlargement : public NpuOperator {
 public:
  NpuEnlargement(int factor, const Tensor& input, int resets)
      : factor_(factor), resets_(resets), input_(input.Like()) {}

  int64_t output_group_stride() const override { return input_.pixels() * factor_ * factor_; }
  int64_t tasks() const override { return input_.batch() * Groups(input_) + resets_; }
  int64_t scratch_bytes() const override { return resets_ > 0 ? kAtomBytes : 0; }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Cube& input = at.inputs[0];
    std::vector<NpuTask> tasks;
    for (int image = 0; image < input_.batch(); ++image) {
      for (int64_t group = 0; group < Groups(input_); ++group) {
        tasks.push_back({EnlargeTask{factor_,
                                     input_.width(),
                                     input_.height(),
                                     {input.At(image, group), input.layout.group_stride},
                                     at.output.At(image, group)}});
      }
    }
    tasks.insert(tasks.end(), resets_, {ResetTask{at.scratch}});
    memory.Wrote(at.output, input_.batch(), Groups(input_), output_group_stride());
    return tasks;
  }

 private:
  int factor_;
  int resets_;
  Tensor input_;
};

void RequireHalfArithmetic(Binary::Function function, const Target& target) {
  DeclineUnlessAllowed(target, Form::kFp16Arithmetic);
  if (function == Binary::Function::kMultiply) DeclineUnlessAllowed(target, Form::kFp16Multiply);
}

}  // namespace

NpuOperatorPtr PlanHalfArithmetic(const Binary& binary, bool broadcast, const Tensor& output,
                                  int64_t group_stride, const Target& target) {
  RequireHalfArithmetic(binary.function, target);
  const Bounds clamp = Bounds::Of(binary.activation);
  HalfStage{.clamp = clamp}.RequireForms(target);
  return std::make_unique<NpuPlanes>(PlaneTask::Arithmetic{binary.function, clamp}, broadcast,
                                     output, group_stride, target);
}

NpuOperatorPtr PlanPixelScaling(std::vector<float> factors, Activation activation,
                                const Tensor& output, const Target& target) {
  RequireHalfArithmetic(Binary::Function::kMultiply, target);
  const Bounds clamp = Bounds::Of(activation);
  HalfStage{.clamp = clamp}.RequireForms(target);
  return std::make_unique<NpuPlanes>(PlaneTask::Arithmetic{Binary::Function::kMultiply, clamp},
                                     false, output, output.pixels(), target, std::move(factors));
}

NpuOperatorPtr PlanBroadcast(const ElementwiseTask::Function& function, const Tensor& output,
                             int64_t group_stride, const Target& target) {
  return std::make_unique<NpuPlanes>(std::make_shared<const ElementwiseTask::Function>(function),
                                     true, output, group_stride, target);
}

NpuOperatorPtr PlanWidening(const Tensor& input, double scale, const Target& target) {
  DeclineUnlessAllowed(target, Form::kInt8ToFp16);
  DeclineUnless(scale > 0x1p-20 && scale < 1.99, "its scale does not suit fp16");
  const Tensor output{input.name, DataType::kFloat32, input.shape};
  return std::make_unique<NpuPlanes>(
      PlaneTask::Widening{Int8ZeroPoint(input), Multiplier::Nearest(scale)}, false, output,
      output.pixels(), target);
}

NpuOperatorPtr PlanCopy(const Tensor& input, const Tensor& output, int64_t group_stride,
                        const Target& target) {
  DeclineUnlessAllowed(target, Form::kDpuCopy);
  PlaneTask::Copy copy;
  if (!IsFloat(output.type) && !SameInCube(input, output)) {
    const double gain = double{input.quantization.scale()} / output.quantization.scale();
    // With a greater gain, any value but the zero point saturates.
    copy = {-Int8ZeroPoint(input),
            {{Multiplier::Nearest(std::clamp(gain, 0x1p-16, 256.0)), Int8ZeroPoint(output)}}};
  }
  // Its tasks count channels as int8 does.
  Tensor atoms{output.name, DataType::kInt8, output.shape};
  if (atoms.shape.empty()) atoms.shape = {1};
  atoms.shape.back() = Groups(output) * kGroupChannels;
  return std::make_unique<NpuPlanes>(copy, false, atoms, group_stride, target);
}

NpuOperatorPtr PlanEnlargement(int factor, const Tensor& input, const Target& target) {
  DeclineUnlessAllowed(target, Form::kNearestResize);
  const hw::Chip& chip = *target.chip;
  auto plan = std::make_unique<NpuEnlargement>(factor, input, chip.habits.resize_resets);
  const int64_t width = int64_t{input.width()} * factor;
  DeclineUnless(width <= chip.limits.dimension && (factor - 1) * width <= chip.limits.row_gap &&
                    input.height() <= chip.limits.elementwise_rows &&
                    plan->tasks() <= chip.max_job_tasks,
                "it is too large to enlarge");
  return plan;
}

}  // namespace rocket::npu
