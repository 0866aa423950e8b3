// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/standalone_dpu.h"

#include <algorithm>

#include "userspace/base/half.h"
#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/converter.h"
#include "userspace/sim/rk3576/half_dpu.h"
#include "userspace/sim/rk3576/moves.h"
#include "userspace/sim/rk3576/reshaping.h"

namespace rocket::sim::rk3576 {
namespace {

// These are the codes of the precisions.
enum Precision { kInt8Code = 0, kInt16Code = 1, kHalfCode = 2 };

// A task that computes each element of its output from the same element of one or two cubes.
class Elementwise {
 public:
  explicit Elementwise(Task& task)
      : task_(task),
        regs_(task.regs),
        writer_(Writer::OfDpu(task)),
        pixels_(int64_t{writer_.width} * writer_.height),
        input_(regs_.GetOneOf(rdma::kInputPrecision, {kInt8Code, kInt16Code, kHalfCode})),
        output_(regs_.GetOneOf(dpu::kOutputPrecision,
                               {input_, input_ == kInt8Code ? int64_t{kHalfCode} : input_})),
        lanes_(input_ == kInt8Code ? 16 : 8) {
    regs_.ExpectRegister(dpu::kInputFromMemory, 5);
    regs_.Expect({&dpu::kProcessingPrecision, &rdma::kProcessingPrecision}, input_);
    regs_.Expect({&rdma::kStandalone, &rdma::kModeBit3}, 1);
    regs_.Expect({&rdma::kDepthwise, &rdma::kSourceOff, &rdma::kModeBit30}, 0);
    writer_.SkipAfterRows(regs_.Get(dpu::kRowGap));
    writer_.filler = regs_.Get(dpu::kFiller);
    writer_.ExpectPasses(lanes_ / writer_.lanes, false);
    regs_.Expect({&dpu::kWriterWidth, &rdma::kWidth}, writer_.width);
    regs_.Expect({&dpu::kWriterHeight, &rdma::kHeight}, writer_.height);
    regs_.Expect(dpu::kWriterChannels, writer_.channels);
    regs_.GetOneOf(rdma::kChannels, {writer_.channels, RoundUp(writer_.channels, lanes_)});
  }

  void Run() {
    if (IsTableLoad(regs_)) return CheckTableLoad();
    input_planes_.emplace(task_);
    if (Lookup::IsUsed(regs_)) regs_.ExpectRegister(dpu::kDataByteShift, 0x10);
    input_ == kHalfCode ? MapHalves() : MapIntegers();
  }

 private:
  void CheckTableLoad() {
    ExpectIdleStages(regs_);
    for (const hw::Field* field :
         {&dpu::kLutMode, &dpu::kLutSelect, &dpu::kLutEntry, &rdma::kSourceAddress}) {
      regs_.Ignore(*field);
    }
    regs_.ExpectTheRestUsual(kDpuBlocks);
  }

  void MapHalves() {
    const HalfDpu stages(task_, writer_, false);
    regs_.ExpectTheRestUsual(kDpuBlocks);
    for (int group = 0; group < writer_.groups(); ++group) {
      std::vector<float> values = Widened(input_planes_->Plane(group));
      stages.Write(group, values);
    }
  }

  void MapIntegers() {
    Stage first = Stage::First(task_, writer_.channels);
    const Clamps clamps = Clamps::AfterFirstStage(regs_);
    if (output_ != kInt8Code) regs_.Expect({&dpu::kEwBypass, &dpu::kLutBypass}, 1);
    const Converter converter(task_, writer_.channels);
    const double scale = output_ == kHalfCode ? DecodeIntegerScale(regs_) : 1;
    std::optional<SecondOperand> second;
    if (SecondOperand::IsUsed(regs_)) {
      second.emplace(task_, pixels_, false);
      if (!task_.Assumes("add", "two-operands")) first.ZeroGains();
    } else {
      regs_.GetOneOf(rdma::kEwFetch, {1, 0x41});
    }
    regs_.ExpectTheRestUsual(kDpuBlocks);

    // An output group of 8 channels may be either half of an input group.
    for (int group = 0; group < writer_.groups(); ++group) {
      const int first_channel = group * writer_.lanes;
      const Bytes input = input_planes_->Plane(first_channel / lanes_);
      const Bytes other = second ? second->FetchGroup(group) : Bytes(input.size());
      Bytes plane(input.size());
      for (size_t atom = 0; atom < plane.size(); atom += 16) {
        for (int lane = 0; lane < writer_.lanes; ++lane) {
          const int channel = first_channel + lane;
          const int64_t element = input_ == kInt8Code ? Load<int8_t>(input, atom + channel % 16)
                                                      : Load<int16_t>(input, atom + 2 * lane);
          const int64_t value = clamps.Apply(first.Apply(element, channel));
          if (output_ == kInt8Code) {
            plane[atom + lane] =
                converter.ToInt8(value, channel, second ? &*second : nullptr, other[atom + lane]);
            continue;
          }
          const int64_t result = converter.Unscaled(value, channel);
          Store<uint16_t>(plane, atom + 2 * lane,
                          output_ == kHalfCode
                              ? ToHalf(result * scale)
                              : std::clamp<int64_t>(converter.Scale(result), INT16_MIN, INT16_MAX));
        }
      }
      writer_.WriteGroup(group, plane);
    }
  }

  Task& task_;
  TaskRegisters& regs_;
  Writer writer_;
  int64_t pixels_;
  int64_t input_, output_;  // Each is a Precision.
  int lanes_;               // The number of channels in an atom of the input.
  std::optional<MainInput> input_planes_;
};

}  // namespace

bool IsTableLoad(const TaskRegisters& regs) { return regs.Peek(dpu::kLutMode) == 0x00ff0000; }

void RunStandaloneDpu(Task& task) {
  if (IsReshaping(task.regs)) return RunReshaping(task);
  task.regs.Expect(dpu::kUnknown40c0, 0x04440000);
  task.regs.Expect(dpu::kNarrowToHalf, 1);
  if (IsResize(task.regs)) return RunResize(task);
  Elementwise(task).Run();
}

}  // namespace rocket::sim::rk3576
