// SPDX-License-Identifier: MIT
#include "userspace/program/footprint.h"

#include <bit>

namespace rocket {
namespace {

namespace cna = hw::rk3576::cna;
namespace dpu = hw::rk3576::dpu;
namespace ppu = hw::rk3576::ppu;
namespace rdma = hw::rk3576::dpu_rdma;

int ElementBytes(int64_t precision) { return precision == 0 ? 1 : precision < 4 ? 2 : 4; }

int BytesOfRecord(int64_t fetch) {
  return (fetch & 0x100 ? 32 : 0) + (fetch & 0x200 ? 16 : 0) + (fetch & 0x400 ? 16 : 0);
}

bool LoadsTable(const TaskFields& task) {
  return task.blocks() == hw::rk3576::kDpuBlocks && task[dpu::kLutMode] == 0x00ff0000;
}

class Reads {
 public:
  explicit Reads(const TaskFields& task) : task_(task) {
    if (task.Enables(cna::kBlock)) OfCna();
    if (task.Enables(rdma::kBlock) && !LoadsTable(task)) OfDpu();
    if (task.Enables(hw::rk3576::ppu_rdma::kBlock)) OfPpu();
  }

  std::vector<Access> accesses;

 private:
  void Add(const hw::Field& base, int64_t size, int64_t count = 1, int64_t stride = 0) {
    for (int64_t i = 0; i < count; ++i) accesses.push_back({&base, i * stride, size, false});
  }

  void OfCna() {
    if (IsHalfProduct(task_)) {
      Add(cna::kFeatureAddress, 2 * task_[cna::kOutputPixels] * task_[cna::kFetchChannels]);
      return Add(cna::kWeightAddress, task_[cna::kWeightBytes]);
    }
    const int64_t plane = task_[cna::kFetchWidth] * task_[cna::kFetchHeight] * kAtomBytes;
    const int64_t pixel = task_[cna::kFetchChannels] * ElementBytes(task_[cna::kInputPrecision]);
    Add(cna::kFeatureAddress, plane, task_[cna::kPackedEnable] ? 1 : DivideUp(pixel, kAtomBytes),
        task_[cna::kGroupStride] * kAtomBytes);
    Add(cna::kWeightAddress, task_[cna::kWeightBytes]);
  }

  // A table for each channel, and a block of slots whose last is read only in its first word.
  void OfStage(int64_t fetch, const hw::Field& table, const hw::Field& block) {
    const int64_t record = BytesOfRecord(fetch);
    if (record > 0) Add(table, DivideUp(task_[rdma::kChannels], 8) * record);
    const int slots = std::popcount<uint64_t>(fetch & 0x1a) + ((fetch & 2) != 0);
    if (slots > 0) Add(block, 16 * slots - 12);
  }

  void OfDpu() {
    const int64_t channels = task_[rdma::kChannels];
    const int64_t plane = task_[rdma::kWidth] * task_[rdma::kHeight] * kAtomBytes;
    const int64_t groups =
        DivideUp(channels * ElementBytes(task_[rdma::kInputPrecision]), kAtomBytes);
    OfStage(task_[rdma::kBsFetch], rdma::kCoefficientAddress, rdma::kShiftWordAddress);
    // Without a block to fetch, the stage is a hazard of its own.
    if (!task_[dpu::kBnBypass] &&
        (BytesOfRecord(task_[rdma::kBnFetch]) > 0 || task_.Target(rdma::kBnConstantsAddress))) {
      OfStage(task_[rdma::kBnFetch], rdma::kBnAddress, rdma::kBnConstantsAddress);
    }
    if (task_[rdma::kStandalone]) Add(rdma::kSourceAddress, plane, groups, plane);
    if ((task_[rdma::kEwFetch] & ~0x1000000c) == 0x40000040 && task_[dpu::kEwBypass] == 0) {
      Add(rdma::kEwAddress, plane, groups, task_[rdma::kEwGroupStride] * kAtomBytes);
    }
  }

  void OfPpu() {
    namespace source = hw::rk3576::ppu_rdma;
    Add(source::kSourceAddress,
        (task_[source::kHeight] - 1) * task_[source::kRowStrideBytes] +
            task_[source::kWidth] * kAtomBytes,
        DivideUp(task_[source::kChannels], kGroupChannels), task_[source::kGroupStrideBytes]);
  }

  const TaskFields& task_;
};

}  // namespace

bool IsHalfProduct(const TaskFields& task) {
  return task.Enables(cna::kBlock) && task[cna::kKind] == 0 && task[cna::kGroupLineOff] != 0;
}

int RecordBytes(const TaskFields& task) { return BytesOfRecord(task[rdma::kBsFetch]); }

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
  if (IsHalfProduct(task)) {
    accesses.push_back(
        {output->base, 0, 4 * output->channels * output->height * output->width, true});
    return accesses;
  }
  const int64_t groups = DivideUp(output->channels * output->element_bytes, kAtomBytes);
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t offset = group / output->pass_groups * output->pass_stride +
                           group % output->pass_groups * output->group_stride;
    accesses.push_back({output->base, offset, output->width * output->height * kAtomBytes, true});
  }
  return accesses;
}

}  // namespace rocket
