// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/runtime/direct_input.h"

namespace rocket {

// Says where a tensor lies in a dma-buf. Its bytes are cut into `rows` equal rows.
struct Placing {
  size_t offset = 0;
  size_t rows = 1;
  size_t stride = 0;  // If it is 0, the rows lie side by side.
};

// One input or output of a Model, in a dma-buf.
class BoundTensor {
 public:
  BoundTensor(const Tensor& tensor, int fd, const Placing& placing);

  // Has the NPU read the input itself if it can. The arguments are those of DirectInput.
  void TryDirect(const Model& model, const Session& lender, std::optional<int> core);
  DirectInput* direct() { return direct_ ? &*direct_ : nullptr; }
  // It is empty if the NPU reads the tensor itself.
  const std::string& why_copied() const { return why_copied_; }
  bool writable() const { return memory_.writable(); }

  // The view lasts until the next call.
  ByteView CopyOut();
  void CopyIn(ByteView data);

 private:
  DmaBuf memory_;
  size_t offset_;
  StridedRows rows_;
  std::optional<DirectInput> direct_;
  std::string why_copied_ = "the CPU converts every output from the NPU's layout";
  Bytes copy_;
};

}  // namespace rocket
