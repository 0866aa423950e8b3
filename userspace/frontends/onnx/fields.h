// SPDX-License-Identifier: MIT
// The field numbers and enumerators of ONNX's schema that the importer reads. Yocto and Buildroot
// have no package of the schema, so they are written here; a test holds them to the onnx module.
#pragma once

namespace rocket::onnx::schema {

namespace ModelProto {
inline constexpr int kIrVersion = 1;
inline constexpr int kGraph = 7;
inline constexpr int kOpsetImport = 8;
}  // namespace ModelProto

namespace OperatorSetIdProto {
inline constexpr int kDomain = 1;
inline constexpr int kVersion = 2;
}  // namespace OperatorSetIdProto

namespace GraphProto {
inline constexpr int kNode = 1;
inline constexpr int kInitializer = 5;
inline constexpr int kInput = 11;
inline constexpr int kOutput = 12;
inline constexpr int kSparseInitializer = 15;
}  // namespace GraphProto

namespace NodeProto {
inline constexpr int kInput = 1;
inline constexpr int kOutput = 2;
inline constexpr int kName = 3;
inline constexpr int kOpType = 4;
inline constexpr int kAttribute = 5;
inline constexpr int kDomain = 7;
}  // namespace NodeProto

namespace AttributeProto {
inline constexpr int kName = 1;
inline constexpr int kF = 2;
inline constexpr int kI = 3;
inline constexpr int kS = 4;
inline constexpr int kT = 5;
inline constexpr int kG = 6;
inline constexpr int kFloats = 7;
inline constexpr int kInts = 8;
inline constexpr int kType = 20;
namespace AttributeType {
inline constexpr int kFloat = 1;
inline constexpr int kInt = 2;
}  // namespace AttributeType
}  // namespace AttributeProto

namespace ValueInfoProto {
inline constexpr int kName = 1;
inline constexpr int kType = 2;
}  // namespace ValueInfoProto

namespace TypeProto {
inline constexpr int kTensorType = 1;
namespace Tensor {
inline constexpr int kElemType = 1;
inline constexpr int kShape = 2;
}  // namespace Tensor
}  // namespace TypeProto

namespace TensorShapeProto {
inline constexpr int kDim = 1;
namespace Dimension {
inline constexpr int kDimValue = 1;
inline constexpr int kDimParam = 2;
}  // namespace Dimension
}  // namespace TensorShapeProto

namespace TensorProto {
inline constexpr int kDims = 1;
inline constexpr int kDataType = 2;
inline constexpr int kFloatData = 4;
inline constexpr int kInt32Data = 5;
inline constexpr int kInt64Data = 7;
inline constexpr int kName = 8;
inline constexpr int kRawData = 9;
inline constexpr int kDoubleData = 10;
inline constexpr int kExternalData = 13;
inline constexpr int kDataLocation = 14;
namespace DataType {
inline constexpr int kFloat = 1;
inline constexpr int kUint8 = 2;
inline constexpr int kInt8 = 3;
inline constexpr int kInt32 = 6;
inline constexpr int kInt64 = 7;
inline constexpr int kBool = 9;
inline constexpr int kFloat16 = 10;
inline constexpr int kDouble = 11;
}  // namespace DataType
namespace DataLocation {
inline constexpr int kExternal = 1;
}  // namespace DataLocation
}  // namespace TensorProto

namespace StringStringEntryProto {
inline constexpr int kKey = 1;
inline constexpr int kValue = 2;
}  // namespace StringStringEntryProto

}  // namespace rocket::onnx::schema
