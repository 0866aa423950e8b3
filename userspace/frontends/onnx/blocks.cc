// SPDX-License-Identifier: MIT
// The operators of ONNX Runtime's quantiser for weights of a few bits, which share steps in blocks.
#include "userspace/base/checksum.h"
#include "userspace/base/derived.h"
#include "userspace/frontends/onnx/composer.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/ops/window.h"

namespace rocket::onnx {
namespace {

// Reads integers of a few bits, of which the first is in a byte's lowest.
int PackedAt(ByteView data, size_t index, int bits) {
  return data[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

// Lists the zero point of each of the `blocks` of each row.
std::vector<double> BlockZeroPoints(Call& call, size_t rows, size_t blocks, int bits) {
  std::vector<double> zero_points(rows * blocks, 1 << (bits - 1));
  if (!call.Has(3)) return zero_points;
  const bool real = call.In(3).real;
  const Tensor& given = call.Constant(call.In(3));
  const size_t pitch = real ? blocks : DivideUp(blocks * bits, 8);
  Require(given.elements() == rows * pitch, "it has {} zero points, not {}", given.elements(),
          rows * pitch);
  if (real) return call.Reals(3);
  for (size_t i = 0; i < zero_points.size(); ++i)
    zero_points[i] = PackedAt(ByteView(given.data).subspan(i / blocks * pitch), i % blocks, bits);
  return zero_points;
}

// The weights become floats, and the node a fully connected layer.
void ImportMatMulNBits(Call& call) {
  if (call.Has(4)) Fail(ErrorKind::kUnsupported, "it has g_idx");
  Tensor weights{call.Held(call.In(1)).name, DataType::kFloat32,
                 ToShape({call.Integer("N", 0), call.Integer("K", 0)})};
  Validate(weights);
  const int bits = call.Integer("bits", 4), block = ToSize(call.Integer("block_size", 0));
  Require(block > 0 && block % 8 == 0, "its block_size is {}", block);
  const size_t rows = weights.shape[0], depth = weights.shape[1], blocks = DivideUp(depth, block);
  const SharedBytes packed = call.Constant(call.In(1)).data;
  const std::vector<double> scales = call.Reals(2);
  Require(packed.size() == rows * blocks * (block / 8) * bits && scales.size() == rows * blocks,
          "its weights and scales are not {} rows of {} blocks", rows, blocks);
  const std::vector<double> zero_points = BlockZeroPoints(call, rows, blocks, bits);
  call.builder().Spend(weights.bytes());
  const std::string recipe = fmt::format("unpacked {} {} {} {} {}", depth, block, bits,
                                         Crc32(ToBytes(scales)), Crc32(ToBytes(zero_points)));
  weights.data = Derive(packed, recipe, [&] {
    return Generate(weights, [&](size_t i) {
      const size_t at = i / depth * blocks * block + i % depth;
      return (PackedAt(packed, at, bits) - zero_points[at / block]) * scales[at / block];
    });
  });
  const Composer c(call);
  std::vector<Operator>& operators = call.builder().graph().operators;
  const size_t before = operators.size();
  call.Return(c.Product(call.In(0), ConstantValue(std::move(weights)), true, c.Optional(5)));
  // At this level, ONNX Runtime rounds the rows to eight bits too.
  for (Operator& op : std::span(operators).subspan(before)) {
    if (auto* layer = op.kind.As<Convolution>())
      layer->eight_bit = call.Integer("accuracy_level", 0) == 4;
  }
}

// Gives each of the integers that a uint8 packs along the last axis a byte of its own.
Value Unpacked(Call& call, const Value& value, int bits) {
  if (bits == 8) return value;
  const Composer c(call);
  std::vector<Value> parts(8 / bits);
  for (int i = 0; i < std::ssize(parts); ++i) {
    const Value shifted = c.Binary(Binary::Function::kShiftRight, value, c.Number(value, i * bits));
    parts[i] = c.Binary(Binary::Function::kBitAnd, shifted, c.Number(value, (1 << bits) - 1));
  }
  const int size = ToSize(c.Size(value, -1) * parts.size());
  Shape shape = c.ShapeOf(value);
  shape.back() = size;
  return c.Reshape(c.Stack(parts, -1), shape);
}

// Only the rows that are picked become floats.
void ImportGatherBlockQuantized(Call& call) {
  const Composer c(call);
  const int rank = call.In(0).rank(), axis = ResolveAxis(call.Integer("gather_axis", 0), rank);
  const int blocked = ResolveAxis(call.Integer("quantize_axis", 1), rank);
  if (axis == blocked) Fail(ErrorKind::kUnsupported, "its blocks lie along its gather_axis");
  const bool packs = Is(call.In(0).declared, schema::DataType::kUint8);
  const int bits = packs ? call.Integer("bits", 4) : 8;
  const auto picked = [&](size_t index) { return c.Pick(call.In(index), call.In(1), axis); };
  const Value integers = Unpacked(call, picked(0), bits), scales = picked(2);
  const Value zero_points = call.Has(3)
                                ? c.Part(Unpacked(call, picked(3), bits), -1, 0, c.Size(scales, -1))
                                : c.Number(integers, packs ? 1 << (bits - 1) : 0);
  call.Return(c.Spelt("DequantizeLinear", {integers, scales, zero_points},
                      {{"axis", {{blocked < axis ? blocked : blocked - rank}}},
                       {"block_size", {{call.Integer("block_size", 128)}}}}));
}

}  // namespace

void AddBlocks(Handlers& handlers) {
  handlers.insert({
      {"com.microsoft.GatherBlockQuantized",
       {ImportGatherBlockQuantized, 4,
        "bits=2 bits=4 bits=8 block_size gather_axis quantize_axis"}},
      {"com.microsoft.MatMulNBits",
       {ImportMatMulNBits, 6,
        "K N accuracy_level bits=2 bits=4 bits=8 block_size weight_prepacked=0"}},
  });
}

}  // namespace rocket::onnx
