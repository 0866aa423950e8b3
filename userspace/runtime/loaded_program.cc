// SPDX-License-Identifier: MIT
#include "userspace/runtime/loaded_program.h"

#include <algorithm>

namespace rocket {

LoadedProgram::LoadedProgram(Device& device, Program program, HostCopy host_copy)
    : device_(device), program_(std::move(program)), constants_(program_.buffers.size()) {
  for (size_t i = 0; i < constants_.size(); ++i) {
    Bytes& contents = program_.buffers[i].constants;
    if (!contents.empty()) constants_[i] = CreateBuffer(i);
    if (host_copy == HostCopy::kDrop) contents = Bytes();
  }
}

std::unique_ptr<Buffer> LoadedProgram::CreateBuffer(size_t index) const {
  const BufferPlan& plan = program_.buffers[index];
  std::unique_ptr<Buffer> buffer = device_.CreateBuffer(plan.size);
  buffer->Write(0, plan.size, [&](ByteSpan bytes) {
    std::copy(plan.constants.begin(), plan.constants.end(), bytes.begin());
    for (const Fill& fill : program_.fills) {
      if (fill.start.buffer != static_cast<int>(index)) continue;
      std::fill_n(bytes.begin() + fill.start.offset, fill.size, fill.value);
    }
  });
  return buffer;
}

}  // namespace rocket
