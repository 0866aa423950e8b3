// SPDX-License-Identifier: MIT
// ONNX's operators that change a type.
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket::onnx {
namespace {

// Takes the `bytes` that `source` was cast to, and keeps only some bits of each. ONNX does not say
// what a float out of range becomes, and its evaluator gives 0.
Value Narrowed(Call& call, const Value& source, const Value& bytes, int bits) {
  using enum Binary::Function;
  const Value spare = Scalar(call, bytes, 8 - bits);
  Value wrapped = Combine(call, kShiftRight, Combine(call, kShiftLeft, bytes, spare), spare);
  if (!source.real) return wrapped;
  const Value fits = Combine(call, kEqual, CastTo(call, wrapped, DataType::kInt32),
                             CastTo(call, source, DataType::kInt32));
  return Selected(call, fits, wrapped, Scalar(call, wrapped, 0));
}

void ImportCastLike(Call& call) {
  const Value& like = call.In(1);
  if (call.IsDeclared(like)) return call.Return(CastToDeclared(call, call.In(0), like.declared));
  call.Return(CastTo(call, call.In(0), call.TypeOf(like)));
}

// Returns the type whose bytes are those of one of ONNX's types.
DataType TypeOfBytes(int64_t type) {
  if (Is(type, schema::DataType::kFloat16)) return DataType::kFloat16;
  if (BitsOf(type) != 8 * static_cast<int>(SizeOf(ImportType(type))))
    Fail(ErrorKind::kUnsupported, "the bits of ONNX type {} cannot be read as another", type);
  return ImportType(type);
}

void ImportBitCast(Call& call) {
  Value value = call.In(0);
  const int64_t wanted = call.Integer("to", 0);
  const DataType from = call.IsDeclared(value) ? TypeOfBytes(value.declared) : call.TypeOf(value);
  const DataType to = TypeOfBytes(wanted);
  const Shape shape = call.ShapeOf(value);
  const Order order = PlainOrder(value.rank());
  TensorId id = call.AsOutput(call.Numeric(value));
  const auto step = [&](const Operator::Kind& kind, DataType type) {
    id = call.builder().Append(kind, {id}, call.Typed(type, shape, order));
  };
  if (from == DataType::kFloat16) step(Cast{}, from);
  step(Reinterpret{}, to == DataType::kBool ? DataType::kUint8 : to);
  if (to == DataType::kFloat16 || to == DataType::kBool) step(Cast{}, ImportType(wanted));
  value = call.Wrap(id, order, IsFloat(to));
  value.declared = wanted;
  call.Return(value);
}

}  // namespace

Value CastTo(Call& call, const Value& value, DataType type) {
  if (call.TypeOf(value) == type) return value;
  const Value source =
      value.real && !IsFloat(call.Held(value).type) ? Map(call, Convert{}, value) : value;
  const Tensor output = call.Typed(type, call.ShapeOf(source), source.order);
  return call.Apply(Cast{}, {call.InOrder(source, source.order)}, output, source.order,
                    IsFloat(type));
}

Value RoundedTo(Call& call, const Value& value, int64_t type) {
  const bool half = Is(type, schema::DataType::kFloat16);
  if (!value.real || !(half || Is(type, schema::DataType::kBfloat16))) return value;
  return Map(call, Unary{half ? Unary::Function::kRoundToHalf : Unary::Function::kRoundToBfloat},
             value);
}

Value CastToDeclared(Call& call, const Value& value, int64_t type) {
  if (call.IsDeclared(value) && value.declared == type) return value;
  Value result = RoundedTo(call, CastTo(call, value, ImportType(type)), type);
  if (BitsOf(type) < 8) result = Narrowed(call, value, result, BitsOf(type));
  result.declared = type;
  return result;
}

void AddCasts(Handlers& handlers) {
  const auto cast = [](Call& call) {
    call.Return(CastToDeclared(call, call.In(0), call.Integer("to", 0)));
  };
  handlers.insert({
      {"BitCast", {ImportBitCast, 1, "to"}},
      {"Cast", {cast, 1, "round_mode saturate to"}},
      {"CastLike", {ImportCastLike, 2, "round_mode saturate"}},
  });
}

}  // namespace rocket::onnx
