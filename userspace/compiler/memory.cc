// SPDX-License-Identifier: MIT
#include "userspace/compiler/memory.h"

#include "userspace/base/error.h"

namespace rocket::compiler {
namespace {

constexpr int64_t kAlignment = 64;
// Half of the NPU's address space.
constexpr int64_t kMaxProgramBytes = int64_t{2} << 30;
// How far the coefficient fetch runs past the shift word is disputed; one report says tens of KiB.
constexpr int64_t kFetchOverrun = 64 << 10;

}  // namespace

// Grows `buffer`, or starts it if it is negative.
BufferRef MemoryPlanner::Reserve(int& buffer, int64_t size, const std::string& name) {
  size = RoundUp(size, kAlignment);
  total_bytes_ += size;
  if (total_bytes_ > kMaxProgramBytes) {
    Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} MiB of NPU memory",
         kMaxProgramBytes >> 20);
  }
  if (buffer < 0) {
    buffer = static_cast<int>(program_.buffers.size());
    program_.buffers.push_back({0, {}, name});
  }
  program_.buffers[buffer].size += size;
  return {buffer, program_.buffers[buffer].size - size};
}

BufferRef MemoryPlanner::AddConstant(ByteView bytes) {
  const BufferRef start = Reserve(constants_, bytes.size(), "constants");
  Bytes& constants = program_.buffers[constants_].constants;
  constants.insert(constants.end(), bytes.begin(), bytes.end());
  constants.resize(program_.buffers[constants_].size);
  return start;
}

const Cube& MemoryPlanner::AddCube(TensorId id, int64_t group_stride, int written_channels,
                                   bool host_touches) {
  // A direct convolution reads and writes whole pairs of groups.
  const Tensor& tensor = program_.tensors[id];
  const CubeLayout layout{RoundUp(tensor.channels(), 32) / kGroupChannels, group_stride};
  int own = -1;
  const Cube cube = host_touches
                        ? Cube{Reserve(own, layout.Size(tensor.batch()), tensor.name), layout}
                        : AddScratch(layout, tensor.batch());

  // A group that nobody writes is still summed by its reader, who expects the zero point there.
  const int64_t written = DivideUp(written_channels, kGroupChannels);
  for (int image = 0; written < layout.groups && image < tensor.batch(); ++image) {
    padding_.push_back({cube.At(image, written), layout.Offset(0, layout.groups - written),
                        static_cast<uint8_t>(Int8ZeroPoint(tensor))});
  }
  return program_.cubes[id] = cube;
}

const Cube& MemoryPlanner::AddImage(TensorId id) {
  const Tensor& tensor = program_.tensors[id];
  const CubeLayout layout{1, DivideUp(tensor.bytes() / tensor.batch(), kAtomBytes), true};
  int own = -1;
  return program_.cubes[id] = {Reserve(own, layout.Size(tensor.batch()), tensor.name), layout};
}

Cube MemoryPlanner::AddScratch(CubeLayout layout, int batch) {
  return {Reserve(activations_, layout.Size(batch), "activations"), layout};
}

void MemoryPlanner::Finish() {
  if (constants_ >= 0) AddConstant(Bytes(kFetchOverrun));
  // No result may depend on what the memory held before.
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    const BufferPlan& buffer = program_.buffers[i];
    if (buffer.constants.empty())
      program_.fills.push_back({{static_cast<int>(i), 0}, buffer.size, 0});
  }
  program_.fills.insert(program_.fills.end(), padding_.begin(), padding_.end());
}

}  // namespace rocket::compiler
