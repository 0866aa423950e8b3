// SPDX-License-Identifier: MIT
#include "userspace/runtime/loaded_program.h"

#include <algorithm>

namespace rocket {
namespace {

int BufferOf(const Fill& fill) { return fill.start.buffer; }

}  // namespace

LoadedProgram::LoadedProgram(Device& device, Program program, HostCopy host_copy)
    : device_(device), program_(std::move(program)), constants_(program_.buffers.size()) {
  std::ranges::stable_sort(program_.fills, {}, BufferOf);
  for (size_t i = 0; i < constants_.size(); ++i) {
    SharedBytes& contents = program_.buffers[i].constants;
    if (!contents.empty()) constants_[i] = CreateBuffer(i);
    if (host_copy == HostCopy::kDrop) contents = {};
  }
}

std::unique_ptr<Buffer> LoadedProgram::CreateBuffer(size_t index) const {
  const BufferPlan& plan = program_.buffers[index];
  std::unique_ptr<Buffer> buffer = device_.CreateBuffer(plan.size);
  buffer->Write(0, plan.size, [&](ByteSpan bytes) {
    std::copy(plan.constants.begin(), plan.constants.end(), bytes.begin());
    const int own = index;
    for (auto fill = std::ranges::lower_bound(program_.fills, own, {}, BufferOf);
         fill != program_.fills.end() && BufferOf(*fill) == own; ++fill) {
      std::fill_n(bytes.begin() + fill->start.offset, fill->size, fill->value);
    }
  });
  return buffer;
}

}  // namespace rocket
