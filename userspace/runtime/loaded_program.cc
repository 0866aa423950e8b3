// SPDX-License-Identifier: MIT
#include "userspace/runtime/loaded_program.h"

#include <algorithm>

namespace rocket {
namespace {

int BufferOf(const Fill& fill) { return fill.start.buffer; }

// No job writes constants, so reading them takes no sync.
void ReadConstants(Buffer& buffer, size_t size, FunctionRef<ByteView> reader) {
  buffer.ReadBack(0, {{0, size}}, [&](const ReadView& bytes) { reader(bytes.At(0, size)); });
}

}  // namespace

LoadedProgram::LoadedProgram(Device& device, Program program, HostCopy host_copy,
                             std::span<const LoadedProgram* const> siblings)
    : device_(device), program_(std::move(program)), constants_(program_.buffers.size()) {
  std::ranges::stable_sort(program_.fills, {}, BufferOf);
  for (const LoadedProgram* sibling : siblings) ShareWith(*sibling);
  for (size_t i = 0; i < constants_.size(); ++i) {
    SharedBytes& contents = program_.buffers[i].constants;
    if (!contents.empty() && !constants_[i]) constants_[i] = CreateBuffer(i);
    if (host_copy == HostCopy::kDrop) contents = {};
  }
}

void LoadedProgram::ShareWith(const LoadedProgram& sibling) {
  const Program& other = sibling.program_;
  for (size_t i = 0; i < std::min(program_.tensors.size(), other.tensors.size()); ++i) {
    SharedBytes& data = program_.tensors[i].data;
    if (data == other.tensors[i].data) data = other.tensors[i].data;
  }
  for (size_t i = 0; i < constants_.size(); ++i) {
    const SharedBytes& wanted = program_.buffers[i].constants;
    for (size_t j = 0; j < other.buffers.size() && !wanted.empty() && !constants_[i]; ++j) {
      if (!sibling.constants_[j]) continue;
      ReadConstants(*sibling.constants_[j], other.buffers[j].size, [&](ByteView bytes) {
        if (std::ranges::equal(bytes, wanted)) constants_[i] = sibling.constants_[j];
      });
    }
  }
}

Program LoadedProgram::WithConstants() const {
  Program program = program_;
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (!constants_[i]) continue;
    BufferPlan& plan = program.buffers[i];
    ReadConstants(*constants_[i], plan.size,
                  [&](ByteView bytes) { plan.constants = ToBytes(bytes); });
  }
  return program;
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
