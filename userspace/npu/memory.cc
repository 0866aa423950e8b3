// SPDX-License-Identifier: MIT
#include "userspace/npu/memory.h"

#include "userspace/base/derived.h"
#include "userspace/base/error.h"

namespace rocket::npu {

MemoryPlanner::MemoryPlanner(Program& program, int64_t constant_bytes, bool separate_weights)
    : program_(program),
      separate_weights_(separate_weights),
      expected_constants_(std::min(constant_bytes, kMaxProgramBytes)) {}

void MemoryPlanner::Charge(int64_t size) {
  total_bytes_ += size;
  if (total_bytes_ > kMaxProgramBytes) {
    Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} MiB of NPU memory",
         kMaxProgramBytes >> 20);
  }
}

BufferRef MemoryPlanner::AddBuffer(int64_t size, const std::string& name) {
  Charge(size);
  program_.buffers.push_back({size, {}, name});
  written_.emplace_back();
  return {static_cast<int>(program_.buffers.size()) - 1, 0};
}

BufferRef MemoryPlanner::AddConstant(ByteView bytes, Scope scope) {
  int& index = constants_[static_cast<int>(scope)];
  if (index < 0) {
    const bool weights = scope == Scope::kAnySize;
    index = AddBuffer(0, weights ? "constants" : "constants for these sizes").buffer;
    // Pages that stay untouched cost nothing, and growing would hold the weights twice.
    program_.buffers[index].constants.Edit().reserve((weights ? expected_constants_ * 3 / 2 : 0) +
                                                     4 * program_.chip->limits.fetch_overrun);
  }
  BufferPlan& buffer = program_.buffers[index];
  const int64_t size = RoundUp(bytes.size(), kAlignment);
  Charge(size);
  Bytes& constants = buffer.constants.Edit();
  constants.insert(constants.end(), bytes.begin(), bytes.end());
  constants.resize(buffer.size += size);
  return {index, buffer.size - size};
}

BufferRef MemoryPlanner::AddWeights(const SharedBytes& source, std::string_view recipe,
                                    const std::function<Bytes()>& pack) {
  // Smaller ones are quicker to copy than a buffer is to name in each job.
  constexpr size_t kLeastSeparateBytes = 64 << 10;
  if (!separate_weights_) return AddConstant(pack());
  const SharedBytes packed = Derive(source, recipe, [&] {
    Bytes bytes = pack();
    if (bytes.size() < kLeastSeparateBytes) return bytes;
    const size_t size = RoundUp(bytes.size(), kAlignment) + program_.chip->limits.fetch_overrun;
    bytes.reserve(size);
    bytes.resize(size);
    return bytes;
  });
  if (packed.size() < kLeastSeparateBytes) return AddConstant(packed);
  const BufferRef start = AddBuffer(packed.size(), "constants");
  program_.buffers[start.buffer].constants = packed;
  return start;
}

void MemoryPlanner::Wrote(const Cube& cube, int batch, int64_t groups, int64_t pixels) {
  for (int image = 0; image < batch; ++image) {
    for (int64_t group = 0; group < groups; ++group) {
      written_[cube.start.buffer].Mark(cube.At(image, group).offset, pixels * kAtomBytes);
    }
  }
}

void MemoryPlanner::ReadsPadding(BufferRef start, int64_t size, uint8_t value) {
  WrittenBytes& written = written_[start.buffer];
  while (const auto gap = size > 0 ? written.FirstGap(start.offset, size) : std::nullopt) {
    const int64_t length = written.EndOfGap(*gap, start.offset + size) - *gap;
    program_.fills.push_back({{start.buffer, *gap}, length, value});
    written.Mark(*gap, length);
  }
}

void MemoryPlanner::Finish() {
  for (const Scope scope : {Scope::kAnySize, Scope::kTheseSizes}) {
    if (constants_[static_cast<int>(scope)] >= 0)
      AddConstant(Bytes(program_.chip->limits.fetch_overrun), scope);
  }
}

}  // namespace rocket::npu
