// SPDX-License-Identifier: MIT
// The part of ONNX Runtime's C interface, version 23, that the provider and its hook use. Debian
// 12, Yocto and Buildroot have no package of its headers. A test holds these numbers to those
// headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace rocket::ort {

inline constexpr uint32_t kApiVersion = 23;
inline constexpr char kProviderName[] = "RocketExecutionProvider";
// In a session whose options have this entry, the provider claims nothing.
inline constexpr char kInertEntry[] = "rocket.inert";

// ONNX Runtime owns objects of these types. A null Status means success.
struct Status;
struct Env;
struct Logger;
struct HostSession;
struct SessionOptions;
struct KeyValuePairs;
struct HardwareDevice;
struct EpDevice;
struct Graph;
struct Node;
struct OpAttr;
struct ValueInfo;
struct TypeInfo;
struct TensorInfo;
struct Value;
struct KernelContext;
struct GraphSupportInfo;

// Each of these is a table of functions, which only ever grows at its end.
struct Api;
struct EpApi;
struct EditorApi;

template <typename Table, size_t kSlot, typename Function>
struct Entry {
  static constexpr size_t slot = kSlot;

  Function* In(const Table* table) const {
    return reinterpret_cast<Function* const*>(table)[kSlot];
  }
};

// A list has one function that counts its items, and right after it one that fills an array.
template <typename Owner, typename Item, size_t kSlot>
struct ListEntries {
  Entry<Api, kSlot, Status*(const Owner*, size_t*)> count;
  Entry<Api, kSlot + 1, Status*(const Owner*, const Item**, size_t)> fill;
};

enum class ErrorCode : int { kEpFail = 11 };
enum class DeviceType : int { kCpu = 0, kNpu = 2 };
enum class ValueKind : int { kUnknown, kTensor };
enum class AttributeType : int {
  kUndefined,
  kInt,
  kInts,
  kFloat,
  kFloats,
  kString,
  kStrings,
  kGraph,
  kTensor
};

