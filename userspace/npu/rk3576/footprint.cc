// SPDX-License-Identifier: MIT
// Works out from a task's registers what memory it reads and writes, and how much work it does.
#include <algorithm>
#include <bit>

#include "userspace/npu/rk3576/decoder.h"

namespace rocket::rk3576 {
namespace {

int ElementBytes(int64_t precision) { return precision == 0 ? 1 : precision < 4 ? 2 : 4; }

int BytesOfRecord(int64_t fetch) {
  return (fetch & 0x100 ? 32 : 0) + (fetch & 0x200 ? 16 : 0) + (fetch & 0x400 ? 16 : 0);
}

class Footprint {
 public:
  explicit Footprint(const TaskFields& task) : task_(task) {
    decoded.traffic = {.tasks = 1, .weight_bytes = 8 * std::ssize(task.table_entries())};
    if (task.Enables(cna::kBlock)) ReadByCna();
    if (task.Enables(rdma::kBlock) && !LoadsTable(task)) ReadByDpu();
    if (task.Enables(ppu_rdma::kBlock)) ReadByPpu();
    if (task.Enables(ppu::kBlock)) {
      WriteByPpu();
    } else if (task.Enables(dpu::kBlock) && !LoadsTable(task)) {
      WriteByDpu();
    }
  }

  DecodedTask decoded;

 private:
  // Adds `count` runs of `size` bytes, `stride` apart.
  void Add(Use use, const hw::Field& base, int64_t size, int64_t count = 1, int64_t stride = 0,
           int64_t first = 0) {
    for (int64_t i = 0; i < count; ++i)
      decoded.accesses.push_back({&base, first + i * stride, size, use});
    cost::Traffic& traffic = decoded.traffic;
    (use == Use::kOutput      ? traffic.written_bytes
     : use == Use::kConstants ? traffic.weight_bytes
                              : traffic.read_bytes) += size * count;
  }

  void ReadByCna() {
    if (IsHalfProduct(task_)) {
      Add(Use::kInput, cna::kFeatureAddress,
          2 * task_[cna::kOutputPixels] * task_[cna::kFetchChannels]);
    } else {
      const int64_t plane = task_[cna::kFetchWidth] * task_[cna::kFetchHeight] * kAtomBytes;
      const int64_t pixel = task_[cna::kFetchChannels] * ElementBytes(task_[cna::kInputPrecision]);
      Add(Use::kInput, cna::kFeatureAddress, plane,
          task_[cna::kPackedEnable] ? 1 : DivideUp(pixel, kAtomBytes),
          task_[cna::kGroupStride] * kAtomBytes);
    }
    Add(Use::kConstants, cna::kWeightAddress, task_[cna::kWeightBytes]);
  }

  // A stage of the DPU reads a table with a record for every eight channels, and a block of 16-byte
  // slots. Of the last slot it reads only the first word.
  void ReadByStage(int64_t fetch, const hw::Field& table, const hw::Field& block) {
    const int64_t record = BytesOfRecord(fetch);
    if (record > 0) Add(Use::kConstants, table, DivideUp(task_[dpu::kChannels], 8) * record);
    const int slots = std::popcount<uint64_t>(fetch & 0x1a) + ((fetch & 2) != 0);
    if (slots > 0) Add(Use::kConstants, block, 16 * slots - 12);
  }

  void ReadByDpu() {
    const int64_t channels = task_[rdma::kChannels];
    const int64_t plane = task_[rdma::kWidth] * task_[rdma::kHeight] * kAtomBytes;
    const int64_t groups =
        DivideUp(channels * ElementBytes(task_[rdma::kInputPrecision]), kAtomBytes);
    ReadByStage(task_[rdma::kBsFetch], rdma::kCoefficientAddress, rdma::kShiftWordAddress);
    // A BN stage that has nothing to fetch is a hazard, which hazards.cc reports.
    if (!task_[dpu::kBnBypass] &&
        (BytesOfRecord(task_[rdma::kBnFetch]) > 0 || task_.Target(rdma::kBnConstantsAddress))) {
      ReadByStage(task_[rdma::kBnFetch], rdma::kBnAddress, rdma::kBnConstantsAddress);
    }
    if (task_[rdma::kStandalone]) {
      const int64_t span = plane + (task_[rdma::kHeight] - 1) * task_[rdma::kRowGap] * kAtomBytes;
      Add(Use::kInput, rdma::kSourceAddress, span, groups,
          span + Signed(rdma::kPassJump) * kAtomBytes);
      decoded.traffic.read_bytes -= groups * (span - plane);
    }
    if (Broadcasts(task_)) {
      Add(Use::kSecondInput, rdma::kEwAddress, groups * kAtomBytes);
    } else if (task_[rdma::kEwFetch] % 2 == 0 && task_[dpu::kEwBypass] == 0) {
      Add(Use::kSecondInput, rdma::kEwAddress, plane, groups,
          task_[rdma::kEwGroupStride] * kAtomBytes);
    }
  }

