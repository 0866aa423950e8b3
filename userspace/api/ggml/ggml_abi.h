// SPDX-License-Identifier: MIT
// The layouts through which ggml calls a backend, as far as we use them. ggml does not install the
// header that has them. A test holds them to the sources of several releases.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace rocket::ggml {

// Each names the first release that is known to have its layouts.
enum class Abi { k0_11, k0_27, k1_1 };

constexpr int ApiVersionOf(Abi abi) { return abi == Abi::k0_11 ? 2 : 3; }

inline constexpr int kFloat32 = 0, kFloat16 = 1;  // These are types of tensors.
inline constexpr int kComputeFlag = 16;           // A node without it is skipped.
inline constexpr int kWeightsUsage = 1;
inline constexpr int kCpuDevice = 0, kAcceleratorDevice = 3;
inline constexpr int kSuccess = 0, kFailed = -1;

struct Tensor {
  int type;
  void* buffer;
  int64_t sizes[4];  // The first is the length of a row.
  size_t strides[4];
  int op;
  int32_t parameters[16];
  int32_t flags;
  Tensor* sources[10];
  Tensor* viewed;
  size_t view_offset;
  uint8_t* data;
  char name[64];
  void* extra;
  char padding[8];
};

struct TypeTraits {
  const char* name;
  int64_t block_size;
  int64_t interleave;
  size_t block_bytes;
  bool quantised;
  void (*to_floats)(const void* from, float* to, int64_t count);
};

struct DeviceProperties {
  const char* name;
  const char* description;
  size_t free_memory;
  size_t total_memory;
  int type;
  const char* id;
  bool other_abilities[4];
  bool maps_files;  // In older releases, this byte is padding.
};

struct Absent {};

struct Device;
struct Backend;

template <Abi kAbi>
struct BufferType {
  const char* (*name)(void* type);
  void* (*allocate)(void* type, size_t size);
  [[no_unique_address]] std::conditional_t<kAbi == Abi::k0_11, Absent, void*> allocate_many;
  size_t (*alignment)(void* type);
  void* sizes[kAbi == Abi::k0_11 ? 2 : 3];
  bool (*is_host)(void* type);
  Device* device;
  void* context;
};

template <Abi kAbi>
struct BufferCalls {
  void (*free)(void* buffer);
  void* (*base)(void* buffer);
  void* init_tensor;
  void (*fill)(void* buffer, Tensor* tensor, uint8_t value, size_t offset, size_t size);
  void (*set)(void* buffer, Tensor* tensor, const void* data, size_t offset, size_t size);
  void (*get)(void* buffer, const Tensor* tensor, void* data, size_t offset, size_t size);
  void* copies[3];
  void (*clear)(void* buffer, uint8_t value);
  void* reset_and_batches[kAbi == Abi::k1_1 ? 4 : 1];
};

template <Abi kAbi>
struct Buffer {
  BufferCalls<kAbi> calls;
  void* type;
  void* context;
  size_t size;
  int usage;
};

struct Backend {
  const uint8_t (*guid)[16];
  const char* (*name)(Backend* backend);
  void (*free)(Backend* backend);
  void* transfers_and_plans[10];
  int (*compute)(Backend* backend, void* graph);
  void* events_and_optimiser[3];
  Device* device;
  void* context;
};

struct Registration {
  int api_version;
  const char* (*name)(Registration* registration);
  size_t (*device_count)(Registration* registration);
  Device* (*device)(Registration* registration, size_t index);
  void* find_function;
  void* context;
};

struct Device {
  const char* (*name)(Device* device);
  const char* (*description)(Device* device);
  void (*memory)(Device* device, size_t* free, size_t* total);
  int (*type)(Device* device);
  void (*properties)(Device* device, DeviceProperties* properties);
  Backend* (*start)(Device* device, const char* parameters);
  void* (*buffer_type)(Device* device);
  void* host_buffers[2];
  bool (*supports)(Device* device, const Tensor* node);
  bool (*supports_buffers)(Device* device, void* type);
  void* offload_and_events[4];
  Registration* registration;
  void* context;
};

}  // namespace rocket::ggml
