// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/tensors.h"

#include <algorithm>
#include <functional>

#include "userspace/frontends/tflite/lists.h"
#include "userspace/frontends/tflite/node.h"
#include "userspace/frontends/tflite/sparse.h"

namespace rocket::tflite {
namespace {

// Widens signed values of two or four bits, of which the first lies in a byte's lowest bits.
Bytes WidenedToInt8(ByteView packed, int bits) {
  const size_t per_byte = 8 / bits;
  Bytes wide(packed.size() * per_byte);
  for (size_t i = 0; i < wide.size(); ++i)
    wide[i] =
        static_cast<int8_t>(packed[i / per_byte] << (8 - bits - i % per_byte * bits)) >> (8 - bits);
  return wide;
}

// A bfloat16 is the upper half of a float32.
Bytes WidenedToFloat32(ByteView halves) {
  Bytes wide(halves.size() / 2 * 4);
  for (size_t i = 0; i < wide.size() / 4; ++i)
    Store(wide, 4 * i + 2, Load<uint16_t>(halves, 2 * i));
  return wide;
}

std::vector<int> IndexList(IndexValues type, const void* table) {
  const auto widened = [](const auto* list) {
    return Transformed(Copy(list->values()), [](int value) { return value; });
  };
  Require(table != nullptr && type != IndexValues::NONE && type <= IndexValues::MAX,
          "a list of indices is missing");
  if (type == IndexValues::Int32Values) return widened(static_cast<const Int32Values*>(table));
  if (type == IndexValues::Uint16Values) return widened(static_cast<const Uint16Values*>(table));
  return widened(static_cast<const Uint8Values*>(table));
}

SparseLayout LayoutOf(const Sparsity& sparsity, Builder& builder) {
  Require(Count(sparsity.levels()) <= 2 * kMaxRank && Count(sparsity.order()) <= 2 * kMaxRank,
          "it has too many levels");
  SparseLayout layout{Copy(sparsity.order()), ShortList(sparsity.blocked_axes())};
  for (size_t i = 0; i < Count(sparsity.levels()); ++i) {
    const SparseLevel& stored = *sparsity.levels()->Get(i);
    auto& level =
        layout.levels.emplace_back(SparseLayout::Level{stored.format() == 0, stored.dense_size()});
    if (level.dense) continue;
    level.starts = IndexList(stored.starts_type(), stored.starts());
    level.indices = IndexList(stored.indices_type(), stored.indices());
    builder.Spend(level.starts.size() + level.indices.size());
  }
  return layout;
}

}  // namespace

const TensorTable& TensorReader::Table(int index) const {
  return *Entry(subgraph_.tensors(), index, "tensor");
}

ByteView TensorReader::Contents(uint32_t buffer_index) const {
  if (buffer_index == 0) return {};
  const BufferTable& buffer = *Entry(GetModel(file_.data())->buffers(), buffer_index, "buffer");
  if (Count(buffer.data()) > 0) return {buffer.data()->data(), buffer.data()->size()};
  if (buffer.offset() <= 1) return {};
  Require(buffer.offset() <= file_.size() && buffer.size() <= file_.size() - buffer.offset(),
          "the file is truncated: buffer {} lies past its end", buffer_index);
  return ByteView(file_).subspan(buffer.offset(), buffer.size());
}

Tensor TensorReader::ReadPlain(int index) const {
  const TensorTable& table = Table(index);
  const ByteView contents = Contents(table.buffer());
  Tensor tensor{.name = Text(table.name()), .shape = Copy(table.shape())};
  if (tensor.name.empty()) tensor.name = fmt::format("tensor {}", index);
  const QuantizationTable* quantization = table.quantization();
  if (quantization != nullptr && Count(quantization->scale()) > 0) {
    tensor.quantization.scales = Copy(quantization->scale());
    for (const int64_t zero_point : Copy(quantization->zero_point())) {
      tensor.quantization.zero_points.push_back(
          std::clamp<int64_t>(zero_point, INT32_MIN, INT32_MAX));
    }
  }
  // Tensors can share a buffer, so a small file could otherwise ask for any amount of memory.
  builder_.Spend(sizeof(tensor) + contents.size() + 4 * tensor.shape.size() +
                 4 * (tensor.quantization.scales.size() + tensor.quantization.zero_points.size()));
  const TensorType type = table.type();
  if (!contents.empty() && (type == TensorType::INT4 || type == TensorType::INT2)) {
    tensor.type = DataType::kInt8;
    Bytes wide = WidenedToInt8(contents, type == TensorType::INT4 ? 4 : 2);
    // The last byte may have bits to spare.
    if (table.sparsity() == nullptr) wide.resize(std::min(wide.size(), tensor.elements()));
    tensor.data = std::move(wide);
  } else if (!contents.empty() && type == TensorType::BFLOAT16) {
    tensor.type = DataType::kFloat32;
    tensor.data = WidenedToFloat32(contents);
  } else {
    tensor.type = ImportType(type, tensor.name);
    tensor.data = file_.Share(contents);
  }
  if (const Sparsity* sparsity = table.sparsity()) {
    tensor.data = WithContext(fmt::format("the sparse tensor '{}'", tensor.name), [&] {
      return Densified(tensor, LayoutOf(*sparsity, builder_), builder_);
    });
  }
  return tensor;
}

// Each run of values along the last axis has a scale of its own, which another tensor holds.
Tensor TensorReader::WithBlockScales(const Tensor& stored, const BlockQuantization& blocks) const {
  if (blocks.zero_points() >= 0 || Count(blocks.block_shape()) > 0) {
    Fail(ErrorKind::kUnsupported, "'{}' is quantised in blocks with zero points or several axes",
         stored.name);
  }
  const Tensor scales = ReadPlain(blocks.scales());
  Validate(stored);
  Validate(scales);
  const int size = blocks.block_size();
  Require(stored.type == DataType::kInt8 && stored.constant() && IsFloat(scales.type) &&
              scales.constant() && size > 0 && stored.channels() % size == 0 &&
              scales.elements() == stored.elements() / size,
          "'{}' does not have a scale for each block of {} values", stored.name, size);
  return builder_.Filled({stored.name, DataType::kFloat32, stored.shape}, [&](size_t i) {
    return RealAt(scales, scales.data, i / size) * IntegerAt(stored.type, stored.data, i);
  });
}

Tensor TensorReader::Read(int index) const {
  Tensor tensor = ReadPlain(index);
  const QuantizationTable* const quantization = Table(index).quantization();
  if (quantization != nullptr && quantization->details_type() != Details::NONE) {
    if (const auto* blocks = quantization->details_as_BlockQuantization())
      return WithBlockScales(tensor, *blocks);
    Fail(ErrorKind::kUnsupported, "'{}' has a custom quantisation", tensor.name);
  }
  if (IsSixteenBit(tensor) && std::ranges::any_of(tensor.quantization.zero_points, std::identity()))
    Fail(ErrorKind::kUnsupported, "'{}' is int16 with a zero point", tensor.name);
  return tensor;
}

}  // namespace rocket::tflite
