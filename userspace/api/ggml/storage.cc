// SPDX-License-Identifier: MIT
#include "userspace/api/ggml/storage.h"

#include <sys/mman.h>

#include <cstring>

namespace rocket::ggml {
namespace {

size_t BytesOf(const Tensor& matrix) { return matrix.strides[1] * matrix.sizes[1]; }

}  // namespace

Storage::Storage(Npu& npu, size_t size)
    : npu_(npu),
      size_(size),
      base_(static_cast<uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  Require(base_ != MAP_FAILED, "cannot map {} bytes: {}", size, std::strerror(errno));
  // One small tensor must not bring a huge page of the weights' room into memory.
  madvise(base_, size, MADV_NOHUGEPAGE);
}

Storage::~Storage() {
  munmap(base_, size_);
  const std::lock_guard lock(npu_.mutex);
  for (const auto& [address, weights] : packed_) npu_.Release(*weights.matrix);
  packed_.clear();
}

// Makes the pages hold what is packed in this range, and before a write forgets the packed copy.
void Storage::Prepare(const uint8_t* first, size_t size, Access access) {
  if (!has_packed_) return;
  const std::lock_guard lock(npu_.mutex);
  auto next = packed_.upper_bound(first);
  if (next != packed_.begin()) --next;
  while (next != packed_.end() && next->first < first + size) {
    const auto one = next++;
    auto& [address, weights] = *one;
    if (address + weights.bytes <= first) continue;
    const bool replaced =
        access == Access::kWrite && first <= address && address + weights.bytes <= first + size;
    if (!replaced && !weights.also_plain) npu_.Unpack(*weights.matrix, weights.type, address);
    weights.also_plain = true;
    if (access == Access::kRead) continue;
    npu_.Release(*weights.matrix);
    packed_.erase(one);
  }
}

Storage::Weights& Storage::Pack(const Tensor& tensor, const uint8_t* data) {
  Weights weights{npu_.Pack(tensor, data), tensor.type, BytesOf(tensor), data == tensor.data};
  has_packed_ = true;
  return packed_[tensor.data] = std::move(weights);
}

void Storage::Write(const Tensor& tensor, size_t offset, ByteView bytes, bool weights) {
  Prepare(tensor.data + offset, bytes.size(), Access::kWrite);
  if (weights && Npu::CanPack(tensor) && bytes.size() == BytesOf(tensor)) {
    try {
      const std::lock_guard lock(npu_.mutex);
      return void(Pack(tensor, bytes.data()));
    } catch (const Error& error) {
      // The bytes are kept, and the first product tries again, where a failure can be returned.
      Tell(fmt::format("cannot put {} on the NPU: {}", tensor.name, error.what()));
    }
  }
  std::memcpy(tensor.data + offset, bytes.data(), bytes.size());
}

void Storage::Fill(uint8_t* first, size_t size, uint8_t value) {
  Prepare(first, size, Access::kWrite);
  std::memset(first, value, size);
}

void Storage::Read(const uint8_t* first, ByteSpan bytes) {
  Prepare(first, bytes.size(), Access::kRead);
  std::memcpy(bytes.data(), first, bytes.size());
}

const std::shared_ptr<const LinearEngine::Matrix>& Storage::MatrixOf(const Tensor& weights) {
  const auto found = packed_.find(weights.data);
  return (found != packed_.end() ? found->second : Pack(weights, weights.data)).matrix;
}

}  // namespace rocket::ggml
