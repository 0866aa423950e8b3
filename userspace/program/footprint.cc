// SPDX-License-Identifier: MIT
#include "userspace/program/footprint.h"

namespace rocket {
namespace {

namespace cna = hw::cna;
namespace dpu = hw::dpu;
namespace ppu = hw::ppu;
namespace rdma = hw::dpu_rdma;

int ElementBytes(int64_t precision) { return precision == 0 ? 1 : precision < 4 ? 2 : 4; }

bool LoadsTable(const TaskFields& task) {
  return task.blocks() == hw::kDpuBlocks && task[dpu::kLutMode] == 0x00ff0000;
}

class Reads {
 public:
  explicit Reads(const TaskFields& task) : task_(task) {
    if (task.Enables(cna::kBlock)) OfCna();
    if (task.Enables(rdma::kBlock) && !LoadsTable(task)) OfDpu();
    if (task.Enables(hw::ppu_rdma::kBlock)) OfPpu();
  }

  std::vector<Access> accesses;

 private:
  void Add(const hw::Field& base, int64_t size, int64_t count = 1, int64_t stride = 0) {
    for (int64_t i = 0; i < count; ++i) accesses.push_back({&base, i * stride, size, false});
  }

  void OfCna() {
    const int64_t plane = task_[cna::kFetchWidth] * task_[cna::kFetchHeight] * kAtomBytes;
    const int64_t pixel = task_[cna::kFetchChannels] * ElementBytes(task_[cna::kInputPrecision]);
    Add(cna::kFeatureAddress, plane, task_[cna::kPackedEnable] ? 1 : DivideUp(pixel, kAtomBytes),
        task_[cna::kGroupStride] * kAtomBytes);
    Add(cna::kWeightAddress, task_[cna::kWeightBytes]);
  }

  void OfDpu() {
    const int64_t channels = task_[rdma::kChannels];
    const int64_t plane = task_[rdma::kWidth] * task_[rdma::kHeight] * kAtomBytes;
    const int64_t groups =
        DivideUp(channels * ElementBytes(task_[rdma::kInputPrecision]), kAtomBytes);
    const int64_t fetch = task_[rdma::kBsFetch];
    if (RecordBytes(task_) > 0) {
      Add(rdma::kCoefficientAddress, DivideUp(channels, 8) * RecordBytes(task_));
      if (fetch & 0x10) Add(rdma::kShiftWordAddress, 4);
    }
    if (fetch == 0x1a) Add(rdma::kShiftWordAddress, 64);
    if (task_[rdma::kStandalone]) Add(rdma::kSourceAddress, plane, groups, plane);
    if (task_[rdma::kEwFetch] == 0x40000044) {
      Add(rdma::kEwAddress, plane, groups, task_[rdma::kEwGroupStride] * kAtomBytes);
    }
  }

  void OfPpu() {
    namespace source = hw::ppu_rdma;
    Add(source::kSourceAddress,
        (task_[source::kHeight] - 1) * task_[source::kRowStrideBytes] +
            task_[source::kWidth] * kAtomBytes,
        DivideUp(task_[source::kChannels], kGroupChannels), task_[source::kGroupStrideBytes]);
  }

  const TaskFields& task_;
};

}  // namespace

int RecordBytes(const TaskFields& task) {
  const int64_t fetch = task[rdma::kBsFetch];
  return (fetch & 0x100 ? 32 : 0) + (fetch & 0x200 ? 16 : 0) + (fetch & 0x400 ? 16 : 0);
}

std::optional<TaskOutput> OutputOf(const TaskFields& task) {
  if (task.Enables(ppu::kBlock)) {
    const int64_t stride = task[ppu::kGroupStrideBytes];
    return TaskOutput{&ppu::kOutputAddress,
                      task[ppu::kOutputChannels],
                      task[ppu::kOutputHeight],
                      task[ppu::kOutputWidth],
                      1,
                      stride,
                      stride,
                      1};
  }
  if (!task.Enables(dpu::kBlock) || LoadsTable(task)) return std::nullopt;
  const int64_t stride = task[dpu::kGroupStride] * kAtomBytes;
  TaskOutput output{&dpu::kOutputAddress,
                    task[dpu::kChannels],
                    task[dpu::kHeight],
                    task[dpu::kWidth],
                    ElementBytes(task[dpu::kOutputPrecision]),
                    stride,
                    stride,
                    1};
  if (!task[dpu::kInputFromMemory]) {
    output.pass_groups = task[dpu::kWriterMode] == 0x710 ? 2 : 4;
    output.pass_stride = (output.width * output.height + task[dpu::kPassJump]) * kAtomBytes;
  }
  return output;
}

std::vector<Access> AccessesOf(const TaskFields& task) {
  std::vector<Access> accesses = Reads(task).accesses;
  const std::optional<TaskOutput> output = OutputOf(task);
  if (!output) return accesses;
  const int64_t groups = DivideUp(output->channels * output->element_bytes, kAtomBytes);
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t offset = group / output->pass_groups * output->pass_stride +
                           group % output->pass_groups * output->group_stride;
    accesses.push_back({output->base, offset, output->width * output->height * kAtomBytes, true});
  }
  return accesses;
}

}  // namespace rocket