  int64_t Signed(const hw::Field& jump) const { return static_cast<int32_t>(task_[jump]); }

  int PoolElementBytes() const { return task_[ppu_rdma::kElementBytes] == 2 ? 2 : 1; }

  void ReadByPpu() {
    Add(Use::kInput, ppu_rdma::kSourceAddress,
        (task_[ppu_rdma::kHeight] - 1) * task_[ppu_rdma::kRowStrideBytes] +
            task_[ppu_rdma::kWidth] * kAtomBytes,
        DivideUp(task_[ppu_rdma::kChannels] * PoolElementBytes(), kAtomBytes),
        task_[ppu_rdma::kGroupStrideBytes]);
  }

  // A slice of columns counts as writing the gaps between its rows too, which its neighbours fill.
  void WriteByPpu() {
    const int64_t gap = task_[ppu::kRowGap];
    const TaskOutput output{&ppu::kOutputAddress, task_[ppu::kOutputChannels],
                            task_[ppu::kOutputHeight], task_[ppu::kOutputWidth] + gap,
                            PoolElementBytes()};
    decoded.output = output;
    const int64_t groups = DivideUp(output.channels * output.element_bytes, kAtomBytes);
    Add(Use::kOutput, ppu::kOutputAddress, (output.width * output.height - gap) * kAtomBytes,
        groups, task_[ppu::kGroupStrideBytes]);
    decoded.traffic.written_bytes -= groups * (output.height - 1) * gap * kAtomBytes;
  }

  // A task that only moves atoms writes one run of bytes, in rows of `width` atoms.
  void WriteRun(int64_t size, int64_t width) {
    decoded.output = {&dpu::kOutputAddress, kAtomBytes, DivideUp(size, width * kAtomBytes), width,
                      1};
    Add(Use::kOutput, dpu::kOutputAddress, size);
  }

  // The planes that a move fills are woven into each other, so they count as one run with gaps.
  void WriteDealt(int64_t atoms) {
    const int64_t planes = task_[dpu::kPassGroups], gap = task_[dpu::kRowGap];
    const int64_t width = task_[dpu::kWriterWidth], height = task_[dpu::kWriterHeight];
    const int64_t span = height * (width + gap) - gap;
    const int64_t last = (DivideUp(atoms, planes * width * height) - 1) *
                         std::clamp<int64_t>(span + Signed(dpu::kPassJump), INT32_MIN, INT32_MAX);
    const int64_t size = std::min<int64_t>(std::abs(last), INT32_MAX) +
                         (planes - 1) * task_[dpu::kGroupStride] + span;
    decoded.output = {&dpu::kOutputAddress, kAtomBytes, 1, size, 1};
    decoded.accesses.push_back({&dpu::kOutputAddress,
                                std::clamp<int64_t>(last, INT32_MIN, 0) * kAtomBytes,
                                size * kAtomBytes, Use::kOutput, true});
    decoded.traffic.written_bytes = atoms * kAtomBytes;
  }

  // After a convolution the DPU writes a few groups in each pass, and then jumps to the next pass.
  void WriteByDpu() {
    const TaskOutput output{&dpu::kOutputAddress, task_[dpu::kChannels], task_[dpu::kHeight],
                            task_[dpu::kWidth], ElementBytes(task_[dpu::kOutputPrecision])};
    decoded.output = output;
    const int64_t pixels = output.width * output.height;
    // What a dummy convolution writes means nothing, so none of its channels counts.
    if (EndsResize(task_)) decoded.output->channels = 0;
    if (IsHalfProduct(task_))
      return Add(Use::kOutput, dpu::kOutputAddress, 4 * output.channels * pixels);
    const int64_t groups = DivideUp(output.channels * output.element_bytes, kAtomBytes);
    if (Resizes(task_))
      return WriteRun(pixels * (task_[rdma::kRepeat] % 8 + 1) * kAtomBytes, output.width);
    if (const int64_t last = task_[dpu::kLastAtomBytes]; task_[dpu::kPacks] && last > 0) {
      const int64_t size = groups * ((pixels - 1) * kAtomBytes + last);
      return WriteRun(size, DivideUp(size, kAtomBytes));
    }
    if (task_[dpu::kMove] == kPacking) {
      const int64_t atoms = std::max<int64_t>(task_[dpu::kPackedAtoms], 1);
      WriteRun(atoms * kAtomBytes, atoms);
      if (task_[dpu::kReduction] != 0) decoded.output = {&dpu::kOutputAddress, 8, 1, atoms, 2};
      return;
    }
    if (task_[dpu::kMove] != 0) return WriteDealt(groups * pixels);
    const int64_t gaps =
        task_[dpu::kInputFromMemory] ? (output.height - 1) * task_[dpu::kRowGap] : 0;
    const int64_t mode = task_[dpu::kWriterMode];
    const int64_t per_pass = mode >> 8 == 7                 ? 2
                             : task_[dpu::kInputFromMemory] ? groups
                             : mode == 0xf10                ? 1
                                                            : 4;
    for (int64_t pass = 0; pass * per_pass < groups; ++pass) {
      Add(Use::kOutput, dpu::kOutputAddress, (pixels + gaps) * kAtomBytes,
          std::min(per_pass, groups - pass * per_pass), task_[dpu::kGroupStride] * kAtomBytes,
          pass * (pixels + task_[dpu::kPassJump]) * kAtomBytes);
    }
    for (Access& access : decoded.accesses) access.has_gaps = gaps > 0;
  }

