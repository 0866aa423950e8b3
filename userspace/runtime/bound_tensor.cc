// SPDX-License-Identifier: MIT
#include "userspace/runtime/bound_tensor.h"

#include <algorithm>

namespace rocket {

BoundTensor::BoundTensor(const Tensor& tensor, int fd, const Placing& placing)
    : memory_(fd), offset_(placing.offset) {
  const size_t rows = placing.rows, size = memory_.size();
  Require(rows > 0 && !tensor.empty() && tensor.elements() % rows == 0,
          "'{}' is {}, which cannot be cut into {} rows", tensor.name, Describe(tensor.shape),
          rows);
  const size_t row_bytes = tensor.bytes() / rows;
  const size_t stride = placing.stride == 0 ? row_bytes : placing.stride;
  Require(stride >= row_bytes, "a row of '{}' has {} bytes, more than the stride of {}",
          tensor.name, row_bytes, stride);
  Require(offset_ <= size && row_bytes <= size - offset_ &&
              rows - 1 <= (size - offset_ - row_bytes) / stride,
          "{} row(s) of {} bytes, {} apart from offset {}, do not fit a dma-buf of {} bytes", rows,
          row_bytes, stride, offset_, size);
  rows_ = {static_cast<int64_t>(rows), static_cast<int64_t>(row_bytes),
           static_cast<int64_t>(rows == 1 ? row_bytes : stride)};
}

void BoundTensor::TryDirect(const Model& model, const Session& lender, std::optional<int> core) {
  // Rows that lie side by side may be cut anywhere, and the NPU copes best with the image's own.
  StridedRows rows = rows_;
  if (rows.stride == rows.row_bytes) {
    const Tensor& image = model.inputs()[0];
    rows.rows = int64_t{image.batch()} * image.height();
    rows.row_bytes = rows.stride = rows_.rows * rows_.row_bytes / std::max<int64_t>(rows.rows, 1);
  }
  try {
    direct_.emplace(model, lender, core, memory_, offset_, rows);
    why_copied_.clear();
  } catch (const Error& error) {
    why_copied_ = error.what();
  }
}

ByteView BoundTensor::CopyOut() {
  copy_.resize(rows_.rows * rows_.row_bytes);
  memory_.Read([&](ByteView bytes) {
    for (int64_t row = 0; row < rows_.rows; ++row) {
      std::copy_n(&bytes[offset_ + row * rows_.stride], rows_.row_bytes,
                  &copy_[row * rows_.row_bytes]);
    }
  });
  return copy_;
}

void BoundTensor::CopyIn(ByteView data) {
  memory_.Write([&](ByteSpan bytes) {
    for (int64_t row = 0; row < rows_.rows; ++row) {
      std::copy_n(&data[row * rows_.row_bytes], rows_.row_bytes,
                  &bytes[offset_ + row * rows_.stride]);
    }
  });
}

}  // namespace rocket
