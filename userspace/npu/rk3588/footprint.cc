// SPDX-License-Identifier: MIT
// Works out from a task's registers what memory it reads and writes, and how much work it does.
#include <bit>

#include "userspace/npu/rk3588/decoder.h"

namespace rocket::rk3588 {
namespace {

class Footprint {
 public:
  explicit Footprint(const TaskFields& task) : task_(task) {
    decoded.traffic = {.tasks = 1, .weight_bytes = 8 * std::ssize(task.table_entries())};
    if (task.Enables(cna::kBlock)) ReadByCna();
    if (task.Enables(rdma::kBlock)) ReadByDpu();
    if (task.Enables(ppu::kBlock)) {
      Pool();
    } else if (task.Enables(dpu::kBlock)) {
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
    const int64_t lanes = LanesIn(task_, cna::kInputPrecision),
                  groups = DivideUp(task_[cna::kChannels], lanes);
    const int64_t width = task_[cna::kWidth], last = std::max<int64_t>(task_[cna::kHeight] - 1, 0);
    const int64_t line = task_[cna::kLineStride], surface = task_[cna::kSurfaceStride];
    if (task_[cna::kPackedEnable]) {
      Add(Use::kInput, cna::kFeatureAddress,
          (last + 1) * DivideUp(width, lanes) * task_[cna::kPackedChannels] * kAtomBytes);
    } else if (!task_[cna::kSingleRows]) {
      Add(Use::kInput, cna::kFeatureAddress,
          (last / 4 * line + (last % 4 + 1) * width) * kAtomBytes, groups,
          (line + surface) * kAtomBytes);
    } else if (surface == 0) {
      // These are plain rows, each with all its groups.
      Add(Use::kInput, cna::kFeatureAddress, (last * line + groups * width) * kAtomBytes);
    } else {
      Add(Use::kInput, cna::kFeatureAddress, (last * line + width) * kAtomBytes, groups,
          (width + surface) * kAtomBytes);
    }
    Add(Use::kConstants, cna::kWeightAddress, task_[cna::kWeightBytes]);

    // The cap keeps sums from overflowing. Only a stream that no NPU could run reaches it.
    const double taps = 16.0 / lanes * task_[cna::kOutputPixels] * task_[cna::kKernelWidth] *
                        task_[cna::kKernelHeight];
    const double depth = task_[core::kDepthwise] ? 1 : RoundUp(task_[cna::kChannels], 32);
    (task_[core::kDepthwise] ? decoded.traffic.depthwise_macs : decoded.traffic.direct_macs) =
        std::min(taps * depth * task_[core::kChannels], 0x1p44);
  }

  void ReadRecords(const hw::Field& fetch, const hw::Field& address) {
    const unsigned parts = task_[fetch];
    if (parts == 0) return;
    Add(Use::kConstants, address,
        DivideUp(task_[rdma::kChannels], 8) * 16 * (std::popcount(parts) + (parts & kAddends)));
  }

  void ReadByDpu() {
    ReadRecords(rdma::kBsFetch, rdma::kBsAddress);
    ReadRecords(rdma::kBnFetch, rdma::kBnAddress);
    const int64_t channels = task_[rdma::kChannels], height = task_[rdma::kHeight];
    const int64_t plane = task_[rdma::kWidth] * height * kAtomBytes;
    if (task_[rdma::kStandalone] && task_[dpu::kMerges]) {
      const int64_t pairs = DivideUp(channels, 2 * LanesIn(task_, rdma::kInputPrecision));
      Add(Use::kInput, rdma::kSourceAddress, plane, pairs, plane + task_[rdma::kGroupGap]);
      return Add(Use::kInput, rdma::kEwAddress, plane, pairs, plane + task_[rdma::kEwGroupGap]);
    }
    if (task_[rdma::kStandalone]) {
      const int64_t span = plane + (height - 1) * task_[rdma::kRowGap] * kAtomBytes;
      Add(Use::kInput, rdma::kSourceAddress, span,
          DivideUp(channels, LanesIn(task_, rdma::kInputPrecision)), span + task_[rdma::kGroupGap]);
      decoded.traffic.read_bytes = decoded.traffic.read_bytes / span * plane;
    }
    if (!HasSecondOperand(task_)) return;
    const int64_t groups = DivideUp(channels << task_[rdma::kEwOperandSize], 2 * kAtomBytes);
    if (!task_[rdma::kEwEachElement]) {
      Add(Use::kSecondInput, rdma::kEwAddress, groups * kAtomBytes);
    } else if (task_[rdma::kPairing] == kPairedFetch) {
      Add(Use::kSecondInput, rdma::kSourceAddress, plane, DivideUp(groups, 2),
          plane + task_[rdma::kGroupGap]);
      Add(Use::kSecondInput, rdma::kEwAddress, plane, groups / 2, plane + task_[rdma::kEwGroupGap]);
    } else {
      Add(Use::kSecondInput, rdma::kEwAddress, plane, groups, task_[rdma::kEwGroupStride]);
    }
  }

  // A slice of columns counts as writing the gaps between its rows too, which its neighbours fill.
  void Pool() {
    const int size = task_[ppu::kPrecision] == kFp16 ? 2 : 1;
    const int64_t gap = task_[ppu::kRowGap],
                  groups = DivideUp(task_[ppu::kOutputChannels] * size, kAtomBytes);
    const int64_t rows = task_[ppu_rdma::kHeight], row = task_[ppu_rdma::kWidth] * kAtomBytes;
    Add(Use::kInput, ppu_rdma::kSourceAddress, (rows - 1) * task_[ppu_rdma::kRowStride] + row,
        DivideUp(task_[ppu_rdma::kChannels] * size, kAtomBytes), task_[ppu_rdma::kGroupStride]);
    const TaskOutput output{&ppu::kOutputAddress, task_[ppu::kOutputChannels],
                            task_[ppu::kOutputHeight], task_[ppu::kOutputWidth] + gap, size};
    decoded.output = output;
    Add(Use::kOutput, ppu::kOutputAddress, (output.width * output.height - gap) * kAtomBytes,
        groups, task_[ppu::kGroupStride]);
    decoded.traffic.read_bytes = groups * rows * row;
    decoded.traffic.written_bytes -= groups * (output.height - 1) * gap * kAtomBytes;
    decoded.cubes = {{&ppu_rdma::kSourceAddress, &ppu_rdma::kGroupStride, 1, Use::kInput},
                     {&ppu::kOutputAddress, &ppu::kGroupStride, 1, Use::kOutput}};
  }

  void WriteByDpu() {
    const int64_t lanes = LanesIn(task_, dpu::kOutputPrecision),
                  groups = DivideUp(task_[dpu::kChannels], lanes);
    const int64_t width = task_[dpu::kWidth], height = task_[dpu::kHeight],
                  gap = task_[dpu::kRowGap];
    const int64_t atoms = task_[dpu::kPassAtoms], stride = task_[dpu::kGroupStride];
    const int size = std::max<int>(kAtomBytes / lanes, 1);
    decoded.traffic.results = task_[dpu::kChannels] * width * height;
    if (task_[dpu::kReduction] != 0) {
      decoded.output = {&dpu::kOutputAddress, lanes, 1, DivideUp(width * height, lanes), size};
      return Add(Use::kOutput, dpu::kOutputAddress, RoundUp(width * height * size, kAtomBytes));
    }
    if (Deals(task_)) return WriteDealt(groups * width * height);
    // The rows of a resize, or of a plain matrix, fill each other's gaps and make one run of bytes.
    const int64_t sharing = Resizes(task_) ? atoms : groups;
    if (gap > 0 && stride == width * kAtomBytes && gap == (sharing - 1) * width &&
        (sharing <= atoms || task_[dpu::kPassStride] == atoms * stride)) {
      decoded.output = {&dpu::kOutputAddress, lanes, sharing * height, width, size};
      return Add(Use::kOutput, dpu::kOutputAddress, sharing * height * stride);
    }
    decoded.output = {&dpu::kOutputAddress, task_[dpu::kRealChannels], height, width + gap, size};
    for (int64_t first = 0; first < groups; first += atoms) {
      Add(Use::kOutput, dpu::kOutputAddress, (height * (width + gap) - gap) * kAtomBytes,
          std::min(atoms, groups - first), stride, first / atoms * task_[dpu::kPassStride]);
    }
    for (Access& access : decoded.accesses) access.has_gaps = gap > 0;
    if (gap > 0) decoded.traffic.written_bytes = groups * width * height * kAtomBytes;
    decoded.cubes = {{&dpu::kOutputAddress, &dpu::kGroupStride, 1, Use::kOutput}};
  }

  // The planes that a move fills are woven into each other, so they count as one run with gaps.
  void WriteDealt(int64_t atoms) {
    const int64_t planes = task_[dpu::kPassAtoms], gap = task_[dpu::kRowGap];
    const int64_t width = task_[dpu::kWriterWidth], height = task_[dpu::kWriterHeight];
    const int64_t passes =
        std::min<int64_t>(DivideUp(atoms, planes * width * height), INT32_MAX / 2);
    const int64_t size = (passes - 1) * task_[dpu::kPassStride] +
                         (planes - 1) * task_[dpu::kGroupStride] +
                         (height * (width + gap) - gap) * kAtomBytes;
    decoded.output = {&dpu::kOutputAddress, kAtomBytes, 1, DivideUp(size, kAtomBytes), 1};
    decoded.accesses.push_back({&dpu::kOutputAddress, 0, size, Use::kOutput, true});
    decoded.traffic.written_bytes = atoms * kAtomBytes;
  }

  const TaskFields& task_;
};

}  // namespace

DecodedTask Decoder::Decode(const TaskFields& task) const {
  DecodedTask decoded = Footprint(task).decoded;
  if (task.Enables(dpu::kBlock) && UsesTable(task)) decoded.lookup = &dpu::kLutBypass;
  decoded.keeps_weights = task.Enables(cna::kBlock) && task[cna::kKeepWeights];
  const int64_t precision = task[task.Enables(cna::kBlock)    ? cna::kInputPrecision
                                 : task.Enables(rdma::kBlock) ? rdma::kInputPrecision
                                                              : ppu::kPrecision];
  decoded.reads_floats = precision == kFp16 || precision == kBf16 || precision == kTf32;
  return decoded;
}

}  // namespace rocket::rk3588