  const TaskFields& task_;
};

// Counts the multiply-accumulates as they are programmed, which includes the padding channels.
void CountMacs(const TaskFields& task, cost::Traffic& traffic) {
  const bool halves = task[cna::kInputPrecision] != 0;
  const int64_t taps = task[core::kWidth] * task[core::kHeight] * task[cna::kKernelWidth] *
                       task[cna::kKernelHeight] * (halves ? 2 : 1);
  if (task[core::kDepthwise]) {
    traffic.depthwise_macs = taps * RoundUp(task[core::kChannels], halves ? 8 : 16);
    return;
  }
  const int64_t depth = task[cna::kPackedEnable] ? 4 : RoundUp(task[cna::kFetchChannels], 32);
  // The cap keeps sums from overflowing. Only a stream that no NPU could run reaches it.
  traffic.direct_macs =
      std::min(1.0 * taps * depth * RoundUp(task[core::kChannels], halves ? 16 : 32), 0x1p44);
}

constexpr CubeFields kCubeFields[] = {
    {&cna::kFeatureAddress, &cna::kGroupStride, kAtomBytes, Use::kInput},
    {&rdma::kEwAddress, &rdma::kEwGroupStride, kAtomBytes, Use::kSecondInput},
    {&ppu_rdma::kSourceAddress, &ppu_rdma::kGroupStrideBytes, 1, Use::kInput},
    {&dpu::kOutputAddress, &dpu::kGroupStride, kAtomBytes, Use::kOutput},
    {&ppu::kOutputAddress, &ppu::kGroupStrideBytes, 1, Use::kOutput}};

}  // namespace

bool IsHalfProduct(const TaskFields& task) {
  return task.Enables(cna::kBlock) && task[cna::kKind] == 0 && task[cna::kGroupLineOff] != 0 &&
         task[dpu::kOutputPrecision] > 2;
}

bool LoadsTable(const TaskFields& task) {
  return task.blocks() == kDpuBlocks && task[dpu::kLutMode] == 0x00ff0000;
}

bool Resizes(const TaskFields& task) {
  return task.blocks() == kDpuBlocks && task[rdma::kRepeat] != 0;
}

bool Reshapes(const TaskFields& task) { return task.Enables(dpu::kBlock) && task[dpu::kMove] != 0; }

bool EndsResize(const TaskFields& task) {
  return task.blocks() == kConvolutionBlocks && (task[cna::kReuseMode] & kDummyTask) != 0;
}

bool Broadcasts(const TaskFields& task) {
  return task.Enables(rdma::kBlock) && !task[dpu::kEwBypass] &&
         (task[rdma::kEwFetch] & 0x40000001) == 0;
}

int RecordBytes(const TaskFields& task) { return BytesOfRecord(task[rdma::kBsFetch]); }

DecodedTask Decoder::Decode(const TaskFields& task) const {
  DecodedTask decoded = Footprint(task).decoded;
  decoded.clearings_due = Resizes(task) ? 2 : 0;
  decoded.clears = EndsResize(task);
  // These have other uses for their strides.
  const bool has_cubes = !Resizes(task) && !decoded.clears && !Reshapes(task);
  for (const CubeFields& cube : kCubeFields) {
    if (has_cubes && task.Enables(*kRegisters.Find(cube.address->offset)->block))
      decoded.cubes.push_back(cube);
  }
  if (task.Enables(dpu::kBlock) && !task[dpu::kLutBypass]) decoded.lookup = &dpu::kLutBypass;
  decoded.reads_floats = task.Enables(cna::kBlock)    ? task[cna::kInputPrecision] != 0
                         : task.Enables(rdma::kBlock) ? task[rdma::kInputPrecision] == 2
                                                      : task[ppu_rdma::kElementBytes] == 2;
  if (!task.Enables(cna::kBlock)) return decoded;
  CountMacs(task, decoded.traffic);
  if (task[cna::kPackedEnable] && !decoded.reads_floats)
    decoded.image_channels = task[cna::kFetchChannels];
  return decoded;
}

}  // namespace rocket::rk3576