struct ApiBase {
  const Api* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

// Returns 23 for release 1.23, and so on. Asking for a table that is too new would print an error.
inline int VersionOf(const ApiBase& base) {
  char* rest = nullptr;
  const long major = std::strtol(base.get_version_string(), &rest, 10);
  return 100 * (major - 1) + (*rest == '.' ? std::strtol(rest + 1, nullptr, 10) : 0);
}

// The provider fills the next four structs. ONNX Runtime reads only the members of their version.

struct FusionOptions {
  uint32_t version = kApiVersion;
  bool drop_constant_initializers = true;
};

struct ComputeInfo {
  uint32_t version = kApiVersion;
  Status* (*create_state)(ComputeInfo*, void* context, void** state) = nullptr;
  Status* (*compute)(ComputeInfo*, void* state, KernelContext*) = nullptr;
  void (*release_state)(ComputeInfo*, void* state) = nullptr;
};

struct Ep {
  uint32_t version = kApiVersion;
  const char* (*get_name)(const Ep*) = nullptr;
  Status* (*get_capability)(Ep*, const Graph*, GraphSupportInfo*) = nullptr;
  Status* (*compile)(Ep*, const Graph** graphs, const Node** fused, size_t count,
                     ComputeInfo** infos, Node** context_nodes) = nullptr;
  void (*release_compute_infos)(Ep*, ComputeInfo** infos, size_t count) = nullptr;
  void* optional[32] = {};
};

struct EpFactory {
  uint32_t version = kApiVersion;
  const char* (*get_name)(const EpFactory*) = nullptr;
  const char* (*get_vendor)(const EpFactory*) = nullptr;
  Status* (*get_supported_devices)(EpFactory*, const HardwareDevice* const* devices, size_t count,
                                   EpDevice** offered, size_t most, size_t* offers) = nullptr;
  Status* (*create_ep)(EpFactory*, const HardwareDevice* const*, const KeyValuePairs* const*,
                       size_t, const SessionOptions*, const Logger*, Ep**) = nullptr;
  void (*release_ep)(EpFactory*, Ep*) = nullptr;
  uint32_t (*get_vendor_id)(const EpFactory*) = nullptr;
  const char* (*get_version)(const EpFactory*) = nullptr;
  void* validate_compatibility = nullptr;
  Status* (*create_allocator)(EpFactory*, const void*, const KeyValuePairs*, void** made) = nullptr;
  void (*release_allocator)(EpFactory*, void*) = nullptr;
  Status* (*create_data_transfer)(EpFactory*, void** made) = nullptr;
  bool (*is_stream_aware)(const EpFactory*) = nullptr;
  void* optional[32] = {};
};

// These functions deal with errors and give the other tables.
inline constexpr Entry<Api, 0, Status*(ErrorCode, const char*)> kCreateStatus;
inline constexpr Entry<Api, 2, const char*(const Status*)> kGetErrorMessage;
inline constexpr Entry<Api, 93, void(Status*)> kReleaseStatus;
inline constexpr Entry<Api, 317, const EpApi*()> kGetEpApi;
inline constexpr Entry<Api, 291, const EditorApi*()> kGetModelEditorApi;

// These make and run sessions. The hook replaces the first four.
inline constexpr Entry<Api, 7, Status*(Env*, const char*, const SessionOptions*, HostSession**)>
    kCreateSession;
inline constexpr Entry<Api, 8,
                       Status*(Env*, const void*, size_t, const SessionOptions*, HostSession**)>
    kCreateSessionFromArray;
inline constexpr Entry<Api, 168,
                       Status*(Env*, const char*, const SessionOptions*, void*, HostSession**)>
    kCreateSessionWithPrepackedWeightsContainer;
inline constexpr Entry<
    Api, 169, Status*(Env*, const void*, size_t, const SessionOptions*, void*, HostSession**)>
    kCreateSessionFromArrayWithPrepackedWeightsContainer;
inline constexpr Entry<Api, 10, Status*(SessionOptions**)> kCreateSessionOptions;
inline constexpr Entry<Api, 12, Status*(const SessionOptions*, SessionOptions**)>
    kCloneSessionOptions;
inline constexpr Entry<Api, 100, void(SessionOptions*)> kReleaseSessionOptions;
inline constexpr Entry<Api, 379, Status*(const SessionOptions*, KeyValuePairs**)>
    kGetSessionOptionsConfigEntries;
inline constexpr Entry<
    Api, 298, void(const KeyValuePairs*, const char* const**, const char* const**, size_t*)>
    kGetKeyValuePairs;
inline constexpr Entry<Api, 300, void(KeyValuePairs*)> kReleaseKeyValuePairs;
inline constexpr Entry<Api, 301, Status*(Env*, const char*, const char*)>
    kRegisterExecutionProviderLibrary;
inline constexpr Entry<Api, 303, Status*(const Env*, const EpDevice* const**, size_t*)>
    kGetEpDevices;
inline constexpr Entry<Api, 312, const char*(const EpDevice*)> kEpDeviceEpName;
inline constexpr Entry<Api, 307, DeviceType(const HardwareDevice*)> kHardwareDeviceType;
inline constexpr Entry<Api, 304,
                       Status*(SessionOptions*, Env*, const EpDevice* const*, size_t,
                               const char* const*, const char* const*, size_t)>
    kSessionOptionsAppendExecutionProviderV2;
inline constexpr Entry<Api, 3, Status*(int, const char*, Env**)> kCreateEnv;
inline constexpr Entry<Api, 92, void(Env*)> kReleaseEnv;
inline constexpr Entry<Api, 95, void(HostSession*)> kReleaseSession;
inline constexpr Entry<Api, 9,
                       Status*(HostSession*, const void*, const char* const*, const Value* const*,
                               size_t, const char* const*, size_t, Value**)>
    kRun;
inline constexpr Entry<Api, 130, Status*(SessionOptions*, const char*, const char*)>
    kAddSessionConfigEntry;
inline constexpr Entry<Api, 24, Status*(SessionOptions*, int)> kSetIntraOpNumThreads;

// These read a graph.
inline constexpr Entry<Api, 334, Status*(const Graph*, const char**)> kGraphGetModelPath;
inline constexpr Entry<Api, 346, Status*(const Graph*, const Node**)> kGraphGetParentNode;
inline constexpr Entry<Api, 336, Status*(const Graph*, size_t*)> kGraphGetNumOperatorSets;
inline constexpr Entry<Api, 337, Status*(const Graph*, const char**, int64_t*, size_t)>
    kGraphGetOperatorSets;
inline constexpr ListEntries<Graph, ValueInfo, 338> kGraphGetInputs;
inline constexpr ListEntries<Graph, ValueInfo, 340> kGraphGetOutputs;
inline constexpr ListEntries<Graph, Node, 344> kGraphGetNodes;
inline constexpr ListEntries<Node, ValueInfo, 353> kNodeGetInputs;
inline constexpr ListEntries<Node, ValueInfo, 355> kNodeGetOutputs;
inline constexpr ListEntries<Node, ValueInfo, 357> kNodeGetImplicitInputs;
inline constexpr ListEntries<Node, OpAttr, 359> kNodeGetAttributes;
inline constexpr Entry<Api, 349, Status*(const Node*, const char**)> kNodeGetName;
inline constexpr Entry<Api, 350, Status*(const Node*, const char**)> kNodeGetOperatorType;
inline constexpr Entry<Api, 351, Status*(const Node*, const char**)> kNodeGetDomain;
inline constexpr Entry<Api, 368, Status*(const Node*, const char**)> kNodeGetEpName;
inline constexpr Entry<Api, 364, Status*(const OpAttr*, const char**)> kOpAttrGetName;
inline constexpr Entry<Api, 363, Status*(const OpAttr*, AttributeType*)> kOpAttrGetType;
inline constexpr Entry<Api, 362, Status*(const OpAttr*, Value**)>
    kOpAttrGetTensorAttributeAsOrtValue;
inline constexpr Entry<Api, 272, Status*(const OpAttr*, AttributeType, void*, size_t, size_t*)>
    kReadOpAttr;
inline constexpr Entry<Api, 289, Status*(const ValueInfo*, const char**)> kGetValueInfoName;
inline constexpr Entry<Api, 290, Status*(const ValueInfo*, const TypeInfo**)> kGetValueInfoTypeInfo;
inline constexpr Entry<Api, 56, Status*(const TypeInfo*, ValueKind*)> kGetOnnxTypeFromTypeInfo;
inline constexpr Entry<Api, 55, Status*(const TypeInfo*, const TensorInfo**)>
    kCastTypeInfoToTensorInfo;
inline constexpr Entry<Api, 331, Status*(const ValueInfo*, bool*)> kValueInfoIsConstantInitializer;
inline constexpr Entry<Api, 326, Status*(const ValueInfo*, const Value**)>
    kValueInfoGetInitializerValue;

// These read and write tensors. An element type has ONNX's own number.
inline constexpr Entry<Api, 65, Status*(const Value*, TensorInfo**)> kGetTensorTypeAndShape;
inline constexpr Entry<Api, 99, void(TensorInfo*)> kReleaseTensorTypeAndShapeInfo;
inline constexpr Entry<Api, 60, Status*(const TensorInfo*, int*)> kGetTensorElementType;
inline constexpr Entry<Api, 61, Status*(const TensorInfo*, size_t*)> kGetDimensionsCount;
inline constexpr Entry<Api, 62, Status*(const TensorInfo*, int64_t*, size_t)> kGetDimensions;
inline constexpr Entry<Api, 318, Status*(const Value*, size_t*)> kGetTensorSizeInBytes;
inline constexpr Entry<Api, 378, Status*(const Value*, const void**)> kGetTensorData;
inline constexpr Entry<Api, 51, Status*(Value*, void**)> kGetTensorMutableData;
inline constexpr Entry<Api, 96, void(Value*)> kReleaseValue;
inline constexpr Entry<Api, 90, Status*(const KernelContext*, size_t, const Value**)>
    kKernelContextGetInput;
inline constexpr Entry<Api, 91, Status*(KernelContext*, size_t, const int64_t*, size_t, Value**)>
    kKernelContextGetOutput;

// These offer a device and claim nodes.
inline constexpr Entry<EpApi, 0,
                       Status*(EpFactory*, const HardwareDevice*, const KeyValuePairs*,
                               const KeyValuePairs*, EpDevice**)>
    kCreateEpDevice;
inline constexpr Entry<EpApi, 2,
                       Status*(GraphSupportInfo*, const Node* const*, size_t, const FusionOptions*)>
    kEpGraphSupportInfoAddNodesToFuse;

// These write an EPContext node.
inline constexpr Entry<Api, 211, Status*(const char*, const void*, int, AttributeType, OpAttr**)>
    kCreateOpAttr;
inline constexpr Entry<Api, 212, void(OpAttr*)> kReleaseOpAttr;
inline constexpr Entry<EditorApi, 6,
                       Status*(const char* type, const char* domain, const char* name,
                               const char* const* inputs, size_t, const char* const* outputs,
                               size_t, OpAttr**, size_t, Node**)>
    kCreateNode;

// These exist from version 24 on.
inline constexpr Entry<Api, 390, bool(const TensorInfo*)> kTensorTypeAndShapeHasShape;
inline constexpr Entry<EpApi, 16,
                       Status*(DeviceType, uint32_t vendor, uint32_t device, const char*,
                               const KeyValuePairs*, HardwareDevice**)>
    kCreateHardwareDevice;
inline constexpr Entry<EpApi, 17, void(HardwareDevice*)> kReleaseHardwareDevice;

}  // namespace rocket::ort
