// SPDX-License-Identifier: MIT
// The field numbers and enumerators of ONNX's schema that the importer reads. Yocto and Buildroot
// have no package of the schema, so they are written here; a test holds them to the onnx module.
#pragma once

#include <cstdint>

namespace rocket::onnx::schema {

// Each message is an enum of its fields. The last two are TypeProto's and TensorShapeProto's.
enum class ModelProto {
  kIrVersion = 1,
  kGraph = 7,
  kOpsetImport = 8,
  kMetadataProps = 14,
  kFunctions = 25
};
enum class OperatorSetIdProto { kDomain = 1, kVersion = 2 };
enum class GraphProto {
  kNode = 1,
  kInitializer = 5,
  kInput = 11,
  kOutput = 12,
  kSparseInitializer = 15
};
enum class NodeProto {
  kInput = 1,
  kOutput = 2,
  kName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDomain = 7,
  kOverload = 8
};
enum class FunctionProto {
  kName = 1,
  kInput = 4,
  kOutput = 5,
  kNode = 7,
  kOpsetImport = 9,
  kDomain = 10,
  kAttributeProto = 11,
  kOverload = 13
};
enum class AttributeProto {
  kName = 1,
  kF = 2,
  kI = 3,
  kS = 4,
  kT = 5,
  kG = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kType = 20,
  kRefAttrName = 21
};
enum class TensorProto {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14
};
enum class StringStringEntryProto { kKey = 1, kValue = 2 };
enum class ValueInfoProto { kName = 1, kType = 2 };
enum class TypeProto { kTensorType = 1 };
enum class TensorShapeProto { kDim = 1 };
enum class Tensor { kElemType = 1, kShape = 2 };
enum class Dimension { kDimValue = 1, kDimParam = 2 };

// These are values of fields. The first is AttributeProto's, and the others are TensorProto's.
enum class AttributeType {
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kFloats = 6,
  kInts = 7,
  kStrings = 8
};
enum class DataType {
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
  kUint2 = 25,
  kInt2 = 26
};
enum class DataLocation { kExternal = 1 };

// Compares a number from a file with one of the above.
constexpr bool Is(int64_t number, auto wanted) { return number == static_cast<int>(wanted); }

}  // namespace rocket::onnx::schema
