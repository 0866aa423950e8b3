// SPDX-License-Identifier: MIT
#include "userspace/runtime/loaded_program.h"

#include <algorithm>

#include "userspace/base/derived.h"
#include "userspace/base/digest.h"

namespace rocket {
namespace {

int BufferOf(const Fill& fill) { return fill.start.buffer; }

// No job writes constants, so reading them takes no sync.
void ReadConstants(Buffer& buffer, size_t size, FunctionRef<ByteView> reader) {
  buffer.ReadBack(0, {{0, size}}, [&](const ReadView& bytes) { reader(bytes.At(0, size)); });
}

}  // namespace

LoadedProgram::LoadedProgram(Device& device, Program program, HostCopy host_copy,
                             ConstantBuffers* shared)
    : device_(device), program_(std::move(program)), constants_(program_.buffers.size()) {
  std::ranges::stable_sort(program_.fills, {}, BufferOf);
  if (shared != nullptr)
    std::erase_if(*shared, [](const auto& one) { return one.second.expired(); });
  for (size_t i = 0; i < constants_.size(); ++i) {
    SharedBytes& contents = program_.buffers[i].constants;
    if (!contents.empty())
      constants_[i] = shared != nullptr ? SharedBuffer(i, *shared) : CreateBuffer(i);
    if (host_copy == HostCopy::kDrop) contents = {};
  }
}

LoadedProgram::LoadedProgram(const LoadedProgram& other, Program program)
    : device_(other.device_), program_(std::move(program)), constants_(other.constants_) {
  for (BufferPlan& buffer : program_.buffers) buffer.constants = {};
}

std::shared_ptr<Buffer> LoadedProgram::SharedBuffer(size_t index, ConstantBuffers& shared) const {
  const SharedBytes& contents = program_.buffers[index].constants;
  const SharedBytes digest =
      Derive(contents, "digest", [&] { return ToBytes(Digest().Add(ByteView(contents)).Text()); });
  std::weak_ptr<Buffer>& known = shared[std::string(AsText(digest))];
  std::shared_ptr<Buffer> buffer = known.lock();
  if (!buffer) known = buffer = CreateBuffer(index);
  return buffer;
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
